"""Legal holds, which keep part of a store's history from being forgotten or pruned."""

from django.db import transaction
from django.db.models import BooleanField, Exists, F, Func, OuterRef, Q, QuerySet

from memory.access import audit
from memory.access.roles import Caller, Permission
from memory.core.errors import NotFound
from memory.db.locks import LockSpace, lock_until_commit
from memory.ledger.batch import check_reason
from memory.ledger.models import Hold, Revision, Store
from memory.text.paths import check_prefix


class _StartsWith(Func):
    function = "starts_with"
    output_field = BooleanField()


class _Composed(Func):
    """Normalises a text to Unicode form NFC, so that a hold covers every spelling of its prefix."""

    function = "normalize"


def list_holds(store: Store, *, by: Caller) -> QuerySet[Hold]:
    by.require_whole_store(Permission.MANAGE)
    return Hold.objects.filter(store=store).order_by("id")


@transaction.atomic
def place_hold(store: Store, prefix: str, *, by: Caller, reason: str) -> Hold:
    """Place a legal hold on the memories under `prefix`. An empty prefix covers the whole store."""
    by.require_whole_store(Permission.MANAGE)
    # Wait for any forgetting in progress, which has already checked the holds and would ignore this one.
    lock_until_commit(LockSpace.FORGETTING, store.id)
    prefix, reason = check_prefix(prefix), check_reason(reason)
    hold = Hold.objects.create(store=store, prefix=prefix, reason=reason, actor=by.actor.name)
    audit.note(audit.Action.HOLD_PLACE, by, store.id, hold=hold.id, prefix=prefix, message=reason)
    return hold


@transaction.atomic
def release_hold(store: Store, hold_id: int, *, by: Caller) -> Hold:
    hold = list_holds(store, by=by).select_for_update().filter(id=hold_id).first()
    if hold is None:
        raise NotFound("There is no hold {number}.", number=hold_id)
    Hold.objects.filter(id=hold.id).delete()
    audit.note(audit.Action.HOLD_RELEASE, by, store.id, hold=hold.id, prefix=hold.prefix)
    return hold


def held_memories(store: Store) -> QuerySet[Revision, dict[str, int]]:
    """Return the ids of the memories that ever had a path under a hold, on any branch, so no rename escapes it."""
    held = Revision.objects.filter(under_a_hold(store, "path"), branch__store=store)
    has_holds = Hold.objects.filter(store=store).exists()
    return (held if has_holds else held.none()).values("memory_id")  # type: ignore[return-value]


def under_a_hold(store: Store, field: str) -> Q:
    """Return a filter for the rows whose `field` is a path under one of the store's holds."""
    path, prefix = OuterRef(field), F("prefix")
    covers = Q(_StartsWith(path, prefix)) | Q(_StartsWith(_Composed(path), _Composed(prefix)))
    return Q(Exists(Hold.objects.filter(covers, store=store)))
