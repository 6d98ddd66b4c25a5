"""Loads and saves the state of locked paths: what the ledger has, what it last saw on disk, and what is there now."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from memory.core.errors import Conflict, InvalidInput, PastviewError
from memory.core.limits import LIMITS
from memory.disk.directory import FileContent, oversized
from memory.ledger.models import Ref, Revision, Store, TrackedFile
from memory.ledger.read.content import readable_texts
from memory.ledger.worktree import queries
from memory.text.encoding import sha256
from memory.text.format.history_block import NewerFormat
from memory.text.format.memory_file import MARKER, MemoryFile, parse_file


@dataclass(eq=False)
class PathState:
    """One locked path, as the ledger and the disk have it."""

    path: str
    head: Revision | None
    """The newest revision at this path, which may be a delete."""
    tracked: TrackedFile
    """What was last seen on disk. For a path that was never seen, it is a blank, unsaved row."""
    file: FileContent | None = None
    obstacle: PastviewError | None = None
    """The reason, if any, why the path can be neither recorded nor written."""
    quiet: bool = False
    """Whether the obstacle is expected, and so is not reported as a problem."""
    committed_text: bytes | None = None
    """The text of `head`, if that has just been committed from this process."""

    @property
    def had_file(self) -> bool:
        return bool(self.tracked.sha256)

    @property
    def changed(self) -> bool:
        """Whether another program has changed the file since the ledger last saw it."""
        return self.obstacle is None and (self.file.sha256 if self.file else "") != self.tracked.sha256

    @property
    def lagging(self) -> bool:
        """Whether the ledger has a newer revision than the file that it last saw here."""
        return self.had_file and self.tracked.revision_id != (self.head.id if self.head else None)

    @property
    def only_appended(self) -> bool:
        return self.changed and self.file is not None and self.file.starts_with(self.tracked.size, self.tracked.sha256)

    @cached_property
    def parsed(self) -> MemoryFile:
        assert self.file is not None
        return parse_against(self.file.data, self.head)

    def note_file(self, revision: Revision | None) -> None:
        """Note in `tracked` that the file, as it was read, is recorded and shows `revision`. The caller saves it."""
        tracked, file = self.tracked, self.file
        tracked.revision = revision if file else None
        tracked.sha256, tracked.size = (file.sha256, len(file.data)) if file else ("", 0)
        tracked.inode, tracked.stamp = (str(file.status.st_ino), file.trusted_stamp) if file else ("", "")


def parse_against(data: bytes, head: Revision | None) -> MemoryFile:
    """Parse a file, using the head's text and memory id to tell its history block from its text."""
    if head is None or MARKER not in data:
        return parse_file(data)
    return parse_file(data, readable_texts([head]).get(head.id, b""), head.memory.uid)


def base_texts(heads: Collection[Revision], states: dict[str, PathState]) -> dict[int, bytes]:
    """Return the heads' texts by revision id. A damaged text is taken from its file if that matches, or left out."""
    texts = {}
    for head in heads:
        # A file usually starts with its head's text, and checking that is quicker than a query.
        file = state.file if (state := states.get(head.path)) and not (state.obstacle or head.erasure) else None
        if file and file.starts_with(head.size, head.sha256):
            texts[head.id] = file.data[: head.size]
    texts |= readable_texts(head for head in heads if head.id not in texts)
    for head in heads:
        if head.id not in texts and (state := states.get(head.path)) and state.file and not state.obstacle:
            copies = (state.parsed.text, state.parsed.block_text, state.file.data[: state.tracked.size])
            texts.update((head.id, copy) for copy in copies if sha256(copy) == head.sha256)
    return texts


def load_states(ref: Ref, paths: Collection[str], rows: queries.PathRows | None = None) -> dict[str, PathState]:
    """Return the state of each path, from its file and from the ledger, whose `rows` the caller may have already."""
    heads, tracked = rows or queries.path_rows(ref, paths)
    return {
        path: read_file_into(ref, PathState(path, heads.get(path), tracked.get(path) or _untracked(ref.store, path)))
        for path in sorted(paths)
    }


def blank_state(store: Store, path: str) -> PathState:
    return PathState(path, None, _untracked(store, path))


def _untracked(store: Store, path: str) -> TrackedFile:
    return TrackedFile(store_id=store.id, path=path)


def reload_ledger(ref: Ref, states: dict[str, PathState]) -> None:
    """Reload the states' heads and `TrackedFile` rows after a commit. The files are not read again."""
    heads, tracked = queries.path_rows(ref, states.keys())
    for path, state in states.items():
        state.head, state.tracked = heads.get(path), tracked.get(path) or _untracked(ref.store, path)
        state.committed_text = None


def read_file_into(ref: Ref, state: PathState) -> PathState:
    """Read the path's file into its state, or set the state's `obstacle` if the file can't be used."""
    try:
        if refusal := ref.store.directory.refusal(state.path):
            state.quiet = True
            raise InvalidInput("{path} can't be a memory of this store: {refusal}.", path=state.path, refusal=refusal)
        state.file = None if ref.branch else ref.store.directory.read(state.path)
        if state.file and state.changed and len(state.parsed.text) > LIMITS.text_bytes:
            raise oversized(state.path)
    except NewerFormat as error:
        state.obstacle = Conflict("{path} is left untouched. {error}", path=state.path, error=error)
    except PastviewError as error:
        state.obstacle = error
    return state


def current_heads(ref: Ref, memory_ids: Iterable[int]) -> dict[int, Revision]:
    """Return the newest revision of each memory on the ref, by memory id."""
    return queries.heads_by_memory(ref, set(memory_ids))
