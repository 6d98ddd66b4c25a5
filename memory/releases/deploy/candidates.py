"""Lists, proposes, replays, approves and rejects release candidates."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import Max, QuerySet

from memory.access import audit
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict, Forbidden, InvalidInput, NotFound, StaleHead
from memory.core.messages import Message
from memory.db.locks import LockSpace, locked
from memory.ledger.batch import check_reason
from memory.ledger.models import Store
from memory.records.record import Record
from memory.records.sources import as_yaml, plain
from memory.records.traces import Trace
from memory.releases.inputs import current_file, policy_in, published, require_new_version, traces_in
from memory.releases.migrate.forward import is_made_by
from memory.releases.models import Candidate, Purpose, Run, RunState, Stage, Status, StoredTrace
from memory.releases.spec.definitions import Proposed

_STATES: dict[str, Message] = {
    Status.PROPOSED: Message("the candidate has not been replayed yet"),
    Status.REPLAYING: Message("the candidate is being replayed"),
    Status.REVIEW_REQUIRED: Message("the candidate has not been approved yet"),
    Status.REJECTED: Message("the candidate was rejected"),
    Status.PUBLISHED: Message("the candidate is already published"),
    Stage.APPROVED: Message("the candidate is approved, and its shadow has not started"),
    Stage.SHADOW: Message("the candidate is in its shadow stage"),
    Stage.CANARY: Message("the candidate's canary is still running"),
    Stage.PAUSED: Message("the candidate's canary is paused"),
    Stage.READY: Message("the candidate has finished its canary, and is ready to publish"),
    Stage.FULL: Message("the candidate is already published"),
    Stage.ROLLED_BACK: Message("the candidate was rolled back"),
}


def list_candidates(store: Store, *, by: Caller) -> QuerySet[Candidate]:
    """Return the store's candidates, newest first."""
    by.require_whole_store(Permission.READ_CANDIDATES)
    return Candidate.objects.filter(store=store).select_related("parent", "proposal__source").order_by("-id")


def find_candidate(store: Store, number: int, *, by: Caller) -> Candidate:
    if (candidate := list_candidates(store, by=by).filter(id=number).first()) is None:
        raise NotFound("There is no candidate {number}.", number=number)
    candidate.store = store
    return candidate


def maker_of(store: Store, record: Record, *, by: Caller) -> Candidate | None:
    """Return the candidate whose transform wrote the record, or None if there is none that the caller may see."""
    if not record.migration or not by.may(Permission.READ_CANDIDATES):
        return None
    named = list_candidates(store, by=by).filter(name=str(record.migration.get("transform"))).exclude(proposal=None)
    return next((candidate for candidate in named if is_made_by(record, candidate.release)), None)


def live_details(candidate: Candidate, *, by: Caller) -> dict[str, Any]:
    """Return the candidate's `reason` and `mapping` fields, which name memories. Both are empty without READ."""
    shown = by.may(Permission.READ)
    return {"reason": candidate.reason if shown else "", "mapping": candidate.mapping if shown else {}}


def last_run(candidate: Candidate) -> Run | None:
    return candidate.runs.order_by("id").last()


@contextmanager
def lock_candidate(candidate: Candidate) -> Iterator[None]:
    """Take the store's release lock for the block, and reload the candidate from the database."""
    with locked(LockSpace.RELEASES, candidate.store_id):
        store = candidate.store
        candidate.refresh_from_db()
        candidate.store = store
        yield


def note_candidate(action: audit.Action, candidate: Candidate, by: Caller, **facts: object) -> None:
    audit.note(action, by, candidate.store_id, candidate=candidate.id, **facts)


@transaction.atomic(savepoint=False)
def set_stage(candidate: Candidate, stage: Stage, by: Caller, **facts: object) -> None:
    """Save the candidate in a new stage, and record that in the audit log."""
    candidate.stage = stage
    candidate.save()
    note_candidate(audit.Action.CANDIDATE_STAGE, candidate, by, stage=stage, **facts)


def require_stage(candidate: Candidate, *stages: Stage) -> None:
    if candidate.stage not in stages or candidate.status == Status.REJECTED:
        now = candidate.stage if candidate.stage and candidate.status != Status.REJECTED else candidate.status
        raise Conflict("That can't be done, because {cause}.", cause=_STATES[now])


def outdated_among(store: Store, listed: Sequence[Candidate]) -> set[int]:
    """Return the ids of the undecided candidates whose parent is no longer the store's schema."""
    undecided = [candidate for candidate in listed if candidate.status not in (Status.PUBLISHED, Status.REJECTED)]
    in_force = published(store).schema if undecided else None
    return {candidate.id for candidate in undecided if candidate.parent != in_force}


def require_current_parent(candidate: Candidate) -> None:
    if (now := published(candidate.store).schema) != candidate.parent:
        raise Conflict("Its parent is no longer in force. Propose it again on schema {version}.", version=now.version)


@transaction.atomic
def propose(store: Store, proposed: Proposed, *, by: Caller, traces: Sequence[Trace] = ()) -> Candidate:
    """Create a candidate, and queue its replay if the store has held-out cases.

    Any of `traces` that the store does not have are saved with the candidate only, as its evidence.
    """
    by.require_whole_store(Permission.PROPOSE_SCHEMAS)
    if proposed.new_schema is None or proposed.transform_file:
        raise InvalidInput("The server can't read your files. Put the schema and the transform in the candidate.")
    require_new_version(store, proposed.new_schema)
    known = {t.id: t for t in traces_in(StoredTrace.objects.filter(store=store, name__in=[t.id for t in traces]))}
    if other := next((trace for trace in traces if known.get(trace.id, trace) != trace), None):
        raise Conflict("Another trace has the id {name}. A trace never changes.", name=other.id)
    candidate = Candidate.objects.create(
        store=store,
        name=proposed.name,
        source=as_yaml(proposed),
        parent=published(store).schema,
        own_traces=[plain(trace) for trace in traces if trace.id not in known],
        author=by.actor.name,
        author_reference=by.actor.reference,
    )
    # Reading `release` parses the stored YAML, which checks that it can be read back within the size limit.
    note_candidate(audit.Action.CANDIDATE_PROPOSE, candidate, by, schema=candidate.release.schema.version)
    if current_file(store, Purpose.CASES):
        _queue(store, candidate, by)
    return candidate


def _queue(store: Store, candidate: Candidate | None, by: Caller) -> Run:
    if (cases := current_file(store, Purpose.CASES if candidate else Purpose.VALIDATION)) is None:
        if candidate:
            raise Conflict("The store has no held-out cases. An owner has to load some.")
        raise Conflict("The generator needs validation cases. An owner has to load some.")
    if waiting := Run.objects.filter(store=store, candidate=candidate, state=RunState.WAITING).first():
        return waiting
    last_trace = StoredTrace.objects.filter(store=store).aggregate(last=Max("id"))["last"] or 0
    inputs = {"last_trace": last_trace, "cases": cases, "policy": current_file(store, Purpose.POLICY)}
    run = Run.objects.create(store=store, candidate=candidate, actor=by.actor.name, **inputs)
    audit.note(audit.Action.CANDIDATE_RUN, by, store.id, run=run.id, candidate=run.candidate_id)
    if candidate:
        candidate.status, candidate.stage, candidate.approver, candidate.reason = Status.REPLAYING, Stage.NONE, "", ""
        candidate.save()
    return run


def start_replay(candidate: Candidate, *, by: Caller) -> Run:
    """Queue a new replay with the current traces, cases and policy.

    This cancels the candidate's approval. A candidate that the gate rejected may be replayed too.
    """
    by.require_whole_store(Permission.REPLAY)
    with lock_candidate(candidate), transaction.atomic():
        if candidate.status != Status.REJECTED or candidate.approver or candidate.proposal_id:
            require_stage(candidate, Stage.NONE, Stage.APPROVED)
        return _queue(candidate.store, candidate, by)


@transaction.atomic
def start_generator(store: Store, *, by: Caller) -> Run:
    by.require_whole_store(Permission.PROPOSE_SCHEMAS)
    published(store)
    return _queue(store, None, by)


def require_current_run(candidate: Candidate) -> Run:
    """Return the candidate's last run, or raise Conflict unless it passed with the current policy and cases."""
    run, policy = last_run(candidate), current_file(candidate.store, Purpose.POLICY)
    if run is None or run.report is None or not run.report.passed:
        raise Conflict("It has not passed the gate.")
    if (run.policy, run.cases) != (policy, current_file(candidate.store, Purpose.CASES)):
        raise Conflict("The policy or the cases have changed since its replay. Run that again.")
    return run


def approve(candidate: Candidate, run_id: int, kinds: Collection[str], *, by: Caller, reason: str) -> None:
    """Approve a candidate, if `run_id` is still its last run and the caller has reviewed the `kinds` that need it."""
    by.require_whole_store(Permission.PUBLISH)
    if candidate.author_reference == by.actor.reference:
        raise Forbidden("Owners can't approve their own candidate. Another owner has to.")
    with lock_candidate(candidate), transaction.atomic():
        require_stage(candidate, Stage.NONE)
        require_current_parent(candidate)
        run = require_current_run(candidate)
        if run.id != run_id or run.report is None:
            raise StaleHead("It was replayed again after your preview, so nothing was approved.")
        if unseen := [kind for kind in run.report.review_kinds if kind not in kinds]:
            raise InvalidInput(
                "It affects {kind} records. Confirm that you have reviewed those.", field="kind", kind=unseen[0]
            )
        candidate.stage, candidate.approver, candidate.reason = Stage.APPROVED, by.actor.name, check_reason(reason)
        candidate.approved_policy = as_yaml(policy_in(run.policy))
        candidate.save()
        note_candidate(
            audit.Action.CANDIDATE_APPROVE, candidate, by, run=run.id, kinds=run.report.review_kinds, message=reason
        )


def reject(candidate: Candidate, *, by: Caller, reason: str) -> None:
    """Reject a candidate permanently. One that has reached the shadow must be rolled back instead."""
    by.require_whole_store(Permission.PUBLISH)
    with lock_candidate(candidate), transaction.atomic():
        require_stage(candidate, Stage.NONE, Stage.APPROVED)
        candidate.status, candidate.stage = Status.REJECTED, Stage.NONE
        candidate.approver, candidate.reason = by.actor.name, check_reason(reason)
        candidate.save()
        note_candidate(audit.Action.CANDIDATE_REJECT, candidate, by, message=reason)
