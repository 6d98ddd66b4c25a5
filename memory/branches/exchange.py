"""Syncs a branch with main, and proposes a branch for merging into main."""

from collections import ChainMap
from dataclasses import replace

from django.db import transaction

from memory.access import audit
from memory.access.roles import PASTVIEW, Caller, Permission
from memory.access.visibility import ALL_PATHS
from memory.branches.lifecycle import require_branch
from memory.core.errors import Conflict
from memory.core.messages import Message
from memory.ledger.batch import check_reason, commit_requested
from memory.ledger.models import Branch, Ref, Store
from memory.ledger.read.content import readable_texts
from memory.ledger.read.views import head_of, open_view
from memory.ledger.schemas import inherit_schema, schema_to_inherit
from memory.ledger.worktree.lock import lock_and_sync, lock_branch
from memory.ledger.worktree.path_state import current_heads
from memory.ledger.write.commit import CommitMetadata
from memory.ledger.write.staging import StagedRevision
from memory.merging.branch_diff import diff_branch, record_merge_base
from memory.merging.inputs import MergeInput
from memory.merging.models import Cause, Proposal, State
from memory.merging.proposals.lifecycle import audit_proposal, close
from memory.merging.submit import WriteOutcome
from memory.merging.three_way import Heads, MergeResult, lock_heads, merge_all

_SYNC_MESSAGE = "Sync with main"


def _writable_branch(ref: Ref, by: Caller) -> Branch:
    by.require(Permission.WRITE)
    by.require_ref(ref.branch_id)
    if ref.branch and ref.branch.managed and by != PASTVIEW:
        raise Conflict("Only Pastview can write to a release candidate's preview branch.")
    by.require_all_folders(Message("sync or propose a whole branch"))
    return require_branch(ref)


def sync_branch(ref: Ref, *, by: Caller, propose_conflicts: bool = True) -> WriteOutcome:
    """Merge main into the branch. On a conflict, write nothing and, with `propose_conflicts`, open a proposal."""
    branch = _writable_branch(ref, by)
    with lock_branch(branch):
        _replace_erased(ref, by)
        diff = diff_branch(ref.store, branch, to_main=False)
        inputs = diff.by_memory or diff.inputs
        with lock_heads(ref, inputs) as (states, heads):
            results = _merge_moves(inputs, heads) if diff.by_memory else merge_all(inputs, heads, ALL_PATHS)
            staged = [revision for result in results for revision in result.staged]
            if any(result.conflict for result in results) or (diff.by_memory and _collide(staged, heads)):
                proposal = _open(ref.store, branch, Cause.SYNC, _SYNC_MESSAGE, by) if propose_conflicts else None
                return WriteOutcome(head_of(ref), proposal)

            def finish(version: int) -> None:
                record_merge_base(branch, diff.version, to_main=False)
                inherit_schema(ref, diff.version, version)
                for waiting in Proposal.objects.filter(target=branch, cause=Cause.SYNC, state=State.OPEN):
                    close(waiting, State.MERGED, [], by, _SYNC_MESSAGE, version if staged else None)

            facts = {"main_version": diff.version}
            metadata = CommitMetadata(audit.Action.SYNC, by.actor, by.source, _SYNC_MESSAGE, facts)
            new_schema = schema_to_inherit(ref, diff.version) is not None
            head = commit_requested(ref, states, staged, metadata, on_commit=finish, even_if_empty=new_schema)
            return WriteOutcome(head, wrote=bool(staged))


def _merge_moves(inputs: list[MergeInput], heads: Heads) -> list[MergeResult]:
    """Merge inputs in which a memory may take a path that another one leaves, by treating such a path as free."""
    leaving, results = {change.memory_id for change in inputs if change.renames or change.text is None}, []
    for change in inputs:
        occupant = heads.at_path.get(change.to)
        arrives = change.renames or change.base is None
        freed = arrives and occupant and occupant.memory_id in leaving and occupant.memory_id != change.memory_id
        at_path = ChainMap({change.to: None}, heads.at_path) if freed else heads.at_path  # type: ignore[arg-type]
        results += merge_all([change], replace(heads, at_path=at_path), ALL_PATHS)
    return results


def _collide(staged: list[StagedRevision], heads: Heads) -> bool:
    """Return whether two revisions write the same memory, or two live memories would end up at the same path."""
    written = [revision.base.memory_id for revision in staged if revision.base]
    distinct, paths = set(written), [revision.path for revision in staged if not revision.deleted]
    live = {path: head for path, head in heads.at_path.items() if head and not head.deleted}
    paths += [path for path, head in live.items() if head.memory_id not in distinct]
    return len(distinct) < len(written) or len(set(paths)) < len(paths)


def _replace_erased(ref: Ref, by: Caller) -> None:
    """Replace the branch's erased texts with main's current ones, since an erased text can't be merged."""
    with open_view(ref, by) as view:
        erased = list(view.erased())
    if not erased:
        return
    on_main = current_heads(ref.store.main, [head.memory_id for head in erased])
    texts, staged = readable_texts(current for current in on_main.values() if not current.deleted), []
    taken = set(
        view.memories().filter(path__in=[current.path for current in on_main.values()]).values_list("path", flat=True)
    )
    for head in erased:
        if (current := on_main.get(head.memory_id)) and current.id in texts:
            staged.append(
                StagedRevision(head, None, head.path if current.path in taken else current.path, texts[current.id])
            )
        else:
            staged.append(StagedRevision(head, None, head.path, b"", deleted=True))
    with lock_and_sync(ref, [path for revision in staged for path in revision.paths]) as states:
        commit_requested(ref, states, staged, CommitMetadata(audit.Action.SYNC, by.actor, by.source, _SYNC_MESSAGE))


def propose_branch(ref: Ref, *, by: Caller, message: str) -> Proposal:
    """Open a proposal to merge the branch, or return the open one. It also covers later writes to the branch."""
    branch = _writable_branch(ref, by)
    check_reason(message)
    with lock_branch(branch):
        # A release may change nothing but the schema.
        if not branch.managed and not diff_branch(ref.store, branch, to_main=True).inputs:
            raise Conflict("The branch {name} has no changes to propose.", name=branch.name)
        return _open(ref.store, branch, Cause.BRANCH, message, by)


@transaction.atomic
def _open(store: Store, branch: Branch, cause: Cause, message: str, by: Caller) -> Proposal:
    target, source = (store.main_branch_id, branch.id) if cause == Cause.BRANCH else (branch.id, store.main_branch_id)
    author = {"author": by.actor.name, "author_reference": by.actor.reference}
    defaults = {"cause": cause, "held": True, "message": message, **author}
    proposal, is_new = Proposal.objects.get_or_create(
        store_id=store.id, target_id=target, source_id=source, state=State.OPEN, defaults=defaults
    )
    if is_new:
        audit_proposal(audit.Action.PROPOSAL_OPEN, proposal, [], by)
    return proposal
