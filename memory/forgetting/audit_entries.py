"""Finds the audit entries that hold a phrase. An entry loses all its details, since they are hashed as one."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

from memory.access.audit import SERVER_CHAIN, Action
from memory.access.models import AuditDetail, Grant, Token
from memory.access.roles import ActorKind, Caller, Role
from memory.forgetting.json_values import holds
from memory.ledger.models import Store
from memory.text.phrases.redaction import Redaction

_STORE_IN_REQUEST = re.compile("/stores/([^/]+)")
# The server's other entries are about accounts and backups, which are not one store's to erase.
_QUOTE_A_REQUEST = (Action.REFUSAL, Action.AUDIT_EXPORT)


class Entries(NamedTuple):
    erasable: list[int]
    kept: list[int]
    """In the server's log, and beyond the reach of this store or this caller."""


def entries_holding(store: Store, redaction: Redaction, *, by: Caller) -> Entries:
    """Searches the store's log and the server's. Requests to other stores are left for a forgetting there."""
    found, owns_server = Entries([], []), _owns_server(by)
    other_stores = set(Store.objects.exclude(id=store.id).values_list("name", flat=True))
    details = AuditDetail.objects.filter(entry__chain__in=[store.id, SERVER_CHAIN])
    for key, chain, action, facts in details.values_list("pk", "entry__chain", "entry__action", "facts").iterator(200):
        addressed = store.name if chain == store.id else _store_requested(facts)
        if addressed not in other_stores and holds(redaction, facts):
            erasable = addressed == store.name or (owns_server and action in _QUOTE_A_REQUEST)
            (found.erasable if erasable else found.kept).append(key)
    return found


def erase_details(entries: Collection[int]) -> None:
    AuditDetail.objects.filter(pk__in=entries).delete()


def _store_requested(facts: dict[str, Any]) -> str | None:
    named = _STORE_IN_REQUEST.search(facts.get("request", ""))
    return named[1] if named else None


def _owns_server(by: Caller) -> bool:
    if by.actor.kind == ActorKind.TOKEN:
        return Token.objects.filter(id=by.actor.id or 0, store_id=None).exists()
    if by.actor.kind == ActorKind.USER:
        return Grant.objects.filter(user_id=by.actor.id or 0, store_id=None, role=Role.OWNER).exists()
    return True
