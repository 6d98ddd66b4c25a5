"""Traces each line of a text back through its memory's revisions, to the revision that added it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from django.core.cache import cache

from memory.access.audit import UNDOING_ACTIONS, Action
from memory.ledger.models import Revision
from memory.ledger.read.content import follows, iter_texts
from memory.ledger.read.views import View
from memory.text.diff.edits import split_lines
from memory.text.diff.line_matching import LineChanges
from memory.text.encoding import decode, sha256
from memory.text.format.history_block import Op

RELEASE_ACTIONS = (Action.MIGRATE, Action.RELEASE, Action.RELEASE_ROLLBACK)
RESTORING_ACTIONS = (*UNDOING_ACTIONS, *RELEASE_ACTIONS)
"""Actions that mostly bring back lines which someone else wrote earlier."""
_MOST_CACHED_RUNS = 20_000


class LineOrigin(NamedTuple):
    """The revision that added a line. `BlamedLines` explains the two flags."""

    revision: Revision
    or_earlier: bool = False
    approximate: bool = False


class _Cached(NamedTuple):
    """The origins of the newest traced text of a memory. It contains no text or name, so forgetting can skip it."""

    revision_id: int
    version: int
    erased: int
    """How many revisions up to that one were erased. The entry is stale once that number changes."""
    runs: list[tuple[int, bool, bool, int]]
    """For each run of lines: the id of its origin, `or_earlier`, `approximate`, and the number of lines."""


def line_key(line: str) -> str:
    """Return the line without indentation or a trailing comma, so that it matches after JSON is reformatted."""
    return line.strip().removesuffix(",")


def trace_lines(view: View, revision: Revision, text: str) -> list[LineOrigin]:
    """Return the revision that added each line of a revision's text. Cached results for older texts are reused."""
    older = view.revisions().filter(memory_id=revision.memory_id, data_version__lt=revision.data_version)
    chain = [revision, *older.select_related("batch").order_by("-data_version")]
    variant = sha256(repr([view.visibility.key, view.store.encodings]).encode())
    key = f"blame:{view.branch_id}:{revision.memory_id}:{variant}"
    cached: _Cached | None = cache.get(key)
    origins = _Trace(view, chain, text, _known_origins(cached, chain)).run()
    runs = [(by.id, earlier, approximate, len(list(run))) for (by, earlier, approximate), run in groupby(origins)]
    if len(runs) <= _MOST_CACHED_RUNS and (cached is None or cached.version <= revision.data_version):
        cache.set(key, _Cached(revision.id, revision.data_version, _count_erased(chain), runs), timeout=None)
    return origins


def _count_erased(chain: Iterable[Revision]) -> int:
    return sum(bool(revision.erasure) for revision in chain)


def _known_origins(cached: _Cached | None, chain: list[Revision]) -> dict[int, list[LineOrigin]]:
    """Return {id of the cached revision: the origins of its lines}, or an empty dict if the cache is stale."""
    up_to = {revision.id: revision for revision in chain if cached and revision.data_version <= cached.version}
    if cached is None or cached.revision_id not in up_to or cached.erased != _count_erased(up_to.values()):
        return {}
    if not all(key in up_to for key, *_ in cached.runs):
        return {}
    runs = ([LineOrigin(up_to[key], or_earlier, rough)] * count for key, or_earlier, rough, count in cached.runs)
    return {cached.revision_id: [origin for run in runs for origin in run]}


class _Trace:
    """A walk back through a memory's revisions, to find which added each line. A line is known by its final index."""

    def __init__(self, view: View, chain: Sequence[Revision], text: str, known: dict[int, list[LineOrigin]]) -> None:
        self._encodings, self._chain, self._known = view.store.encodings, chain, known
        self._revision, self._text = chain[0], text
        self._count = len(split_lines(text))
        self._origins: dict[int, LineOrigin] = {}
        # For each line of the current revision, the traced line that it became, or None if there is none to credit.
        self._became: list[int | None] = list(range(self._count))
        # The lines that an undo brought back, by line key, each with that undo. Their origin may be an older revision.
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
        self._credit_the_rest()
        return [self._origins[line] for line in range(self._count)]

    def _is_done(self) -> bool:
        """Apply any cached origins of the current revision, and return whether every line has an origin."""
        if (known := self._known.get(self._revision.id)) and not self._restored:
            self._origins |= {line: known[index] for index, line in enumerate(self._became) if line is not None}
        return len(self._origins) == self._count

    def _restored_twin(self, position: int) -> Revision | None:
        """Return the newest older revision with the current one's text, if an undo or a release wrote the latter."""
        if self._restored or self._revision.batch.action not in RESTORING_ACTIONS:
            return None
        same = (older for older in self._chain[position:] if older.sha256 == self._revision.sha256)
        return next((older for older in same if not older.erasure and not older.deleted), None)

    def _step_back(self, older: Revision, text: bytes | None) -> bool:
        """Move to the previous revision. Return False if it is not visible or its text can't be read."""
        newer = self._revision
        if not follows(newer, older):
            return False
        # A new write to a deleted path is the origin of all its lines, unless it is an undo or a file that came back.
        if older.deleted and not newer.deleted and newer.batch.action not in (*RESTORING_ACTIONS, Action.OUTSIDE_EDIT):
            self._origins |= {line: LineOrigin(newer) for line in self._became if line is not None}
            self._became = [None] * len(self._became)
        if text is None:
            return False
        older_text = decode(text, self._encodings).text
        self._credit_added(LineChanges.between(older_text, self._text))
        self._revision, self._text = older, older_text
        return True

    def _credit_added(self, changes: LineChanges) -> None:
        """Credit the current revision with the lines that it added, and renumber the others for the previous one."""
        kept, restoring = changes.kept(), self._revision.batch.action in RESTORING_ACTIONS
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

    def _credit_the_rest(self) -> None:
        """Give an origin to the lines that have none when the walk ends."""
        oldest = self._revision
        or_earlier = oldest.op != Op.CREATE or bool(oldest.before)
        for waiting in self._restored.values():
            self._origins |= {line: LineOrigin(undo, or_earlier) for line, undo in waiting}
        for line in self._became:
            if line is not None:
                self._origins.setdefault(line, LineOrigin(oldest, or_earlier))
