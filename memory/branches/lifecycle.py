"""Creates, lists and deletes branches."""

import re

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from memory.access import audit
from memory.access.models import Token
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict, InvalidInput
from memory.db.retention import erase_derived_data
from memory.ledger.models import MAIN, Branch, Ref, Revision, Store
from memory.ledger.read.views import PRESENT, ViewRequest, head_of, open_view
from memory.ledger.refs import branches_of
from memory.ledger.worktree.lock import lock_branch
from memory.ledger.write.idempotency import IdempotencyKey
from memory.merging.models import Proposal, State
from memory.operations.prune import prune_unneeded
from memory.search.index.vector_rows import follow_fork
from memory.text.encoding import printable

_NAME = re.compile(r"\w[\w.@:+/-]{0,199}")


def list_branches(store: Store, *, by: Caller, name: str = "") -> QuerySet[Branch]:
    """Return the branches, newest first. A restricted token sees only its own, since a name may identify a person."""
    by.require(Permission.READ)
    branches = branches_of(store).filter(managed=False, name__icontains=printable(name)).order_by("-id")
    return branches.filter(id=by.branch_id or 0) if by.confined else branches


def create_branch(
    store: Store,
    name: str,
    start: ViewRequest = PRESENT,
    *,
    by: Caller,
    idempotency_key: str | None = None,
    managed: bool = False,
) -> Branch:
    """Create a branch at a version of main. Nothing is copied, so the size of the store does not matter."""
    by.require(Permission.BRANCH)
    if not _NAME.fullmatch(name) or name == MAIN or {"", ".", ".."} & set(name.split("/")):
        raise InvalidInput(
            "{name!r} can't name a branch: use up to 200 letters, digits and _ . @ : + / -, and not main.",
            field="name",
            name=name,
        )
    with open_view(store.main, by, start) as view:
        fork = view.version
    key = IdempotencyKey(store, by, idempotency_key, lambda: ["branch", name, start])

    @transaction.atomic
    def create() -> Branch:
        versions = {"fork_version": fork, "head": fork, "synced_version": fork}
        creator = {"creator": by.actor.name, "creator_reference": by.actor.reference}
        branch = Branch.objects.create(
            store=store, name=name, parent_id=store.main_branch_id, managed=managed, **versions, **creator
        )
        key.keep(fork, branch.id)
        audit.note(audit.Action.BRANCH_CREATE, by, store.id, branch=name, fork_version=fork)
        return branch

    try:
        branch = key.once(create, lambda earlier: Branch.objects.get(id=earlier.made or 0))
    except IntegrityError:
        raise Conflict("A branch named {name} exists.", field="name", name=name) from None
    if branch.fork < head_of(store.main):
        follow_fork(store, branch.fork)
    return branch


def require_branch(ref: Ref) -> Branch:
    if ref.branch is None:
        raise InvalidInput("This can't be done with main. Name another branch.")
    return ref.branch


def may_delete(branch: Branch, by: Caller) -> bool:
    return not by.confined and (by.may(Permission.MANAGE) or branch.creator_reference == by.actor.reference)


def delete_branch(ref: Ref, *, by: Caller) -> int:
    """Delete a branch and prune its texts. Return how many are kept, because a task or a legal hold needs them."""
    branch = require_branch(ref)
    by.require_whole_store(Permission.BRANCH if may_delete(branch, by) else Permission.MANAGE)
    with lock_branch(branch), transaction.atomic():
        if waiting := Proposal.objects.filter(Q(target=branch) | Q(source=branch), state=State.OPEN).first():
            raise Conflict("Proposal {number} is about this branch. Merge or reject it first.", number=waiting.id)
        Branch.objects.filter(id=branch.id).update(deleted_at=timezone.now())
        Token.objects.filter(branch_id=branch.id, revoked_at=None).update(revoked_at=timezone.now())
        revisions = Revision.objects.filter(branch=branch)
        dropped = len(prune_unneeded(ref, revisions))
        spared = revisions.filter(erasure="").count()
        audit.note(audit.Action.BRANCH_DELETE, by, ref.store.id, branch=branch.name, dropped=dropped, spared=spared)
    erase_derived_data(ref.store)
    return spared
