"""An open proposal beside today's head. The preview and the merge both work from this."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

from memory.access.roles import Caller
from memory.ledger.read.overlay import Overlay, UncommittedText
from memory.ledger.read.views import head_of, open_view
from memory.ledger.worktree.lock import lock_branch
from memory.ledger.worktree.path_state import PathState
from memory.ledger.write.staging import StagedRevision
from memory.merging.branch_diff import diff_branch
from memory.merging.inputs import MergeInput
from memory.merging.models import Cause, Decision, Proposal, ProposedChange
from memory.merging.proposals.lifecycle import as_change, changes_of, merge_input_of
from memory.merging.three_way import Heads, MergeResult, heads_in, lock_heads, merge_all
from memory.operations.base import Plan
from memory.text.encoding import sha256


@dataclass(frozen=True)
class ProposalPlan(Plan):
    items: list[tuple[ProposedChange, MergeResult]]
    source_version: int = 0
    """For changes that come from another line."""

    @property
    def conflicts(self) -> list[str]:
        return [change.path for change, item in self.items if item.conflict]

    def identity(self) -> object:
        return [
            [
                change.path,
                change.to,
                item.proposed.text,
                item.head,
                item.conflict,
                item.text,
                item.vacated and item.vacated.base,
            ]
            for change, item in self.items
        ]

    @property
    def steps(self) -> list[StagedRevision]:
        """What a merge would write, but for the conflicts."""
        return [step for _, item in self.items if not (item.is_noop or item.conflict) for step in item.stage(item.text)]

    @cached_property
    def result(self) -> str | None:
        """A hash of the paths and texts that a merge would write. None while there is a conflict."""
        return None if self.conflicts else result_digest(self.steps)

    def overlay(self) -> Overlay:
        """The merged result, to lay over the head. At a conflict, the candidate stands for it."""
        own: dict[str, UncommittedText | None] = {}
        for number, (_, item) in enumerate(self.items, 1):
            for step in [] if item.is_noop else item.stage(item.proposed.text if item.conflict else item.text):
                own |= dict.fromkeys(path for path in step.paths if path not in own)
                own[step.path] = UncommittedText(number, step.path, step.text, step.deleted, None)
        return own


def result_digest(steps: Iterable[StagedRevision]) -> str:
    """Hash the paths and texts that a merge writes. Approvals store this hash, so its form never changes."""
    rows = [[sorted(step.paths), step.path, step.deleted or sha256(step.text)] for step in steps]
    return sha256(json.dumps(rows).encode())


def text_digest(item: MergeResult) -> str:
    return "" if item.proposed.text is None else sha256(item.proposed.text)


def _changes(proposal: Proposal) -> tuple[list[ProposedChange], list[MergeInput], int]:
    if proposal.source and (branch := proposal.branch):
        candidates, version, _ = diff_branch(proposal.store, branch, to_main=proposal.cause == Cause.BRANCH)
        return [as_change(proposal, c, decision=Decision.UNDECIDED) for c in candidates], candidates, version
    changes = changes_of(proposal)
    return changes, list(map(merge_input_of, changes)), 0


def _weighed(
    proposal: Proposal, by: Caller, changes: list[ProposedChange], candidates: list[MergeInput], heads: Heads
) -> list[tuple[ProposedChange, MergeResult]]:
    # A merge follows a moved memory only where both its author and its reviewer reach.
    return list(zip(changes, merge_all(candidates, heads, by.visibility.narrow(proposal.author_prefix)), strict=True))


def plan_proposal(proposal: Proposal, *, by: Caller) -> ProposalPlan:
    changes, candidates, version = _changes(proposal)
    with open_view(proposal.ref, replace(by, branch_id=None)) as view:
        return ProposalPlan(
            _weighed(proposal, by, changes, candidates, heads_in(view, candidates)), version, head=view.head
        )


@contextmanager
def locked_plan(proposal: Proposal, *, by: Caller) -> Iterator[tuple[ProposalPlan, dict[str, PathState]]]:
    """While the block runs, neither side can change."""
    with lock_branch(proposal.branch) if proposal.branch else nullcontext():
        changes, candidates, version = _changes(proposal)
        paths = [path for candidate in candidates for path in (candidate.path, candidate.to)]
        with lock_heads(proposal.ref, paths, candidates) as (slots, heads):
            items = _weighed(proposal, by, changes, candidates, heads)
            yield ProposalPlan(items, version, head=head_of(proposal.ref)), slots
