"""Moving changes between a branch and the main line."""

from django.db import transaction

from memory.access import audit
from memory.access.roles import PASTVIEW, Caller, Permission
from memory.branches.lifecycle import require_branch
from memory.branches.moves import steps_following_moves
from memory.core.errors import Conflict, Forbidden
from memory.ledger.batch import check_reason, commit_requested
from memory.ledger.models import Line, Ref, Store
from memory.ledger.read.content import sound_texts
from memory.ledger.read.views import head_of, open_view
from memory.ledger.schemas import schema_to_take_in, take_in_schema
from memory.ledger.worktree.lock import holding, holding_branch
from memory.ledger.worktree.path_state import current_heads
from memory.ledger.write.commit import Authorship
from memory.ledger.write.staging import Step
from memory.merging.branch_diff import note_meeting, offer_of
from memory.merging.inputs import Candidate
from memory.merging.models import Cause, Proposal, State
from memory.merging.proposals.lifecycle import close, note_proposal
from memory.merging.submit import Outcome
from memory.merging.three_way import Heads, holding_heads, weigh_all

_SYNC_MESSAGE = "Take in the main line's changes"


def _writable_branch(ref: Ref, by: Caller) -> Line:
    by.require(Permission.WRITE)
    by.require_line(ref.line_id)
    if ref.branch and ref.branch.sealed and by != PASTVIEW:
        raise Conflict("Only Pastview writes to a release candidate's copy.")
    if by.scope:
        raise Forbidden("A token that is confined to {scope} can't move a whole branch's changes.", scope=by.scope)
    return require_branch(ref)


def sync_branch(ref: Ref, *, by: Caller, hold: bool = True) -> Outcome:
    """Take in the main line's later changes as one batch. A conflict writes nothing, and `hold` opens a proposal."""
    branch = _writable_branch(ref, by)
    with holding_branch(branch):
        _replace_erased(ref, by)
        offer = offer_of(ref.store, branch, to_main=False)
        candidates, version = offer.by_memory or offer.candidates, offer.version
        with holding_heads(ref, [path for c in candidates for path in (c.path, c.to)], candidates) as (slots, heads):
            steps = steps_following_moves(candidates, heads) if offer.by_memory else _steps(candidates, heads)
            if steps is None:
                return Outcome(head_of(ref), _open(ref.store, branch, Cause.SYNC, _SYNC_MESSAGE, by) if hold else None)

            def finish(written: int) -> None:
                note_meeting(branch, version, to_main=False)
                take_in_schema(ref, version, written)
                for waiting in Proposal.objects.filter(line=branch, cause=Cause.SYNC, state=State.OPEN):
                    close(waiting, State.MERGED, [], by, _SYNC_MESSAGE, written if steps else None)

            authorship = Authorship(audit.Action.SYNC, by.actor, by.source, _SYNC_MESSAGE, {"main_version": version})
            new_schema = schema_to_take_in(ref, version) is not None
            head = commit_requested(ref, slots, steps, authorship, also=finish, even_if_empty=new_schema)
            return Outcome(head, wrote=bool(steps))


def _steps(candidates: list[Candidate], heads: Heads) -> list[Step] | None:
    """None if there is a conflict."""
    weighed = weigh_all(candidates, heads, "")
    if any(item.clash for item in weighed):
        return None
    return [step for item in weighed if not item.idle for step in item.steps_to(item.text)]


def _replace_erased(ref: Ref, by: Caller) -> None:
    """A branch may start from a text that is erased. That can't be merged, so the main line's takes its place."""
    with open_view(ref, by) as view:
        erased = list(view.erased())
    if not erased:
        return
    today = current_heads(ref.store.main, [head.memory_id for head in erased])
    texts, steps = sound_texts(now for now in today.values() if not now.deleted), []
    taken = set(view.memories().filter(path__in=[now.path for now in today.values()]).values_list("path", flat=True))
    for head in erased:
        if (now := today.get(head.memory_id)) and now.id in texts:
            steps.append(Step(head, None, head.path if now.path in taken else now.path, texts[now.id]))
        else:
            steps.append(Step(head, None, head.path, b"", deleted=True))
    with holding(ref, [path for step in steps for path in step.paths]) as slots:
        commit_requested(ref, slots, steps, Authorship(audit.Action.SYNC, by.actor, by.source, _SYNC_MESSAGE))


def propose_branch(ref: Ref, *, by: Caller, message: str) -> Proposal:
    """Offer it for merging. Later writes to it join the proposal, and offering it again gives the same one."""
    branch = _writable_branch(ref, by)
    check_reason(message)
    with holding_branch(branch):
        # A release may change nothing but the schema.
        if not branch.sealed and not offer_of(ref.store, branch, to_main=True).candidates:
            raise Conflict("The branch {name} has no change to offer.", name=branch.name)
        return _open(ref.store, branch, Cause.BRANCH, message, by)


@transaction.atomic
def _open(store: Store, branch: Line, cause: Cause, message: str, by: Caller) -> Proposal:
    target, source = (store.main_line_id, branch.id) if cause == Cause.BRANCH else (branch.id, store.main_line_id)
    about = {
        "cause": cause,
        "held": True,
        "message": message,
        "author": by.actor.name,
        "author_reference": by.actor.reference,
    }
    proposal, is_new = Proposal.objects.get_or_create(
        store_id=store.id, line_id=target, source_id=source, state=State.OPEN, defaults=about
    )
    if is_new:
        note_proposal(audit.Action.PROPOSAL_OPEN, proposal, [], by)
    return proposal
