"""Merges an open proposal's changes with the current head, for both the preview and the real merge."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

from memory.access.roles import Caller
from memory.ledger.models import Erasure, Revision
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
    """The head of the source branch, if the changes come from one."""

    @property
    def conflicts(self) -> list[str]:
        return [change.path for change, item in self.items if item.conflict]

    @property
    def paths(self) -> set[str]:
        """The paths that a merge could change, whichever texts the reviewer takes."""
        return {path for change, item in self.items for path in (change.path, change.to, item.path)} | {
            revision.path
            for _, item in self.items
            for revision in (item.head, item.vacated and item.vacated.base)
            if revision
        }

    def identity(self) -> object:
        return [
            [change.path, change.to, r.proposed.text, r.head, r.conflict, r.text, r.vacated and r.vacated.base]
            for change, r in self.items
        ]

    @cached_property
    def result(self) -> str | None:
        """The hash of the paths and texts that a merge would write, or None if there is a conflict."""
        return None if self.conflicts else result_digest(each for _, item in self.items for each in item.staged)

    def overlay(self) -> Overlay:
        """Return the merged texts as an overlay for the head. A file with a conflict gets its proposed text."""
        overlay: dict[str, UncommittedText | None] = {}
        for number, (_, item) in enumerate(self.items, 1):
            for staged in item.staged:
                overlay |= dict.fromkeys(path for path in staged.paths if path not in overlay)
                overlay[staged.path] = UncommittedText(number, staged.path, staged.text, staged.deleted, None)
        return overlay


def result_digest(staged: Iterable[StagedRevision]) -> str:
    """Hash the paths and texts that a merge writes. Approvals store this hash, so its form never changes."""
    rows = [[sorted(each.paths), each.path, each.deleted or sha256(each.text)] for each in staged]
    return sha256(json.dumps(rows).encode())


def text_digest(item: MergeResult) -> str:
    return "" if item.proposed.text is None else sha256(item.proposed.text)


def current_changes(proposal: Proposal) -> tuple[list[ProposedChange], list[MergeInput], int]:
    """Return the proposal's changes as rows and as merge inputs, and the head of their source branch or 0."""
    if proposal.source and (branch := proposal.branch):
        inputs, version, _ = diff_branch(proposal.store, branch, to_main=proposal.cause == Cause.BRANCH)
        return [as_change(proposal, each, decision=Decision.UNDECIDED) for each in inputs], inputs, version
    changes = changes_of(proposal)
    return changes, _with_lost_bases(list(map(merge_input_of, changes))), 0


def _with_lost_bases(inputs: list[MergeInput]) -> list[MergeInput]:
    """Set `base_lost` in the edits whose base was forgotten. They are stored without a base, as a new memory is."""
    baseless = {each.path: each.memory_id for each in inputs if each.base is None and each.text is not None}
    forgotten = Revision.objects.filter(memory__in=list(filter(None, baseless.values())), erasure=Erasure.FORGOTTEN)
    memories = set(forgotten.values_list("memory", flat=True))
    return [replace(each, base_lost=baseless.get(each.path) in memories) for each in inputs]


def _merge(proposal: Proposal, by: Caller, inputs: list[MergeInput], heads: Heads) -> list[MergeResult]:
    # A merge follows a moved memory only to a path that the author could write and the reviewer can see.
    return merge_all(inputs, heads, by.visibility & proposal.author_folders.writable)


def plan_proposal(proposal: Proposal, *, by: Caller) -> ProposalPlan:
    changes, inputs, version = current_changes(proposal)
    with open_view(proposal.ref, replace(by, branch_id=None)) as view:
        results = _merge(proposal, by, inputs, heads_in(view, inputs))
    return ProposalPlan(list(zip(changes, results, strict=True)), version, head=view.head)


@contextmanager
def locked_plan(proposal: Proposal, *, by: Caller) -> Iterator[tuple[ProposalPlan, dict[str, PathState]]]:
    """Lock the proposal's branch and its paths on the target, and yield the plan with the states of those paths."""
    with lock_branch(proposal.branch) if proposal.branch else nullcontext():
        changes, inputs, version = current_changes(proposal)
        with lock_heads(proposal.ref, inputs) as (states, heads):
            items = list(zip(changes, _merge(proposal, by, inputs, heads), strict=True))
            yield ProposalPlan(items, version, head=head_of(proposal.ref)), states
