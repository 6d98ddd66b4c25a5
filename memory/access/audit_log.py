"""Reads and exports the audit log, and checks it against a chain head that was saved earlier."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet

from memory.access import audit, queries
from memory.access.models import AuditEntry
from memory.access.roles import ActorKind, Caller, Permission
from memory.core.errors import InvalidInput, NotFound
from memory.core.messages import Message
from memory.text.encoding import printable
from memory.text.versions import to_time

ALL_CHAINS = None
_ENTRIES_AT_ONCE = 200
_REFERENCE = re.compile(f"({ActorKind.USER}|{ActorKind.TOKEN}):[0-9]+")


@dataclass(frozen=True)
class AuditFilter:
    actor: str = ""
    """An actor's name, or its kind and id, such as user:3."""
    action: str = ""
    """An action such as tag.create, or a group of actions such as tag."""
    path: str = ""
    """A path prefix. An entry matches if it mentions a path that starts with it."""
    since: datetime | None = None
    until: datetime | None = None
    """The end of the time range, which is not included."""
    as_of: int | None = None
    """A version. Only entries up to that version match."""
    actor_kind: ActorKind | None = None

    def __post_init__(self) -> None:
        if self.action and not any(self.action in (known, known.partition(".")[0]) for known in audit.Action):
            raise InvalidInput("There is no action named {name!r}.", name=self.action)


EVERYTHING = AuditFilter()


@dataclass(frozen=True)
class ChainHead:
    """The newest entry of an audit chain. A copy kept elsewhere later proves that nothing up to it was changed."""

    chain: int
    sequence: int
    hash: str


def read_log(
    chain: int | None, wanted: AuditFilter = EVERYTHING, *, by: Caller, before: int | None = None
) -> QuerySet[AuditEntry]:
    """Return the matching entries of a store's audit chain, or the server's, or all if None. Newest first."""
    by.require_whole_store(Permission.AUDIT)
    entries = AuditEntry.objects.select_related("detail").order_by(f"-{_order(chain)}")
    actor, as_of = printable(wanted.actor), wanted.as_of
    # A token whose name is "user:3" must not be mistaken for that user.
    named = Q() if _REFERENCE.fullmatch(actor) else Q(detail__facts__contains={"actor_name": actor})
    for given, condition in (
        (chain is not ALL_CHAINS, Q(chain=chain)),
        (before is not None, Q(**{f"{_order(chain)}__lt": before})),
        (actor, Q(actor=actor) | named),
        (wanted.actor_kind, Q(actor=wanted.actor_kind) | Q(actor__startswith=f"{wanted.actor_kind}:")),
        (wanted.action, Q(action=wanted.action) | Q(action__startswith=f"{wanted.action}.")),
        (wanted.path, queries.names_path(printable(wanted.path))),
        (wanted.since, Q(at__gte=wanted.since)),
        (wanted.until, Q(at__lt=wanted.until)),
        # A batch's entry is written a moment after its version is taken.
        (as_of is not None, Q(at__lte=to_time(as_of or 0)) | Q(data_version__lte=as_of or 0)),
    ):
        entries = entries.filter(condition) if given else entries
    return entries


def position(entry: AuditEntry, chain: int | None) -> int:
    """Return the entry's position in the log, which `read_log` takes as `before` to get the next page."""
    return int(getattr(entry, _order(chain)))


def _order(chain: int | None) -> str:
    return "id" if chain is ALL_CHAINS else "sequence"


def facts_of(entry: AuditEntry) -> dict[str, Any] | None:
    """Return the entry's details, or None if forgetting has erased them."""
    return entry.detail.facts if hasattr(entry, "detail") else None


def paths_of(facts: dict[str, Any]) -> list[str]:
    changed = [change["path"] for change in facts.get("changes", [])]
    return [*changed, *facts.get("paths", []), *filter(None, [facts.get("path")])]


def export_log(chain: int | None, wanted: AuditFilter, *, by: Caller) -> Iterator[AuditEntry]:
    """Audit the export, and then return the matching entries, oldest first, so the export can include itself."""
    entries = read_log(chain, wanted, by=by).reverse()
    filters = {name: printable(str(value)) for name, value in vars(wanted).items() if value}
    audit.note(audit.Action.AUDIT_EXPORT, by, chain or audit.SERVER_CHAIN, filters=filters)
    return entries.iterator(_ENTRIES_AT_ONCE)


def chain_head(chain: int, *, by: Caller) -> ChainHead:
    last = read_log(chain, by=by).values_list("sequence", "hash").first()
    if last is None:
        raise NotFound("This audit log has no entry yet.")
    return ChainHead(chain, *last)


def check_head(chain: int | None, head: ChainHead, *, by: Caller) -> list[str]:
    """Return the problems with an audit chain, including its not containing the saved `head`. Empty if it is intact."""
    by.require_whole_store(Permission.AUDIT)
    if chain not in (ALL_CHAINS, head.chain):
        raise InvalidInput("That head belongs to another log.")
    entry = AuditEntry.objects.filter(chain=head.chain, sequence=head.sequence).first()
    faults = list(audit.breaks(head.chain))
    if entry is None:
        faults.insert(0, Message("The log has no entry {number}, so it was cut short.", number=head.sequence))
    elif entry.hash != head.hash:
        faults.insert(0, Message("Entry {number} has another hash, so the log was rewritten.", number=head.sequence))
    return faults
