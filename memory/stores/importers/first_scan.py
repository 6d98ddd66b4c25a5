"""Runs a store's first scan: one transaction that records every file as it is, and modifies none."""

from collections.abc import Iterator
from dataclasses import replace

from django.db import transaction
from django.utils import timezone

from memory.access.audit import Action
from memory.access.roles import IMPORTED, OUTSIDE, Source
from memory.core import heap
from memory.core.errors import Unavailable
from memory.core.limits import MIB
from memory.core.overlap import map_ahead
from memory.db import bulk
from memory.db.locks import LockSpace, lock_until_commit
from memory.disk.walk import DirectoryListing, memory_paths
from memory.ledger import coverage
from memory.ledger.models import Batch, Before, Memory, Payload, Revision, SkippedFile, Store, TrackedFile
from memory.ledger.progress import Progress, Work, in_chunks, no_progress, published
from memory.ledger.worktree.classify import mtime_of
from memory.ledger.worktree.path_state import PathState, blank_state, read_file_into
from memory.ledger.worktree.queries import save_tracked
from memory.ledger.write.backdating import commit_time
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

_FILES_AT_ONCE, _BYTES_AT_ONCE = 250, 4 * MIB
_MANY_FILES = 500
# A placeholder for the scan's own version, which is chosen last because it must follow every imported version.
_LATER = versions.LAST_VERSION + 1
_SCAN = CommitMetadata(Action.FIRST_SCAN, OUTSIDE, Source.SCAN, "First scan")
_IMPORT = CommitMetadata(Action.FIRST_SCAN, IMPORTED, Source.IMPORT, "Imported from history blocks")


def first_scan(store: Store, progress: Progress = no_progress) -> None:
    """Record the store's files and import their history blocks, unless the store has been scanned before."""
    with transaction.atomic(durable=True):
        lock_until_commit(LockSpace.FIRST_SCAN, store.id)
        store.refresh_from_db(fields=["first_scan_version", "root_identity"])
        if store.first_scan_version is not None:
            return
        identity = store.directory.identity()
        if identity is None:
            raise Unavailable("The directory {root} is missing.", root=store.root)
        with published(store, Work.SCAN, progress) as report:
            version, files = _FirstScan(store).run(report)
        Store.objects.filter(id=store.id).update(
            first_scan_version=version, root_identity=identity, last_scan_at=timezone.now()
        )
        coverage.note_complete_scan(store, version)
    store.refresh_from_db(fields=["first_scan_version", "root_identity", "last_scan_at"])
    if files >= _MANY_FILES:
        bulk.analyze(Batch, Memory, Revision, Payload, TrackedFile)
        heap.malloc_trim()


class _FirstScan:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._importer = Importer(store)
        self._batch_ids = {_LATER: Batch.objects.bulk_create([new_batch(store.main, _LATER, _SCAN)])[0].id}

    def run(self, progress: Progress) -> tuple[int, int]:
        """Record the files. Return the scan's version and the number of files."""
        store = self._store
        listing = DirectoryListing()
        paths, skipped = sorted(memory_paths(store.directory, listing)), listing.skipped
        for chains in map_ahead(self._build_chains, self._read_files(paths, skipped, progress)):
            self._save(chains)
        SkippedFile.objects.bulk_create(SkippedFile(store=store, path=p, detail=why) for p, why in skipped.items())
        imported = self._batch_ids.keys() - {_LATER}
        version = take_version(store, at=max(commit_time(store), max(imported, default=0) + 1))
        self._give_version(version)
        queries.free_deleted_paths(store)
        advance_head(store.main, version, _SCAN, files=len(paths), imported_batches=len(imported))
        return version, len(paths)

    def _read_files(self, paths: list[str], skipped: dict[str, str], progress: Progress) -> Iterator[list[PathState]]:
        """Yield the states of the readable files in groups of a limited size, and add the other files to `skipped`."""
        store = self._store
        for chunk in in_chunks(paths, _FILES_AT_ONCE, progress):
            states, size = list[PathState](), 0
            for path in chunk:
                if size >= _BYTES_AT_ONCE:
                    yield states
                    states, size = [], 0
                state = read_file_into(store.main, blank_state(store, path))
                if state.obstacle:
                    skipped[path] = state.obstacle.detail
                elif state.file:
                    states.append(state)
                    size += len(state.file.data)
            yield states

    def _build_chains(self, states: list[PathState]) -> dict[PathState, list[RevisionRows]]:
        """Return the rows of each file's revisions, oldest first. It runs in a thread, and must make no query."""
        return {state: list(self._revisions_of(state)) for state in states}

    def _save(self, chains: dict[PathState, list[RevisionRows]]) -> None:
        all_rows = [rows for chain in chains.values() for rows in chain]
        fresh = {rows.revision.data_version for rows in all_rows} - self._batch_ids.keys()
        batches = Batch.objects.bulk_create(new_batch(self._store.main, version, _IMPORT) for version in sorted(fresh))
        self._batch_ids |= {batch.data_version: batch.id for batch in batches}
        for rows in all_rows:
            rows.revision.batch_id = self._batch_ids[rows.revision.data_version]
        save_rows(all_rows)
        for state, chain in chains.items():
            state.note_file(chain[-1].revision)
            state.tracked.block_version = state.parsed.block.newest_version if state.parsed.block else None
            # Text that was appended after the block counts as an edit, so the block must be written again.
            appended = len(chain) > 1 and chain[-1].revision.data_version == _LATER
            misplaced_block = bool(state.parsed.block_source) and not is_markdown(state.path)
            state.tracked.pending = self._store.inline and (appended or misplaced_block)
        save_tracked(state.tracked for state in chains)

    def _revisions_of(self, state: PathState) -> Iterator[RevisionRows]:
        """Yield the rows of the file's imported history, and of a new revision if the file's text differs from it."""
        assert state.file is not None
        file, block = state.parsed, state.parsed.block
        if block and block.versions:
            past = self._importer.read(state.path, file, block)
        else:
            memory = Memory(store=self._store, unknown_keys=keys_to_json(block.unknown_keys if block else {}))
            past = ImportedHistory(memory, problem=file.damage and f"Its history block is damaged: {file.damage}.")
        base = past.rows[-1].revision if past.rows else None
        imported = {rows.revision.data_version for rows in past.rows}
        observation = FileObservation(
            mtime=mtime_of(state.file),
            problem=past.problem,
            legacy=self._store.writes_block_to(state.path) and not (block and block.versions),
            before=Before.NOTHING if base else past.before,
            carried=file if past.problem else None,
            carried_versions=[v for v in block.versions if v not in imported] if block else [],
        )
        staged = StagedRevision(base, past.text, state.path, file.text, bool(block and block.deleted), observation)
        if staged.alters_something:
            last = build_rows(staged, self._store.main, new_memory=past.memory)
            last.revision.data_version = _LATER
            if past.rows:
                supersede(past.rows[-1], last)
            yield from [*past.rows, last]
        else:
            assert base is not None
            base.problem = f"{past.problem} {base.problem}".strip()
            yield from past.rows[:-1]
            yield replace(past.rows[-1], carried=carried_history(base, observation))

    def _give_version(self, version: int) -> None:
        """Replace the placeholder `_LATER` with the scan's real version."""
        branch_id = self._store.main_branch_id
        Batch.objects.filter(id=self._batch_ids[_LATER]).update(data_version=version)
        Revision.objects.filter(branch_id=branch_id, data_version=_LATER).update(data_version=version)
        if len(self._batch_ids) > 1:
            superseded = Revision.objects.filter(branch_id=branch_id, valid_until=_LATER)
            superseded.update(valid_until=version, path_until=version)
        queries.link_batches(self._store)
