"""Proposals, which are changes that wait for review, and the branches from which they are opened."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pastview_client.models import _Answer
from pastview_client.transport import Transport


@dataclass(frozen=True, kw_only=True)
class Branch(_Answer):
    name: str
    data_version: int
    """The version of main that it started from."""
    head: int


@dataclass(frozen=True, kw_only=True)
class ListedProposal(_Answer):
    id: int
    state: Literal["open", "merged", "rejected"]
    cause: str
    source: str | None
    """The branch whose changes it proposes. None for a write that waits for review."""
    target: str
    message: str
    author: str
    task: int | None
    created_at: datetime
    decided_at: datetime | None
    decider: str
    reason: str
    """Why it was merged or rejected."""
    data_version: int | None
    """The version of the batch that merged it."""


@dataclass(frozen=True, kw_only=True)
class ProposedChange(_Answer):
    op: Literal["put", "delete", "rename"]
    path: str
    to: str
    decision: str
    """`undecided`, `applied` as proposed, `merged` with other edits, or `kept_head` if it was dropped."""
    erased: bool
    """Its texts were pruned or forgotten."""
    base: str | None
    """The text that the writer started from."""
    candidate: str | None
    """The proposed text. None for a delete."""
    head: str | None
    """While the proposal is open, the current text."""
    merged: str | None
    """While the proposal is open, the text that a merge would write, with markers around any conflict."""
    conflict: str | None
    """While the proposal is open, why this change needs a resolution."""


@dataclass(frozen=True, kw_only=True)
class Remark(_Answer):
    """A comment on a proposal, or an approval of it."""

    id: int
    author: str
    created_at: datetime
    text: str
    path: str
    line: int | None
    outdated: bool
    """The text that it refers to has changed. An outdated approval does not count."""


@dataclass(frozen=True, kw_only=True)
class Proposal(ListedProposal):
    changes: list[ProposedChange]
    comments: list[Remark]
    approvals: list[Remark]
    approved: bool
    plan: str | None
    """While it is open, the value for `merge_proposal` and `resolve_proposal`."""
    result: str | None
    """While it is open and has no conflict, the value for `approve_proposal`."""


class _ProposalMethods:
    _transport: Transport

    def list_proposals(self, state: Literal["open", "merged", "rejected", "any"] = "open") -> Iterator[ListedProposal]:
        """Yield the proposals, newest first."""
        for page in self._transport.pages("proposals", state=state):
            yield from map(ListedProposal._from, page["items"])

    def read_proposal(self, proposal_id: int) -> Proposal:
        """Return a proposal with its changes and remarks. Its `state` and `reason` say what became of it."""
        return _proposal_of(self._transport.get(f"proposals/{proposal_id:d}"))

    def create_branch(self, name: str, data_version: int | None = None) -> Branch:
        """Create a branch from a version of main, by default the newest. `Client(branch=name)` works on it."""
        return Branch._from(self._transport.post("branches", name=name, data_version=data_version))

    def open_proposal(self, branch: str, *, message: str) -> Proposal:
        """Propose to merge a branch into main. If the branch already has an open proposal, return that."""
        return _proposal_of(self._transport.post("proposals", branch=branch, message=message))

    def comment_on_proposal(self, proposal_id: int, text: str, *, path: str = "", line: int | None = None) -> Remark:
        """Comment on an open proposal, on one of its files, or on a line of that file's proposed text."""
        return Remark._from(
            self._act(proposal_id, "comments", text=text, path=self._transport.path_of(path), line=line)
        )

    def approve_proposal(self, proposal_id: int, *, result: str, override: bool = False) -> Remark:
        """Approve the `result` that you read. With `override`, a sole owner may approve their own proposal."""
        return Remark._from(self._act(proposal_id, "approve", result=result, override=override))

    def merge_proposal(self, proposal_id: int, *, reason: str, plan: str | None = None) -> Proposal:
        """Write an approved proposal's changes. With `plan`, raise `Conflict` if they are not those that you read."""
        return _proposal_of(self._act(proposal_id, "merge", reason=reason, plan=plan))

    def resolve_proposal(
        self,
        proposal_id: int,
        *,
        reason: str,
        plan: str,
        take: Mapping[str, Literal["head", "candidate"]] | None = None,
        texts: Mapping[str, str] | None = None,
        override: bool = False,
    ) -> Proposal:
        """Settle the conflicts, approve and merge at once. By path, `take` picks a side and `texts` gives a text."""
        path_of = self._transport.path_of
        resolutions = [{"path": path_of(uri), "take": str(side)} for uri, side in (take or {}).items()]
        resolutions += [{"path": path_of(uri), "take": "text", "text": text} for uri, text in (texts or {}).items()]
        return _proposal_of(
            self._act(proposal_id, "resolve", reason=reason, plan=plan, resolutions=resolutions, override=override)
        )

    def reject_proposal(self, proposal_id: int, *, reason: str) -> Proposal:
        """Close a proposal without merging it. Whoever opened it may do that too."""
        return _proposal_of(self._act(proposal_id, "reject", reason=reason))

    def _act(self, proposal_id: int, action: str, **body: Any) -> Any:
        return self._transport.send_once("POST", f"proposals/{proposal_id:d}/{action}", **body)


def _proposal_of(answer: dict[str, Any]) -> Proposal:
    remarks = {key: list(map(Remark._from, answer[key])) for key in ("comments", "approvals")}
    return Proposal._from(answer, changes=list(map(ProposedChange._from, answer["changes"])), **remarks)
