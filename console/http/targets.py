"""Resolves a request's store, ref and caller, for both the API and the console.

The permission that a route declares is only a first check. The functions in `memory` check each action themselves.
"""

from collections.abc import Callable
from enum import Enum, auto

from memory.access.roles import Caller, Permission, Source
from memory.ledger.models import Ref
from memory.ledger.read.spelling import with_stored_prefix
from memory.ledger.ref_lookup import resolve_linked_ref, resolve_ref
from memory.ledger.stores import get_store


class Target(Enum):
    """What a route is about."""

    ACCOUNT = auto()
    """The requesting user or token itself, as in the list of the stores that it can reach. This needs no role."""
    SERVER = auto()
    STORE = auto()
    """A whole store. A token that is restricted to a branch is refused."""
    REF = auto()
    """Main or a branch: the one that the query's `branch` names, or else the one that the token is restricted to."""


def resolve_target(
    target: Target, needs: Permission | None, caller_in: Callable[[int], Caller], store_name: str, branch_name: str
) -> tuple[Ref, Caller]:
    """Return the ref that a request to a store is about (main, for a whole store), and the caller's rights there.

    `caller_in` returns the rights of the request's user or token in the store with a given id.
    """
    store = get_store(store_name)
    caller = caller_in(store.id)
    if needs:
        caller.require(needs)
    if target is Target.STORE:
        caller.require_ref(None)
        ref = store.main
    elif caller.source is Source.CONSOLE:
        ref = resolve_linked_ref(store, branch_name, by=caller)
    else:
        ref = resolve_ref(store, branch_name, by=caller)
    return ref, with_stored_prefix(ref, caller)
