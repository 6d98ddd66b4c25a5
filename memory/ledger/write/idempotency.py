"""Idempotency keys: a request that is sent again gets its first answer, and changes nothing twice."""

import json
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from django.db import IntegrityError
from django.utils import timezone

from memory.access.roles import Caller
from memory.core.errors import Conflict
from memory.ledger.models import IdempotencyRecord, Store
from memory.ledger.write import queries
from memory.text.encoding import sha256

Answer = TypeVar("Answer")

LIFETIME = timedelta(days=7)
"""After this, a request with the same key is a new request."""


class IdempotencyKey:
    """Remembers the result of a request under the caller's key. If the key is None, it remembers nothing."""

    def __init__(self, store: Store, by: Caller, key: str | None, request: Callable[[], Any]) -> None:
        self._store = store
        self._key, self._request = (_digest([by.actor.reference, key]), _digest(request())) if key else ("", "")

    def earlier(self) -> IdempotencyRecord | None:
        """Return the record of an earlier request with this key. Raise `Conflict` if that request was different."""
        return self.earlier_of([self])[0]

    @staticmethod
    def earlier_of(keys: Sequence["IdempotencyKey"]) -> list[IdempotencyRecord | None]:
        """Return `earlier` for each of the keys, with one query. They must be of one store."""
        digests = [key._key for key in keys if key._key]
        records = queries.idempotency_records(keys[0]._store, digests) if digests else []
        by_digest = {record.key: record for record in records}
        return [key._checked(by_digest.get(key._key)) for key in keys]

    def _checked(self, record: IdempotencyRecord | None) -> IdempotencyRecord | None:
        if record and record.created_at <= timezone.now() - LIFETIME:
            # The background job has not deleted this expired record yet, and the key must be free for a new one.
            record.delete()
            return None
        if record and record.request_digest != self._request:
            raise Conflict("This Idempotency-Key was already used for a different request.")
        return record

    def keep(self, version: int, made: int | None = None) -> None:
        """Store the request's version, and the id of any row that it `made`. Call it in the work's transaction."""
        self.keep_all([self], version, made)

    @staticmethod
    def keep_all(keys: Sequence["IdempotencyKey"], version: int, made: int | None = None) -> None:
        """Call `keep` for each of the keys, with one statement. They must be of one store."""
        if given := [(key._key, key._request) for key in keys if key._key]:
            queries.insert_idempotency_records(keys[0]._store, given, version, made)

    def once(self, work: Callable[[], Answer], recall: Callable[[IdempotencyRecord], Answer]) -> Answer:
        """Run `work`, or `recall` the earlier result if the key was used before or by a concurrent request."""
        if earlier := self.earlier():
            return recall(earlier)
        try:
            return work()
        except IntegrityError:
            if earlier := self.earlier():
                return recall(earlier)
            raise


def remove_expired_keys() -> None:
    IdempotencyRecord.objects.filter(created_at__lte=timezone.now() - LIFETIME).delete()


def _digest(value: Any) -> str:
    """Hash a request. Dataclasses go in by their repr, so renaming one or its fields would break stored keys."""
    described = json.dumps(value, default=lambda part: sha256(part) if isinstance(part, bytes) else str(part))
    return sha256(described.encode())
