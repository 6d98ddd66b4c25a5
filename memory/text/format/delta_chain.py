"""Rebuilds the older versions of a text from its newest version and a chain of reverse diffs."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from memory.core.errors import Damaged
from memory.text.diff.patches import apply_patch, make_patch
from memory.text.encoding import is_utf8, sha256


class Delta(NamedTuple):
    """One version in a chain: the hash of its text, if known, and the diff from that text to the previous one."""

    sha256: str | None
    reverse_diff: str | None


def replay(newest_text: bytes, deltas: Iterable[Delta]) -> Iterator[bytes]:
    """Yield the text of each version, newest first. Raises Damaged when a diff does not apply or a hash differs."""
    text = newest_text
    newer: Delta | None = None
    for delta in deltas:
        if newer is not None:
            text = _step_back(text, newer.reverse_diff)
        if delta.sha256 is not None and sha256(text) != delta.sha256:
            raise Damaged("A rebuilt text does not match its SHA-256.")
        yield text
        newer = delta


def rebuild(newest_text: bytes, deltas: Sequence[Delta]) -> bytes:
    """Return the text of the oldest version in `deltas`. This is faster than `replay`, as it checks only that hash."""
    diffs = [delta.reverse_diff for delta in deltas[:-1]]
    *_, text = replay(_step_back(newest_text, *diffs), deltas[-1:])
    return text


def _step_back(text: bytes, *reverse_diffs: str | None) -> bytes:
    if None in reverse_diffs:
        raise Damaged("A reverse diff is missing.")
    if not any(reverse_diffs):
        return text
    try:
        return reduce(apply_patch, filter(None, reverse_diffs), text.decode()).encode()
    except UnicodeError as error:
        raise Damaged("A reverse diff meets text that is not UTF-8.") from error


def make_reverse_diff(new: bytes, old: bytes) -> str | None:
    """Return a verified patch that turns `new` back into `old`, or None if they differ and one is not UTF-8."""
    if new == old:
        return ""
    if not (is_utf8(new) and is_utf8(old)):
        return None
    reverse_diff = make_patch(new.decode(), old.decode())
    if _step_back(new, reverse_diff) != old:
        raise Damaged("A new reverse diff does not give the old text, so nothing was written.")
    return reverse_diff
