"""Which of Pastview's processes are running. Each says so in the name of a connection, which ends when it does."""

from collections.abc import Iterable
from typing import NamedTuple

from django.utils.crypto import salted_hmac

from memory.db import sql
from memory.jobs.registry import Part

_PREFIX = "pastview:"
_NAMES = """
    SELECT application_name FROM pg_stat_activity
    WHERE datname = current_database() AND starts_with(application_name, %s)
"""


class Presence(NamedTuple):
    parts: list[str]
    key_mark: str


def key_mark() -> str:
    """Enough to tell two secret keys apart, and no more."""
    return salted_hmac(_PREFIX, "key", algorithm="sha256").hexdigest()[:8]


def announce(parts: Iterable[Part]) -> None:
    """Put the process's parts into the name of this thread's connection."""
    sql.rows("SELECT set_config('application_name', %s, false)", [f"{_PREFIX}{'+'.join(sorted(parts))}:{key_mark()}"])


def running_processes() -> list[Presence]:
    names = [name.removeprefix(_PREFIX).partition(":") for (name,) in sql.rows(_NAMES, [_PREFIX])]
    return [Presence(parts.split("+"), mark) for parts, _, mark in names]


def web_keys() -> set[str]:
    return {process.key_mark for process in running_processes() if Part.WEB in process.parts}
