"""Resolves a branch's name to a `Ref`, among the branches that the caller may use."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from memory.access.models import Token
from memory.access.roles import Caller, Permission
from memory.core.errors import Forbidden, NotFound
from memory.core.messages import Message
from memory.ledger import queries
from memory.ledger.models import MAIN, Branch, Ref, Store
from memory.text.encoding import printable


class UnknownBranch(NotFound):
    """No branch has the name, or none that the caller may see."""

    def __init__(self, name: str) -> None:
        super().__init__(Message("There is no branch named {name!r}.", name=name))


def resolve_ref(store: Store, name: str | None, *, by: Caller) -> Ref:
    """Return the ref with this name. With no name, return the branch that the caller's token is tied to, or main."""
    if by.branch_id:
        branch = Branch.objects.get(id=by.branch_id)
        if name and name != branch.name:
            raise Forbidden("This token reaches only the branch {name}.", name=branch.name)
        return store.ref(branch)
    if not name or name == MAIN:
        return store.main
    named = queries.branch_by_name(store, printable(name))
    # Agents don't see the preview branches of release candidates.
    if named is None or (named.managed and not by.may(Permission.READ_CANDIDATES)):
        raise UnknownBranch(name)
    return store.ref(named)


def require_ref_in_any(callers: Mapping[Store, Caller], name: str) -> None:
    """Raise `UnknownBranch` unless at least one of the stores has a ref of this name that its caller may see."""
    for store, caller in callers.items():
        with suppress(UnknownBranch):
            resolve_ref(store, name, by=caller)
            return
    if name != MAIN:
        raise UnknownBranch(name)


def resolve_linked_ref(store: Store, name: str, *, by: Caller) -> Ref:
    """Resolve a name as `resolve_ref` does, and also accept `~ID`, by which console links name a deleted branch."""
    # Counting through the ids would show a restricted caller the names of all deleted branches.
    if by.branch_id or by.visibility.restricted or not re.fullmatch("~[0-9]{1,18}", name):
        return resolve_ref(store, name, by=by)
    branch = store.branches.filter(id=int(name[1:])).exclude(deleted_at=None).first()
    if branch is None or (branch.managed and not by.may(Permission.READ_CANDIDATES)):
        raise UnknownBranch(name)
    return store.ref(branch)


def branch_id_for_token(store_id: int | None, name: str | None) -> int | None:
    """Return the id of the branch that a new token is to be tied to, or None if no branch is named."""
    if not name:
        return None
    branch = Branch.objects.filter(
        store_id=store_id or 0, name=printable(name), parent__isnull=False, deleted_at=None, managed=False
    ).first()
    if branch is None:
        raise NotFound("The token's store has no branch named {name!r}.", name=name)
    return branch.id


def branch_names(tokens: Iterable[Token]) -> dict[int | None, str]:
    """Return the names of the branches that these tokens are tied to, by branch id."""
    branch_ids = [token.branch_id for token in tokens if token.branch_id]
    return dict(Branch.objects.filter(id__in=branch_ids).values_list("id", "name"))
