"""Erases what tasks, proposals, messages and the audit log keep of memories that are forgotten whole."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from memory.core.errors import NotFound
from memory.forgetting.messages import ErasedWords, erase_messages
from memory.forgetting.sessions import revealing_evidence
from memory.ledger.models import OPEN, Erasure, Memory, Provenance, Revision, Store
from memory.ledger.read.content import iter_texts
from memory.ledger.read.spelling import Speller
from memory.merging.models import Decider, ProposedChange
from memory.releases.migrate.forward import migration_copies
from memory.tasks.models import Consumption, StepKind, TaskStep, TaskWrite
from memory.tasks.sessions.evidence import erase_evidence
from memory.text.format.history_block import Op
from memory.text.paths import has_other_spellings, spellings
from memory.text.phrases.redaction import FORGOTTEN


def stored_paths(store: Store, paths: Sequence[str]) -> list[str]:
    """Return `paths` in each Unicode spelling that the store has recorded.

    If a path was recorded exactly as given, leave out any other spelling under which a different memory is live.
    """
    options = {option for path in paths if has_other_spellings(path) for option in spellings(path)}
    if not options:
        return list(paths)
    changes = ProposedChange.objects.filter(proposal__store=store)
    revisions = Revision.objects.filter(branch__store=store, path__in=options)
    recorded = set(revisions.values_list("path", flat=True))
    live = revisions.filter(path_until=OPEN, branch__deleted_at=None).exclude(op=Op.DELETE)
    former = recorded - set(live.values_list("path", flat=True))
    known = {
        *recorded,
        *TaskWrite.objects.filter(task__store=store, path__in=options).values_list("path", flat=True),
        *changes.filter(to__in=options).values_list("to", flat=True),
    }
    current, result = Speller(store.main).paths(paths, deleted=True), []
    for path in paths:
        # Always include the memory that a read of the path returns, even if another one once had this exact spelling.
        meant = (
            [path, current[path], *sorted(former.intersection(spellings(path)))] if path in known else spellings(path)
        )
        result += [option for option in meant if option in known] or [path]
    return list(dict.fromkeys(result))


def memories_at(store: Store, paths: Sequence[str]) -> set[int]:
    """Return the ids of the memories that were ever at one of `paths`. Raise NotFound for a path that never had one."""
    pairs = set(Revision.objects.filter(branch__store=store, path__in=paths).values_list("path", "memory_id"))
    # A path that is on no branch may still be used by a task's private write or by a proposal.
    if unrecorded := set(paths) - {path for path, _ in pairs}:
        changes = ProposedChange.objects.filter(proposal__store=store)
        pairs.update(
            TaskWrite.objects.filter(task__store=store, path__in=unrecorded).values_list("path", "memory_id"),
            changes.filter(path__in=unrecorded).values_list("path", "memory_id"),
            changes.filter(to__in=unrecorded).values_list("to", "memory_id"),
        )
    if unknown := set(paths) - {path for path, _ in pairs}:
        raise NotFound("There is no memory at {path}.", path=min(unknown))
    memories = {memory for _, memory in pairs if memory}
    for task, names in _names_in_tasks(store, paths).items():
        merges = TaskStep.objects.filter(task=task).values("data_version")
        merged = Revision.objects.filter(branch__store=store, path__in=names, data_version__in=merges, op=Op.CREATE)
        memories.update(merged.values_list("memory_id", flat=True))
    return _with_copies(memories)


def _with_copies(memories: Collection[int]) -> set[int]:
    """Return the memories' ids with those of their originals and migrated copies, from which they could come back."""
    result, fresh = set[int](), set(memories)
    copies = migration_copies().values_list("source_memory_id", "revision__memory")
    while fresh:
        result |= fresh
        pairs = [*copies.filter(source_memory_id__in=fresh), *copies.filter(revision__memory__in=fresh)]
        fresh = {key for pair in pairs for key in pair} - result
    return result


@transaction.atomic
def erase_records(store: Store, memories: Collection[int], requested: Collection[str]) -> None:
    """Erase the rows about `memories`. Call it before their revisions are erased, since it needs their texts."""
    revisions = Revision.objects.filter(memory__in=memories)
    paths = {*requested, *revisions.values_list("path", flat=True)}
    writes = _task_writes(store, memories, paths)
    # A text without a memory is one that its writer created.
    created = Q(memory=None) & (Q(path__in=paths) | Q(to__in=paths))
    changes = ProposedChange.objects.filter(Q(memory__in=memories) | created, proposal__store=store)
    names = {*paths, *writes.values_list("path", flat=True), *changes.values_list("to", flat=True)}
    words = ErasedWords(names, _texts(revisions, writes, changes), store.encodings)

    erase_messages(store, revisions, writes, changes, words)
    evidence = revealing_evidence(store, revisions, changes, _texts(revisions, writes, changes), Q(memory__in=memories))
    erase_evidence(store, evidence, Erasure.FORGOTTEN)
    Provenance.objects.filter(revision__in=revisions).delete()
    Memory.objects.filter(id__in=memories).update(unknown_keys="")
    changes.update(base=None, text=None, origin={}, reason="", erased=True)
    # A model's reason for another write may quote the head that it was merged with.
    ProposedChange.objects.filter(head__in=revisions, decided_by=Decider.MODEL).update(reason=FORGOTTEN)
    searched = Q(step__kind__in=[StepKind.SEARCH, StepKind.GREP])
    hits = Consumption.objects.filter(Q(memory__in=memories) | Q(own__in=writes), searched)
    # Each page of a grep is a step with the same pattern, even a page without one of these memories.
    greps = hits.filter(step__kind=StepKind.GREP, task=OuterRef("task"), step__query=OuterRef("query"))
    TaskStep.objects.filter(Exists(greps), task__in=hits.values("task"), kind=StepKind.GREP).update(query=FORGOTTEN)
    TaskStep.objects.filter(Q(id__in=writes.values("step")) | Q(id__in=hits.values("step"))).update(query=FORGOTTEN)
    writes.exclude(text=None).update(text=b"", op="delete", origin={})


def _task_writes(store: Store, memories: Collection[int], paths: Collection[str]) -> QuerySet[TaskWrite]:
    """Return the tasks' writes to these memories, under whatever names the tasks gave them."""
    rows, names = TaskWrite.objects.filter(task__store=store), _names_in_tasks(store, paths)
    without_memory = rows.filter(task__in=names, memory=None).exclude(text=None).values_list("id", "task_id", "path")
    created = [key for key, task, path in without_memory if path in names[task]]
    return rows.filter(Q(memory__in=memories) | Q(id__in=created))


def _names_in_tasks(store: Store, paths: Collection[str]) -> dict[int, set[str]]:
    """Return a dict from task id to all the paths that the task gave to a new memory which was once at `paths`."""
    created = TaskWrite.objects.filter(task__store=store, memory=None).exclude(text=None)
    names = defaultdict[int, set[str]](set)
    for task, path in created.filter(path__in=paths).values_list("task_id", "path"):
        names[task].add(path)
    renames = list(created.filter(task__in=names).exclude(former_path="").values_list("task_id", "former_path", "path"))
    while linked := [(task, ends) for task, *ends in renames if len(names[task].intersection(ends)) == 1]:
        for task, ends in linked:
            names[task].update(ends)
    return names


def _texts(
    revisions: QuerySet[Revision], writes: QuerySet[TaskWrite], changes: QuerySet[ProposedChange]
) -> Iterable[bytes]:
    for _, text in iter_texts(iter(revisions.order_by("branch_id", "memory_id", "-data_version"))):
        yield text or b""
    for rows in (writes, changes):
        yield from (bytes(text or b"") for text in rows.values_list("text", flat=True).iterator(100))
