"""Resolves a request's store, ref and caller, for both the API and the console.

The permission that a route declares is only a first check. The functions in `memory` check each action themselves.
"""

from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto

from memory.access.roles import Caller, Permission, Source
from memory.core.errors import Forbidden
from memory.ledger.models import Ref, Store
from memory.ledger.read.spelling import with_stored_prefix
from memory.ledger.ref_lookup import resolve_linked_ref, resolve_ref
from memory.ledger.stores import all_stores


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
    target: Target, needs: Permission | None, caller_in: Callable[[int], Caller], store: Store, branch_name: str
) -> tuple[Ref, Caller]:
    """Return the ref that a request to a store is about (main, for a whole store), and the caller's rights there.

    `caller_in` returns the rights of the request's user or token in the store with a given id.
    """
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


def reachable_stores(caller_in: Callable[[int], Caller]) -> list[tuple[Store, Caller]]:
    """Return each store in which the request's user or token has a role, with its rights there, ordered by name."""
    reached = []
    for store in sorted(all_stores(), key=lambda store: store.name):
        with suppress(Forbidden):
            reached.append((store, caller_in(store.id)))
    return reached


def readable_refs(stores: list[tuple[Store, Caller]], branch_name: str = "") -> list[tuple[Ref, Caller]]:
    """Return the ref to read in each of the stores that its caller may read, and whose first scan has finished."""
    readable = []
    for store, caller in stores:
        if caller.may(Permission.READ) and store.first_scan_version is not None:
            ref = resolve_ref(store, branch_name, by=caller)
            readable.append((ref, with_stored_prefix(ref, caller)))
    return readable
