"""Lists and counts the alerts and findings that a caller may see."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import cast

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from memory.access.roles import Caller, Permission
from memory.core.errors import NotFound
from memory.core.messages import Message
from memory.findings.registry import check_for
from memory.ledger.models import SEVERITIES, Alert, FindingKind, Revision, Severity, Store
from memory.ledger.read.spelling import Speller
from memory.merging.proposals.lifecycle import visible_proposals
from memory.operations.alerts import about_paths
from memory.text.paths import check_prefix

STATES = {
    "open": Q(closed_at=None),
    "dismissed": ~Q(closed_at=None) & ~Q(dismissed_by=""),
    "closed": ~Q(closed_at=None) & Q(dismissed_by=""),
    "any": Q(),
}


@dataclass(frozen=True)
class Fold:
    """The items of one kind, which the inbox shows as one group."""

    kind: str
    count: int
    items: list[Alert]
    """The newest few."""

    @property
    def severity(self) -> Severity:
        return SEVERITIES[self.kind]


def _visible(store: Store, by: Caller, prefix: str = "") -> Q:
    """Match the store's items under `prefix` that the caller may see. It must be able to read both lines of a pair."""
    if by.branch_id or not by.may(Permission.READ):
        return Q(pk__in=[])
    wanted = by.visibility.narrow(prefix)
    if not wanted.restricted:
        return Q(store=store)
    readable = by.visibility.q("seen_in__path") & (Q(other_seen_in=None) | by.visibility.q("other_seen_in__path"))
    # Whether a link is broken would tell which files exist outside the caller's folders.
    readable &= ~Q(kind=FindingKind.BROKEN_LINK) | by.visibility.q_of_start("seen_in__path", "reference")
    readable &= ~Q(kind=FindingKind.RESURRECTED) | _removal_is_visible(store, by)
    findings = readable & (wanted.q("seen_in__path") | wanted.q("other_seen_in__path"))
    return Q(store=store) & (findings | about_paths(store, wanted))


def _removal_is_visible(store: Store, by: Caller) -> Q:
    """Match the resurrected lines whose removal the caller can see. The rest would reveal text of other folders."""
    undoing = Revision.objects.filter(branch_id=store.main_branch_id, data_version=OuterRef("reference"))
    was_undone = Q(~Exists(undoing.exclude(by.visibility.q())), rule="undone")
    return was_undone | Q(rule="rejected", reference__in=visible_proposals(store, by).values("id"))


def visible_items(store: Store, by: Caller, *, state: str = "open", prefix: str = "") -> QuerySet[Alert]:
    """Return the alerts and findings in one of the `STATES` that the caller may see, with their revisions."""
    by.require(Permission.READ)
    prefix = Speller(store.main, by.visibility).prefix(check_prefix(prefix), deleted=True) if prefix else ""
    items = Alert.items.filter(_visible(store, by, prefix), STATES[state])
    return items.select_related("seen_in", "other_seen_in", "written_in__batch")


def visible_findings(store: Store, by: Caller, *, state: str = "open", prefix: str = "") -> QuerySet[Alert]:
    return visible_items(store, by, state=state, prefix=prefix).exclude(memory=None)


def open_kinds_by_store(callers: Iterable[tuple[Store, Caller]]) -> dict[int, dict[str, int]]:
    """Return the number of open alerts and findings by store id and kind, most severe first, in one query."""
    pairs = list(callers)
    visible = reduce(or_, (_visible(store, by) for store, by in pairs), Q(pk__in=[]))
    rows = Alert.items.filter(visible, closed_at=None).values_list("store", "kind").annotate(count=Count("*"))
    counts = {(store_id, kind): count for store_id, kind, count in rows}
    return {
        store.id: {kind: counts[store.id, kind] for kind in SEVERITIES if (store.id, kind) in counts}
        for store, _ in pairs
    }


def open_counts(callers: Iterable[tuple[Store, Caller]]) -> dict[int, Counter[Severity]]:
    """Return the number of open alerts and findings by store id and severity, in one query."""
    return {
        store_id: sum((Counter({SEVERITIES[kind]: count}) for kind, count in kinds.items()), Counter[Severity]())
        for store_id, kinds in open_kinds_by_store(callers).items()
    }


def open_kinds_by_path(store: Store, by: Caller, paths: list[str]) -> dict[str, list[str]]:
    """Return the kinds of the open findings in each of these paths, most severe first. Low severity is left out."""
    kinds = [kind for kind, severity in SEVERITIES.items() if severity != Severity.LOW]
    findings = visible_findings(store, by).filter(kind__in=kinds, seen_in__path__in=paths)
    pairs = set(findings.values_list("seen_in__path", "kind").distinct())
    return {path: [kind for kind in kinds if (path, kind) in pairs] for path, _ in pairs}


def fold(items: QuerySet[Alert], *, shown: int = 3) -> list[Fold]:
    """Group items by kind, most severe first, with the newest `shown` items of each."""
    counts = dict(items.order_by().values_list("kind").annotate(count=Count("*")))
    return [
        Fold(kind, counts[kind], list(items.filter(kind=kind).order_by("-id")[:shown]))
        for kind in SEVERITIES
        if kind in counts
    ]


def detail_of(finding: Alert) -> str:
    """Return a message that says what is wrong. It contains no memory text."""
    # A closed finding can name a rule that a later release has dropped.
    with suppress(KeyError):
        if check := check_for(finding.kind):
            return check.describe(finding)
    return Message("A check reported this line.")


def find_item(store: Store, by: Caller, item_id: int) -> Alert:
    item = visible_items(store, by, state="any").filter(id=item_id).first()
    if item is None:
        raise NotFound("There is no alert or finding {number}.", number=item_id)
    return item


def find_finding(store: Store, by: Caller, finding_id: int) -> Alert:
    finding = visible_findings(store, by, state="any").filter(id=finding_id).first()
    if finding is None:
        raise NotFound("There is no finding {number}.", number=finding_id)
    return finding


def revision_of(finding: Alert) -> Revision:
    """Return the newest checked revision that has the finding's line."""
    return cast(Revision, finding.seen_in)


def origin_of(finding: Alert, by: Caller) -> Revision | None:
    """Return the revision that wrote the finding's line, or None if it was at a path that the caller can't see."""
    origin = finding.written_in
    return origin if origin and by.visibility.allows(origin.path) else None


def reason_of(item: Alert, by: Caller) -> str:
    """Return why the item was dismissed, or "" for a restricted caller, since one reason can cover many folders."""
    return "" if by.visibility.restricted else item.reason
