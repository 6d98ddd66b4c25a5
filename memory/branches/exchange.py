"""Moving changes between a branch and the main line."""

from django.db import transaction

from memory.access import audit
from memory.access.roles import PASTVIEW, Caller, Permission
from memory.access.visibility import ALL_PATHS
from memory.branches.lifecycle import require_branch
from memory.branches.moves import steps_following_moves
from memory.core.errors import Conflict, Forbidden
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
from memory.merging.proposals.lifecycle import close, note_proposal
from memory.merging.submit import WriteOutcome
from memory.merging.three_way import Heads, lock_heads, merge_all

_SYNC_MESSAGE = "Take in the main line's changes"


def _writable_branch(ref: Ref, by: Caller) -> Branch:
    by.require(Permission.WRITE)
    by.require_ref(ref.branch_id)
    if ref.branch and ref.branch.managed and by != PASTVIEW:
        raise Conflict("Only Pastview writes to a release candidate's copy.")
    if by.visibility.restricted:
        raise Forbidden(
            "A token restricted to {prefix} can't move a whole branch's changes.", prefix=by.visibility.prefix
        )
    return require_branch(ref)


def sync_branch(ref: Ref, *, by: Caller, hold: bool = True) -> WriteOutcome:
    """Take in the main line's later changes as one batch. A conflict writes nothing, and `hold` opens a proposal."""
    branch = _writable_branch(ref, by)
    with lock_branch(branch):
        _replace_erased(ref, by)
        offer = diff_branch(ref.store, branch, to_main=False)
        candidates, version = offer.by_memory or offer.inputs, offer.version
        with lock_heads(ref, [path for c in candidates for path in (c.path, c.to)], candidates) as (slots, heads):
            steps = steps_following_moves(candidates, heads) if offer.by_memory else _steps(candidates, heads)
            if steps is None:
                return WriteOutcome(
                    head_of(ref), _open(ref.store, branch, Cause.SYNC, _SYNC_MESSAGE, by) if hold else None
                )

            def finish(written: int) -> None:
                record_merge_base(branch, version, to_main=False)
                inherit_schema(ref, version, written)
                for waiting in Proposal.objects.filter(target=branch, cause=Cause.SYNC, state=State.OPEN):
                    close(waiting, State.MERGED, [], by, _SYNC_MESSAGE, written if steps else None)

            metadata = CommitMetadata(audit.Action.SYNC, by.actor, by.source, _SYNC_MESSAGE, {"main_version": version})
            new_schema = schema_to_inherit(ref, version) is not None
            head = commit_requested(ref, slots, steps, metadata, on_commit=finish, even_if_empty=new_schema)
            return WriteOutcome(head, wrote=bool(steps))


def _steps(candidates: list[MergeInput], heads: Heads) -> list[StagedRevision] | None:
    """None if there is a conflict."""
    weighed = merge_all(candidates, heads, ALL_PATHS)
    if any(item.conflict for item in weighed):
        return None
    return [step for item in weighed if not item.is_noop for step in item.stage(item.text)]


def _replace_erased(ref: Ref, by: Caller) -> None:
    """A branch may start from a text that is erased. That can't be merged, so the main line's takes its place."""
    with open_view(ref, by) as view:
        erased = list(view.erased())
    if not erased:
        return
    today = current_heads(ref.store.main, [head.memory_id for head in erased])
    texts, steps = readable_texts(now for now in today.values() if not now.deleted), []
    taken = set(view.memories().filter(path__in=[now.path for now in today.values()]).values_list("path", flat=True))
    for head in erased:
        if (now := today.get(head.memory_id)) and now.id in texts:
            steps.append(StagedRevision(head, None, head.path if now.path in taken else now.path, texts[now.id]))
        else:
            steps.append(StagedRevision(head, None, head.path, b"", deleted=True))
    with lock_and_sync(ref, [path for step in steps for path in step.paths]) as slots:
        commit_requested(ref, slots, steps, CommitMetadata(audit.Action.SYNC, by.actor, by.source, _SYNC_MESSAGE))


def propose_branch(ref: Ref, *, by: Caller, message: str) -> Proposal:
    """Offer it for merging. Later writes to it join the proposal, and offering it again gives the same one."""
    branch = _writable_branch(ref, by)
    check_reason(message)
    with lock_branch(branch):
        # A release may change nothing but the schema.
        if not branch.managed and not diff_branch(ref.store, branch, to_main=True).inputs:
            raise Conflict("The branch {name} has no change to offer.", name=branch.name)
        return _open(ref.store, branch, Cause.BRANCH, message, by)


@transaction.atomic
def _open(store: Store, branch: Branch, cause: Cause, message: str, by: Caller) -> Proposal:
    target, source = (store.main_branch_id, branch.id) if cause == Cause.BRANCH else (branch.id, store.main_branch_id)
    about = {
        "cause": cause,
        "held": True,
        "message": message,
        "author": by.actor.name,
        "author_reference": by.actor.reference,
    }
    proposal, is_new = Proposal.objects.get_or_create(
        store_id=store.id, target_id=target, source_id=source, state=State.OPEN, defaults=about
    )
    if is_new:
        note_proposal(audit.Action.PROPOSAL_OPEN, proposal, [], by)
    return proposal
