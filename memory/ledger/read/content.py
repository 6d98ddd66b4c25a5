"""Rebuilds the texts of revisions, and checks them against their hashes.

A memory's revisions are stored in segments. The newest revision of a segment keeps its full text, and the older
texts are rebuilt from it by applying reverse diffs.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from memory.core.errors import Damaged, Forgotten, PastviewError, Pruned
from memory.core.limits import MIB
from memory.ledger.models import Erasure, Revision
from memory.ledger.read import queries
from memory.ledger.read.views import View
from memory.text.encoding import sha256
from memory.text.format.delta_chain import Delta, rebuild, replay

SEGMENT_LENGTH, LONGEST_SEGMENT = 16, 256
_SEGMENT_BYTES = 64 * 1024
_FULL_TEXT_BYTES_A_REVISION = 2048

_REVISIONS_AT_ONCE, _BYTES_AT_ONCE = 500, 16 * MIB


def fits_in_segment(length: int, diff_bytes: int, text_bytes: int) -> bool:
    """Return whether a segment may have `length` revisions whose diffs add up to `diff_bytes`.

    The limits keep the number of diffs in a read small. They grow with the text, so that a large one is seldom copied.
    """
    longest = min(max(SEGMENT_LENGTH, text_bytes // _FULL_TEXT_BYTES_A_REVISION), LONGEST_SEGMENT)
    return length <= longest and diff_bytes <= max(_SEGMENT_BYTES, text_bytes // 2)


def text_of(revision: Revision) -> bytes:
    return texts_of([revision])[revision.id]


def live_text(revision: Revision | None) -> bytes:
    """Return a revision's text for a comparison, in which an absent or deleted memory counts as empty."""
    return text_of(revision) if revision and not revision.deleted else b""


def texts_of(revisions: Iterable[Revision]) -> dict[int, bytes]:
    """Return the texts by revision id. One statement reads them all, so a concurrent commit can't disturb it."""
    wanted = {revision.id: revision for revision in revisions}
    if not wanted:
        return {}
    deltas: dict[int, list[Delta]] = defaultdict(list)
    full_texts: dict[int, bytes | None] = {}
    for revision_id, digest, reverse_diff, full_text in queries.segments(wanted, LONGEST_SEGMENT):
        full_texts.setdefault(revision_id, full_text)
        deltas[revision_id].append(Delta(digest, diff_text(reverse_diff)))
    return {key: rebuild_text(revision, full_texts.get(key), deltas[key]) for key, revision in wanted.items()}


def intact_texts(stored: Iterable[tuple[Revision, bytes | None]]) -> dict[int, bytes]:
    """Check full texts that were loaded together with their revisions, and return the sound ones by revision id."""
    return {r.id: text for r, text in stored if text is not None and not r.erasure and sha256(text) == r.sha256}


def stored_texts(revisions: Sequence[Revision]) -> dict[int, bytes]:
    """Return what `texts_of` does. This is quicker for many revisions of which most keep their full text."""
    payloads = queries.payloads([revision.id for revision in revisions]) if revisions else {}
    texts = intact_texts((revision, payloads.get(revision.id, (None, None))[1]) for revision in revisions)
    return texts | texts_of(revision for revision in revisions if revision.id not in texts)


def readable_texts(revisions: Iterable[Revision]) -> dict[int, bytes]:
    """Return the texts by revision id, leaving out those that are erased or damaged instead of raising."""
    wanted = list(revisions)
    with suppress(PastviewError):
        return texts_of(wanted)
    texts: dict[int, bytes] = {}
    for revision in wanted:
        with suppress(PastviewError):
            texts |= texts_of([revision])
    return texts


def diff_text(stored: bytes | None) -> str | None:
    return None if stored is None else stored.decode(errors="replace")


def require_kept(revision: Revision) -> None:
    """Raise `Pruned` or `Forgotten` if the revision's text was erased."""
    if revision.erasure == Erasure.PRUNED:
        raise Pruned("Version {version} of {path} was pruned.", version=revision.data_version, path=revision.path)
    if revision.erasure == Erasure.FORGOTTEN:
        raise Forgotten(
            "Version {version} of {path} was erased on request.", version=revision.data_version, path=revision.path
        )


def rebuild_text(revision: Revision, full_text: bytes | None, deltas: list[Delta]) -> bytes:
    """Return a revision's text from its segment, or raise an error that says why it is erased or damaged."""
    require_kept(revision)
    try:
        if full_text is None:
            raise Damaged("Its stored text is missing.")
        return rebuild(full_text, deltas)
    except Damaged as error:
        raise Damaged(
            "Version {version} of {path} is damaged. {error}",
            version=revision.data_version,
            path=revision.path,
            error=error,
        ) from error


def iter_memory_texts(view: View, memory_ids: Sequence[int]) -> Iterator[tuple[Revision, bytes | None]]:
    """Yield the memories' revisions with their texts, as `iter_texts` does: memory by memory, newest first."""
    return iter_texts(iter(view.revisions().filter(memory__in=memory_ids).order_by("-memory_id", "-data_version")))


def iter_texts(revisions: Iterator[Revision]) -> Iterator[tuple[Revision, bytes | None]]:
    """Yield each revision with its text, or with None if the text is erased or damaged.

    This is fastest if each memory's revisions come newest first, because each text then takes one diff.
    """
    newer: tuple[Revision, bytes, str | None] | None = None
    for chunk in _chunks(revisions):
        payloads = queries.payloads([revision.id for revision in chunk])
        for revision in chunk:
            reverse_diff, text = payloads.get(revision.id, (None, None))
            if text is None or sha256(text) != revision.sha256:
                text = _step_back(revision, *newer) if newer and not revision.erasure else None
            if text is None and not revision.erasure:
                text = readable_texts([revision]).get(revision.id)
            newer = None if text is None else (revision, text, diff_text(reverse_diff))
            yield revision, text


def iter_texts_oldest_first(revisions: Iterable[Revision]) -> Iterator[tuple[Revision, bytes | None]]:
    """Yield what `iter_texts` does, for revisions that come oldest first. It loads one chunk of texts at a time."""
    for chunk in _chunks(iter(revisions)):
        yield from reversed(list(iter_texts(reversed(chunk))))


def _chunks(revisions: Iterator[Revision]) -> Iterator[list[Revision]]:
    while True:
        chunk, size = [], 0
        for revision in islice(revisions, _REVISIONS_AT_ONCE):
            chunk.append(revision)
            if (size := size + revision.size) > _BYTES_AT_ONCE:
                break
        if not chunk:
            return
        yield chunk


def _step_back(revision: Revision, newer: Revision, newer_text: bytes, reverse_diff: str | None) -> bytes | None:
    """Return the revision's text by applying one reverse diff to the next newer text, or None if that fails."""
    if follows(newer, revision):
        with suppress(Damaged):
            *_, text = replay(newer_text, [Delta(None, reverse_diff), Delta(revision.sha256, None)])
            return text
    return None


def follows(newer: Revision, older: Revision) -> bool:
    """Return whether `newer` directly replaced `older`. A token's prefix can hide revisions between the two."""
    return (older.memory_id, older.valid_until) == (newer.memory_id, newer.data_version)
