"""Decides when a webhook's next notice is due, and gathers what it reports.

A notice is built when it is sent, and never stored. So it contains nothing that has been forgotten or dismissed.
"""

import json
import secrets
from datetime import datetime, timedelta
from functools import reduce
from operator import or_
from typing import Any
from urllib.parse import quote

from django.conf import settings
from django.db.models import Count, Max, Q, QuerySet
from django.utils import timezone

from memory.access.roles import PASTVIEW
from memory.digest.digest import Order, Selection, read_digest
from memory.digest.periods import Period
from memory.findings.inbox.excerpts import excerpts_of
from memory.findings.inbox.listing import fold, open_counts
from memory.ledger.models import SEVERITIES, Alert, AlertKind, FindingKind, Severity, Store
from memory.ledger.stores import all_stores
from memory.merging.proposals.lifecycle import count_open
from memory.text import versions
from memory.text.checks.masking import safe_to_show
from memory.text.encoding import sha256
from memory.webhooks import wording
from memory.webhooks.events import Pending, WebhookEvent
from memory.webhooks.models import Topic, Webhook
from memory.webhooks.schedule import last_digest_time, next_digest_time

GATHERING_TIME = timedelta(seconds=10)
"""How long the first finding waits for others, so that a burst makes one notice."""
PAUSE = timedelta(minutes=5)
"""The least time between two notices of findings to one address."""
SERIOUS_KINDS = [kind for kind, severity in SEVERITIES.items() if severity == Severity.HIGH or kind in AlertKind.values]
_ITEMS_OF_A_KIND, _FILES_OF_A_STORE, _LINES_OF_A_FILE = 3, 10, 3

_Json = dict[str, Any]


def next_notice(webhook: Webhook) -> Pending | None:
    """Return the notice that is due, if there is one. Findings go before the digest."""
    now = timezone.now()
    if Topic.FINDINGS in webhook.topics and (pending := _next_findings(webhook, now)):
        return pending
    return _next_digest(webhook, now) if Topic.DIGEST in webhook.topics else None


def event_for_test(webhook: Webhook) -> WebhookEvent:
    """Return the event that is sent when an owner tests the webhook."""
    data: _Json = {"store": webhook.store.name if webhook.store else None}
    if webhook.service:
        data |= wording.notice_for_test(webhook, _link(webhook, webhook.store, "notices", "server/notices"))
    return WebhookEvent(secrets.token_hex(16), "webhook.test", timezone.now(), data)


def newest_items(webhook: Webhook) -> dict[str, int]:
    """Return the ids of each store's newest serious alert and finding, such as {"7:alert": 12, "7:finding": 31}.

    These are the webhook's cursors. Alerts and findings need one each, since ids commit in order only among themselves.
    """
    rows = _serious_items(webhook).values_list("store", "kind").annotate(newest=Max("id")).order_by("newest")
    return {
        f"{store_id}:{'alert' if kind in AlertKind.values else 'finding'}": newest for store_id, kind, newest in rows
    }


def _stores(webhook: Webhook) -> QuerySet[Store]:
    return all_stores().filter(id=webhook.store_id) if webhook.store_id else all_stores()


def _serious_items(webhook: Webhook) -> QuerySet[Alert]:
    stores = _stores(webhook).values("id")
    return Alert.items.filter(store__in=stores, kind__in=SERIOUS_KINDS, closed_at=None, backfilled=False)


def _next_findings(webhook: Webhook, now: datetime) -> Pending | None:
    """Return the notice of the serious items that are newer than the webhook's cursors, if it is due."""
    if webhook.findings_after and webhook.findings_after > now:
        return None
    cursors = webhook.findings_cursors
    reached = {key: newest for key, newest in newest_items(webhook).items() if newest > cursors.get(key, 0)}
    if not reached:
        return None
    ranges = (
        Q(store=int(key.split(":")[0]), memory__isnull=key.endswith("alert"), id__range=(cursors.get(key, 0) + 1, last))
        for key, last in reached.items()
    )
    items = _serious_items(webhook).filter(reduce(or_, ranges))
    if not items.filter(raised_at__lte=now - GATHERING_TIME).exists():
        return None
    counts = dict(items.values_list("store").annotate(count=Count("*")))
    stores = [_findings_of(webhook, store, items.filter(store=store)) for store in all_stores().filter(id__in=counts)]
    if not (stores := [store for store in stores if store["kinds"]]):
        return None
    stores.sort(key=lambda store: SERIOUS_KINDS.index(store["kinds"][0]["kind"]))
    data = {"url": _link(webhook, webhook.store, "inbox"), "count": sum(store["count"] for store in stores)}
    data["stores"] = stores
    event = _event(webhook, "notice.findings", reached, now, data | wording.findings_notice(webhook, data))
    return Pending(event, {"findings_cursors": cursors | reached, "findings_after": now + PAUSE}, {})


def _findings_of(webhook: Webhook, store: Store, items: QuerySet[Alert]) -> _Json:
    folds = fold(items.select_related("seen_in", "other_seen_in"), shown=_ITEMS_OF_A_KIND)
    # A secret's line is never quoted, since the words around one secret often include another that no rule knows.
    quoted = [item for each in folds for item in each.items if item.is_finding and item.kind != FindingKind.SECRET]
    excerpts = excerpts_of(store, quoted) if webhook.include_text else {}
    texts = {item_id: lines[0].text for item_id, lines in excerpts.items() if lines and lines[0].text}
    kinds = [
        {
            "kind": each.kind,
            "severity": each.severity,
            "count": each.count,
            "items": [_item(item) | ({"text": texts[item.id]} if item.id in texts else {}) for item in each.items],
        }
        for each in folds
    ]
    count = sum(each.count for each in folds)
    return {"store": store.name, "url": _link(webhook, store, "inbox"), "count": count, "kinds": kinds}


def _item(item: Alert) -> _Json:
    if item.seen_in:
        path, files = item.seen_in.path, 1
    else:
        paths = item.revisions.order_by("path").values_list("path", flat=True).distinct()
        path, files = paths.first() or "", paths.count()
    return {"id": item.id, "path": safe_to_show(path) or None, "line": item.line, "files": files}


def _next_digest(webhook: Webhook, now: datetime) -> Pending | None:
    """Return the digest of all time since the last one, however many were missed. Skip one with nothing to report."""
    if not (webhook.digest_since and webhook.digest_due_at and webhook.digest_due_at <= now):
        return None
    since, until = webhook.digest_since, max(webhook.digest_due_at, last_digest_time(webhook, now))
    period = Period(versions.from_time(since), versions.from_time(until))
    scanned = list(_stores(webhook).filter(first_scan_version__lte=period.until))
    counts = open_counts((store, PASTVIEW) for store in scanned)
    stores = [
        _digest_of(webhook, store, period) | {"open": {s: counts[store.id][s] for s in Severity}} for store in scanned
    ]
    stores = [store for store in stores if store["files"] or store["reviews"] or store["open"][Severity.HIGH]]
    done = {"digest_since": until, "digest_due_at": next_digest_time(webhook, now)}
    if not stores:
        Webhook.objects.filter(id=webhook.id).update(**done)
        return None
    stores.sort(
        key=lambda store: (-store["open"][Severity.HIGH], -store["added"] - store["changed"] - store["removed"])
    )
    url = _link(webhook, webhook.store, "digest", "digest", period)
    data = {"url": url, "since": since.isoformat(), "until": until.isoformat(), "stores": stores}
    event = _event(webhook, "notice.digest", data["until"], until, data | wording.digest_notice(webhook, data))
    return Pending(event, done, {})


def _digest_of(webhook: Webhook, store: Store, period: Period) -> _Json:
    lines = _LINES_OF_A_FILE if webhook.include_text else 0
    digest = read_digest(
        store.main, period, Selection(order=Order.NEWEST, files=_FILES_OF_A_STORE, lines=lines), by=PASTVIEW
    )
    memories = []
    for file in digest.files.items:
        memory = {"path": safe_to_show(file.path), "added": file.counts.added, "changed": file.counts.changed}
        memory["removed"] = file.counts.removed
        if webhook.include_text:
            memory["lines"] = [{"change": line.change, "text": line.text} for line in file.lines]
        memories.append(memory)
    totals = digest.totals
    return {
        "store": store.name,
        "url": _link(webhook, store, "digest", period=period),
        "files": totals.files + digest.uncounted_files,
        "added": totals.added,
        "changed": totals.changed,
        "removed": totals.removed,
        "truncated": digest.uncounted_files > 0,
        "reviews": count_open(store, PASTVIEW),
        "memories": memories,
    }


def _event(webhook: Webhook, kind: str, identity: object, time: datetime, data: _Json) -> WebhookEvent:
    """Return a notice's event. Its id is a hash of `identity`, so that it is the same when the notice is sent again."""
    key = json.dumps([webhook.id, webhook.created_at.isoformat(), kind, identity], sort_keys=True)
    return WebhookEvent(sha256(key.encode())[:32], kind, time, {"store": webhook.store and webhook.store.name} | data)


def _link(
    webhook: Webhook, store: Store | None, page: str, server_page: str = "stores", period: Period | None = None
) -> str:
    """Return the address of a store's page in the console, or of `server_page` if there is no store."""
    path = f"stores/{quote(store.name)}/{page}" if store else server_page
    query = f"?since={period.since}&until={period.until}" if period else ""
    return f"{settings.PUBLIC_URL or webhook.console_url}/{path}{query}"
