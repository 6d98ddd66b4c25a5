"""Merges a proposal as one batch, or rejects it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from django.db import transaction

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict, InvalidInput
from memory.disk.directory import require_size
from memory.ledger.batch import check_reason, commit_requested
from memory.ledger.read import revisions
from memory.ledger.read.content import live_text
from memory.ledger.read.views import open_view
from memory.ledger.schemas import inherit_schema, schema_to_inherit
from memory.ledger.worktree.path_state import PathState
from memory.merging.branch_diff import record_merge_base
from memory.merging.migrated_records import require_not_copied
from memory.merging.models import Cause, Decider, Decision, Proposal, State
from memory.merging.proposals import review
from memory.merging.proposals.lifecycle import close, require_open
from memory.merging.proposals.plan import ProposalPlan, locked_plan, plan_proposal, result_digest
from memory.merging.three_way import MergeResult
from memory.operations.base import Execution, Operation
from memory.text.encoding import decode
from memory.text.merge.document import merge_documents
from memory.text.merge.lines import count_markers

Take = Literal["merged", "head", "candidate", "text"]


class ReviewerChoice(NamedTuple):
    """Which text a reviewer takes for one file. `candidate` is the proposed text, and `text` one that they typed."""

    take: Take
    text: bytes = b""


@dataclass(frozen=True)
class MergeProposal(Operation[ProposalPlan]):
    """Merge a proposal that has been approved or, given `choices`, approve it and merge it in one step."""

    proposal: Proposal
    choices: Mapping[str, ReviewerChoice] | None = field(default=None, compare=False)
    """The reviewer's choices, by path. A path without one takes its three-way merge, and must have no conflict."""
    override: bool = field(default=False, compare=False)
    """Let a sole owner approve their own proposal."""

    permission = Permission.READ

    @property
    def _approves(self) -> bool:
        # A merge into a branch needs no approval, since the caller could write the same texts there directly.
        return self.choices is not None and not self.proposal.ref.branch

    def authorize(self, by: Caller, *, dry_run: bool) -> None:
        super().authorize(by, dry_run=dry_run)
        if not dry_run:
            by.require(Permission.WRITE if by.may(Permission.WRITE) else Permission.REVIEW)
            by.require_ref(self.proposal.target_id)

    def plan(self, by: Caller) -> ProposalPlan:
        return plan_proposal(self.proposal, by=by)

    def validate(self, plan: ProposalPlan) -> None:
        if unknown := set(self.choices or ()) - {change.path for change, _ in plan.items}:
            raise InvalidInput("The proposal has no change to {path}.", path=min(unknown))

    def apply(self, execution: Execution[ProposalPlan]) -> ProposalPlan:
        proposal = self.proposal
        require_open(proposal)
        overrides = self._approves and review.require_approver(proposal, execution.by, self.override)
        with locked_plan(proposal, by=execution.by) as (unchecked, states):
            review.require_within_folders(proposal, unchecked, execution.by)
            plan = execution.check(unchecked)
            if self.choices is None and not review.is_approved(proposal, plan):
                raise Conflict("Proposal {number} has no approval for its present result.", number=proposal.id)
            return replace(plan, head=self._commit(plan, states, execution, overrides))

    def _commit(
        self, plan: ProposalPlan, states: dict[str, PathState], execution: Execution[ProposalPlan], overrides: bool
    ) -> int:
        proposal, choices, by, staged = self.proposal, self.choices or {}, execution.by, []
        for change, item in plan.items:
            change.decision, text = apply_choice(item, choices.get(change.path, ReviewerChoice("merged")))
            change.head, change.decided_by, change.reason = item.head, Decider.PERSON, ""
            staged += [] if change.decision == Decision.KEPT_HEAD else item.stage(text)
        applied = [item for change, item in plan.items if change.decision != Decision.KEPT_HEAD]
        require_not_copied(proposal.ref, applied, by.visibility)
        result, changes = result_digest(staged), [change for change, _ in plan.items]

        def finish(version: int) -> None:
            proposal.merged_result = result
            if self._approves:
                review.record_approval(proposal, result, by=by, overrides=overrides)
            close(proposal, State.MERGED, changes, by, execution.reason, version if staged else None)
            if proposal.source and proposal.branch:
                record_merge_base(proposal.branch, plan.source_version, to_main=proposal.cause == Cause.BRANCH)
                inherit_schema(proposal.ref, plan.source_version, version)

        action = Action.SYNC if proposal.cause == Cause.SYNC else Action.MERGE
        metadata = execution.metadata(action, proposal=proposal.id, author=proposal.author)
        if action == Action.MERGE:
            metadata = replace(metadata, author=review.credit(proposal, result, by if self._approves else None))
        new_schema = proposal.source and schema_to_inherit(proposal.ref, plan.source_version)
        return commit_requested(
            proposal.ref, states, staged, metadata, on_commit=finish, even_if_empty=bool(new_schema)
        )


def may_resolve(proposal: Proposal, by: Caller) -> bool:
    if not review.within_folders(proposal, by):
        return False
    if proposal.ref.branch:
        return by.may(Permission.WRITE) or by.may(Permission.REVIEW)
    return by.may(Permission.REVIEW) and (not review.is_author(proposal, by) or review.is_sole_owner(proposal, by))


def may_reject(proposal: Proposal, by: Caller) -> bool:
    is_own = proposal.author_reference == by.actor.reference
    return is_own or (by.may(Permission.REVIEW) and review.within_folders(proposal, by))


def apply_choice(item: MergeResult, choice: ReviewerChoice) -> tuple[Decision, bytes | None]:
    """Return the decision for one file, and the text to write. Raise if the file does not allow the choice."""
    path = item.proposed.path
    if choice.take == "head" or (choice.take == "merged" and item.is_noop):
        return Decision.KEPT_HEAD, None
    if choice.take == "candidate":
        return Decision.APPLIED, item.proposed.text
    if choice.take == "merged":
        if item.conflict:
            raise Conflict("{path} has a conflict. Choose the head, the proposed text or your own text.", path=path)
        return Decision.MERGED if item.diverged else Decision.APPLIED, item.text
    if not item.diverged:
        raise InvalidInput(
            "{path} has no conflict, so it can't be edited here. Choose the proposed text or the head.", path=path
        )
    require_size(path, choice.text)
    typed, *sides = (count_markers(decode(t).text) for t in (choice.text, item.head_text, item.proposed.text or b""))
    if typed > max(sides):
        raise InvalidInput("The text for {path} still has conflict markers, such as <<<<<<<.", path=path)
    return Decision.MERGED, choice.text


def reject(proposal: Proposal, *, by: Caller, reason: str) -> None:
    """Reject a proposal, or withdraw it if the caller is its author. Its texts are kept."""
    is_own = proposal.author_reference == by.actor.reference
    if not is_own:
        by.require(Permission.REVIEW)
    check_reason(reason)
    require_open(proposal)
    plan = plan_proposal(proposal, by=by)
    if not is_own:
        review.require_within_folders(proposal, plan, by)
    for change, item in plan.items:
        change.decision = Decision.KEPT_HEAD
        change.head, change.decided_by, change.reason = item.head, Decider.PERSON, ""
    with transaction.atomic():
        close(proposal, State.REJECTED, [change for change, _ in plan.items], by, reason, None)


def carried_over(proposal: Proposal, item: MergeResult, seen_head: int | None, typed: str, *, by: Caller) -> str:
    """Merge the head's changes since the revision `seen_head` into a text that a reviewer typed against it."""
    with open_view(proposal.ref, by) as view:
        seen = live_text(revisions.revision_by_id(view, seen_head)) if seen_head else b""
    base, current = (decode(text, proposal.store.encodings).text for text in (seen, item.current or b""))
    return merge_documents(base, current, typed).marked
