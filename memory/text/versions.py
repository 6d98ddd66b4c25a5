"""Converts between times and versions. A data_version is a number of milliseconds since 1970."""

import re
import time
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from memory.core.errors import InvalidInput

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
DAY_MS = 86_400_000
# The last version that is still a valid date in every time zone.
LAST_VERSION = (datetime(9999, 1, 1, tzinfo=UTC) - EPOCH) // MILLISECOND


def now() -> int:
    return time.time_ns() // 1_000_000


def to_time(version: int) -> datetime:
    return EPOCH + version * MILLISECOND


def from_time(moment: datetime) -> int:
    """Return the version that corresponds to a time. A time without a zone is taken as UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // MILLISECOND


def to_iso(version: int) -> str:
    return to_time(version).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_time(text: str, zone: tzinfo = UTC) -> datetime:
    """Parse an ISO 8601 time, in `zone` if it gives none. For times that people type, use the `times` module."""
    try:
        # In a URL, an unescaped + arrives as a space.
        moment = datetime.fromisoformat(re.sub(r"(?<=T)(\S+) (\d\d:?\d\d)$", r"\1+\2", text))
    except ValueError:
        raise InvalidInput("{text!r} is not an ISO 8601 time such as 2026-05-28T20:26:40Z.", text=text) from None
    return in_range(moment.replace(tzinfo=moment.tzinfo or zone))


def in_range(moment: datetime) -> datetime:
    """Return the time in UTC, clamped to the range of versions. PostgreSQL refuses some offsets that Python allows."""
    return to_time(min(max(from_time(moment), -1), LAST_VERSION))


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInput("{name!r} is not a time zone such as Asia/Shanghai.", name=name) from None
