"""Turns git blobs into the bytes that a checkout would have, allowing for Git LFS, line ends and encodings."""

from contextlib import suppress
from typing import NamedTuple

from memory.core.errors import InvalidInput, PastviewError
from memory.disk import git_lfs
from memory.disk.directory import Directory
from memory.disk.git import BlobReader, GitCommit, GitHistory
from memory.text.paths import check_path


class _Conversion(NamedTuple):
    """A file of the work tree whose bytes `git add` would change."""

    path: str
    blob: str
    """The blob id that `git add` would give the file now."""
    crlf: bool


class Checkout:
    """Reads each committed version of a memory as its file would be, so that a later scan finds no false changes.

    Creating one raises InvalidInput if the real texts can't be read, as with a git filter. `watched` means that the
    store will watch this work tree.
    """

    def __init__(
        self, history: GitHistory, commits: list[GitCommit], blobs: BlobReader, work_tree: Directory, *, watched: bool
    ) -> None:
        self._history, self._blobs, self._work_tree = history, blobs, work_tree
        named = {change.new_path for commit in commits for change in commit.changes}
        paths = {path for path in named if path and self._is_memory(path)}
        self._refuse_filters(paths)
        self._lfs_folder = history.lfs_folder()
        self._conversions: dict[tuple[str, str], _Conversion] = {}
        if watched:
            self._refuse_partial_work_tree(paths)
            self._assign_conversions(commits, self._converted_files(paths))

    def read(self, commit_id: str, path: str, blob: str) -> bytes:
        """Return the bytes of the file that the commit put at `path`."""
        data = self._blobs.read(blob)
        if digest := git_lfs.object_id(data):
            return git_lfs.read_object(self._lfs_folder, digest, path=path)
        conversion = self._conversions.get((commit_id, path))
        if conversion and conversion.blob == blob and (file := self._work_tree.read(conversion.path)):
            return file.data
        # Git does not convert a blob that already has a carriage return.
        return data.replace(b"\n", b"\r\n") if conversion and conversion.crlf and b"\r" not in data else data

    def _is_memory(self, path: str) -> bool:
        try:
            return self._work_tree.refusal(check_path(path)) is None
        except PastviewError:
            return False

    def _refuse_filters(self, paths: set[str]) -> None:
        for name, path in self._history.filters(paths).items():
            if name != git_lfs.FILTER_NAME:
                raise InvalidInput(
                    "{path} goes through the git filter {name}, so its commits may not contain its real text, and "
                    "Pastview runs no filter. Leave such files out with --exclude.",
                    path=path,
                    name=name,
                )

    def _refuse_partial_work_tree(self, paths: set[str]) -> None:
        if not self._history.is_checked_out():
            raise InvalidInput("The repository has no checkout. Check it out, or name a new directory with --into.")
        for path in self._history.sparse_paths():
            if path in paths and self._work_tree.status(path) is None:
                raise InvalidInput(
                    "The sparse checkout leaves out {path}, which would look deleted. Add its folder with "
                    "`git sparse-checkout add`, leave it out with --exclude, or name a new directory with --into.",
                    path=path,
                )

    def _converted_files(self, paths: set[str]) -> dict[str, _Conversion]:
        has_crlf: dict[str, bool] = {}
        for path in sorted(paths):
            if (data := self._on_disk(path)) is None:
                continue
            if git_lfs.object_id(data):
                raise InvalidInput(
                    "The work tree has only a pointer of the filter lfs (Git LFS) at {path}. "
                    "Run `git lfs pull`, or name a new directory with --into.",
                    path=path,
                )
            has_crlf[path] = 2 * data.count(b"\r\n") > data.count(b"\n")
        raw = self._history.work_tree_blobs(has_crlf.keys(), converted=False)
        added = self._history.work_tree_blobs(has_crlf.keys(), converted=True)
        return {path: _Conversion(path, added[path], has_crlf[path]) for path in raw if raw[path] != added[path]}

    def _on_disk(self, path: str) -> bytes | None:
        """Return the file's bytes, or None if it is missing or unreadable. The scan after the import reports that."""
        with suppress(PastviewError):
            return file.data if (file := self._work_tree.read(path)) else None
        return None

    def _assign_conversions(self, commits: list[GitCommit], at_path: dict[str, _Conversion]) -> None:
        """Record each file's conversion for all of its versions, following renames back through the commits."""
        for commit in reversed(commits):
            renamed = {}
            for change in commit.changes:
                if change.new_path and (conversion := at_path.get(change.new_path)):
                    self._conversions[commit.id, change.new_path] = conversion
                    if change.old_path:
                        renamed[change.old_path] = conversion
            at_path.update(renamed)
