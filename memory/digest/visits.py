"""Remembers when each user last looked at what was learned.

A visit lasts until the user stays away for `PAUSE_MS`. Until then, "since my last visit" keeps its start, however often
the pages are loaded.
"""

from django.contrib.auth.models import User

from memory.digest.models import Visit
from memory.ledger.models import Store
from memory.text import versions

PAUSE_MS = 2 * 3_600_000


def last_visit(user: User, store: Store | None) -> int | None:
    """Return when the user's previous visit ended, as a version, or None if there was none.

    If the user has no earlier visit to this store's digest, the last visit to the pages about all stores counts.
    """
    visit = Visit.objects.filter(user=user, store=store).first()
    end = _previous_end(visit) if visit else None
    return last_visit(user, None) if end is None and store else end


def note_visit(user: User, store: Store | None) -> None:
    """Record that the user has been shown the changes up to now."""
    visit, is_new = Visit.objects.get_or_create(user=user, store=store, defaults={"last_seen": versions.now()})
    if not is_new:
        # The condition lets only one of two simultaneous requests start the next visit.
        unchanged = Visit.objects.filter(id=visit.id, last_seen=visit.last_seen)
        unchanged.update(previous_end=_previous_end(visit), last_seen=versions.now())


def _previous_end(visit: Visit) -> int | None:
    return visit.last_seen if versions.now() - visit.last_seen > PAUSE_MS else visit.previous_end
