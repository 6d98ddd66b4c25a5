"""The period that a digest covers."""

from dataclasses import dataclass
from datetime import UTC, tzinfo

from memory.access.roles import Caller
from memory.core.errors import InvalidInput, for_field
from memory.history.tags import is_time, named_version
from memory.ledger.models import Ref
from memory.text import versions
from memory.text.times import parse_span

WEEK_MS = 7 * versions.DAY_MS


@dataclass(frozen=True)
class Period:
    """The changes after version `since`, up to and including version `until`. Without `until`, it ends now."""

    since: int
    until: int | None = None


def named_period(since: str, until: str, zone: tzinfo = UTC, *, within: tuple[Ref, Caller] | None = None) -> Period:
    """Return the period between two typed versions or times, which includes all of a named day, minute or second.

    With a ref and its caller, they can also be tags. Without `since`, the period starts a week ago or, if it had ended
    by then, a week before its end.
    """
    with for_field("until"):
        end = _around(until, zone, within)[1] if until else None
    with for_field("since"):
        start = _around(since, zone, within)[0] if since else versions.now() - WEEK_MS
    if end is not None and end < start:
        if since:
            raise InvalidInput("The period ends before it starts. Give an earlier start or a later end.", field="until")
        start = end - WEEK_MS
    return Period(max(0, start), None if end is None else max(0, end))


def _around(name: str, zone: tzinfo, within: tuple[Ref, Caller] | None) -> tuple[int, int]:
    """Return the version just before the named span of time, and its last one. An exact moment gives one version."""
    if name.isascii() and name.isdecimal() and len(name) < 19:
        version = min(int(name), versions.LAST_VERSION)
    elif within and not is_time(within[0].store, name):
        version = named_version(within[0], name, zone, by=within[1])
    elif (span := parse_span(name, zone)).is_timestamp:
        version = versions.from_time(span.start)
    else:
        return versions.from_time(span.start) - 1, versions.from_time(span.last)
    return version, version
