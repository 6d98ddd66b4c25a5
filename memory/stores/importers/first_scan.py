"""A store's first scan: one transaction that takes in every file as it is, and modifies none."""

from collections.abc import Iterator
from dataclasses import replace

from django.db import transaction
from django.utils import timezone

from memory.access.audit import Action
from memory.access.roles import IMPORTED, OUTSIDE, Source
from memory.core.errors import Unavailable
from memory.db import bulk
from memory.db.locks import LockSpace, lock_until_commit
from memory.disk.walk import walk
from memory.ledger import coverage
from memory.ledger.models import Batch, Before, Memory, Payload, Revision, SkippedFile, Store, TrackedFile
from memory.ledger.progress import Progress, Work, no_progress, published
from memory.ledger.worktree.classify import mtime_of
from memory.ledger.worktree.path_state import PathState, blank_state, read_file_into
from memory.ledger.worktree.queries import save_tracked
from memory.ledger.write.commit import CommitMetadata, advance_head, new_batch
from memory.ledger.write.queries import take_version
from memory.ledger.write.staging import (
    FileObservation,
    RevisionRows,
    StagedRevision,
    build_rows,
    carried_history,
    keys_to_json,
    save_rows,
)
from memory.stores import queries
from memory.stores.importers.inline_history import ImportedHistory, Importer, supersede
from memory.text import versions
from memory.text.format.history_block import is_markdown

_FILES_AT_ONCE, _MANY_FILES = 250, 500
# Stands for the scan's own version, which is known only when all imported ones are.
_LATER = versions.LAST_VERSION + 1
_SCAN = CommitMetadata(Action.FIRST_SCAN, OUTSIDE, Source.SCAN, "First scan")
_IMPORT = CommitMetadata(Action.FIRST_SCAN, IMPORTED, Source.IMPORT, "Imported from history blocks")


def first_scan(store: Store, progress: Progress = no_progress) -> None:
    """Does nothing if it was done before."""
    with transaction.atomic(durable=True):
        lock_until_commit(LockSpace.FIRST_SCAN, store.id)
        store.refresh_from_db(fields=["first_scan_version", "root_identity"])
        if store.first_scan_version is not None:
            return
        identity = store.directory.identity()
        if identity is None:
            raise Unavailable("The directory {root} is missing.", root=store.root)
        scan = _FirstScan(store)
        with published(store, Work.SCAN, progress) as report:
            version = scan.run(report)
        Store.objects.filter(id=store.id).update(
            first_scan_version=version, root_identity=identity, last_scan_at=timezone.now()
        )
        coverage.note_complete_scan(store, version)
    store.refresh_from_db(fields=["first_scan_version", "root_identity", "last_scan_at"])
    if scan.files >= _MANY_FILES:
        bulk.analyze(Memory, Revision, Payload, TrackedFile)


class _FirstScan:
    def __init__(self, store: Store) -> None:
        self._store, self.files = store, 0
        self._importer = Importer(store)
        self._batch_ids = {_LATER: Batch.objects.bulk_create([new_batch(store.main, _LATER, _SCAN)])[0].id}

    def run(self, progress: Progress) -> int:
        store = self._store
        listing = walk(store.directory)
        paths, skipped = sorted(listing.stamps), listing.skipped
        self.files = len(paths)
        for start in range(0, len(paths), _FILES_AT_ONCE):
            slots = [
                read_file_into(store.main, blank_state(store, path)) for path in paths[start : start + _FILES_AT_ONCE]
            ]
            skipped |= {slot.path: slot.obstacle.detail for slot in slots if slot.obstacle}
            self._save([slot for slot in slots if slot.file and not slot.obstacle])
            progress(start + len(slots), len(paths))
        SkippedFile.objects.bulk_create(SkippedFile(store=store, path=p, detail=why) for p, why in skipped.items())
        imported = self._batch_ids.keys() - {_LATER}
        version = take_version(store, at=max(versions.now(), max(imported, default=0) + 1))
        self._give_version(version)
        queries.free_deleted_paths(store)
        advance_head(store.main, version, _SCAN, files=len(paths), imported_batches=len(imported))
        return version

    def _save(self, slots: list[PathState]) -> None:
        chains = {slot: list(self._drafts(slot)) for slot in slots}
        drafts = [item for chain in chains.values() for item in chain]
        fresh = {item.revision.data_version for item in drafts} - self._batch_ids.keys()
        batches = Batch.objects.bulk_create(new_batch(self._store.main, version, _IMPORT) for version in sorted(fresh))
        self._batch_ids |= {batch.data_version: batch.id for batch in batches}
        for item in drafts:
            item.revision.batch_id = self._batch_ids[item.revision.data_version]
        save_rows(drafts)
        for slot, chain in chains.items():
            slot.note_file(chain[-1].revision)
            slot.tracked.block_version = slot.parsed.block.newest_version if slot.parsed.block else None
            # Text that was appended after the block is a write, so the block is due again.
            appended = len(chain) > 1 and chain[-1].revision.data_version == _LATER
            misplaced_block = bool(slot.parsed.block_source) and not is_markdown(slot.path)
            slot.tracked.pending = self._store.inline and (appended or misplaced_block)
        save_tracked(slot.tracked for slot in slots)

    def _drafts(self, slot: PathState) -> Iterator[RevisionRows]:
        """The file's imported past, then a revision at the scan if that past does not end in what is there."""
        assert slot.file is not None
        file, block = slot.parsed, slot.parsed.block
        if block and block.versions:
            past = self._importer.read(slot.path, file, block)
        else:
            memory = Memory(store=self._store, unknown_keys=keys_to_json(block.unknown_keys if block else {}))
            past = ImportedHistory(memory, problem=file.damage and f"Its history block is damaged: {file.damage}.")
        base = past.drafts[-1].revision if past.drafts else None
        imported = {item.revision.data_version for item in past.drafts}
        observation = FileObservation(
            mtime=mtime_of(slot.file),
            problem=past.problem,
            legacy=self._store.writes_block_to(slot.path) and not (block and block.versions),
            before=Before.NOTHING if base else past.before,
            carried=file if past.problem else None,
            carried_versions=[v for v in block.versions if v not in imported] if block else [],
        )
        step = StagedRevision(base, past.text, slot.path, file.text, bool(block and block.deleted), observation)
        if step.alters_something:
            last = build_rows(step, self._store.main, new_memory=past.memory)
            last.revision.data_version = _LATER
            if past.drafts:
                supersede(past.drafts[-1], last)
            yield from [*past.drafts, last]
        else:
            assert base is not None
            base.problem = f"{past.problem} {base.problem}".strip()
            yield from past.drafts[:-1]
            yield replace(past.drafts[-1], carried=carried_history(base, observation))

    def _give_version(self, version: int) -> None:
        branch_id = self._store.main_branch_id
        Batch.objects.filter(id=self._batch_ids[_LATER]).update(data_version=version)
        Revision.objects.filter(branch_id=branch_id, data_version=_LATER).update(data_version=version)
        Revision.objects.filter(branch_id=branch_id, valid_until=_LATER).update(valid_until=version, path_until=version)
        queries.link_batches(self._store)
