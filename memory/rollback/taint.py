"""Which revisions are bad: the roots, and whatever was declared to be derived from a text that held a bad one.

A merge or a sync sums up several writes of another line, its *parts*. So the taint is followed on those lines too.
"""

from collections import defaultdict, deque
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from memory import sql
from memory.ledger.lineage import lineages
from memory.ledger.models import OPEN, Derivation, Line, Revision
from memory.ledger.views import View
from memory.rollback.tainted import Tainted
from memory.text.document_merge import take_back
from memory.text.encoding import decode

# All that could be tainted, by any later revision of a bad memory. OFFSET keeps each step on the index.
_REACHABLE = """
    WITH RECURSIVE reached (id, source_id, kind, line_id, memory_id, data_version) AS (
        SELECT id, NULL::bigint, '', line_id, memory_id, data_version
        FROM ledger_revision WHERE id = ANY(%s::bigint[])
        UNION
        SELECT edge.revision_id, edge.source_id, edge.kind::text, derived.line_id, derived.memory_id,
               derived.data_version
        FROM reached, LATERAL (
            SELECT * FROM ledger_derivation WHERE source_memory_id = reached.memory_id
            AND source_version >= reached.data_version AND kind <> 'redacted' OFFSET 0
        ) edge, LATERAL (SELECT * FROM ledger_revision WHERE id = edge.revision_id OFFSET 0) derived
    )
    SELECT *, (SELECT line_id FROM ledger_revision WHERE id = source_id) FROM reached
"""


class Taint(NamedTuple):
    memories: list[Tainted]
    """Those of the view, nearest first."""
    carriers: set[int]
    """The revisions, on any line, whose text held something bad."""


class _Finding(NamedTuple):
    revision: int
    source: Revision | None
    depth: int
    part: tuple[Tainted, Revision] | None = None
    """If only this part of it is known to be bad."""


def spread(view: View, roots: Collection[Revision], whole: Collection[int]) -> Taint:
    """Its cost grows with what it finds, and not with the store."""
    seeds = [root.id for root in roots]
    fresh = set(seeds)
    while fresh := {part for parts in _parts_of(fresh).values() for part in parts}:
        seeds += sorted(fresh)
    return _Spread(view, seeds, whole).run()


def _parts_of(revisions: Collection[int]) -> dict[int, list[int]]:
    parts = defaultdict(list)
    carried = Derivation.objects.filter(kind=Derivation.Kind.CARRIED, revision__in=revisions)
    for key, part in carried.values_list("revision", "source"):
        parts[key].append(part)
    return parts


class _Spread:
    def __init__(self, view: View, seeds: list[int], whole: Collection[int]) -> None:
        self._waiting, self._whole = deque(_Finding(key, None, 0) for key in seeds), whole
        reached = sql.rows(_REACHABLE, [seeds], replan=True)
        self._parts = _parts_of({key for key, *_ in reached})
        self._derived, self._merged_into = defaultdict(list), defaultdict(list)
        earliest, branches = dict[int, int](), set()
        for key, source, kind, line, memory, version, source_line in reached:
            earliest[memory] = min(version, earliest.get(memory, version))
            branches |= {source_line} if source_line != line else set()
            if kind == Derivation.Kind.CARRIED:
                self._merged_into[source].append(key)
            elif key not in self._parts:
                self._derived[source].append(key)
        self._own = self._load(view, earliest)
        # Only a line from which an edge leads out can matter to this one.
        others = Line.objects.filter(id__in=branches - {view.line_id, None})
        views = [replace(view.lasting(), store=view.store.on(line), line_id=line.id, version=OPEN) for line in others]
        self._places: dict[int, list[tuple[Tainted, Revision]]] = defaultdict(list)
        for memory in [*self._own, *(memory for other in views for memory in self._load(other, earliest))]:
            for revision in memory.chain:
                self._places[revision.id].append((memory, revision))
        self._bad_parts: dict[int, dict[int, tuple[Tainted, Revision]]] = defaultdict(dict)
        self._settled: set[int] = set()

    def _load(self, view: View, earliest: dict[int, int]) -> list[Tainted]:
        memories: dict[int, Tainted] = {}
        for revision in view.revisions().filter(memory__in=earliest).order_by("data_version"):
            memory = memories.setdefault(revision.memory_id, Tainted([], whole=revision.memory_id in self._whole))
            memory.chain.append(revision)
        edited = [key for key, m in memories.items() if len(m.chain) > 1 or m.head.id in self._parts]
        for revision, text in lineages(view, edited):
            if text is not None and revision.valid_until >= earliest[revision.memory_id]:
                memories[revision.memory_id].texts[revision.id] = text
        return list(memories.values())

    def run(self) -> Taint:
        while self._waiting:
            finding = self._waiting.popleft()
            parts = self._bad_parts[finding.revision]
            if finding.revision in self._settled:
                continue
            if finding.part:
                parts[finding.part[1].id] = finding.part
            if not finding.part or len(parts) == len(self._parts[finding.revision]):
                self._settled.add(finding.revision)
            for memory, revision in self._places[finding.revision]:
                self._mark(memory, revision, finding)
        carriers = {key for key, places in self._places.items() if any(key in m.carriers for m, _ in places)}
        return Taint(sorted((memory for memory in self._own if memory.bad), key=lambda m: m.depth), carriers)

    def _mark(self, memory: Tainted, revision: Revision, finding: _Finding) -> None:
        memory.without.pop(revision.id, None)
        parts = [part for _, part in sorted(self._bad_parts[revision.id].items(), reverse=True)]
        entirely = revision.id in self._settled or revision.deleted or any(m.created(part) for m, part in parts)
        if not entirely:
            text = memory.texts.get(revision.id)
            memory.without[revision.id] = _without(text, parts)
            if text is not None and memory.without[revision.id] == text:
                return
        if not memory.bad:
            memory.depth = finding.depth
        memory.bad.setdefault(revision.id, finding.source)
        self._waiting.extend(
            finding._replace(revision=key, part=(memory, revision)) for key in self._merged_into[revision.id]
        )
        for carrier in [] if memory.whole and revision.id in memory.carriers else memory.carrying(revision):
            if carrier.id not in memory.carriers:
                memory.carriers.add(carrier.id)
                self._waiting.extend(_Finding(key, carrier, finding.depth + 1) for key in self._derived[carrier.id])


def _without(text: bytes | None, newest_first: list[tuple[Tainted, Revision]]) -> bytes | None:
    for memory, part in newest_first:
        before, after = memory.text_before(part), memory.texts.get(part.id)
        if text is None or before is None or after is None:
            return None
        taken, overlaps = take_back(*(decode(side).text for side in (before, after, text)))
        text = None if overlaps else taken.encode()
    return text
