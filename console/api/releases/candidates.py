"""Routes that propose, replay, review, publish and roll back release candidates. All are for the whole store."""

from datetime import datetime
from typing import Any, Literal

from ninja import Query
from pydantic import Field

from console.api.paging import PageOut, RowListParameters
from console.api.previews import Planned, Previewable
from console.api.releases.records import FileIn, parse_traces
from console.api.review.attribution import RateOut
from console.api.review.proposals import ProposalItem, ReasonIn
from console.api.routing import Routes
from console.api.schemas import Body, Id, Out
from console.http.targets import Target
from memory.access.roles import Caller, Permission
from memory.ledger.models import Store
from memory.records.sources import SourceFile, parse_yaml
from memory.releases import runs
from memory.releases.deploy import canary, candidates, publish, shadow
from memory.releases.deploy.next_steps import next_step
from memory.releases.inputs import read_file, set_file
from memory.releases.models import Candidate, Purpose, Run, RunState, Stage, Status
from memory.releases.spec.definitions import Proposed
from memory.releases.spec.report import Report
from memory.releases.suggest.consolidation import consolidate
from memory.text.encoding import sha256

routes = Routes()


class FileOut(Out):
    source: str
    label: str = Field(description="A policy's version, or the number of cases")
    actor: str
    created_at: datetime


class CandidateIn(FileIn):
    traces: list[dict[str, Any]] = Field([], max_length=10_000, description="More traces, as evidence. Not scored.")


class ApproveIn(Body):
    reason: str
    run: Id = Field(description="The id of the run that you reviewed; 409 if there is a later one")
    kinds: list[str] = Field([], description="The report's review_kinds, to confirm that you have reviewed them")


class RunOut(Out):
    id: int
    candidate: int | None = Field(description="null for a run of the generator")
    state: RunState
    done: int
    total: int
    error: str
    report: Report | None
    passed: bool
    reasons: list[str] = Field(description="Why the candidate did not pass")
    found: list[int] = Field(description="The candidates that the generator proposed")

    @classmethod
    def of(cls, run: Run, by: Caller) -> "RunOut":
        report = runs.report_of(run, by=by)
        return cls.from_object(
            run,
            candidate=run.candidate_id,
            report=report,
            passed=bool(report and report.passed),
            reasons=report.reasons if report else [],
            found=[] if run.candidate_id else run.result or [],
        )


class CandidateItem(Out):
    id: int
    name: str
    status: Status
    stage: Stage
    reason: str = Field(description="The reason for the last decision or pause")
    author: str
    approver: str
    created_at: datetime
    published_version: int | None
    rolled_back_version: int | None


class CandidateList(PageOut[CandidateItem]):
    pass


class WindowOut(Out):
    share: float
    stable: RateOut
    canary: RateOut


class CandidateOut(CandidateItem):
    source: str
    run: RunOut | None = Field(description="The latest replay")
    windows: list[WindowOut] = Field(description="The canary's results in each time window")
    waits_for: list[str] = Field(description="Sentences that say what it needs before its next stage")
    mapping: dict[str, str] = Field(description="Once it is published or rolled back: each new record's old path")

    @classmethod
    def of(cls, candidate: Candidate, by: Caller) -> "CandidateOut":
        run, details = candidates.last_run(candidate), candidates.live_details(candidate, by=by)
        windows = [
            WindowOut(share=window.share, stable=RateOut.of(window.stable), canary=RateOut.of(window.canary))
            for window in canary.windows_of(candidate)
        ]
        details["waits_for"] = next_step(candidate).waits_for
        return cls.from_object(candidate, run=RunOut.of(run, by) if run else None, windows=windows, **details)


class PlannedOut(Out):
    path: str
    op: Literal["put", "delete"]
    sha256: str | None


class LostOut(Out):
    path: str
    reason: str


class ReleaseOut(CandidateOut, Planned):
    changes: list[PlannedOut] = Field(description="A quarantined record is listed as a `delete`")
    lost: list[LostOut] = Field(
        description="Live records that don't fit the schema. Each blocks publishing. A rollback leaves their files."
    )
    warnings: list[str] = Field(description="What the owner should know. Warnings block nothing.")
    schema_version: str = Field(description="The schema that is in effect afterwards")
    data_version: int = Field(description="The new version; the unchanged head after a dry run")

    @classmethod
    def after(cls, candidate: Candidate, by: Caller, plan: publish.ReleasePlan) -> "ReleaseOut":
        changes = [
            PlannedOut(path=f.path, op="delete" if f.deleted else "put", sha256=None if f.deleted else sha256(f.text))
            for f in plan.files
        ]
        lost = [LostOut(path=path, reason=reason) for path, reason in plan.lost.items()]
        described = dict(CandidateOut.of(candidate, by))
        return cls.from_plan(plan, **described, changes=changes, lost=lost, schema_version=plan.schema)


class ShadowReadOut(Out):
    query: str
    situation: dict[str, Any]
    stable: list[str]
    shadow: list[str] = Field(description="The candidate's results. Migrated records are listed under their old paths.")
    differs: bool


class ShadowReadList(PageOut[ShadowReadOut]):
    pass


@routes.get("/release-files/{purpose}", Target.STORE, None)
def get_release_file(store: Store, caller: Caller, purpose: Purpose) -> FileOut:
    """Return the store's held-out cases, validation cases or release policy.

    The held-out cases are for runners and owners, and the other two for every role except agents.
    """
    return FileOut.from_object(read_file(store, purpose, by=caller))


@routes.post("/release-files/{purpose}", Target.STORE, Permission.PUBLISH)
def set_release_file(store: Store, caller: Caller, purpose: Purpose, payload: FileIn) -> FileOut:
    """Replace the store's held-out cases, validation cases or release policy. For owners."""
    return FileOut.from_object(set_file(store, purpose, SourceFile("source", payload.source), by=caller))


@routes.get("/candidates", Target.STORE, Permission.READ_CANDIDATES)
def list_candidates(store: Store, caller: Caller, query: Query[RowListParameters]) -> CandidateList:
    """List the candidates, newest first. For every role except agents."""
    page = query.newest_first(candidates.list_candidates(store, by=caller))
    return CandidateList.of(page, lambda row: CandidateItem.from_object(row, **candidates.live_details(row, by=caller)))


@routes.post("/candidates", Target.STORE, None)
def propose_candidate(store: Store, caller: Caller, payload: CandidateIn) -> CandidateOut:
    """Propose a candidate, and start its replay if the store has held-out cases. For evolvers and owners.

    `source` must contain the schema and the transform, and not name their files.
    """
    proposed, traces = parse_yaml(SourceFile("source", payload.source), Proposed), parse_traces(payload.traces)
    return CandidateOut.of(candidates.propose(store, proposed, by=caller, traces=traces), caller)


@routes.get("/candidates/{candidate_id}", Target.STORE, Permission.READ_CANDIDATES)
def get_candidate(store: Store, caller: Caller, candidate_id: int) -> CandidateOut:
    """Return a candidate with its latest replay and its canary's results in each time window.

    For every role except agents.
    """
    return CandidateOut.of(candidates.find_candidate(store, candidate_id, by=caller), caller)


@routes.post("/candidates/{candidate_id}/runs", Target.STORE, Permission.READ_CANDIDATES)
def replay_candidate(store: Store, caller: Caller, candidate_id: int) -> RunOut:
    """Replay a candidate in the background, with the current traces, cases and policy. For runners and owners.

    This cancels the candidate's approval. It is refused once the shadow stage has started.
    """
    candidate = candidates.find_candidate(store, candidate_id, by=caller)
    return RunOut.of(candidates.start_replay(candidate, by=caller), caller)


@routes.post("/candidates/{candidate_id}/approve", Target.STORE, Permission.READ_CANDIDATES)
def approve_candidate(store: Store, caller: Caller, candidate_id: int, payload: ApproveIn) -> CandidateOut:
    """Approve a candidate whose replay has passed. For owners other than its author."""
    candidate = candidates.find_candidate(store, candidate_id, by=caller)
    candidates.approve(candidate, payload.run, payload.kinds, by=caller, reason=payload.reason)
    return CandidateOut.of(candidate, caller)


@routes.post("/candidates/{candidate_id}/reject", Target.STORE, Permission.READ_CANDIDATES)
def reject_candidate(store: Store, caller: Caller, candidate_id: int, payload: ReasonIn) -> CandidateOut:
    """Reject a candidate that has not reached the shadow stage. Later it must be rolled back instead. For owners."""
    candidate = candidates.find_candidate(store, candidate_id, by=caller)
    candidates.reject(candidate, by=caller, reason=payload.reason_without_plan())
    return CandidateOut.of(candidate, caller)


@routes.post("/candidates/{candidate_id}/shadow", Target.STORE, Permission.READ_CANDIDATES)
def start_shadow(store: Store, caller: Caller, candidate_id: int) -> CandidateOut:
    """Start comparing live searches with what an approved candidate would return. For owners."""
    candidate = candidates.find_candidate(store, candidate_id, by=caller)
    shadow.start_shadow(candidate, by=caller)
    return CandidateOut.of(candidate, caller)


@routes.get("/candidates/{candidate_id}/shadow", Target.STORE, Permission.READ_CANDIDATES)
def list_shadow_reads(
    store: Store, caller: Caller, candidate_id: int, query: Query[RowListParameters]
) -> ShadowReadList:
    """List the live searches that were also run against the candidate, newest first. Not for agents or runners."""
    reads = shadow.compared_reads(candidates.find_candidate(store, candidate_id, by=caller), by=caller)
    return ShadowReadList.of(query.newest_first(reads), ShadowReadOut.from_object)


@routes.post("/candidates/{candidate_id}/canary", Target.STORE, Permission.READ_CANDIDATES)
def start_canary(store: Store, caller: Caller, candidate_id: int) -> CandidateOut:
    """Start routing a share of the tasks to the candidate, or resume after a pause. For owners."""
    candidate = candidates.find_candidate(store, candidate_id, by=caller)
    canary.start_canary(candidate, by=caller)
    return CandidateOut.of(candidate, caller)


@routes.post("/candidates/{candidate_id}/pause", Target.STORE, Permission.READ_CANDIDATES)
def pause_canary(store: Store, caller: Caller, candidate_id: int, payload: ReasonIn) -> CandidateOut:
    """Stop routing new tasks to the candidate until the canary is resumed. For owners."""
    candidate = candidates.find_candidate(store, candidate_id, by=caller)
    canary.pause(candidate, by=caller, reason=payload.reason_without_plan())
    return CandidateOut.of(candidate, caller)


@routes.post("/candidates/{candidate_id}/publish", Target.STORE, Permission.READ_CANDIDATES)
def publish_candidate(store: Store, caller: Caller, candidate_id: int, payload: Previewable) -> ReleaseOut:
    """Publish a candidate that has passed its canary or, if the policy has no canary, its shadow stage. For owners.

    A dry run works from the shadow stage on.
    """
    candidate = candidates.find_candidate(store, candidate_id, by=caller)
    return ReleaseOut.after(candidate, caller, payload.execute(publish.Publish(candidate), caller))


@routes.post("/candidates/{candidate_id}/rollback", Target.STORE, Permission.READ_CANDIDATES)
def roll_back_candidate(store: Store, caller: Caller, candidate_id: int, payload: Previewable) -> ReleaseOut:
    """Roll back a candidate that is in the shadow stage, in its canary, or published. For owners."""
    candidate = candidates.find_candidate(store, candidate_id, by=caller)
    return ReleaseOut.after(candidate, caller, payload.execute(publish.RollBackRelease(candidate), caller))


@routes.get("/runs/{run_id}", Target.STORE, Permission.READ_CANDIDATES)
def get_run(store: Store, caller: Caller, run_id: int) -> RunOut:
    """Return the progress of a replay or a generator run and, once it has finished, its report.

    For every role except agents.
    """
    return RunOut.of(runs.find_run(store, run_id, by=caller), caller)


class PackageOut(Out):
    inputs: dict[str, Any]
    cases: list[dict[str, Any]]
    report: dict[str, Any] | None


@routes.get("/runs/{run_id}/package", Target.STORE, Permission.READ_CANDIDATES)
def get_run_package(store: Store, caller: Caller, run_id: int) -> PackageOut:
    """Return a run's inputs, the log of each case, and its report. For runners and owners."""
    return PackageOut(**runs.package_of(runs.find_run(store, run_id, by=caller), by=caller))


@routes.post("/generator", Target.STORE, Permission.PROPOSE_SCHEMAS)
def start_generator(store: Store, caller: Caller) -> RunOut:
    """Search the traces for better schemas in the background, and propose them. For evolvers and owners."""
    return RunOut.of(candidates.start_generator(store, by=caller), caller)


@routes.post("/consolidations", Target.STORE, Permission.PROPOSE_SCHEMAS)
def propose_consolidation(store: Store, caller: Caller) -> ProposalItem:
    """Open a proposal that marks duplicate and outdated records as superseded. For evolvers and owners.

    It also applies the corrections in traces whose records were never written.
    """
    return ProposalItem.of(consolidate(store, by=caller))
