"""Candidates: proposing, replaying, reviewing, releasing and rolling back."""

from datetime import datetime
from typing import Any, Literal

from ninja import Query
from pydantic import BaseModel, Field

from console.api.previews import Planned, Previewable
from console.api.releases.records import FileIn, parsed_traces
from console.api.review.attribution import RateOut
from console.api.review.proposals import ProposalItem, ReasonIn
from console.api.routing import Routes
from console.api.schemas import Body, Id, NumberedListParameters
from console.http.targets import Target
from memory.access.roles import Caller, Permission
from memory.db.pagination import newest_first
from memory.ledger.models import Store
from memory.records.sources import SourceFile, parse_yaml
from memory.releases import runs
from memory.releases.deploy import canary, candidates, publish, shadow
from memory.releases.inputs import read_file, set_file
from memory.releases.models import Candidate, Purpose, Run, RunState, Stage, Status
from memory.releases.spec.definitions import Proposed
from memory.releases.spec.report import Report
from memory.releases.suggest.consolidation import consolidate
from memory.text.encoding import sha256

routes = Routes()


class FileOut(BaseModel):
    source: str
    label: str = Field(description="A policy's version, or the number of cases")
    actor: str
    created_at: datetime


class CandidateIn(FileIn):
    traces: list[dict[str, Any]] = Field(
        [], max_length=10_000, description="Further evidence. Nothing is scored on them."
    )


class ApproveIn(Body):
    reason: str
    run: Id = Field(description="The one that you saw; 409 if there is a later one")
    kinds: list[str] = Field([], description="The report's review_kinds, to confirm that you have reviewed those")


class RunOut(BaseModel):
    id: int
    candidate: int | None = Field(description="null for a search of the generator")
    state: RunState
    done: int
    total: int
    error: str
    report: Report | None
    passed: bool
    reasons: list[str] = Field(description="Why it was stopped")
    found: list[int] = Field(description="The candidates that the generator proposed")

    @classmethod
    def of(cls, run: Run, by: Caller) -> "RunOut":
        report = runs.report_of(run, by=by)
        verdict = {"passed": bool(report and report.passed), "reasons": report.reasons if report else []}
        return cls(
            **vars(run) | verdict | {"report": report, "candidate": run.candidate_id},
            found=[] if run.candidate_id else run.result or [],
        )


class CandidateItem(BaseModel):
    id: int
    name: str
    status: Status
    stage: Stage
    reason: str = Field(description="For the last decision, or the pause")
    author: str
    approver: str
    created_at: datetime
    published_version: int | None
    rolled_back_version: int | None


class CandidateList(BaseModel):
    items: list[CandidateItem]
    next: str | None


class WindowOut(BaseModel):
    share: float
    stable: RateOut
    canary: RateOut


class CandidateOut(CandidateItem):
    source: str
    run: RunOut | None = Field(description="The latest")
    windows: list[WindowOut]
    mapping: dict[str, str] = Field(description="Once it is published or rolled back: each new record's old path")

    @classmethod
    def of(cls, candidate: Candidate, by: Caller) -> "CandidateOut":
        run, details = candidates.last_run(candidate), candidates.live_details(candidate, by=by)
        windows = [
            WindowOut(share=w.share, stable=RateOut.of(w.stable), canary=RateOut.of(w.canary))
            for w in canary.windows_of(candidate)
        ]
        return cls(**vars(candidate) | {"windows": windows} | details, run=RunOut.of(run, by) if run else None)


class PlannedOut(BaseModel):
    path: str
    op: Literal["put", "delete"]
    sha256: str | None


class LostOut(BaseModel):
    path: str
    reason: str


class ReleaseOut(CandidateOut, Planned):
    changes: list[PlannedOut] = Field(description="A quarantine is a `delete`")
    lost: list[LostOut] = Field(
        description="Live records that the schema can't hold. Each blocks publishing. A rollback leaves their files."
    )
    warnings: list[str] = Field(description="What the owner should know, and what blocks nothing")
    schema_version: str = Field(description="The one that is in force afterwards")
    data_version: int = Field(description="The new version; the unchanged head after a dry run")

    @classmethod
    def after(cls, candidate: Candidate, by: Caller, plan: publish.ReleasePlan) -> "ReleaseOut":
        changes = [
            PlannedOut(path=f.path, op="delete" if f.deleted else "put", sha256=None if f.deleted else sha256(f.text))
            for f in plan.files
        ]
        about = dict(CandidateOut.of(candidate, by))
        lost = [LostOut(path=path, reason=reason) for path, reason in plan.lost.items()]
        about |= {"changes": changes, "lost": lost, "warnings": list(plan.warnings)}
        return cls(**about, schema_version=plan.schema, data_version=plan.head, plan=plan.fingerprint)


class ShadowReadOut(BaseModel):
    query: str
    situation: dict[str, Any]
    stable: list[str]
    shadow: list[str] = Field(description="Migrated records go by their old paths")
    differs: bool


class ShadowReadList(BaseModel):
    items: list[ShadowReadOut]
    next: str | None


@routes.get("/release-files/{purpose}", Target.STORE, None)
def get_release_file(store: Store, caller: Caller, purpose: Purpose) -> FileOut:
    """The held-out cases are only for owners and runners."""
    return FileOut(**vars(read_file(store, purpose, by=caller)))


@routes.post("/release-files/{purpose}", Target.STORE, Permission.PUBLISH)
def set_release_file(store: Store, caller: Caller, purpose: Purpose, payload: FileIn) -> FileOut:
    """For owners."""
    return FileOut(**vars(set_file(store, purpose, SourceFile("source", payload.source), by=caller)))


@routes.get("/candidates", Target.STORE, Permission.READ_CANDIDATES)
def list_candidates(store: Store, caller: Caller, query: Query[NumberedListParameters]) -> CandidateList:
    """Newest first. Not for agents."""
    page = newest_first(candidates.list_candidates(store, by=caller), query.cursor, query.limit)
    items = [CandidateItem(**vars(item) | candidates.live_details(item, by=caller)) for item in page.items]
    return CandidateList(items=items, next=page.next)


@routes.post("/candidates", Target.STORE, None)
def propose_candidate(store: Store, caller: Caller, payload: CandidateIn) -> CandidateOut:
    """With its schema and its transform in it. For evolvers and owners."""
    proposed, traces = parse_yaml(SourceFile("source", payload.source), Proposed), parsed_traces(payload.traces)
    return CandidateOut.of(candidates.propose(store, proposed, by=caller, traces=traces), caller)


@routes.get("/candidates/{candidate_id}", Target.STORE, Permission.READ_CANDIDATES)
def get_candidate(store: Store, caller: Caller, candidate_id: int) -> CandidateOut:
    """With its latest run, and its canary's windows."""
    return CandidateOut.of(candidates.find_candidate(store, candidate_id, by=caller), caller)


@routes.post("/candidates/{candidate_id}/runs", Target.STORE, Permission.READ_CANDIDATES)
def replay_candidate(store: Store, caller: Caller, candidate_id: int) -> RunOut:
    """Again, in the background, on today's traces, cases and policy. For runners and owners."""
    candidate = candidates.find_candidate(store, candidate_id, by=caller)
    return RunOut.of(candidates.start_replay(candidate, by=caller), caller)


@routes.post("/candidates/{candidate_id}/approve", Target.STORE, Permission.READ_CANDIDATES)
def approve_candidate(store: Store, caller: Caller, candidate_id: int, payload: ApproveIn) -> CandidateOut:
    """For owners other than its author."""
    candidate = candidates.find_candidate(store, candidate_id, by=caller)
    candidates.approve(candidate, payload.run, payload.kinds, by=caller, reason=payload.reason)
    return CandidateOut.of(candidate, caller)


@routes.post("/candidates/{candidate_id}/reject", Target.STORE, Permission.READ_CANDIDATES)
def reject_candidate(store: Store, caller: Caller, candidate_id: int, payload: ReasonIn) -> CandidateOut:
    """For owners."""
    candidate = candidates.find_candidate(store, candidate_id, by=caller)
    candidates.reject(candidate, by=caller, reason=payload.reason_without_plan())
    return CandidateOut.of(candidate, caller)


@routes.post("/candidates/{candidate_id}/shadow", Target.STORE, Permission.READ_CANDIDATES)
def start_shadow(store: Store, caller: Caller, candidate_id: int) -> CandidateOut:
    """For owners."""
    candidate = candidates.find_candidate(store, candidate_id, by=caller)
    shadow.start_shadow(candidate, by=caller)
    return CandidateOut.of(candidate, caller)


@routes.get("/candidates/{candidate_id}/shadow", Target.STORE, Permission.READ_CANDIDATES)
def list_shadow_reads(
    store: Store, caller: Caller, candidate_id: int, query: Query[NumberedListParameters]
) -> ShadowReadList:
    """The live searches that were put to both sides, newest first."""
    candidate = candidates.find_candidate(store, candidate_id, by=caller)
    reads = shadow.compared_reads(candidate, by=caller)
    page = newest_first(reads, query.cursor, query.limit)
    return ShadowReadList(items=[ShadowReadOut(**vars(read)) for read in page.items], next=page.next)


@routes.post("/candidates/{candidate_id}/canary", Target.STORE, Permission.READ_CANDIDATES)
def start_canary(store: Store, caller: Caller, candidate_id: int) -> CandidateOut:
    """Start it, or resume it after a pause. For owners."""
    candidate = candidates.find_candidate(store, candidate_id, by=caller)
    canary.start_canary(candidate, by=caller)
    return CandidateOut.of(candidate, caller)


@routes.post("/candidates/{candidate_id}/pause", Target.STORE, Permission.READ_CANDIDATES)
def pause_canary(store: Store, caller: Caller, candidate_id: int, payload: ReasonIn) -> CandidateOut:
    """For owners."""
    candidate = candidates.find_candidate(store, candidate_id, by=caller)
    canary.pause(candidate, by=caller, reason=payload.reason_without_plan())
    return CandidateOut.of(candidate, caller)


@routes.post("/candidates/{candidate_id}/publish", Target.STORE, Permission.READ_CANDIDATES)
def publish_candidate(store: Store, caller: Caller, candidate_id: int, payload: Previewable) -> ReleaseOut:
    """Once the canary's last window was clean; as a dry run, from the shadow on. For owners."""
    candidate = candidates.find_candidate(store, candidate_id, by=caller)
    return ReleaseOut.after(candidate, caller, payload.execute(publish.Publish(candidate), caller))


@routes.post("/candidates/{candidate_id}/rollback", Target.STORE, Permission.READ_CANDIDATES)
def roll_back_candidate(store: Store, caller: Caller, candidate_id: int, payload: Previewable) -> ReleaseOut:
    """From the shadow, the canary or the full release. For owners."""
    candidate = candidates.find_candidate(store, candidate_id, by=caller)
    return ReleaseOut.after(candidate, caller, payload.execute(publish.RollBackRelease(candidate), caller))


@routes.get("/runs/{run_id}", Target.STORE, Permission.READ_CANDIDATES)
def get_run(store: Store, caller: Caller, run_id: int) -> RunOut:
    """Its progress, and then its totals."""
    return RunOut.of(runs.find_run(store, run_id, by=caller), caller)


class PackageOut(BaseModel):
    inputs: dict[str, Any]
    cases: list[dict[str, Any]]
    report: dict[str, Any] | None


@routes.get("/runs/{run_id}/package", Target.STORE, Permission.READ_CANDIDATES)
def get_run_package(store: Store, caller: Caller, run_id: int) -> PackageOut:
    """Its inputs, each case's log, and its totals. For runners and owners."""
    return PackageOut(**runs.package_of(runs.find_run(store, run_id, by=caller), by=caller))


@routes.post("/generator", Target.STORE, Permission.PROPOSE_SCHEMAS)
def start_generator(store: Store, caller: Caller) -> RunOut:
    """Look through the traces for candidates, in the background. For evolvers and owners."""
    return RunOut.of(candidates.start_generator(store, by=caller), caller)


@routes.post("/consolidations", Target.STORE, Permission.PROPOSE_SCHEMAS)
def propose_consolidation(store: Store, caller: Caller) -> ProposalItem:
    """Merge duplicates, settle conflicts and apply corrections, as an ordinary proposal. For evolvers and owners."""
    return ProposalItem.of(consolidate(store, by=caller))
