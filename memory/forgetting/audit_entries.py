"""Finds the audit entries that contain a phrase. Each loses all its details, since they are hashed together."""

import re
from typing import Any, NamedTuple

from memory.access.audit import SERVER_CHAIN, Action
from memory.access.models import AuditDetail, Grant, Token
from memory.access.roles import ActorKind, Caller, Role
from memory.forgetting.json_values import contains_phrase
from memory.ledger.models import Store
from memory.text.phrases.redaction import Redaction

_STORE_IN_REQUEST = re.compile("/stores/([^/]+)")
# The server's other entries are about accounts and backups, which forgetting in one store must not erase.
_QUOTE_A_REQUEST = (Action.REFUSAL, Action.AUDIT_EXPORT)


class Entries(NamedTuple):
    erasable: list[int]
    kept: list[int]
    """The entries in the server's log that this caller can't erase by forgetting in this store."""


def entries_containing(store: Store, redaction: Redaction, *, by: Caller) -> Entries:
    """Search the store's audit log and the server's for the phrase. Skip entries about requests to other stores."""
    entries, owns_server = Entries([], []), _owns_server(by)
    other_stores = set(Store.objects.exclude(id=store.id).values_list("name", flat=True))
    details = AuditDetail.objects.filter(entry__chain__in=[store.id, SERVER_CHAIN])
    for key, chain, action, facts in details.values_list("pk", "entry__chain", "entry__action", "facts").iterator(200):
        store_name = store.name if chain == store.id else _store_requested(facts)
        if store_name not in other_stores and contains_phrase(redaction, facts):
            erasable = store_name == store.name or (owns_server and action in _QUOTE_A_REQUEST)
            (entries.erasable if erasable else entries.kept).append(key)
    return entries


def _store_requested(facts: dict[str, Any]) -> str | None:
    named = _STORE_IN_REQUEST.search(facts.get("request", ""))
    return named[1] if named else None


def _owns_server(by: Caller) -> bool:
    if by.actor.kind == ActorKind.TOKEN:
        return Token.objects.filter(id=by.actor.id or 0, store_id=None).exists()
    if by.actor.kind == ActorKind.USER:
        return Grant.objects.filter(user_id=by.actor.id or 0, store_id=None, role=Role.OWNER).exists()
    return True
