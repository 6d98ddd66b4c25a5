"""The ledger's background jobs."""

from memory.jobs.registry import Part, job
from memory.ledger.read.subscriptions import hub
from memory.ledger.write.idempotency import remove_expired_keys


@job("feed", every=0.05, parts=[Part.WEB], in_web_workers=True)
def wake_feed_requests() -> None:
    hub.poll()


@job("idempotency-keys", every=3600)
def expire_idempotency_keys() -> None:
    remove_expired_keys()
