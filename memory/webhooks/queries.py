"""The raw SQL that finds the webhooks with something to send."""

from collections.abc import Collection

from django.utils import timezone

from memory.db import sql
from memory.ledger.models import OPEN, AlertKind
from memory.webhooks.models import Topic


def due_webhooks(serious_kinds: Collection[str]) -> dict[int, int | None]:
    """Return the webhooks that may have an event or a notice to send, as {id: last sequence number of its audit log}.

    A notice of findings needs an open item of one of `serious_kinds` that is newer than the webhook's cursor for it.
    """
    statement = f"""
        SELECT hook.id, head.sequence FROM webhooks_webhook hook
        LEFT JOIN LATERAL (
            SELECT sequence FROM access_auditentry WHERE chain = hook.store_id ORDER BY sequence DESC LIMIT 1
        ) head ON true
        WHERE NOT disabled AND (retry_at IS NULL OR retry_at <= %(now)s) AND (
            hook.sequence < head.sequence OR digest_due_at <= %(now)s OR (
                '{Topic.FINDINGS.value}' = ANY(topics) AND (findings_after IS NULL OR findings_after <= %(now)s)
                AND EXISTS (
                    SELECT FROM ledger_alert item
                    WHERE item.store_id BETWEEN coalesce(hook.store_id, 0) AND coalesce(hook.store_id, {OPEN})
                    AND kind = ANY(%(serious)s) AND closed_at IS NULL AND NOT backfilled
                    AND item.id > coalesce((findings_cursors ->> (
                        item.store_id || CASE WHEN kind = ANY(%(alerts)s) THEN ':alert' ELSE ':finding' END
                    ))::bigint, 0)
                )
            )
        )
    """
    kinds = {"serious": list(map(str, serious_kinds)), "alerts": AlertKind.values}
    return dict(sql.rows(statement, {"now": timezone.now(), **kinds}))
