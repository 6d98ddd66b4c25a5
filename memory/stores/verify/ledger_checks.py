"""Checks the ledger against itself and against the audit log. Call all the checks inside one snapshot."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, cast

from django.db.models import Exists, OuterRef

from memory.access import audit
from memory.access.models import AuditEntry
from memory.core.errors import Damaged
from memory.ledger.models import OPEN, Batch, Erasure, Revision, Store
from memory.ledger.progress import Progress
from memory.ledger.read.content import diff_text, readable_texts, text_of
from memory.stores import queries
from memory.text.format.delta_chain import Delta, replay

_TEXTS_AT_ONCE = 200


@dataclass(frozen=True)
class Damage:
    """One fault that verification found."""

    kind: Literal["chain", "text", "file", "temporary", "audit", "root"]
    path: str
    detail: str
    revision: Revision | None = field(default=None, compare=False)
    """The revision whose text is damaged, if that is the fault."""


def check_structure(store: Store) -> Iterator[Damage]:
    for branch in store.branches.order_by("id"):
        yield from (Damage("chain", path, fault) for path, fault in queries.structural_faults(branch))


def check_audit(store: Store, *, deep: bool) -> Iterator[Damage]:
    """Check the audit chain, and that it has one entry for each batch. If `deep`, compare each batch's changes too."""
    yield from (Damage("audit", "", fault) for fault in audit.breaks(store.id))
    entries = AuditEntry.objects.filter(chain=store.id).exclude(data_version=None)
    batches = Batch.objects.filter(branch__store=store)
    # History that the first scan imports has that scan's one entry.
    unlogged = batches.filter(~Exists(entries.filter(data_version=OuterRef("data_version"))))
    for batch in unlogged.filter(data_version__gte=store.first_scan_version or 0):
        yield Damage("audit", "", f"The batch {batch.data_version} has no audit entry.")
    for entry in entries.filter(~Exists(batches.filter(data_version=OuterRef("data_version")))):
        yield Damage("chain", "", f"The audit log names the batch {entry.data_version}, which the ledger lacks.")
    if deep:
        for version, changes in entries.values_list("data_version", "detail__facts__changes").iterator(200):
            if version is not None and changes is not None:
                logged = {(change["path"], change["op"], change["sha256"]) for change in changes}
                kept = Revision.objects.filter(batch__in=batches.filter(data_version=version))
                for path in sorted({path for path, *_ in logged ^ set(kept.values_list("path", "op", "sha256"))}):
                    yield Damage("chain", path, f"Version {version} is not what the audit log recorded.")


def check_texts(store: Store, *, deep: bool, progress: Progress) -> Iterator[Damage]:
    """Check that every head's text can be rebuilt. If `deep`, check every text and every diff."""
    kept = Revision.objects.filter(branch__store=store, erasure=Erasure.KEPT).order_by("memory", "data_version")
    for revision in kept.filter(payload=None):
        yield Damage("text", revision.path, f"Version {revision.data_version} has lost its payload.", revision)
    revisions = kept if deep else kept.filter(valid_until=OPEN)
    total, done, stream = revisions.count(), 0, revisions.iterator(1000)
    while chunk := list(islice(stream, _TEXTS_AT_ONCE)):
        readable = readable_texts(chunk)
        yield from filter(None, (_damage(revision) for revision in chunk if revision.id not in readable))
        progress(done := done + len(chunk), total)
    if deep:
        yield from _check_diffs_between_segments(store)


def _damage(revision: Revision) -> Damage | None:
    try:
        text_of(revision)
    except Damaged as error:
        return Damage("text", revision.path, error.detail, revision)
    return None


def _check_diffs_between_segments(store: Store) -> Iterator[Damage]:
    """Check that each segment's first diff rebuilds the previous segment's last text. Only history blocks use it."""
    chain = Revision.objects.filter(branch_id=store.main_branch_id)
    for older in chain.filter(payload__full_text__isnull=False).exclude(valid_until=OPEN).iterator(1000):
        following = chain.filter(memory=older.memory_id, data_version=older.valid_until)
        if newer := following.filter(payload__reverse_diff__isnull=False).select_related("payload").first():
            link = Delta(newer.sha256, diff_text(cast(bytes, newer.payload.reverse_diff)))
            if _damage(newer) is None:
                try:
                    list(replay(text_of(newer), [link, Delta(older.sha256, None)]))
                except Damaged as error:
                    detail = f"The diff of version {newer.data_version} is damaged. {error}"
                    yield Damage("text", newer.path, detail, newer)
