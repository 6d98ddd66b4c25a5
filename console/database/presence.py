"""Which of Pastview's processes are running. Each says so in the name of a connection, which ends when it does."""

import threading
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from django.utils.crypto import salted_hmac

from memory.db import sql
from memory.jobs.runner import Worker

_PREFIX = "pastview:"
_RENEW_SECONDS = 5
_NAMES = """
    SELECT application_name FROM pg_stat_activity
    WHERE datname = current_database() AND starts_with(application_name, %s)
"""


class Part(StrEnum):
    WEB = "web"
    WATCHER = "watcher"
    WORKER = "worker"


class Presence(NamedTuple):
    parts: list[str]
    key_mark: str


def key_mark() -> str:
    """Enough to tell two secret keys apart, and no more."""
    return salted_hmac(_PREFIX, "key", algorithm="sha256").hexdigest()[:8]


def announce(parts: Iterable[Part], stopping: threading.Event) -> None:
    name = f"{_PREFIX}{'+'.join(sorted(parts))}:{key_mark()}"

    def renew() -> None:
        sql.rows("SELECT set_config('application_name', %s, false)", [name])

    Worker("Announcing this process", renew, stopping, _RENEW_SECONDS).start()


def running_processes() -> list[Presence]:
    names = [name.removeprefix(_PREFIX).partition(":") for (name,) in sql.rows(_NAMES, [_PREFIX])]
    return [Presence(parts.split("+"), mark) for parts, _, mark in names]


def web_keys() -> set[str]:
    return {process.key_mark for process in running_processes() if Part.WEB in process.parts}
