"""Works out when a webhook's digest is due. Hours are those of the clock in its time zone, in summer and winter."""

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from memory.webhooks.models import Frequency, Webhook


def last_digest_time(webhook: Webhook, now: datetime) -> datetime:
    """Return the latest scheduled time that is not after `now`."""
    return max(moment for moment in _times_around(webhook, now) if moment <= now)


def next_digest_time(webhook: Webhook, now: datetime) -> datetime:
    return min(moment for moment in _times_around(webhook, now) if moment > now)


def _times_around(webhook: Webhook, now: datetime) -> Iterator[datetime]:
    """Yield one time for each scheduled day nearby, even if that day's clock skips or repeats the hour."""
    zone = ZoneInfo(webhook.time_zone)
    today = now.astimezone(zone).date()
    for day in (today + timedelta(days=offset) for offset in range(-8, 9)):
        if webhook.digest_frequency == Frequency.DAILY or day.isoweekday() == webhook.digest_weekday:
            yield datetime.combine(day, time(webhook.digest_hour), zone).astimezone(UTC)
