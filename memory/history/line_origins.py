"""Tracing each line of a text back through its memory's revisions, to the one that brought it in."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from django.core.cache import cache

from memory.access.audit import Action
from memory.ledger.models import Revision
from memory.ledger.read.content import follows, iter_texts
from memory.ledger.read.views import View
from memory.text.diff.edits import split_lines
from memory.text.diff.line_matching import LineChanges
from memory.text.encoding import decode, sha256
from memory.text.format.history_block import Op

RELEASE_ACTIONS = (Action.MIGRATE, Action.RELEASE, Action.RELEASE_ROLLBACK)
_RESTORING_ACTIONS = (Action.RESTORE, Action.REVERT, Action.ROLLBACK, *RELEASE_ACTIONS)
"""The lines that their batches add were mostly written before, by someone else."""
_MOST_CACHED_RUNS = 20_000


class LineOrigin(NamedTuple):
    revision: Revision
    or_earlier: bool = False
    """The line was there by this revision, and the history before it is unknown, erased or out of reach."""
    approximate: bool = False
    """The revision changed too much to be aligned with the one before, which may have had the line too."""


class _Cached(NamedTuple):
    """The origins in a memory's newest text that was traced. It holds no text and no name, so forgetting skips it."""

    revision_id: int
    version: int
    erased: int
    """How many of the revisions up to that one were erased. Erasing more makes this stale."""
    runs: list[tuple[int, bool, bool, int]]
    """A revision's id, `or_earlier`, `approximate`, and a number of lines."""


def line_key(line: str) -> str:
    """Return what stays of a line when it is indented, or gains the comma of a JSON field."""
    return line.strip().removesuffix(",")


def trace_lines(view: View, of: Revision, text: str) -> list[LineOrigin]:
    """Return the origin of each line of a revision's text. It reads back only as far as the last text traced."""
    older = view.revisions().filter(memory_id=of.memory_id, data_version__lt=of.data_version)
    chain = [of, *older.select_related("batch").order_by("-data_version")]
    variant = sha256(repr([view.visibility.prefix, view.store.encodings]).encode())
    key = f"blame:{view.branch_id}:{of.memory_id}:{variant}"
    cached: _Cached | None = cache.get(key)
    origins = _Trace(view, chain, text, _known_origins(cached, chain)).run()
    runs = [(o.revision.id, o.or_earlier, o.approximate, len(list(run))) for o, run in groupby(origins)]
    if len(runs) <= _MOST_CACHED_RUNS and (cached is None or cached.version <= of.data_version):
        cache.set(key, _Cached(of.id, of.data_version, _count_erased(chain), runs), timeout=None)
    return origins


def _count_erased(chain: Iterable[Revision]) -> int:
    return sum(bool(revision.erasure) for revision in chain)


def _known_origins(cached: _Cached | None, chain: list[Revision]) -> dict[int, list[LineOrigin]]:
    """Return the cached origins by their revision's id, if they still hold."""
    up_to = {revision.id: revision for revision in chain if cached and revision.data_version <= cached.version}
    if cached is None or cached.revision_id not in up_to or cached.erased != _count_erased(up_to.values()):
        return {}
    if not all(key in up_to for key, *_ in cached.runs):
        return {}
    runs = ([LineOrigin(up_to[key], or_earlier, rough)] * count for key, or_earlier, rough, count in cached.runs)
    return {cached.revision_id: [origin for run in runs for origin in run]}


class _Trace:
    """One walk from a revision to ever older ones. A line is named by its index in the text that is traced."""

    def __init__(self, view: View, chain: Sequence[Revision], text: str, known: dict[int, list[LineOrigin]]) -> None:
        self._encodings, self._chain, self._known = view.store.encodings, chain, known
        self._revision, self._text = chain[0], text
        self._count = len(split_lines(text))
        self._origins: dict[int, LineOrigin] = {}
        # For each line of the revision at hand, the traced line that it became; None if it has no origin to give.
        self._became: list[int | None] = list(range(self._count))
        # By their text, the lines that an undo brought back, each with that undo. Older revisions may have them.
        self._restored: dict[str, list[tuple[int, Revision]]] = defaultdict(list)

    def run(self) -> list[LineOrigin]:
        older_texts = iter_texts(iter(self._chain))
        twin: Revision | None = None
        for position in range(1, len(self._chain) + 1):
            if twin is None and self._is_done():
                break
            if position == 1:
                next(older_texts)
            if (step := next(older_texts, None)) is None:
                break
            older, text = step
            twin = twin or self._restored_twin(position)
            if twin == older:
                self._revision, twin = older, None
            elif twin is None and not self._step_back(older, text):
                break
        self._settle_the_rest()
        return [self._origins[line] for line in range(self._count)]

    def _is_done(self) -> bool:
        """Take over the cached origins of the revision at hand, if any. Return whether every line has one now."""
        if (known := self._known.get(self._revision.id)) and not self._restored:
            self._origins |= {line: known[index] for index, line in enumerate(self._became) if line is not None}
        return len(self._origins) == self._count

    def _restored_twin(self, position: int) -> Revision | None:
        """If an undo wrote the revision at hand, return the newest older one with the very same text."""
        if self._restored or self._revision.batch.action not in _RESTORING_ACTIONS:
            return None
        same = (older for older in self._chain[position:] if older.sha256 == self._revision.sha256)
        return next((older for older in same if not older.erasure and not older.deleted), None)

    def _step_back(self, older: Revision, text: bytes | None) -> bool:
        """Move on to the revision before. Return false if that can't be read."""
        newer = self._revision
        if not follows(newer, older):
            return False
        # Whoever writes a deleted path anew is the author of all its lines. An undo, or a file that returns, is not.
        if older.deleted and not newer.deleted and newer.batch.action not in (*_RESTORING_ACTIONS, Action.OUTSIDE_EDIT):
            self._origins |= {line: LineOrigin(newer) for line in self._became if line is not None}
            self._became = [None] * len(self._became)
        if text is None:
            return False
        older_text = decode(text, self._encodings).text
        self._take_back(LineChanges.between(older_text, self._text))
        self._revision, self._text = older, older_text
        return True

    def _take_back(self, changes: LineChanges) -> None:
        """Credit the revision at hand with the lines that it added, and renumber the others for the one before."""
        kept, restoring = changes.kept(), self._revision.batch.action in _RESTORING_ACTIONS
        before = {old: self._became[new] for new, old in kept.items()}
        for edit in changes.edits:
            for number in range(edit.new_start, edit.new_end):
                if number in kept or (line := self._became[number]) is None:
                    continue
                if restoring:
                    self._restored[line_key(changes.added[number])].append((line, self._revision))
                else:
                    self._origins[line] = LineOrigin(self._revision, approximate=edit.approximate)
        for number, removed in changes.removed.items() if self._restored else ():
            if before.get(number) is None and (waiting := self._restored.get(line_key(removed))):
                before[number], _ = waiting.pop(0)
                if not waiting:
                    del self._restored[line_key(removed)]
        for edit in reversed(changes.edits):
            self._became[edit.new_start : edit.new_end] = map(before.get, range(edit.old_start, edit.old_end))

    def _settle_the_rest(self) -> None:
        """Give an origin to the lines that have none when the walk ends."""
        oldest = self._revision
        or_earlier = oldest.op != Op.CREATE or bool(oldest.before)
        for waiting in self._restored.values():
            self._origins |= {line: LineOrigin(undo, or_earlier) for line, undo in waiting}
        for line in self._became:
            if line is not None:
                self._origins.setdefault(line, LineOrigin(oldest, or_earlier))
