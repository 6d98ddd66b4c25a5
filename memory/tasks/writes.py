"""A task's writes: to its line through a merge, or kept private until they are merged."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction
from django.db.models import BooleanField, Exists, ExpressionWrapper, OuterRef, Q

from memory.access import audit
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict, Forbidden, InvalidInput
from memory.db.locks import LockSpace, lock_until_commit
from memory.ledger.batch import check_message, require_expected
from memory.ledger.models import Ref, Revision
from memory.ledger.read.overlay import Entry, OverlayView
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View, head_of, open_view
from memory.ledger.write.commit import require_head
from memory.ledger.write.idempotency import IdempotencyKey
from memory.ledger.write.nesting import require_no_nesting
from memory.ledger.write.provenance import Origin, combined
from memory.ledger.write.requests import ChangeRequest, checked_paths, named_paths, respelled
from memory.merging.inputs import (
    MergeInput,
    inputs_between,
    inputs_from_requests,
    inputs_in,
    require_valid_records,
    with_sources,
)
from memory.merging.models import Proposal, State
from memory.merging.submit import Submission, WriteOutcome, submit
from memory.operations.base import Execution, Operation, Plan
from memory.tasks.canary_writes import refuse_canary_copies, unmigrated
from memory.tasks.erased_bases import bases_in
from memory.tasks.lifecycle import acting_in, find_task, note_task
from memory.tasks.models import StepKind, Task, TaskStep, TaskWrite, Writes
from memory.tasks.reads import overlay_of
from memory.text.encoding import decode
from memory.text.merge.document import merge_documents
from memory.text.paths import has_other_spellings


def submit_batch(
    ref: Ref,
    writes: Sequence[ChangeRequest],
    *,
    by: Caller,
    message: str = "",
    task_id: int | None = None,
    expected_head: int | None = None,
    idempotency_key: str | None = None,
) -> WriteOutcome:
    if task_id is None:
        return submit(ref, writes, by=by, message=message, expected_head=expected_head, idempotency_key=idempotency_key)
    by.require(Permission.WRITE)
    task = find_task(ref, task_id, by=by)
    by = acting_in(task, by)
    spelled = _respelled_in(task, writes)
    paths = checked_paths(spelled, by.visibility)
    receipt = IdempotencyKey(ref.store, by, idempotency_key, lambda: [message, task_id, *map(vars, writes)])
    # Before the bases are read, since the first try has changed them.
    if earlier := receipt.earlier():
        return WriteOutcome.recalled(earlier)
    if task.writes == Writes.NONE:
        raise Forbidden("Task {number} was started with writes=none.", number=task.id)
    writes = spelled
    with open_view(task.ref, by, task.view_request) as pinned:
        view = pinned.lasting()
    sources = [path for write in writes if write.origin for path in write.origin.derived_from]
    sight = OverlayView(view, overlay_of(task, [*paths, *sources]))
    refuse_canary_copies(view, writes)
    writes = with_sources(task.ref, writes, by=by, task_view=sight)
    own = list(inputs_in(sight, [write for write in writes if write.src_version is None]).values())
    named = list(inputs_from_requests(task.ref, writes, by=by).values())
    check_message(message)
    if task.writes == Writes.PRIVATE:
        require_head(head_of(task.target), expected_head)
        require_valid_records(task.target, unmigrated(view, own) + named)
        return receipt.once(
            lambda: _keep_private(task, view, writes, own + named, by, message, receipt), WriteOutcome.recalled
        )
    landed = OverlayView(view, overlay_of(task, paths, landed=True)).live_texts(paths)
    rebased = unmigrated(view, [_on_landed(candidate, landed) for candidate in own])
    candidates = {candidate.path: candidate for candidate in rebased + named}

    def remember(outcome: WriteOutcome) -> None:
        _note_writes(_step(task, StepKind.WRITE, message, outcome), own + named, outcome)

    return Submission(task.target, by, message, receipt, candidates, writes, expected_head, task.id, remember).run()


def _respelled_in(task: Task, writes: Sequence[ChangeRequest]) -> list[ChangeRequest]:
    """Spell each path as the task sees it, or else as its line has it now."""
    if not any(map(has_other_spellings, named_paths(writes))):
        return list(writes)
    own = set(TaskWrite.objects.filter(task=task).values_list("path", flat=True))
    as_today = respelled(writes, Speller(task.target, task.visibility))
    return respelled(as_today, Speller(task.ref, task.visibility, task.data_version, own))


def _on_landed(candidate: MergeInput, landed: dict[str, tuple[Entry, bytes]]) -> MergeInput:
    """The task sees what it sent. If that never reached its line, the base is what it had before."""
    seen, base = landed.get(candidate.path, (None, None))
    return replace(candidate, base=base, memory_id=seen.memory_id if seen else None)


@transaction.atomic
def _keep_private(
    task: Task,
    view: View,
    writes: Sequence[ChangeRequest],
    candidates: list[MergeInput],
    by: Caller,
    message: str,
    receipt: IdempotencyKey,
) -> WriteOutcome:
    outcome, paths = WriteOutcome(head_of(task.target)), [path for write in writes for path in write.paths]
    # The log's lock holds to the commit. So steps commit in the order of their ids, and none overwrites another unseen.
    note_task(audit.Action.TASK_WRITE, task, by, message=message, paths=[candidate.to for candidate in candidates])
    receipt.keep(outcome.data_version)
    sight = OverlayView(view, overlay_of(task, paths))
    holders, texts = sight.at_paths(paths), {path: text for path, (_, text) in sight.live_texts(paths).items()}
    for write in writes:
        require_expected(write, holders.get(write.path))
    for path in paths:
        if refusal := task.store.directory.refusal(path):
            raise InvalidInput("{path} can't be a memory of this store: {refusal}.", path=path, refusal=refusal)
    _require_no_nesting(task, view, candidates, texts.keys())
    _note_writes(
        _step(task, StepKind.WRITE, message, outcome),
        [_on_own(c, texts, task.store.encodings) for c in candidates],
        outcome,
    )
    return outcome


def _require_no_nesting(task: Task, view: View, candidates: list[MergeInput], live: Collection[str]) -> None:
    """Check a private batch's new paths against what the task sees. `live` are those of its paths that it sees."""
    if not (arrivals := {c.to for c in candidates if c.text is not None and c.to not in live}):
        return
    newest = TaskWrite.objects.filter(task=task).order_by("path", "-id").distinct("path")
    gone = ExpressionWrapper(Q(text=None) | Q(op="delete"), BooleanField())
    is_gone = dict(newest.annotate(gone=gone).values_list("path", "gone"))
    is_gone |= {c.path: True for c in candidates if c.text is None or c.renames}
    own = [path for path in is_gone if not is_gone[path]]
    require_no_nesting(task.ref, arrivals, is_gone.keys(), version=view.version, beside=own)


def _on_own(candidate: MergeInput, texts: dict[str, bytes], encodings: Sequence[str]) -> MergeInput:
    """For a private write whose base the task itself has replaced meanwhile."""
    base, now, text = candidate.base, texts.get(candidate.path), candidate.text
    if now in (base, text) and not (candidate.renames and candidate.to in texts):
        return candidate
    if base is not None and now is not None and text is not None and not candidate.renames:
        merge = merge_documents(*(decode(side, encodings).text for side in (base, now, text)))
        if not merge.overlaps:
            return replace(candidate, text=merge.text.encode())
    raise Conflict("This conflicts with the task's own later write to {path}. Read it again.", path=candidate.path)


def _step(task: Task, kind: StepKind, message: str, outcome: WriteOutcome, **options: int) -> TaskStep:
    return TaskStep.objects.create(
        task=task,
        kind=kind,
        query=message,
        options=options,
        data_version=outcome.data_version if outcome.wrote else None,
        proposal_id=outcome.proposal.id if outcome.proposal else None,
    )


def _note_writes(step: TaskStep, candidates: list[MergeInput], outcome: WriteOutcome) -> None:
    """What the task sent, and never a merged text, which holds others' words."""
    rows = []
    for candidate in candidates:
        about = {
            "task_id": step.task_id,
            "step": step,
            "op": candidate.op,
            "landed": candidate.path not in outcome.unwritten,
        }
        row = TaskWrite(path=candidate.to, memory_id=candidate.memory_id, **about)
        row.text = candidate.base if candidate.text is None else candidate.text
        row.origin = candidate.origin.stored() if candidate.origin else {}
        if candidate.renames:
            row.former_path = candidate.path
            rows.append(TaskWrite(path=candidate.path, **about))
        rows.append(row)
    TaskWrite.objects.bulk_create(rows, batch_size=100)


def follow_proposal(proposal: Proposal, **signal: Any) -> None:
    steps = TaskStep.objects.filter(proposal_id=proposal.id)
    if proposal.task_id and proposal.state == State.MERGED:
        steps.update(data_version=proposal.data_version)
        taken = proposal.changes.exclude(decision="kept_head")
        TaskWrite.objects.filter(step__in=steps).filter(
            Q(path__in=taken.values("path")) | Q(path__in=taken.values("to"))
        ).update(landed=True)


def merged_through(task: Task) -> int:
    """The last write step that has been sent to its line, and was not rejected there; or 0."""
    rejected = Proposal.objects.filter(store_id=task.store_id, state=State.REJECTED, id=OuterRef("proposal_id"))
    last = task.steps.filter(~Exists(rejected), kind=StepKind.MERGE).order_by("id").last()
    return int(last.options["through"]) if last else 0


def last_write(task: Task) -> int:
    return task.steps.filter(kind=StepKind.WRITE).order_by("id").values_list("id", flat=True).last() or 0


def pending_inputs(task: Task, *, by: Caller, through: int) -> list[MergeInput]:
    """What a private task's writes since its last merge come to."""
    since, origins = merged_through(task), dict[str, list[Origin | None]]()
    written = TaskWrite.objects.filter(task=task, step_id__gt=since, step_id__lte=through).order_by("id")
    for path, former_path, origin in written.values_list("path", "former_path", "origin"):
        origins[path] = [*origins.get(former_path or path, []), Origin(**origin) if origin else None]
    with open_view(task.ref, acting_in(task, by), task.view_request) as view:
        before, after = (
            OverlayView(view, overlay_of(task, origins, before_step=step + 1)) for step in (since, through)
        )
        bases = bases_in(task, before, origins)
        changed = inputs_between(bases.texts, after.live_texts(origins), task.data_version)
        candidates = unmigrated(
            view, [replace(c, base=None, base_lost=True) if c.path in bases.lost else c for c in changed]
        )
    return [replace(candidate, origin=combined(origins[candidate.to])) for candidate in candidates]


@dataclass(frozen=True)
class TaskMergePlan(Plan):
    inputs: list[MergeInput]
    heads: list[Revision]
    """What is at the inputs' paths now."""
    since: int
    through: int
    """The plan covers the task's steps after `since`, up to this one."""
    outcome: WriteOutcome | None = None
    """Set once the plan is applied."""

    def identity(self) -> object:
        return [[[each.path, each.to, each.base, each.text] for each in self.inputs], self.heads]


@dataclass(frozen=True)
class MergeTask(Operation[TaskMergePlan]):
    """Send a task's private writes to its target, as one stale write. The reason is optional, and is the message."""

    task: Task
    through: int | None = None
    """Leave out the writes after this step."""
    idempotency_key: str | None = field(default=None, compare=False)

    permission = Permission.WRITE
    needs_reason = False

    def plan(self, by: Caller) -> TaskMergePlan:
        task = self.task
        if task.writes != Writes.PRIVATE:
            raise Conflict("Task {number} has no private writes to merge.", number=task.id)
        since, last = merged_through(task), last_write(task)
        through = last if self.through is None else min(self.through, last)
        inputs = pending_inputs(task, by=by, through=through)
        with open_view(task.target, acting_in(task, by)) as view:
            heads = view.at_paths().filter(path__in=[path for each in inputs for path in (each.path, each.to)])
            return TaskMergePlan(inputs, list(heads.order_by("path")), since, through, head=view.head)

    def apply(self, execution: Execution[TaskMergePlan]) -> TaskMergePlan:
        task, message = self.task, check_message(execution.reason)
        key = IdempotencyKey(task.store, execution.by, self.idempotency_key, lambda: ["merge", task.id, message])
        # A repeated request gets its first answer, although that merge has outdated its plan.
        plan = self.plan(execution.by) if key.earlier() else execution.checked_plan()

        def remember(outcome: WriteOutcome) -> None:
            lock_until_commit(LockSpace.AUDIT, task.store_id)
            if merged_through(task) != plan.since:
                raise Conflict("Task {number} was merged by another request meanwhile.", number=task.id)
            if plan.inputs:
                _step(task, StepKind.MERGE, message, outcome, through=plan.through)

        inputs, caller = {each.path: each for each in plan.inputs}, acting_in(task, execution.by)
        outcome = Submission(task.target, caller, message, key, inputs, task_id=task.id, on_commit=remember).run()
        return replace(plan, outcome=outcome, head=outcome.data_version)
