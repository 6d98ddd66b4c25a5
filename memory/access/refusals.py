"""Records refused requests in the audit log."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from memory.access import audit
from memory.access.models import AuditEntry
from memory.access.roles import Actor, Source
from memory.core.errors import PastviewError
from memory.db.locks import LockSpace, lock_until_commit
from memory.text.encoding import printable

# Audit entries are never deleted, so a client that retries in a loop must not fill the log.
_REPEAT = timedelta(minutes=1)
_ENTRIES_COMPARED = 100
_LONGEST_FACT = 1200


def record_refusal(
    error: PastviewError, *, actor: Actor, source: Source, chain: int, address: str, request: str, path: str = ""
) -> None:
    """Audit a refused request, unless the same refusal was audited within the last minute.

    For an unauthenticated caller, refusals count as the same if their address and reason are.
    """
    facts = {"address": address, "reason": error.detail, "request": request, "path": path}
    facts = {name: printable(value)[:_LONGEST_FACT] for name, value in facts.items() if value}
    same = facts if actor.id else {name: facts[name] for name in facts.keys() & {"address", "reason"}}
    latest = AuditEntry.objects.filter(chain=chain).order_by("-sequence").values("id")[:_ENTRIES_COMPARED]
    recent = AuditEntry.objects.filter(id__in=latest, action=audit.Action.REFUSAL, at__gt=timezone.now() - _REPEAT)
    with transaction.atomic():
        lock_until_commit(LockSpace.AUDIT, chain)
        if not recent.filter(actor=actor.reference, detail__facts__contains=same).exists():
            audit.record(audit.Action.REFUSAL, actor=actor, source=source, chain=chain, data_version=None, **facts)
