"""Finds the Pastview processes that are running. Each announces itself in the name of a database connection."""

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
    key_fingerprint: str


def key_fingerprint() -> str:
    """Return a short hash of the secret key, which is only long enough to tell two keys apart."""
    return salted_hmac(_PREFIX, "key", algorithm="sha256").hexdigest()[:8]


def announce(parts: Iterable[Part]) -> None:
    """Put the parts of the server that this process runs, such as `web`, into the name of this thread's connection."""
    name = f"{_PREFIX}{'+'.join(sorted(parts))}:{key_fingerprint()}"
    sql.rows("SELECT set_config('application_name', %s, false)", [name])


def running_processes() -> list[Presence]:
    names = [name.removeprefix(_PREFIX).partition(":") for (name,) in sql.rows(_NAMES, [_PREFIX])]
    return [Presence(parts.split("+"), fingerprint) for parts, _, fingerprint in names]


def web_key_fingerprints() -> set[str]:
    return {process.key_fingerprint for process in running_processes() if Part.WEB in process.parts}
