"""Checks of the ledger against itself and against the audit log. Call them inside one snapshot."""

from collections.abc import Iterator
from itertools import islice, product
from typing import cast

from django.db import connection
from django.db.models import Exists, OuterRef

from memory.access import audit
from memory.access.models import AuditEntry
from memory.core.errors import Damaged
from memory.ledger.models import OPEN, Batch, Erasure, Revision, Store
from memory.ledger.progress import Progress
from memory.ledger.read.content import diff_text, readable_texts, text_of
from memory.stores.verify.findings import Damage
from memory.text.format.delta_chain import Delta, replay

_TEXTS_AT_ONCE = 200

# Each gives the path, or '', and the version of what it finds.
_STRUCTURE = {
    "Version {} does not end where the next begins: a revision is missing or was altered.": f"""
        SELECT path, data_version FROM (
            SELECT *, lead(data_version, 1, {OPEN}) OVER (PARTITION BY memory_id ORDER BY data_version) AS next
            FROM ledger_revision WHERE line_id = %(branch)s
        ) chain WHERE valid_until <> next
    """,
    "Version {} updates a revision that is missing.": """
        SELECT path, data_version FROM (
            SELECT DISTINCT ON (memory_id) * FROM ledger_revision WHERE line_id = %(branch)s
            ORDER BY memory_id, data_version
        ) first WHERE op = 'update' AND before = '' AND NOT EXISTS (
            SELECT FROM ledger_revision
            WHERE line_id = %(parent)s AND memory_id = first.memory_id AND data_version <= %(fork)s
        )
    """,
    "At version {}, two memories hold this path.": """
        SELECT path, data_version FROM (
            SELECT *, lag(path_until) OVER (PARTITION BY path ORDER BY data_version) AS previous_end
            FROM ledger_revision WHERE line_id = %(branch)s AND path_until > data_version
        ) holders WHERE previous_end > data_version
    """,
    "Version {} gives up its path although no other memory took it.": """
        SELECT path, data_version FROM ledger_revision revision
        WHERE line_id = %(branch)s AND path_until < valid_until AND (op <> 'delete' OR NOT EXISTS (
            SELECT FROM ledger_revision other
            WHERE other.line_id IN (revision.line_id, %(parent)s) AND other.path = revision.path
              AND other.memory_id <> revision.memory_id AND other.data_version <= revision.path_until
        ))
    """,
    "The actor, source or message of the batch {} is not what the audit log recorded.": """
        SELECT '', batch.data_version FROM ledger_batch batch
        JOIN access_auditentry entry ON entry.chain = %(store)s AND entry.data_version = batch.data_version
        LEFT JOIN access_auditdetail detail ON detail.entry_id = entry.id
        WHERE batch.line_id = %(branch)s AND (
            (batch.action, batch.source, batch.actor_kind)
                <> (entry.action, entry.source, split_part(entry.actor, ':', 1))
            OR (batch.actor, batch.message) <> (detail.facts ->> 'actor_name', detail.facts ->> 'message')
        )
    """,
    "Version {} is not the version of its batch.": """
        SELECT path, revision.data_version FROM ledger_revision revision JOIN ledger_batch batch ON batch.id = batch_id
        WHERE revision.line_id = %(branch)s AND revision.data_version <> batch.data_version
    """,
    "The batch {} does not follow its parent: a batch is missing or was altered.": """
        SELECT '', data_version FROM (
            SELECT *, lag(data_version, 1, %(fork)s::bigint) OVER (ORDER BY data_version) AS previous
            FROM ledger_batch WHERE line_id = %(branch)s
        ) batches WHERE parent_version IS DISTINCT FROM previous
    """,
    "The head {} is not the newest batch, or is ahead of the store's clock.": """
        SELECT '', head FROM ledger_line line JOIN ledger_store store ON store.id = store_id
        WHERE line.id = %(branch)s AND (
            head > clock OR head IS DISTINCT FROM
                coalesce((SELECT max(data_version) FROM ledger_batch WHERE line_id = line.id), fork_version)
        )
    """,
}


def check_structure(store: Store) -> Iterator[Damage]:
    with connection.cursor() as cursor:
        for branch, (sentence, query) in product(store.branches.order_by("id"), _STRUCTURE.items()):
            known = {"branch": branch.id, "parent": branch.parent_id, "fork": branch.fork_version, "store": store.id}
            cursor.execute(query, known)
            yield from [Damage("chain", path, sentence.format(version)) for path, version in cursor]


def check_audit(store: Store, *, deep: bool) -> Iterator[Damage]:
    yield from (Damage("audit", "", sentence) for sentence in audit.breaks(store.id))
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
    """Rebuild every head; if deep, every text and every diff."""
    kept = Revision.objects.filter(branch__store=store, erasure=Erasure.KEPT).order_by("memory", "data_version")
    for revision in kept.filter(payload=None):
        yield Damage("text", revision.path, f"Version {revision.data_version} has lost its payload.", revision)
    revisions = kept if deep else kept.filter(valid_until=OPEN)
    total, done, stream = revisions.count(), 0, revisions.iterator(1000)
    while chunk := list(islice(stream, _TEXTS_AT_ONCE)):
        sound = readable_texts(chunk)
        yield from filter(None, (_damage(revision) for revision in chunk if revision.id not in sound))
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
    """No read applies these, but the history blocks are written from them."""
    chain = Revision.objects.filter(branch_id=store.main_branch_id)
    for older in chain.filter(payload__full_text__isnull=False).exclude(valid_until=OPEN).iterator(1000):
        following = chain.filter(memory=older.memory_id, data_version=older.valid_until)
        if newer := following.filter(payload__reverse_diff__isnull=False).select_related("payload").first():
            link = Delta(newer.sha256, diff_text(cast(bytes, newer.payload.reverse_diff)))
            if _damage(newer) is None:
                try:
                    list(replay(text_of(newer), [link, Delta(older.sha256, None)]))
                except Damaged as error:
                    yield Damage(
                        "text", newer.path, f"The diff of version {newer.data_version} is damaged. {error}", newer
                    )
