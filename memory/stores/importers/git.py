"""Creates a store from the memories in a git repository, with one batch for each commit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from django.db import transaction

from memory.access.audit import Action
from memory.access.roles import IMPORTED, Actor, ActorKind, Caller, Source
from memory.core.errors import InvalidInput, LimitExceeded
from memory.core.limits import LIMITS
from memory.disk.directory import Directory, require_size
from memory.disk.git import GitChange, GitCommit, GitHistory
from memory.disk.git_checkout import Checkout
from memory.ledger.models import Before, Mode, Revision, Store, TrackedFile
from memory.ledger.progress import Progress, no_progress
from memory.ledger.read.content import texts_of
from memory.ledger.stores import add_store, make_empty_directory
from memory.ledger.worktree.queries import save_tracked
from memory.ledger.worktree.scan import scan
from memory.ledger.write.commit import CommitMetadata, append_batch, rows_for
from memory.ledger.write.queries import take_version
from memory.ledger.write.staging import FileObservation, StagedRevision
from memory.text import versions
from memory.text.encoding import printable, sha256
from memory.text.format.history_block import NewerFormat
from memory.text.format.memory_file import MemoryFile, parse_file
from memory.text.paths import DEFAULT_EXCLUDES, DEFAULT_PATTERNS, PathSelection, check_path


@dataclass
class GitImport:
    store: Store
    batches: int = 0
    revisions: int = 0
    skipped: dict[str, str] = field(default_factory=dict)


def import_git(
    repository: Path,
    *,
    by: Caller,
    folder: str = "",
    revision: str = "HEAD",
    into: Path | None = None,
    name: str | None = None,
    mode: Mode | None = None,
    excludes: Sequence[str] = DEFAULT_EXCLUDES,
    progress: Progress = no_progress,
) -> GitImport:
    """Import a repository's history. The store watches `folder` in the work tree, or gets its files in `into`."""
    history = GitHistory(repository, folder and check_path(folder.strip("/")), revision)
    if history.is_bare and into is None:
        raise InvalidInput(f"{repository} has no work tree to watch. Name a new directory with --into.")
    commits = list(history.commits())
    selection = PathSelection(DEFAULT_PATTERNS, excludes)
    source = Directory(repository / folder.strip("/"), selection, skip_repositories=False)
    with transaction.atomic(durable=True), history.blobs() as blobs:
        checkout = Checkout(history, commits, blobs, source, watched=into is None)
        root = make_empty_directory(into) if into else source.root
        # History blocks would leave the work tree dirty.
        mode = mode or (Mode.INLINE if into else Mode.OBSERVE)
        store = add_store(root, by=by, name=name, mode=mode, excludes=excludes)
        importer = _Importer(store, checkout, Before.DROPPED if history.is_shallow else Before.NOTHING)
        for done, commit in enumerate(commits, 1):
            importer.add(commit)
            progress(done, len(commits))
        if not importer.result.batches:
            raise InvalidInput(f"The history of {repository / folder} has no memory file.")
        importer.finish(by, files_exist=into is None)
    scan(store, progress=progress)
    return importer.result


class _Importer:
    def __init__(self, store: Store, checkout: Checkout, before: Before) -> None:
        self.result = GitImport(store)
        self._store, self._checkout, self._before = store, checkout, before
        self._heads: dict[str, Revision] = {}
        self._files: dict[str, tuple[str, int]] = {}

    def add(self, commit: GitCommit) -> None:
        texts = texts_of(
            head for c in commit.changes for path in (c.old_path, c.new_path) if (head := self._heads.get(path or ""))
        )
        changes = (self._stage(commit, change, texts) for change in commit.changes)
        staged = [new for new in changes if new and new.alters_something]
        self._before = Before.NOTHING
        if not staged:
            return
        actor = Actor(ActorKind.IMPORTED, commit.author[:150] or IMPORTED.name)
        message = commit.message[: LIMITS.message_characters]
        metadata = CommitMetadata(Action.IMPORT, actor, Source.IMPORT, message, {"git_commit": commit.id})
        version = take_version(self._store, at=min(commit.time_ms, versions.now()))
        revisions = append_batch(self._store.main, rows_for(self._store.main, staged), metadata, version).revisions
        for revision in revisions:
            self._heads.pop(revision.former_path, None)
        self._heads |= {revision.path: revision for revision in revisions}
        self.result.batches += 1
        self.result.revisions += len(revisions)

    def _stage(self, commit: GitCommit, change: GitChange, texts: dict[int, bytes]) -> StagedRevision | None:
        base = self._heads.get(change.old_path or "")
        file = self._read(commit, change)
        if change.old_path and (file is None or change.old_path != change.new_path):
            self._files.pop(change.old_path, None)
        if file is None or change.new_path is None:
            # A file that is gone or can't be read is recorded as deleted, so that no later view shows its old text.
            return StagedRevision(base, texts[base.id], base.path, texts[base.id], deleted=True) if base else None
        base = base or self._heads.get(change.new_path)
        deleted, observation = bool(file.block and file.block.deleted), FileObservation(before=self._before)
        return StagedRevision(base, texts[base.id] if base else b"", change.new_path, file.text, deleted, observation)

    def _read(self, commit: GitCommit, change: GitChange) -> MemoryFile | None:
        path = change.new_path
        if path is None or self._store.directory.refusal(path):
            return None
        try:
            check_path(path)
        except (InvalidInput, LimitExceeded) as error:
            self.result.skipped[printable(path)] = str(error)
            return None
        try:
            data = self._checkout.read(commit.id, path, change.blob)
            file = parse_file(data)
            require_size(path, file.text)
        except (LimitExceeded, NewerFormat) as error:
            self.result.skipped[printable(path)] = str(error)
            return None
        self._files[path] = (sha256(data), len(data))
        return file

    def finish(self, by: Caller, *, files_exist: bool) -> None:
        """Track the last commit's files as if they were on disk, so that the next scan records any differences."""
        store = self._store
        metadata = CommitMetadata(Action.FIRST_SCAN, by.actor, by.source, "Imported from git")
        store.first_scan_version = append_batch(store.main, [], metadata, take_version(store)).data_version
        store.root_identity = store.directory.identity() or ""
        store.save(update_fields=["first_scan_version", "root_identity"])
        files = self._files if files_exist else dict.fromkeys(self._files, ("", 0))
        pending = store.inline or not files_exist
        save_tracked(
            TrackedFile(store=store, path=path, revision=self._heads[path], sha256=digest, size=size, pending=pending)
            for path, (digest, size) in files.items()
        )
