"""Keeps the hashes by which checks look up paths, links, identifiers and undone statements across a store."""

from collections.abc import Collection, Iterable
from hashlib import blake2b

from django.db import transaction
from django.db.models import QuerySet

from memory.db import bulk
from memory.db.locks import LockSpace, lock_until_commit
from memory.findings.changes import erased_revisions
from memory.findings.models import KeyKind, MemoryKey, RejectedKey
from memory.ledger.models import Revision, Store


def key_of(store: Store, text: str) -> int:
    """Return a 64-bit hash of a text. It includes the store's id, so a lookup by key needs no filter on the store."""
    digest = blake2b(f"{store.id} {text}".encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "big", signed=True)


def rows_with(kind: KeyKind, keys: Collection[int]) -> QuerySet[MemoryKey]:
    return MemoryKey.objects.filter(kind=kind, key__in=keys)


def save_keys(store: Store, kind: KeyKind, keys: Iterable[tuple[Revision, int]]) -> None:
    """Save keys with their revisions. Of several revisions of one memory that have a key, the newest is kept."""
    newest = {(revision.memory_id, key): revision.id for revision, key in sorted(keys, key=lambda pair: pair[0].id)}
    rows = [
        MemoryKey(store_id=store.id, kind=kind, key=key, memory_id=memory_id, revision_id=revision_id)
        for (memory_id, key), revision_id in newest.items()
    ]
    update = "(key, kind, memory_id) DO UPDATE SET revision_id = greatest(findings_memorykey.revision_id, {})"
    bulk.insert(rows, on_conflict=update.format("excluded.revision_id"))


def erased_keys(store: Store, *kinds: KeyKind) -> QuerySet[MemoryKey]:
    """Return the keys of these kinds whose revisions were pruned or forgotten."""
    return MemoryKey.objects.filter(kind__in=kinds, revision__in=erased_revisions(store))


@transaction.atomic
def drop_rejected_keys(store: Store) -> None:
    """Delete the keys of all rejected proposals. The check makes them again from what is left of the texts."""
    lock_until_commit(LockSpace.FINDINGS, store.id)
    RejectedKey.objects.filter(store=store).delete()
