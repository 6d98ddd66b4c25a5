"""Finishes file swaps: recovers one after a crash, and records late writes to the displaced old file."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from django.db import transaction

from memory.access.roles import Source
from memory.core.errors import PastviewError
from memory.disk.directory import FileContent
from memory.disk.replace import Replacement, sync_folders
from memory.ledger.models import OPEN, Ref, Store, Swap, TrackedFile
from memory.ledger.read.content import text_of
from memory.ledger.worktree import queries
from memory.ledger.worktree.classify import classify_file
from memory.ledger.worktree.ingest import recording, stage_append
from memory.ledger.worktree.path_state import current_heads, parse_against
from memory.ledger.worktree.queries import mark_pending
from memory.text import versions
from memory.text.format.history_block import NewerFormat
from memory.text.format.memory_file import MemoryFile

# With file leases, the grace period only has to outlast a writer that is in the middle of open().
GRACE_MS = 1000
GRACE_WITHOUT_LEASES_MS = 30_000


def replacement(store: Store, swap: Swap) -> Replacement:
    return Replacement(store.directory, Path(store.lock_folder), swap.path, swap.name)


def recover(store: Store, swap: Swap) -> None:
    """Find out whether an interrupted swap replaced its file, and either complete or drop its row."""
    files = replacement(store, swap)
    if not files.happened(new_sha256=swap.new_sha256, new_size=swap.new_size, had_file=bool(swap.old_sha256)):
        files.discard()
        sync_folders([files])
        swap.delete()
        return
    sync_folders([files])
    with transaction.atomic():
        TrackedFile.objects.filter(store=store, path=swap.path).update(
            revision=swap.new_revision_id, sha256=swap.new_sha256, size=swap.new_size, stamp=""
        )
        swap.done_at = versions.now()
        swap.save(update_fields=["done_at"])


def drain(ref: Ref, swaps: list[Swap], source: Source) -> bool:
    """Record late writes to the swaps' displaced files, and remove the files that nobody can write to any more.

    Return whether there was a late write.
    """
    finished, had_late_writes = [], False
    for swap in swaps:
        files = replacement(ref.store, swap)
        # A displaced file that can't be read is kept, because it may contain someone's text.
        with suppress(PastviewError, OSError):
            displaced = files.read_displaced()
            if displaced and displaced.sha256 != swap.old_sha256:
                had_late_writes = True
                _record_late_write(ref, swap, displaced, source)
            elif displaced is None or _can_be_removed(swap, displaced):
                files.discard()
                finished.append(swap)
    # Otherwise a power cut could bring back a displaced file that no row names, and that nothing would remove.
    sync_folders(replacement(ref.store, swap) for swap in finished)
    queries.delete_drained_swaps(finished)
    return had_late_writes


def _can_be_removed(swap: Swap, displaced: FileContent) -> bool:
    """Return whether no program has the displaced file open, and the grace period is over."""
    grace = GRACE_WITHOUT_LEASES_MS if displaced.has_writer is None else GRACE_MS
    return not displaced.has_writer and abs(versions.now() - (swap.done_at or 0)) >= grace


def _record_late_write(ref: Ref, swap: Swap, displaced: FileContent, source: Source) -> None:
    """Record what a program wrote to the old file after Pastview had replaced it."""
    if swap.old_revision is None or (not displaced.data and displaced.has_writer):
        return
    head = current_heads(ref, [swap.old_revision.memory_id])[swap.old_revision.memory_id]
    if displaced.starts_with(swap.old_size, swap.old_sha256):
        staged = [stage_append(head, displaced, swap.old_size)]
    else:
        try:
            parsed = parse_against(displaced.data, head)
        except NewerFormat:
            parsed = MemoryFile(displaced.data)
        change = classify_file(
            path=head.path,
            file=displaced,
            parsed=parsed,
            base=head,
            base_text=text_of(head),
            had_file=True,
            stale=head.id != swap.old_revision_id,
            store_id=ref.store.id,
        )
        # If another memory has taken its path, this memory gets the text but stays deleted.
        staged = [replace(change, deleted=change.deleted or head.path_until != OPEN)] if change else []
    with recording(ref, staged, source):
        swap.old_sha256, swap.old_size, swap.done_at = displaced.sha256, len(displaced.data), versions.now()
        swap.save(update_fields=["old_sha256", "old_size", "done_at"])
        mark_pending(ref, [head.path])
