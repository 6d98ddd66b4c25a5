"""Finds the bad revisions: the roots, and each revision declared to be derived from a text with a bad edit in it.

A merge or a sync combines several revisions of another branch, its *parts*. So other branches are followed too.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from typing import NamedTuple

from memory.access.audit import Action
from memory.access.models import AuditEntry
from memory.ledger.authors import author_of
from memory.ledger.models import Branch, Derivation, LineAuthor, Revision
from memory.ledger.read.content import iter_texts_oldest_first, readable_texts
from memory.ledger.read.views import View, whole_view
from memory.operations.undo import UndoRequest, undo_revisions
from memory.rollback import queries
from memory.rollback.tainted_memory import TaintedMemory
from memory.text.diff.edits import split_lines
from memory.text.diff.line_matching import LineChanges
from memory.text.encoding import decode, is_utf8
from memory.text.merge.lines import newline_of
from memory.text.merge.undo import Undone, has_prose


class Taint(NamedTuple):
    memories: list[TaintedMemory]
    """The view's tainted memories, nearest to the roots first."""
    carriers: set[int]
    """The ids of the revisions, on any branch, whose text contains a bad edit."""


class _Finding(NamedTuple):
    revision: int
    source: Revision | None
    depth: int
    partly: bool = False
    """Whether the revision is a merge of which only some parts are known to be bad."""


def spread(view: View, roots: Collection[Revision], whole: Collection[int]) -> Taint:
    """Find all the memories that the roots have tainted. The cost depends on their number, not on the store's size."""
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


def marked_as_bad(store_id: int, **filters: object) -> dict[int, set[int]]:
    """Return a dict from each rollback's version to the ids of its bad revisions. `filters` select audit entries."""
    entries = AuditEntry.objects.filter(chain=store_id, action=Action.ROLLBACK, **filters)
    rows = entries.values_list("data_version", "detail__facts__bad_revisions")
    return {version: set(bad or ()) for version, bad in rows if version}


class _Spread:
    """A breadth-first search from the roots along derivations, which marks each revision that it finds as bad."""

    def __init__(self, view: View, seeds: list[int], whole: Collection[int]) -> None:
        self._waiting, self._whole = deque(_Finding(key, None, 0) for key in seeds), whole
        reached = queries.reachable(seeds)
        self._parts = _parts_of({key for key, *_ in reached})
        self._derived, self._merged_into = defaultdict(list), defaultdict(list)
        earliest, branches = dict[int, int](), set()
        for key, source, kind, branch_id, memory_id, version, source_branch_id in reached:
            earliest[memory_id] = min(version, earliest.get(memory_id, version))
            branches |= {source_branch_id} if source_branch_id != branch_id else set()
            if kind == Derivation.Kind.CARRIED:
                self._merged_into[source].append(key)
            elif key not in self._parts:
                self._derived[source].append(key)
        self._in_view = self._load(view, earliest)
        # Another branch matters only if something outside it was derived from one of its revisions.
        others = Branch.objects.filter(id__in=branches - {view.branch_id, None})
        views = [whole_view(view.store.ref(branch)) for branch in others]
        self._occurrences: dict[int, list[tuple[TaintedMemory, Revision]]] = defaultdict(list)
        for memory in [*self._in_view, *(memory for other in views for memory in self._load(other, earliest))]:
            for revision in memory.chain:
                self._occurrences[revision.id].append((memory, revision))
        self._bad_parts: dict[int, dict[int, TaintedMemory]] = defaultdict(dict)
        self._parts_taken_out: dict[int, int] = {}
        self._finished: set[int] = set()

    def _load(self, view: View, earliest: dict[int, int]) -> list[TaintedMemory]:
        memories: dict[int, TaintedMemory] = {}
        chains = view.revisions().filter(memory__in=earliest).select_related("batch").order_by("data_version", "id")
        rollbacks = {revision.data_version for revision in chains if revision.batch.action == Action.ROLLBACK}
        rolled_back = marked_as_bad(view.store.id, data_version__in=rollbacks)
        for revision in chains:
            if revision.memory_id not in memories:
                memories[revision.memory_id] = TaintedMemory(whole=revision.memory_id in self._whole)
            memories[revision.memory_id].add_revision(revision, rolled_back.get(revision.data_version, ()))
        edited = (m for m in memories.values() if not m.whole and (len(m.chain) > 1 or m.head.id in self._parts))
        wanted = (r for memory in edited for r in memory.chain if r.valid_until >= earliest[r.memory_id])
        for revision, text in iter_texts_oldest_first(wanted):
            if text is not None or revision.deleted:
                memories[revision.memory_id].add_text(revision, decode(text or b"", view.store.encodings).text)
        return list(memories.values())

    def run(self) -> Taint:
        while self._waiting:
            finding = self._waiting.popleft()
            key, bad_parts = finding.revision, len(self._bad_parts[finding.revision])
            if key in self._finished or (finding.partly and self._parts_taken_out.get(key) == bad_parts):
                continue
            self._parts_taken_out[key] = bad_parts
            if not finding.partly or bad_parts == len(self._parts[key]):
                self._finished.add(key)
            for memory, revision in self._occurrences[key]:
                self._mark(memory, revision, finding)
        carriers = {key for key, pairs in self._occurrences.items() if any(key in m.carriers for m, _ in pairs)}
        return Taint(sorted((memory for memory in self._in_view if memory.bad), key=lambda m: m.depth), carriers)

    def _mark(self, memory: TaintedMemory, revision: Revision, finding: _Finding) -> None:
        memory.partial_merges.pop(revision.id, None)
        partly = revision.id not in self._finished and not revision.deleted
        if partly and not self._take_out_bad_parts(memory, revision):
            return
        if not memory.bad:
            memory.depth = finding.depth
        memory.bad.setdefault(revision.id, finding.source)
        for key in self._merged_into[revision.id]:
            self._bad_parts[key][revision.id] = memory
            self._waiting.append(finding._replace(revision=key, partly=True))
        for carrier in memory.add_carriers(revision):
            self._waiting.extend(_Finding(key, carrier, finding.depth + 1) for key in self._derived[carrier.id])

    def _take_out_bad_parts(self, memory: TaintedMemory, merge: Revision) -> bool:
        """Store a merge's text as it would be without the bad revisions it merged. False if that is the same text."""
        bad = self._bad_parts[merge.id]
        source = next(iter(bad.values()))
        part_ids = set(self._parts[merge.id])
        parts = [revision for revision in source.chain if revision.id in part_ids]
        first = next(part for part in parts if part.id in bad)
        history = source.chain[source.position(source.before(first) or first) : source.position(parts[-1]) + 1]
        [without] = undo_revisions([UndoRequest([*history, merge], bad, source.clean_parts)])
        without = without or without_bad_authors(memory.before(merge), merge, parts, bad)
        if source.created(first) and not (without and has_prose(without.text)):
            return True
        text = readable_texts([merge]).get(merge.id, b"").decode(errors="replace")
        if without and without.text == text:
            return False
        memory.set_bad_part(merge, text, without)
        return True


def without_bad_authors(
    before: Revision | None, merge: Revision, parts: Sequence[Revision], bad: Collection[int]
) -> Undone | None:
    """Return a merge's text without the lines by the authors of the `bad` ones among the merged revisions, `parts`.

    Return None if those lines can't be identified. The result is approximate: nothing records who removed a line, or
    whose line another writer reworded.
    """
    bad_authors = {author_of(part).name for part in parts if part.id in bad}
    clean_authors = {author_of(part).name for part in parts if part.id not in bad}
    rows = list(LineAuthor.objects.filter(revision=merge))
    if not rows or bad_authors & clean_authors:
        return None
    texts = readable_texts(filter(None, [before, merge]))
    old, new = texts.get(before.id) if before else b"", texts.get(merge.id)
    if old is None or new is None or not (is_utf8(old) and is_utf8(new)):
        return None
    changes, lines = LineChanges.between(old.decode(), new.decode()), split_lines(new.decode())
    reworded = changes.reworded(changes.kept())
    bad_lines = [number - 1 for row in rows if row.name in bad_authors for number in row.lines if number <= len(lines)]
    for index in bad_lines:
        earlier = changes.removed[reworded[index]] if index in reworded else ""
        lacks_its_end = earlier and not earlier.endswith("\n") and index < len(lines) - 1
        lines[index] = earlier + newline_of(new.decode()) if lacks_its_end else earlier
    text = "".join(lines)
    text = text if new.endswith(b"\n") else text.removesuffix(newline_of(text))
    return Undone(text, overlaps=[], removes_moved_lines=False, keeps_copies=False, approximate=True)
