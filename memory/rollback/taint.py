"""Which revisions are bad: the roots, and whatever was declared to be derived from a text that held a bad one."""

from collections import defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass, field

from memory import sql
from memory.ledger.lineage import lineages
from memory.ledger.models import Revision
from memory.ledger.views import View
from memory.text.edits import split_lines
from memory.text.encoding import decode

# All that could be tainted, by any later revision of a bad memory. OFFSET keeps each step on the index.
_REACHABLE = """
    WITH RECURSIVE reached (id, source_id, memory_id, data_version) AS (
        SELECT id, NULL::bigint, memory_id, data_version FROM ledger_revision WHERE id = ANY(%(roots)s::bigint[])
        UNION
        SELECT edge.revision_id, edge.source_id, derived.memory_id, derived.data_version
        FROM reached, LATERAL (
            SELECT * FROM ledger_derivation WHERE source_memory_id = reached.memory_id
            AND source_version >= reached.data_version AND NOT redaction OFFSET 0
        ) edge, LATERAL (SELECT * FROM ledger_revision WHERE id = edge.revision_id OFFSET 0) derived
        WHERE derived.line_id IN (%(line)s, %(main)s)
    )
    SELECT id, source_id, memory_id, data_version FROM reached
"""


@dataclass
class Tainted:
    """One memory."""

    chain: list[Revision]
    """Oldest first."""
    texts: dict[int, bytes] = field(default_factory=dict)
    """From just before its first bad revision on, if it has more than one revision. Erased ones are lacking."""
    whole: bool = False
    bad: dict[int, Revision | None] = field(default_factory=dict)
    """The bad revisions' ids, each with the revision that it was derived from, or None for a root."""
    carriers: set[int] = field(default_factory=set)
    """The revisions whose text held something bad."""
    depth: int = 0

    @property
    def head(self) -> Revision:
        return self.chain[-1]

    def before(self, revision: Revision) -> Revision | None:
        """None if the revision created it, or brought it back."""
        index = self.chain.index(revision)
        return self.chain[index - 1] if index and not self.chain[index - 1].deleted else None

    def carrying(self, revision: Revision) -> list[Revision]:
        """A bad revision, and the later ones that still hold what it did."""
        later, before = self.chain[self.chain.index(revision) :], self.before(revision)
        if self.whole or revision.deleted:
            return [] if revision.deleted else [r for r in later if not r.deleted]
        found, unbroken = [revision], before is None
        old, new = self._lines(before) if before else set(), self._lines(revision)
        for other in later[1:]:
            unbroken = unbroken and not other.deleted
            if not other.deleted and (unbroken or _holds_edit(old, new, self._lines(other))):
                found.append(other)
        return found

    def _lines(self, revision: Revision) -> set[str] | None:
        if revision.id not in self.texts:
            return None
        lines = (line.strip().removesuffix(",") for line in split_lines(decode(self.texts[revision.id]).text))
        return {line for line in lines if any(map(str.isalnum, line))}


def _holds_edit(old: set[str] | None, new: set[str] | None, later: set[str] | None) -> bool:
    """A text that was erased can't be cleared."""
    if old is None or new is None or later is None:
        return True
    return bool((new - old) & later) if new - old else bool(old - new - later)


def spread(view: View, roots: Collection[Revision], whole: Collection[int]) -> dict[int, Tainted]:
    """By memory, nearest first. Its cost grows with what it finds, and not with the store."""
    known = {"roots": [root.id for root in roots], "line": view.line_id, "main": view.store.main_line_id}
    derived, earliest = defaultdict(list), dict[int, int]()
    for key, source, memory, version in sql.rows(_REACHABLE, known, replan=True):
        derived[source].append(key)
        earliest[memory] = min(version, earliest.get(memory, version))
    memories = _load(view, earliest)
    revisions = {revision.id: revision for memory in memories.values() for revision in memory.chain}
    tainted: dict[int, Tainted] = {}
    waiting: deque[tuple[Revision, Revision | None, int]] = deque((revisions[root.id], None, 0) for root in roots)
    while waiting:
        revision, source, depth = waiting.popleft()
        memory = memories[revision.memory_id]
        if revision.id in memory.bad:
            continue
        if not memory.bad:
            tainted[revision.memory_id], memory.depth, memory.whole = memory, depth, revision.memory_id in whole
        memory.bad[revision.id] = source
        for carrier in [] if memory.whole and revision.id in memory.carriers else memory.carrying(revision):
            if carrier.id not in memory.carriers:
                memory.carriers.add(carrier.id)
                waiting.extend((revisions[key], carrier, depth + 1) for key in derived[carrier.id] if key in revisions)
    return tainted


def _load(view: View, earliest: dict[int, int]) -> dict[int, Tainted]:
    memories: dict[int, Tainted] = {}
    for revision in view.revisions().filter(memory__in=earliest).order_by("data_version"):
        memories.setdefault(revision.memory_id, Tainted([])).chain.append(revision)
    edited = [key for key, memory in memories.items() if len(memory.chain) > 1]
    for revision, text in lineages(view, edited):
        if text is not None and revision.valid_until >= earliest[revision.memory_id]:
            memories[revision.memory_id].texts[revision.id] = text
    return memories
