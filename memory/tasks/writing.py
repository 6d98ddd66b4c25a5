"""Where a batch goes: straight to the ledger, through a merge, or into its task's private writes."""

from collections.abc import Sequence

from django.db import transaction

from memory import sql
from memory.access import audit
from memory.access.advisory import LockSpace, lock_until_commit
from memory.access.roles import Caller, Permission
from memory.errors import Conflict, Forbidden, InvalidInput
from memory.ledger.commit import require_head
from memory.ledger.models import Store
from memory.ledger.receipts import Receipt
from memory.ledger.sight import Seen, Sight
from memory.ledger.views import head_of, open_view
from memory.ledger.writes import check_message, checked_paths, require_expected, write_batch
from memory.merging.candidates import Candidate, Write, candidates_in, derived_candidates
from memory.merging.submitting import Outcome, Submission
from memory.tasks.lifecycle import acting_in, find_task, note_task
from memory.tasks.looking import overlay_of
from memory.tasks.models import StepKind, Task, TaskStep, TaskWrite, Writes


def submit_batch(
    store: Store,
    writes: Sequence[Write],
    *,
    by: Caller,
    message: str = "",
    task_id: int | None = None,
    expected_head: int | None = None,
    idempotency_key: str | None = None,
) -> Outcome:
    if task_id is None and all(write.src_version is None and write.patch is None for write in writes):
        version = write_batch(
            store, writes, by=by, message=message, expected_head=expected_head, idempotency_key=idempotency_key
        )
        return Outcome(version)
    by.require(Permission.WRITE)
    check_message(message)
    task = None if task_id is None else find_task(store, task_id, by=by)
    by = acting_in(task, by) if task else by
    paths = checked_paths(writes, by.scope)
    receipt = Receipt(store, by, idempotency_key, lambda: [message, task_id, *map(vars, writes)])
    # Before the bases are read, since a task's first try has changed them.
    if earlier := receipt.earlier():
        return Outcome.recalled(earlier)
    if task is None:
        candidates = derived_candidates(store, writes, by=by)
        return Submission(store, by, message, receipt, candidates, writes, expected_head).run()
    if task.writes == Writes.NONE:
        raise Forbidden("Task {number} was started with writes=none.", number=task.id)
    private = task.writes == Writes.PRIVATE
    if private and any(write.src_version not in (None, task.data_version) for write in writes):
        raise InvalidInput("A private write has the task's view for its base, so it takes no other src_version.")
    with open_view(store, by, task.view_request) as view:
        sight = Sight(view, overlay_of(task, paths))
        holders = sight.holders(paths)
        candidates = candidates_in(sight, [write for write in writes if write.src_version in (None, task.data_version)])
    if private:
        _check_private(store, writes, holders, expected_head)
        return receipt.once(
            lambda: _keep_private(task, list(candidates.values()), by, message, receipt), Outcome.recalled
        )
    candidates |= derived_candidates(store, [write for write in writes if write.path not in candidates], by=by)

    def remember(outcome: Outcome) -> None:
        _note_writes(_step(task, StepKind.WRITE, message, outcome), list(candidates.values()))

    return Submission(store, by, message, receipt, candidates, writes, expected_head, task.id, remember).run()


def _check_private(store: Store, writes: Sequence[Write], holders: dict[str, Seen], expected_head: int | None) -> None:
    require_head(head_of(store), expected_head)
    for write in writes:
        require_expected(write, holders.get(write.path))
        for path in write.paths:
            if refusal := store.directory.refusal(path):
                raise InvalidInput("{path} can't be a memory of this store: {refusal}.", path=path, refusal=refusal)


@transaction.atomic
def _keep_private(task: Task, candidates: list[Candidate], by: Caller, message: str, receipt: Receipt) -> Outcome:
    outcome = Outcome(head_of(task.store))
    # The log's lock holds to the commit. So steps commit in the order of their ids, and a merge misses none.
    note_task(audit.Action.TASK_WRITE, task, by, message=message, paths=[candidate.to for candidate in candidates])
    receipt.keep(outcome.data_version)
    _note_writes(_step(task, StepKind.WRITE, message, outcome), candidates)
    return outcome


def _step(task: Task, kind: StepKind, message: str, outcome: Outcome, **options: int) -> TaskStep:
    return TaskStep.objects.create(
        task=task,
        kind=kind,
        query=message,
        options=options,
        data_version=outcome.data_version if outcome.wrote else None,
        proposal_id=outcome.proposal.id if outcome.proposal else None,
    )


def _note_writes(step: TaskStep, candidates: list[Candidate]) -> None:
    """What the task sent, and never a merged text, which holds others' words."""
    rows = []
    for candidate in candidates:
        row = TaskWrite(task_id=step.task_id, step_id=step.id, path=candidate.to, op=candidate.op)
        row.memory_id, row.text = candidate.memory_id, candidate.base if candidate.text is None else candidate.text
        if candidate.renames:
            row.former_path = candidate.path
            rows.append(TaskWrite(task_id=step.task_id, step_id=step.id, path=candidate.path, op=candidate.op))
        rows.append(row)
    for start in range(0, len(rows), 100):
        sql.insert(rows[start : start + 100])


def merged_through(task: Task) -> int:
    """The last write step that has gone to the main line, or 0."""
    last = task.steps.filter(kind=StepKind.MERGE).order_by("id").last()
    return int(last.options["through"]) if last else 0


def last_write(task: Task) -> int:
    return task.steps.filter(kind=StepKind.WRITE).order_by("id").values_list("id", flat=True).last() or 0


def pending_candidates(task: Task, *, by: Caller, through: int) -> list[Candidate]:
    """What a private task's writes since its last merge come to."""
    since = merged_through(task)
    written = TaskWrite.objects.filter(task=task, step_id__gt=since, step_id__lte=through)
    paths = set(written.values_list("path", flat=True))
    with open_view(task.store, acting_in(task, by), task.view_request) as view:
        before, after = (
            Sight(view, overlay_of(task, paths, before_step=step + 1)).live_texts(paths) for step in (since, through)
        )
    arrivals = {seen.memory_id: path for path, (seen, _) in after.items() if seen.memory_id and path not in before}
    candidates = []
    for path, (seen, base) in before.items():
        # Only a move between two otherwise idle paths stays a rename, so that each path is named once.
        to = path if path in after else arrivals.get(seen.memory_id or 0, path)
        text = after[to][1] if to in after else None
        candidates.append(Candidate(path, to, seen.memory_id, task.data_version, base, text))
    created = after.keys() - {candidate.to for candidate in candidates}
    candidates += [Candidate(path, path, None, task.data_version, None, after[path][1]) for path in created]
    return sorted((c for c in candidates if c.renames or c.text != c.base), key=lambda candidate: candidate.path)


def merge_task(
    task: Task, *, by: Caller, message: str = "", through: int | None = None, idempotency_key: str | None = None
) -> Outcome:
    """Send its private writes to the main line, as one stale write. `through` is the last step of a preview."""
    by.require(Permission.WRITE)
    check_message(message)
    if task.writes != Writes.PRIVATE:
        raise Conflict("Task {number} has no private writes to merge.", number=task.id)
    since, last = merged_through(task), last_write(task)
    through = last if through is None else min(through, last)
    candidates = {candidate.path: candidate for candidate in pending_candidates(task, by=by, through=through)}
    receipt = Receipt(task.store, by, idempotency_key, lambda: ["merge", task.id, message])

    def remember(outcome: Outcome) -> None:
        lock_until_commit(LockSpace.AUDIT, task.store_id)
        if merged_through(task) != since:
            raise Conflict("Task {number} was merged by another request meanwhile.", number=task.id)
        if candidates:
            _step(task, StepKind.MERGE, message, outcome, through=through or 0)

    caller = acting_in(task, by)
    return Submission(task.store, caller, message, receipt, candidates, task_id=task.id, also=remember).run()
