"""Handles a task's writes: merges live ones into its target at once, and stores private ones for a later merge."""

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
from memory.ledger.read.revisions import latest_in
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
    paths_in,
    require_valid_records,
    with_sources,
)
from memory.merging.models import Decision, Proposal, State
from memory.merging.submit import Submission, WriteOutcome, submit
from memory.operations.base import Execution, Operation, Plan
from memory.tasks.lifecycle import (
    acting_in,
    audit_task,
    find_task,
    refuse_ended_trial,
    refuse_session,
    require_may_change,
)
from memory.tasks.models import StepKind, Task, TaskStep, TaskWrite, Writes
from memory.tasks.reads.tracking import overlay_of
from memory.tasks.writes.canary import refuse_canary_copies, unmigrated
from memory.tasks.writes.erased_bases import bases_in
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
    """Write a batch of changes. With `task_id`, a change without a src_version is based on what that task sees."""
    if task_id is None:
        return submit(ref, writes, by=by, message=message, expected_head=expected_head, idempotency_key=idempotency_key)
    by.require(Permission.WRITE)
    task = find_task(ref, task_id, by=by)
    require_may_change(task, by)
    refuse_session(task)
    refuse_ended_trial(task)
    by = acting_in(task, by)
    spelled = _respelled_in(task, writes)
    paths = checked_paths(spelled, by)
    key = IdempotencyKey(ref.store, by, idempotency_key, lambda: [message, task_id, *map(vars, writes)])
    # Check for a repeated request before reading the bases, which its first attempt has changed.
    if earlier := key.earlier():
        return WriteOutcome.recalled(earlier)
    if task.writes == Writes.NONE:
        raise Forbidden("Task {number} was started with writes=none.", number=task.id)
    writes = spelled
    with open_view(task.ref, by, task.view_request) as pinned:
        view = pinned.lasting()
    sources = [path for write in writes if write.origin for path in write.origin.derived_from]
    overlay = OverlayView(view, overlay_of(task, [*paths, *sources]))
    refuse_canary_copies(view, writes)
    writes = with_sources(task.ref, writes, by=by, task_view=overlay)
    from_task_view = list(inputs_in(overlay, [write for write in writes if write.src_version is None]).values())
    from_src_version = list(inputs_from_requests(task.ref, writes, by=by).values())
    check_message(message)
    if task.writes == Writes.PRIVATE:
        if any(write.op != "delete" for write in writes):
            ref.store.require_unarchived()
        require_head(head_of(task.target), expected_head)
        require_valid_records(task.target, unmigrated(view, from_task_view) + from_src_version)
        return key.once(
            lambda: _write_privately(task, view, writes, from_task_view + from_src_version, by, message, key),
            WriteOutcome.recalled,
        )
    on_target = from_task_view
    if overlay.own:
        landed = OverlayView(view, overlay_of(task, paths, landed=True)).live_texts(paths)
        on_target = [_based_on_landed(change, landed) for change in from_task_view]
    rebased = unmigrated(view, on_target)
    inputs = {change.path: change for change in rebased + from_src_version}

    def remember(outcome: WriteOutcome) -> None:
        _record_writes(_record_step(task, StepKind.WRITE, message, outcome), from_task_view + from_src_version, outcome)

    return Submission(task.target, by, message, key, inputs, writes, expected_head, task.id, remember).run()


def _respelled_in(task: Task, writes: Sequence[ChangeRequest]) -> list[ChangeRequest]:
    """Return the writes with each path spelt as in the task's view, or else as on the branch that it writes to."""
    if not any(map(has_other_spellings, named_paths(writes))):
        return list(writes)
    own = set(TaskWrite.objects.filter(task=task).values_list("path", flat=True))
    as_today = respelled(writes, Speller(task.target, task.visibility))
    return respelled(as_today, Speller(task.ref, task.visibility, task.data_version, own))


def _based_on_landed(change: MergeInput, landed: dict[str, tuple[Entry, bytes]]) -> MergeInput:
    """Base a change on the task's last write that its target accepted, since the target never got any later one."""
    entry, base = landed.get(change.path, (None, None))
    return replace(change, base=base, memory_id=entry.memory_id if entry else None)


@transaction.atomic
def _write_privately(
    task: Task,
    view: View,
    writes: Sequence[ChangeRequest],
    inputs: list[MergeInput],
    by: Caller,
    message: str,
    key: IdempotencyKey,
) -> WriteOutcome:
    outcome, paths = WriteOutcome(head_of(task.target)), [path for write in writes for path in write.paths]
    # This takes the audit log's lock until the commit, so steps commit in the order of their ids and see each other.
    audit_task(audit.Action.TASK_WRITE, task, by, message=message, paths=[change.to for change in inputs])
    key.keep(outcome.data_version)
    overlay = OverlayView(view, overlay_of(task, paths))
    entries, texts = overlay.at_paths(paths), {path: text for path, (_, text) in overlay.live_texts(paths).items()}
    for write in writes:
        require_expected(write, entries.get(write.path))
    for path in paths:
        if refusal := task.store.directory.refusal(path):
            raise InvalidInput("{path} can't be a memory of this store: {refusal}.", path=path, refusal=refusal)
    _require_no_nesting(task, view, inputs, texts.keys())
    merged = [_merged_with_own(change, texts, task.store.encodings) for change in inputs]
    _record_writes(_record_step(task, StepKind.WRITE, message, outcome), merged, outcome)
    return outcome


def _require_no_nesting(task: Task, view: View, inputs: list[MergeInput], live: Collection[str]) -> None:
    """Refuse a new path that would be both a file and a folder in the task's view. The paths `live` are not new."""
    if not (arrivals := {c.to for c in inputs if c.text is not None and c.to not in live}):
        return
    newest = TaskWrite.objects.filter(task=task).order_by("path", "-id").distinct("path")
    gone = ExpressionWrapper(Q(text=None) | Q(op="delete"), BooleanField())
    is_gone = dict(newest.annotate(gone=gone).values_list("path", "gone"))
    is_gone |= {c.path: True for c in inputs if c.text is None or c.renames}
    own = [path for path in is_gone if not is_gone[path]]
    require_no_nesting(task.ref, arrivals, is_gone.keys(), version=view.version, beside=own)


def _merged_with_own(change: MergeInput, texts: dict[str, bytes], encodings: Sequence[str]) -> MergeInput:
    """Merge a private write with any text that the task itself has written to that path since the write's base."""
    base, now, text = change.base, texts.get(change.path), change.text
    if now in (base, text) and not (change.renames and change.to in texts):
        return change
    if base is not None and now is not None and text is not None and not change.renames:
        merge = merge_documents(*(decode(side, encodings).text for side in (base, now, text)))
        if not merge.overlaps:
            return replace(change, text=merge.text.encode())
    raise Conflict("This conflicts with the task's own later write to {path}. Read it again.", path=change.path)


def _record_step(task: Task, kind: StepKind, message: str, outcome: WriteOutcome, **options: int) -> TaskStep:
    step = write_step(task, kind, message, outcome, **options)
    step.save()
    return step


def write_step(task: Task, kind: StepKind, message: str, outcome: WriteOutcome, **options: object) -> TaskStep:
    """Return the unsaved step that links a task to the batch and the proposal of its write."""
    return TaskStep(
        task=task,
        kind=kind,
        query=message,
        options=options,
        data_version=outcome.data_version if outcome.wrote else None,
        proposal_id=outcome.proposal.id if outcome.proposal else None,
    )


def _record_writes(step: TaskStep, inputs: list[MergeInput], outcome: WriteOutcome) -> None:
    """Store the texts as the task sent them. A merged text would show the task changes from outside its view."""
    rows = []
    for change in inputs:
        landed = change.path not in outcome.unwritten
        shared = {"task_id": step.task_id, "step": step, "op": change.op, "landed": landed}
        row = TaskWrite(path=change.to, memory_id=change.memory_id, **shared)
        row.text = change.base if change.text is None else change.text
        row.origin = change.origin.stored() if change.origin else {}
        if change.renames:
            row.former_path = change.path
            rows.append(TaskWrite(path=change.path, **shared))
        rows.append(row)
    TaskWrite.objects.bulk_create(rows, batch_size=100)


def follow_proposal(proposal: Proposal, **signal: Any) -> None:
    """Mark a task's writes as accepted (`landed`), and link their step to the batch, once their proposal is merged."""
    steps = TaskStep.objects.filter(proposal_id=proposal.id)
    if proposal.task_id and proposal.state == State.MERGED:
        steps.update(data_version=proposal.data_version)
        applied = proposal.changes.exclude(decision=Decision.KEPT_HEAD)
        at_their_paths = Q(path__in=applied.values("path")) | Q(path__in=applied.values("to"))
        TaskWrite.objects.filter(at_their_paths, step__in=steps).update(landed=True)


def merged_through(task: Task) -> int:
    """Return the id of the last private write step that was sent for merging and not rejected, or 0."""
    rejected = Proposal.objects.filter(store_id=task.store_id, state=State.REJECTED, id=OuterRef("proposal_id"))
    last = task.steps.filter(~Exists(rejected), kind=StepKind.MERGE).order_by("id").last()
    return int(last.options["through"]) if last else 0


def last_write(task: Task) -> int:
    return task.steps.filter(kind=StepKind.WRITE).order_by("id").values_list("id", flat=True).last() or 0


def pending_inputs(task: Task, *, by: Caller, through: int) -> list[MergeInput]:
    """Return the net effect of a task's private writes since its last merge, up to the step `through`."""
    since, origins = merged_through(task), dict[str, list[Origin | None]]()
    written = TaskWrite.objects.filter(task=task, step_id__gt=since, step_id__lte=through).order_by("id")
    for path, former_path, origin in written.values_list("path", "former_path", "origin"):
        origins[path] = [*origins.get(former_path or path, []), Origin(**origin) if origin else None]
    with open_view(task.ref, acting_in(task, by), task.view_request) as view:
        bases = bases_in(task, OverlayView(view, overlay_of(task, origins, before_step=since + 1)), origins)
        after = OverlayView(view, overlay_of(task, origins, before_step=through + 1))
        inputs = inputs_between(bases.texts, after.live_texts(origins), task.data_version)
        inputs = [replace(each, base=None, base_lost=True) if each.path in bases.lost else each for each in inputs]
        inputs = unmigrated(view, inputs)
    return [replace(each, origin=None if each.text is None else combined(origins[each.to])) for each in inputs]


@dataclass(frozen=True)
class TaskMergePlan(Plan):
    inputs: list[MergeInput]
    heads: list[Revision]
    """The target's current revisions at the inputs' paths, and wherever their memories have moved to."""
    since: int
    through: int
    """The plan covers the task's steps after `since`, up to this one."""
    outcome: WriteOutcome | None = None
    """Set once the plan is applied."""

    def identity(self) -> object:
        return [[[each.path, each.to, each.base, each.text] for each in self.inputs], self.heads]


@dataclass(frozen=True)
class MergeTask(Operation[TaskMergePlan]):
    """Send a task's private writes to its target, as one stale write. The optional reason is the batch's message."""

    task: Task
    through: int | None = None
    """Leave out the writes after this step."""
    idempotency_key: str | None = field(default=None, compare=False)

    permission = Permission.WRITE
    needs_reason = False

    def plan(self, by: Caller) -> TaskMergePlan:
        task = self.task
        if task.is_trial:
            raise Conflict("Task {number} is a trial, so its writes can't be merged.", number=task.id)
        if task.writes != Writes.PRIVATE:
            raise Conflict("Task {number} has no private writes to merge.", number=task.id)
        since, last = merged_through(task), last_write(task)
        through = last if self.through is None else min(self.through, last)
        inputs = pending_inputs(task, by=by, through=through)
        with open_view(task.target, acting_in(task, by)) as view:
            heads = {*view.at_paths().filter(path__in=paths_in(inputs))}
            heads.update(latest_in(view, [each.memory_id for each in inputs if each.memory_id]).values())
        return TaskMergePlan(inputs, sorted(heads, key=lambda head: head.id), since, through, head=view.head)

    def apply(self, execution: Execution[TaskMergePlan]) -> TaskMergePlan:
        task, message = self.task, check_message(execution.reason)
        require_may_change(task, execution.by)
        key = IdempotencyKey(task.store, execution.by, self.idempotency_key, lambda: ["merge", task.id, message])
        # A repeated request gets its first answer, although that merge has outdated its plan.
        plan = self.plan(execution.by) if key.earlier() else execution.checked_plan()

        def remember(outcome: WriteOutcome) -> None:
            lock_until_commit(LockSpace.AUDIT, task.store_id)
            if merged_through(task) != plan.since:
                raise Conflict("Task {number} was merged by another request meanwhile.", number=task.id)
            if plan.inputs:
                _record_step(task, StepKind.MERGE, message, outcome, through=plan.through)

        inputs, caller = {each.path: each for each in plan.inputs}, acting_in(task, execution.by)
        outcome = Submission(task.target, caller, message, key, inputs, task_id=task.id, on_commit=remember).run()
        return replace(plan, outcome=outcome, head=outcome.data_version)
