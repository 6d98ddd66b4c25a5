"""Routes that list, dismiss and reopen findings."""

from datetime import datetime
from typing import Literal

from ninja import Query
from pydantic import Field

from console.api.paging import PageOut, RowListParameters
from console.api.routing import Routes
from console.api.schemas import Body, Id, Out
from console.http.targets import Target
from memory.access.roles import Caller, Permission
from memory.findings.inbox import dismissing, listing
from memory.findings.runner.follower import has_caught_up
from memory.findings.statements.judgements import MODEL_RULE
from memory.ledger.models import Alert, FindingKind, Store

routes = Routes()


class FindingParameters(RowListParameters):
    kind: FindingKind | None = None
    prefix: str = Field("", description="Only findings with a path that starts with this")
    state: Literal["open", "dismissed", "closed", "any"] = "open"


class FindingItem(Out):
    id: int
    kind: str
    severity: Literal["high", "medium", "low"]
    path: str
    line: int = Field(description="The line's number in the version `seen_at`, from 1")
    data_version: int = Field(description="The version that wrote the line")
    seen_at: int = Field(description="The newest checked version of the memory that has the line")
    state: Literal["open", "dismissed", "closed"]
    detail: str = Field(description="What is wrong. It never quotes the memory.")
    other_path: str | None = Field(description="The second memory of a duplicate or a contradiction")
    other_line: int | None
    judged_by_model: bool = Field(description="Whether the chat model reported the pair, and not a rule")
    raised_at: datetime
    closed_at: datetime | None = Field(description="When it closed or was dismissed")
    dismissed_by: str | None
    reason: str | None = Field(description="Why it was dismissed")

    @classmethod
    def of(cls, finding: Alert, caller: Caller) -> "FindingItem":
        seen_in = listing.revision_of(finding)
        return cls.from_object(
            finding,
            severity=finding.severity.value,
            path=seen_in.path,
            data_version=(listing.origin_of(finding, caller) or seen_in).data_version,
            seen_at=seen_in.data_version,
            detail=listing.detail_of(finding),
            other_path=finding.other_seen_in.path if finding.other_seen_in else None,
            judged_by_model=finding.rule == MODEL_RULE,
            dismissed_by=finding.dismissed_by or None,
            reason=listing.reason_of(finding, caller) or None,
        )


class FindingList(PageOut[FindingItem]):
    caught_up: bool = Field(description="False while the checks have yet to examine some changes")


class DismissFindingIn(Body):
    reason: str


class DismissFindingsIn(DismissFindingIn):
    kind: FindingKind = Field(strict=False)
    prefix: str = ""
    up_to: Id | None = Field(None, description="The highest id to dismiss, to spare those that you have not seen")


class DismissedFindings(Out):
    count: int


@routes.get("/findings", Target.STORE)
def list_findings(store: Store, caller: Caller, query: Query[FindingParameters]) -> FindingList:
    """List the findings about the lines of main's memories, newest first."""
    caught_up = has_caught_up(store)
    findings = listing.visible_findings(store, caller, state=query.state, prefix=query.prefix)
    page = query.newest_first(findings.filter(kind=query.kind) if query.kind else findings)
    return FindingList.of(page, lambda finding: FindingItem.of(finding, caller), caught_up=caught_up)


@routes.post("/findings/dismiss", Target.STORE, Permission.RESTORE)
def dismiss_findings(store: Store, caller: Caller, payload: DismissFindingsIn) -> DismissedFindings:
    """Dismiss the open findings of one kind whose paths the caller may write. For owners."""
    findings = listing.visible_findings(store, caller, prefix=payload.prefix).filter(kind=payload.kind)
    findings = findings if payload.up_to is None else findings.filter(id__lte=payload.up_to)
    return DismissedFindings(count=dismissing.dismiss_all(store, findings, by=caller, reason=payload.reason))


@routes.post("/findings/{finding_id}/dismiss", Target.STORE, Permission.RESTORE)
def dismiss_finding(store: Store, caller: Caller, finding_id: int, payload: DismissFindingIn) -> FindingItem:
    """Dismiss a finding for as long as its line is unchanged. For owners who may write its paths."""
    dismissing.dismiss(listing.find_finding(store, caller, finding_id), by=caller, reason=payload.reason)
    return FindingItem.of(listing.find_finding(store, caller, finding_id), caller)


@routes.post("/findings/{finding_id}/reopen", Target.STORE, Permission.RESTORE)
def reopen_finding(store: Store, caller: Caller, finding_id: int) -> FindingItem:
    """Undo the dismissal of a finding. For owners who may write its paths."""
    dismissing.reopen(listing.find_finding(store, caller, finding_id), by=caller)
    return FindingItem.of(listing.find_finding(store, caller, finding_id), caller)
