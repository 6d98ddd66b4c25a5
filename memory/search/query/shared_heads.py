"""Lets the searches that wait in a queue together search the same version, so that one indexing step serves them all.

A search of the present may use any version that was the head after its request arrived, because that version has every
write that was acknowledged before the request was sent. Times are those of `time.monotonic`.
"""

from dataclasses import replace
from typing import NamedTuple

from memory.ledger.read.views import View


class _Head(NamedTuple):
    version: int
    read_after: float


_last_heads: dict[int, _Head] = {}
"""By branch id, the head that this process's searches share."""


def at_shared_head(present: View, *, arrived_at: float, opened_at: float) -> View:
    """Return the view at the head that another search has read since `arrived_at`, or else share this view's head.

    `opened_at` must have been taken before the view was opened.
    """
    last = _last_heads.get(present.branch_id)
    if last and last.read_after > arrived_at:
        return replace(present, version=min(last.version, present.version))
    _last_heads[present.branch_id] = _Head(present.version, opened_at)
    return present
