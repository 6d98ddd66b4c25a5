"""Creates temporary stores for replays. They use the real ledger and search, but have no files and no live data."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from django.db import transaction

from memory.access.audit import Action
from memory.access.roles import PASTVIEW
from memory.core.errors import Unavailable
from memory.db import bulk
from memory.db.locks import LockSpace, locked, try_lock_until_commit
from memory.ledger.models import MAIN, OPEN, Branch, Mode, Ref, SchemaVersion, Store
from memory.ledger.read.views import View
from memory.ledger.schemas import activate_schema
from memory.ledger.write.commit import CommitMetadata
from memory.records.schema import Schema
from memory.records.sources import as_yaml
from memory.records.traces import Written
from memory.releases.migrate.rewrite import Rewrite, rewrite
from memory.search.embedding.embedder import embedder
from memory.search.embedding.encoders import EncoderFailed
from memory.search.embedding.vectors import embed_some
from memory.search.index.indexer import catch_up


@contextmanager
def scratch_store() -> Iterator[Store]:
    remove_abandoned()
    name, [key] = f".replay-{uuid.uuid4().hex}", bulk.new_ids(Store, 1)
    with locked(LockSpace.SCRATCH, key):
        settings = {"mode": Mode.OBSERVE, "patterns": ["*"], "excludes": [], "first_scan_version": 0}
        store = Store.with_scratch.create(id=key, name=name, root=f"/{name}", scratch=True, **settings)
        try:
            Branch.objects.create(store=store, name=MAIN)
            yield store
        finally:
            Store.with_scratch.filter(id=key).delete()


def remove_abandoned() -> None:
    """Delete the scratch stores that killed processes left behind."""
    for key in Store.with_scratch.filter(scratch=True).values_list("id", flat=True):
        with transaction.atomic():
            if try_lock_until_commit(LockSpace.SCRATCH, key):
                Store.with_scratch.filter(id=key).delete()


def write_with_schema(ref: Ref, schema: Schema, plan: Callable[[View], Rewrite]) -> None:
    """Write the planned texts to a scratch branch, and activate the schema in the same batch."""
    # The version name is random, since several variants of one version may be tried in one scratch store.
    stored = SchemaVersion.objects.create(store_id=ref.store.id, version=uuid.uuid4().hex, source=as_yaml(schema))
    metadata = CommitMetadata(Action.MIGRATE, PASTVIEW.actor, PASTVIEW.source)
    rewrite(ref, plan, metadata, lambda version: activate_schema(ref, stored, version))


def branch_with(scratch: Store, schema: Schema, records: Iterable[Written]) -> Ref:
    """Create a branch of the scratch store that has only this schema and these records."""
    ref = scratch.ref(
        Branch.objects.create(store=scratch, name=uuid.uuid4().hex, parent_id=scratch.main_branch_id, fork_version=0)
    )
    texts = Rewrite({written.path: written.text for written in records})
    write_with_schema(ref, schema, lambda view: texts)
    return ref


def index(ref: Ref, search_mode: str) -> None:
    """Bring the branch's keyword index up to date, and its embeddings too unless the mode is `words`."""
    catch_up(ref, OPEN)
    try:
        if search_mode != "words":
            embedder.load()
            while embed_some(ref.store):
                pass
    except EncoderFailed as reason:
        raise Unavailable("The policy asks for hybrid search, but {reason}.", reason=reason.args[0]) from reason
