"""PostgreSQL advisory locks. All their key spaces are listed here, so that none is used twice."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from memory import sql


class LockSpace(IntEnum):
    MIGRATIONS = 0x50560001
    AUDIT = 0x50560002
    STORES = 0x50560003
    FIRST_SCAN = 0x50560004
    WATCHER = 0x50560005
    WORD_INDEX = 0x50560006
    EMBEDDING = 0x50560007
    USERS = 0x50560008
    EMBEDDING_MODELS = 0x50560009
    VECTOR_INDEXES = 0x5056000A
    BRANCH = 0x5056000B
    FORGETTING = 0x5056000C
    SCRATCH = 0x5056000D
    RELEASES = 0x5056000E
    RUN = 0x5056000F
    JOB = 0x50560010


class Job(IntEnum):
    """Background work that one process leads. These are the keys of the space JOB."""

    WORDS = 1
    CLEANING = 2
    REPLAYS = 3
    RELEASES = 4
    WEBHOOKS = 5


def lock_until_commit(space: LockSpace, key: int = 0) -> None:
    _call("pg_advisory_xact_lock", space, key)


def try_to_lead(space: LockSpace, key: int = 0) -> bool:
    """Take a lock that lasts as long as this thread's connection, unless someone else has it."""
    return _call("pg_try_advisory_lock", space, key)


def try_until_commit(space: LockSpace, key: int) -> bool:
    return _call("pg_try_advisory_xact_lock", space, key)


@contextmanager
def locked(space: LockSpace, key: int = 0) -> Iterator[None]:
    _call("pg_advisory_lock", space, key)
    try:
        yield
    finally:
        _call("pg_advisory_unlock", space, key)


def _call(function: str, space: LockSpace, key: int) -> bool:
    return sql.value(f"SELECT {function}(%s::int, %s::int)", [space.value, key]) is True
