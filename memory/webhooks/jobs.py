"""The job that sends webhooks. An event whose delivery is cut off by a stop is sent again."""

from memory.db.locks import JobKey
from memory.jobs.registry import job
from memory.webhooks.delivery import deliver_due


@job("webhooks", every=0.5, leader_lock=JobKey.WEBHOOKS, long_running=True)
def send_webhooks() -> None:
    deliver_due()
