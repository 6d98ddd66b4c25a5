"""Takes PostgreSQL advisory locks. All their key spaces are listed here, so that none is used twice."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import IntEnum

from django.db import Error as DatabaseError
from django.db import OperationalError, connection
from psycopg.errors import LockNotAvailable

from memory.core import waiting
from memory.core.limits import LIMITS
from memory.core.messages import Message
from memory.db import sql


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
    FINDINGS = 0x50560011
    MCP_SESSION = 0x50560020
    MCP_TASK = 0x50560021


class JobKey(IntEnum):
    """The keys in `LockSpace.JOB`. The process that has a job's lock is its leader."""

    WORDS = 1
    CLEANING = 2
    REPLAYS = 3
    RELEASES = 4
    WEBHOOKS = 5
    FINDINGS = 6
    FINDINGS_CLEANING = 7
    FINDINGS_JUDGING = 8
    REINDEXING = 9


_TIMEOUT_REASONS = {
    LockSpace.WORD_INDEX: Message("The search index is being updated or rebuilt. Try again later."),
    LockSpace.FORGETTING: Message("Something is being forgotten in this store. Try again when that has finished."),
    LockSpace.RUN: Message("A replay is running in this store. Try again when it has finished."),
}
_SET_TIMEOUT = "SELECT set_config('lock_timeout', %s, true)"


class LockTimeout(OperationalError):
    """A request gave up waiting for an advisory lock. It is a database error, because it aborts the transaction."""

    def __init__(self, space: LockSpace) -> None:
        super().__init__(f"The lock {space.name} was not free in time.")
        self.space = space


def timeout_reason(error: BaseException) -> Message | None:
    """Return what to tell the caller if `error` is a timeout on any lock in the database, and otherwise None."""
    if isinstance(error, LockTimeout) and error.space in _TIMEOUT_REASONS:
        return _TIMEOUT_REASONS[error.space]
    if isinstance(error, LockTimeout) or isinstance(error.__cause__, LockNotAvailable):
        return Message("Another operation holds a lock that this request needs. Try again later.")
    return None


def lock_until_commit(space: LockSpace, key: int = 0) -> None:
    """Take an advisory lock, waiting if necessary, and keep it until the current transaction ends."""
    # The audit lock is taken after a change, and that change may have revoked the caller's own access.
    if _acquire("advisory_xact_lock", space, key) and space != LockSpace.AUDIT:
        waiting.recheck_access()


def try_acquire_leadership(space: LockSpace, key: int = 0) -> bool:
    """Try to take a lock that lasts as long as this thread's connection. Return False if it is taken already."""
    return _call("pg_try_advisory_lock", space, key)


def try_acquire_leaderships(space: LockSpace, keys: Collection[int]) -> set[int]:
    """Do what `try_acquire_leadership` does for each key, in one statement. Return the keys whose locks it took."""
    statement = "SELECT key FROM unnest(%b::int[]) key WHERE pg_try_advisory_lock(%s::int, key)"
    return {key for (key,) in sql.rows(statement, [list(keys), space.value])} if keys else set()


def release_leadership(space: LockSpace, key: int) -> None:
    _call("pg_advisory_unlock", space, key)


def try_lock_until_commit(space: LockSpace, key: int) -> bool:
    return _call("pg_try_advisory_xact_lock", space, key)


def wait_until_free(space: LockSpace, key: int) -> None:
    """Wait until an advisory lock is released, without keeping it. Call it outside a transaction.

    All callers resume together, whereas those that wait to take a lock get it one after another.
    """
    if _acquire("advisory_xact_lock_shared", space, key):
        waiting.recheck_access()


@contextmanager
def locked(space: LockSpace, key: int = 0) -> Iterator[None]:
    """Take an advisory lock, waiting if necessary, and keep it until the block ends. It is reentrant."""
    waited = _acquire("advisory_lock", space, key)
    try:
        if waited:
            waiting.recheck_access()
        yield
    finally:
        _release(space, key)


@contextmanager
def locked_if_free(space: LockSpace, key: int) -> Iterator[bool]:
    """Try to take an advisory lock until the block ends, without waiting. Yield whether it was free."""
    was_free = _call("pg_try_advisory_lock", space, key)
    try:
        yield was_free
    finally:
        if was_free:
            _release(space, key)


def _release(space: LockSpace, key: int) -> None:
    try:
        _call("pg_advisory_unlock", space, key)
    except DatabaseError:
        # An aborted transaction runs no statement. Ending the session is the other way to release the lock.
        connection.close()


def _acquire(function: str, space: LockSpace, key: int) -> bool:
    """Take the lock, and return whether that meant waiting. Only a request's wait has a timeout."""
    if _call(f"pg_try_{function}", space, key):
        return False
    with waiting.for_lock((space, key)) as seconds:
        if seconds is None:
            _call(f"pg_{function}", space, key)
            return True
        try:
            # One statement, so that the timeout applies outside a transaction too. Zero would mean no timeout.
            statement = f"{_SET_TIMEOUT}, pg_{function}(%s::int, %s::int)"
            sql.rows(statement, [f"{max(1, round(seconds * 1000))}ms", space.value, key])
        except OperationalError as error:
            if isinstance(error.__cause__, LockNotAvailable):
                raise LockTimeout(space) from error
            raise
    if seconds < LIMITS.wait_seconds:
        sql.rows(_SET_TIMEOUT, [f"{LIMITS.wait_seconds}s"])
    return True


def _call(function: str, space: LockSpace, key: int) -> bool:
    return sql.value(f"SELECT {function}(%s::int, %s::int)", [space.value, key]) is True
