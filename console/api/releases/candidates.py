"""Candidates: proposing, replaying, reviewing, releasing and rolling back."""

from datetime import datetime
from typing import Any, Literal

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from console.api.auth import enter_frozen
from console.api.previews import Planned, Previewable
from console.api.releases.records import FileIn, parsed_traces
from console.api.review.attribution import RateOut
from console.api.review.proposals import ProposalItem, ReasonIn
from console.api.schemas import Id, NumberedListParameters, answers
from memory.access.roles import Caller
from memory.db.pagination import newest_first
from memory.records.sources import SourceFile, parse_yaml
from memory.releases import runs
from memory.releases.deploy import canary, candidates, publish, shadow
from memory.releases.inputs import read_file, set_file
from memory.releases.models import Candidate, Purpose, Run, RunState, Stage, Status
from memory.releases.spec.definitions import Proposed
from memory.releases.spec.report import Report
from memory.releases.suggest.consolidation import consolidate
from memory.text.encoding import sha256

router = Router()


class FileOut(BaseModel):
    source: str
    label: str = Field(description="A policy's version, or the number of cases")
    actor: str
    created_at: datetime


class CandidateIn(FileIn):
    traces: list[dict[str, Any]] = Field(
        [], max_length=10_000, description="Further evidence. Nothing is scored on them."
    )


class ApproveIn(ReasonIn):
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


def _find(request: HttpRequest, store: str, candidate_id: int) -> tuple[Candidate, Caller]:
    found, caller = enter_frozen(request, store)
    return candidates.find_candidate(found, candidate_id, by=caller), caller


@router.get("/{store}/release-files/{purpose}", response=answers(FileOut))
def get_release_file(request: HttpRequest, store: str, purpose: Purpose) -> FileOut:
    """The held-out cases are only for owners and runners."""
    found, caller = enter_frozen(request, store)
    return FileOut(**vars(read_file(found, purpose, by=caller)))


@router.post("/{store}/release-files/{purpose}", response=answers(FileOut))
def set_release_file(request: HttpRequest, store: str, purpose: Purpose, payload: FileIn) -> FileOut:
    """For owners."""
    found, caller = enter_frozen(request, store)
    return FileOut(**vars(set_file(found, purpose, SourceFile("source", payload.source), by=caller)))


@router.get("/{store}/candidates", response=answers(CandidateList))
def list_candidates(request: HttpRequest, store: str, query: Query[NumberedListParameters]) -> CandidateList:
    """Newest first. Not for agents."""
    found, caller = enter_frozen(request, store)
    page = newest_first(candidates.list_candidates(found, by=caller), query.cursor, query.limit)
    items = [CandidateItem(**vars(item) | candidates.live_details(item, by=caller)) for item in page.items]
    return CandidateList(items=items, next=page.next)


@router.post("/{store}/candidates", response=answers(CandidateOut))
def propose_candidate(request: HttpRequest, store: str, payload: CandidateIn) -> CandidateOut:
    """With its schema and its transform in it. For evolvers and owners."""
    found, caller = enter_frozen(request, store)
    proposed, traces = parse_yaml(SourceFile("source", payload.source), Proposed), parsed_traces(payload.traces)
    return CandidateOut.of(candidates.propose(found, proposed, by=caller, traces=traces), caller)


@router.get("/{store}/candidates/{candidate_id}", response=answers(CandidateOut))
def get_candidate(request: HttpRequest, store: str, candidate_id: int) -> CandidateOut:
    """With its latest run, and its canary's windows."""
    return CandidateOut.of(*_find(request, store, candidate_id))


@router.post("/{store}/candidates/{candidate_id}/runs", response=answers(RunOut))
def replay_candidate(request: HttpRequest, store: str, candidate_id: int) -> RunOut:
    """Again, in the background, on today's traces, cases and policy. For runners and owners."""
    candidate, caller = _find(request, store, candidate_id)
    return RunOut.of(candidates.start_replay(candidate, by=caller), caller)


@router.post("/{store}/candidates/{candidate_id}/approve", response=answers(CandidateOut))
def approve_candidate(request: HttpRequest, store: str, candidate_id: int, payload: ApproveIn) -> CandidateOut:
    """For owners other than its author."""
    candidate, caller = _find(request, store, candidate_id)
    candidates.approve(candidate, payload.run, payload.kinds, by=caller, reason=payload.reason)
    return CandidateOut.of(candidate, caller)


@router.post("/{store}/candidates/{candidate_id}/reject", response=answers(CandidateOut))
def reject_candidate(request: HttpRequest, store: str, candidate_id: int, payload: ReasonIn) -> CandidateOut:
    """For owners."""
    candidate, caller = _find(request, store, candidate_id)
    candidates.reject(candidate, by=caller, reason=payload.reason)
    return CandidateOut.of(candidate, caller)


@router.post("/{store}/candidates/{candidate_id}/shadow", response=answers(CandidateOut))
def start_shadow(request: HttpRequest, store: str, candidate_id: int) -> CandidateOut:
    """For owners."""
    candidate, caller = _find(request, store, candidate_id)
    shadow.start_shadow(candidate, by=caller)
    return CandidateOut.of(candidate, caller)


@router.get("/{store}/candidates/{candidate_id}/shadow", response=answers(ShadowReadList))
def list_shadow_reads(
    request: HttpRequest, store: str, candidate_id: int, query: Query[NumberedListParameters]
) -> ShadowReadList:
    """The live searches that were put to both sides, newest first."""
    candidate, caller = _find(request, store, candidate_id)
    reads = shadow.compared_reads(candidate, by=caller)
    page = newest_first(reads, query.cursor, query.limit)
    return ShadowReadList(items=[ShadowReadOut(**vars(read)) for read in page.items], next=page.next)


@router.post("/{store}/candidates/{candidate_id}/canary", response=answers(CandidateOut))
def start_canary(request: HttpRequest, store: str, candidate_id: int) -> CandidateOut:
    """Start it, or resume it after a pause. For owners."""
    candidate, caller = _find(request, store, candidate_id)
    canary.start_canary(candidate, by=caller)
    return CandidateOut.of(candidate, caller)


@router.post("/{store}/candidates/{candidate_id}/pause", response=answers(CandidateOut))
def pause_canary(request: HttpRequest, store: str, candidate_id: int, payload: ReasonIn) -> CandidateOut:
    """For owners."""
    candidate, caller = _find(request, store, candidate_id)
    canary.pause(candidate, by=caller, reason=payload.reason)
    return CandidateOut.of(candidate, caller)


@router.post("/{store}/candidates/{candidate_id}/publish", response=answers(ReleaseOut))
def publish_candidate(request: HttpRequest, store: str, candidate_id: int, payload: Previewable) -> ReleaseOut:
    """Once the canary's last window was clean; as a dry run, from the shadow on. For owners."""
    candidate, caller = _find(request, store, candidate_id)
    return ReleaseOut.after(candidate, caller, payload.execute(publish.Publish(candidate), caller))


@router.post("/{store}/candidates/{candidate_id}/rollback", response=answers(ReleaseOut))
def roll_back_candidate(request: HttpRequest, store: str, candidate_id: int, payload: Previewable) -> ReleaseOut:
    """From the shadow, the canary or the full release. For owners."""
    candidate, caller = _find(request, store, candidate_id)
    return ReleaseOut.after(candidate, caller, payload.execute(publish.RollBackRelease(candidate), caller))


@router.get("/{store}/runs/{run_id}", response=answers(RunOut))
def get_run(request: HttpRequest, store: str, run_id: int) -> RunOut:
    """Its progress, and then its totals."""
    found, caller = enter_frozen(request, store)
    return RunOut.of(runs.find_run(found, run_id, by=caller), caller)


class PackageOut(BaseModel):
    inputs: dict[str, Any]
    cases: list[dict[str, Any]]
    report: dict[str, Any] | None


@router.get("/{store}/runs/{run_id}/package", response=answers(PackageOut))
def get_run_package(request: HttpRequest, store: str, run_id: int) -> PackageOut:
    """Its inputs, each case's log, and its totals. For runners and owners."""
    found, caller = enter_frozen(request, store)
    return PackageOut(**runs.package_of(runs.find_run(found, run_id, by=caller), by=caller))


@router.post("/{store}/generator", response=answers(RunOut))
def start_generator(request: HttpRequest, store: str) -> RunOut:
    """Look through the traces for candidates, in the background. For evolvers and owners."""
    found, caller = enter_frozen(request, store)
    return RunOut.of(candidates.start_generator(found, by=caller), caller)


@router.post("/{store}/consolidations", response=answers(ProposalItem))
def propose_consolidation(request: HttpRequest, store: str) -> ProposalItem:
    """Merge duplicates, settle conflicts and apply corrections, as an ordinary proposal. For evolvers and owners."""
    found, caller = enter_frozen(request, store)
    return ProposalItem.of(consolidate(found, by=caller))
