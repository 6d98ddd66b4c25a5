"""Suggests revisions that may repeat a bad fact without declaring it, and finds the tasks that read the fact."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from django.db.models import Exists, OuterRef, QuerySet

from memory.access.roles import Caller
from memory.core.errors import PastviewError
from memory.history.blame import blame
from memory.ledger.models import Derivation, Ref, Revision
from memory.ledger.read.content import readable_texts
from memory.ledger.read.revisions import latest_in
from memory.ledger.read.views import View, ViewRequest, open_view
from memory.ledger.refs import revisions_of
from memory.rollback.cleaning import Fate
from memory.rollback.graph import EdgeKind, edges_of
from memory.rollback.plan import RollbackPlan
from memory.rollback.taint import marked_as_bad
from memory.search.query.hits import Hit
from memory.search.query.search import search
from memory.tasks.lifecycle import visible_tasks
from memory.tasks.models import Consumption, Task
from memory.text.diff.edits import split_lines
from memory.text.encoding import printable
from memory.text.format.fields import read_document
from memory.text.similar_lines import similar_lines, statements_of

_MOST_SUGGESTIONS, _ROOTS_COMPARED, _HITS, _QUERY_CHARACTERS = 200, 3, 50, 400


@dataclass(frozen=True)
class Suggestion:
    """A revision that may be tainted. The rollback leaves it alone unless it is made a root."""

    revision: Revision
    kind: EdgeKind | Literal["similar"]
    """Why it is suggested. `declared` means that it was derived from a revision that reworded the bad lines."""
    source: Revision


def suggestions_for(ref: Ref, plan: RollbackPlan, *, by: Caller) -> list[Suggestion]:
    present, carriers = ViewRequest(plan.head, include_legacy=True), plan.carriers
    bad = {key for item in plan.items for key in item.memory.bad}
    gone = {item.head.memory_id for item in plan.items if item.fate == Fate.QUARANTINE}
    conflicting = [(item.memory.chain, min(item.memory.bad)) for item in plan.items if item.overlaps]
    reworded = [r.id for chain, first_bad in conflicting for r in chain if r.id > first_bad and r.id not in carriers]
    added = _added_by_roots(plan, ref.store.encodings)
    hits = [(root, *similar) for root, words in added for similar in _similar_hits(ref, words, present, by)]
    with open_view(ref, by, present) as view:
        edges = edges_of(view, reworded, outward=True, kinds=[EdgeKind.DECLARED])
        edges += edges_of(view, carriers, outward=True, kinds=[EdgeKind.CONSUMED, EdgeKind.LINK])
        suggestions = [Suggestion(edge.derived, edge.kind, edge.source) for edge in edges]
        listed = {item.head.memory_id for item in plan.items} | {edge.derived.memory_id for edge in edges}
        unlisted = [(root, hit, lines) for root, hit, lines in hits if hit.revision.memory_id not in listed]
        for root, hit, lines in unlisted[: _HITS // 5]:
            if writer := _writer_of(view, hit, lines):
                suggestions.append(Suggestion(writer, "similar", root))
        heads = latest_in(view, {suggestion.revision.memory_id for suggestion in suggestions})
    firsts: dict[object, Suggestion] = {}
    for suggestion in suggestions:
        revision = suggestion.revision
        if revision.id not in bad and revision.memory_id not in gone and not heads[revision.memory_id].deleted:
            # Each later revision of a memory repeats its links, so suggest only the first.
            firsts.setdefault(revision.memory_id if suggestion.kind == EdgeKind.LINK else (revision.id,), suggestion)
    one_a_revision = {suggestion.revision.id: suggestion for suggestion in reversed(firsts.values())}
    return list(reversed(one_a_revision.values()))[:_MOST_SUGGESTIONS]


def _added_by_roots(plan: RollbackPlan, encodings: list[str]) -> list[tuple[Revision, str]]:
    """Return the text that each of the first few roots added."""
    added = []
    for item in [item for item in plan.items if item.source is None][:_ROOTS_COMPARED]:
        revision = next((r for r in reversed(item.memory.chain) if r.id in item.memory.bad and not r.deleted), None)
        before = None if revision is None or item.memory.whole else item.memory.before(revision)
        texts = readable_texts(filter(None, [revision, before]))
        if revision and revision.id in texts:
            known = set(split_lines(read_document(texts.get(before.id, b"") if before else b"", encodings).prose))
            new = split_lines(read_document(texts[revision.id], encodings).prose)
            added.append((revision, printable("".join(line for line in new if line not in known))[:_QUERY_CHARACTERS]))
    return added


def _similar_hits(ref: Ref, words: str, present: ViewRequest, by: Caller) -> list[tuple[Hit, list[str]]]:
    """Return the search hits that have lines like the words, each with those lines."""
    statements = statements_of(words)
    hits = search(ref, words, by=by, view=present, phrases=False, limit=_HITS).hits if statements else []
    return [(hit, lines) for hit in hits if (lines := similar_lines(statements, hit.passage))]


def _writer_of(view: View, hit: Hit, similar: list[str]) -> Revision | None:
    """Return the newest revision that wrote one of the hit's similar lines."""
    with suppress(PastviewError):
        runs = blame(view, hit.revision) if isinstance(hit.revision, Revision) else []
        # A passage can start or end in the middle of a long line.
        writers = [run.revision for run in runs if any(part.strip() in line for line in run.lines for part in similar)]
        return max(writers or [run.revision for run in runs], key=lambda revision: revision.data_version, default=None)
    return None


def exposed_tasks(ref: Ref, plan: RollbackPlan, *, by: Caller) -> QuerySet[Task]:
    """Return the tasks that read a bad revision, or a later one that still had its lines, newest first."""
    return _consumers(ref, plan.carriers, by)


def exposed_tasks_of_rollback(ref: Ref, version: int, *, by: Caller) -> QuerySet[Task]:
    """Return the tasks that read a revision which the rollback at `version` marked as bad."""
    return _consumers(ref, marked_as_bad(ref.store.id, data_version=version).get(version, ()), by)


def rollbacks_of(task: Task, *, by: Caller) -> list[int]:
    """Return the versions, oldest first, of the visible rollbacks on the task's branch that named it as a root."""
    versions = marked_as_bad(task.store_id, detail__facts__tasks__contains=[task.id])
    visible = revisions_of(task.target).filter(by.visibility.q(), data_version__in=versions)
    return sorted(set(visible.values_list("data_version", flat=True)))


def _consumers(ref: Ref, revisions: Collection[int], by: Caller) -> QuerySet[Task]:
    """Return the tasks that read these revisions, or copies of them that a merge or a sync made on another branch."""
    carried = Derivation.objects.filter(kind=Derivation.Kind.CARRIED)
    newer = carried.filter(revision=OuterRef("revision"), source_version__gt=OuterRef("source_version"))
    copies = carried.filter(~Exists(newer), source__in=revisions).values_list("revision", flat=True)
    consumed = Consumption.objects.filter(revision__in=[*revisions, *copies])
    return visible_tasks(ref, by=by).filter(id__in=consumed.values("task"))
