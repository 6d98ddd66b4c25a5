"""Giving the paths of requested changes the spelling that the store has, so that a write makes no twin."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from memory.core.limits import LIMITS
from memory.ledger.read.spelling import Speller
from memory.text.paths import composed, has_other_spellings

if TYPE_CHECKING:
    from memory.ledger.batch import Change

AnyChange = TypeVar("AnyChange", bound="Change")


def named_paths(changes: Sequence["Change"]) -> list[str]:
    """Return the paths that the changes write, and those that they are derived from."""
    sources = [path for change in changes if change.origin for path in change.origin.derived_from]
    return [*(path for change in changes for path in change.paths), *sources]


def respelled(changes: Sequence[AnyChange], speller: Speller) -> list[AnyChange]:
    """Return the changes with each path as `speller` finds it."""
    paths = named_paths(changes)
    # A batch past the limit is refused next, and is not worth the queries.
    if len(changes) > LIMITS.changes or not any(map(has_other_spellings, paths)):
        return list(changes)
    stored = speller.paths_to_write(paths)
    # Where both spellings exist, a repeated delete must not go on to the second memory.
    to_delete = speller.paths_to_write([change.path for change in changes if change.op == "delete"], deleted=True)

    def respell(change: AnyChange) -> AnyChange:
        if change.op == "rename" and composed(change.path) == composed(change.to):
            # It asks for the other spelling.
            return change
        path, to = (to_delete if change.op == "delete" else stored)[change.path], stored.get(change.to, change.to)
        origin = change.origin and replace(change.origin, derived_from=[stored[p] for p in change.origin.derived_from])
        return replace(change, path=path, to=to, origin=origin)

    return list(map(respell, changes))
