"""Records refused requests in the audit log, for both the API and the console."""

import logging

from django.db import DatabaseError
from django.http import HttpRequest

from console.http.middleware import store_name_of
from memory.access.audit import SERVER_CHAIN
from memory.access.refusals import record_refusal
from memory.access.roles import OUTSIDE, Actor, Source
from memory.core.errors import Forbidden, PastviewError, Throttled, Unauthenticated
from memory.ledger.models import Store
from memory.text.encoding import printable

logger = logging.getLogger(__name__)


def note_refusal(request: HttpRequest, error: PastviewError, actor: Actor | None, source: Source) -> None:
    if not isinstance(error, Forbidden | Unauthenticated | Throttled):
        return
    route = request.resolver_match
    arguments = route.kwargs if route else {}
    try:
        # Without an actor, use the server's audit log, so that a stranger can't write into a store's.
        store = Store.objects.filter(name=printable(store_name_of(request))).first() if actor else None
        record_refusal(
            error,
            actor=actor or OUTSIDE,
            source=source,
            chain=store.id if store else SERVER_CHAIN,
            address=request.META.get("REMOTE_ADDR", ""),
            # The query is left out, since a search may quote a memory.
            request=f"{request.method} {'/setup/' if 'secret' in arguments else request.path}",
            path=error.detail.values.get("path") or request.GET.get("path", ""),
        )
    except DatabaseError as failure:
        logger.warning("A refusal could not be recorded: %s", str(failure).partition("\n")[0])
