"""The changes that callers ask for, and the checks of their paths that need no lock."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from memory.access.roles import Caller
from memory.core.errors import InvalidInput, LimitExceeded
from memory.core.limits import LIMITS
from memory.disk.directory import require_size
from memory.ledger.read.spelling import Speller
from memory.ledger.write.provenance import Origin
from memory.text.paths import check_path, composed, has_other_spellings


@dataclass(frozen=True)
class ChangeRequest:
    """One put, delete or rename that a caller asks for.

    The names and the order of the fields go into stored idempotency digests, so they never change.
    """

    op: Literal["put", "delete", "rename"]
    path: str
    text: bytes = b""
    to: str = ""
    expected_sha256: str | None = None
    expected_absent: bool = False
    """Fail if there is a live memory at the path."""
    origin: Origin | None = None
    src_version: int | None = None
    """The version that the writer had read. If the memory has changed since, the two changes are merged."""
    patch: str | None = None
    """A diff-match-patch patch against the text at `src_version`, given in place of `text`."""

    @property
    def paths(self) -> list[str]:
        return [self.path, self.to] if self.op == "rename" else [self.path]


def checked_paths(changes: Sequence[ChangeRequest], by: Caller) -> list[str]:
    """Validate the changes against the limits and the caller's folders, and return all the paths that they touch."""
    if len(changes) > LIMITS.changes:
        raise LimitExceeded(
            "The batch has {count:,} changes; the limit is {limit:,}.", count=len(changes), limit=LIMITS.changes
        )
    paths = [check_path(path) for change in changes for path in change.paths]
    for path, times in Counter(paths).items():
        by.require_writable(path)
        if times > 1:
            raise InvalidInput("The batch names {path} more than once.", path=path)
    for change in changes:
        if change.origin:
            change.origin.check(by.visibility)
        require_size(change.path, change.text)
    return paths


def named_paths(changes: Sequence[ChangeRequest]) -> list[str]:
    """Return the paths that the changes write, and those that they are derived from."""
    sources = [path for change in changes if change.origin for path in change.origin.derived_from]
    return [*(path for change in changes for path in change.paths), *sources]


def respelled(changes: Sequence[ChangeRequest], speller: Speller) -> list[ChangeRequest]:
    """Return the changes with each path in the Unicode form that the store already uses for it."""
    paths = named_paths(changes)
    # A batch past the limit is refused next, and is not worth the queries.
    if len(changes) > LIMITS.changes or not any(map(has_other_spellings, paths)):
        return list(changes)
    stored = speller.paths_to_write(paths)
    # If a memory exists under each spelling, repeating a delete must not delete the second one too.
    to_delete = speller.paths_to_write([change.path for change in changes if change.op == "delete"], deleted=True)

    def respell(change: ChangeRequest) -> ChangeRequest:
        if change.op == "rename" and composed(change.path) == composed(change.to):
            # This rename asks for the other Unicode form, so both paths stay as they were given.
            return change
        path, to = (to_delete if change.op == "delete" else stored)[change.path], stored.get(change.to, change.to)
        origin = change.origin and replace(change.origin, derived_from=[stored[p] for p in change.origin.derived_from])
        return replace(change, path=path, to=to, origin=origin)

    return list(map(respell, changes))
