"""Parses the times that people type or paste into the console, the API and the commands.

Besides ISO 8601, it accepts every format in which Pastview shows a time, in English and in Chinese.
"""

import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from memory.core.errors import InvalidInput
from memory.text import versions

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_ENGLISH_DATE = re.compile(rf"^(?:[a-z]+,? )?(\d\d?) ({'|'.join(_MONTHS)})[a-z]* (\d{{4}})", re.IGNORECASE | re.ASCII)
# An offset's sign may be a space, since that is how an unescaped + arrives from a URL.
_TIME = re.compile(
    r"""
    (?P<year>\d{4}) [ ]?[-/年][ ]? (?P<month>\d\d?) [ ]?[-/月][ ]? (?P<day>\d\d?) (?:[ ]?日)?
    (?:[ ]?(?:星期|周)[一二三四五六日天])?
    (?: (?P<separator>T|,?[ ]?) (?P<hour>\d\d?):(?P<minute>\d\d) (?: :(?P<second>\d\d) (?:[.,](?P<fraction>\d+))? )? )?
    (?P<zone>
        [ ]?(?:Z|UTC|GMT) | (?:[ ]?(?:UTC|GMT) | (?(hour)|(?!)))
        (?P<sign>[ ]?[+-]|[ ]) (?P<zone_hours>\d\d?) (?: :?(?P<zone_minutes>\d\d) )?
    )?
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_LAST_YEAR = 9998


@dataclass(frozen=True)
class TimeSpan:
    """The day, minute or second that a typed time refers to. A time with a fraction of a second has no length."""

    start: datetime
    end: datetime
    """The first instant after the span."""
    is_day: bool = False
    is_timestamp: bool = False
    """The time was written as programs write it: in ISO 8601, with a T and a time zone."""

    @property
    def last(self) -> datetime:
        return max(self.start, self.end - versions.MILLISECOND)


def parse_span(text: str, zone: tzinfo = UTC) -> TimeSpan:
    """Parse a typed date or time into the span that it refers to. `zone` applies if the text gives no time zone."""
    try:
        if match := _TIME.fullmatch(_normalized(text)):
            return _span(match, zone)
        instant = versions.parse_time(text.strip(), zone)
    except (ValueError, InvalidInput):
        raise InvalidInput(
            "{text!r} is not a date or a time such as 2026-05-28, 2026-05-28 20:26:40 UTC+8 or 2026-05-28T20:26:40Z.",
            text=text[:100],
        ) from None
    return TimeSpan(instant, instant, is_timestamp=True)


def parse_moment(text: str, zone: tzinfo = UTC) -> datetime:
    """Parse a typed date or time into the one instant at which to view a store.

    A date means the start of that day, and an ISO timestamp is exact. Any other time means the end of its second or
    minute, because it was probably copied from a version's time, which is shown without milliseconds.
    """
    span = parse_span(text, zone)
    if span.is_day or span.is_timestamp:
        return span.start
    return max(span.start, min(span.last, versions.to_time(versions.now())))


def parse_range(since: str | None, until: str | None, zone: tzinfo = UTC) -> tuple[datetime | None, datetime | None]:
    """Parse typed bounds into (start, exclusive end). The range includes the whole day, minute or second of each."""
    return (
        None if since is None else parse_span(since, zone).start,
        None if until is None else parse_span(until, zone).end,
    )


def parse_api_range(since: str | None, until: str | None) -> tuple[datetime | None, datetime | None]:
    """Parse bounds like `parse_range`, but exclude an `until` that is an ISO timestamp, so that ranges can adjoin.

    If both bounds are the same timestamp, the range is that second.
    """
    start, end = parse_range(since, until)
    if until is not None and until != since and (span := parse_span(until)).is_timestamp:
        return start, span.start
    return start, end


def _normalized(text: str) -> str:
    """Return the text with ASCII digits and signs, single spaces, and a date in English words as numbers."""
    plain = " ".join(unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").split())
    return _ENGLISH_DATE.sub(lambda date: f"{date[3]}-{_MONTHS.index(date[2].lower()) + 1}-{date[1]}", plain)


def _span(match: re.Match[str], default_zone: tzinfo) -> TimeSpan:
    year, month, day, hour, minute, second = (
        int(match[name] or 0) for name in ("year", "month", "day", "hour", "minute", "second")
    )
    microsecond = int(f"{match['fraction'] or ''}000000"[:6])
    start = datetime(min(year, _LAST_YEAR), month, day, hour, minute, second, microsecond, _zone(match) or default_zone)
    is_iso = (match["separator"] or "").upper() == "T"
    if match["hour"] is None:
        # The day is added in local time, since a day on which the clocks change does not have 24 hours.
        return TimeSpan(versions.in_range(start), versions.in_range(start + timedelta(days=1)), is_day=True)
    # A browser's date picker omits zero seconds, so an ISO time without seconds means one second, not a minute.
    seconds = 0 if match["fraction"] else 1 if match["second"] or is_iso else 60
    start = versions.in_range(start)
    return TimeSpan(start, start + timedelta(seconds=seconds), is_timestamp=is_iso and bool(match["zone"]))


def _zone(match: re.Match[str]) -> tzinfo | None:
    if not match["sign"]:
        return UTC if match["zone"] else None
    offset = timedelta(hours=int(match["zone_hours"]), minutes=int(match["zone_minutes"] or 0))
    return timezone(-offset if match["sign"].endswith("-") else offset)
