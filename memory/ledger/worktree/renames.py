"""Detects renames: tells a moved file, which keeps its memory's history, from a copy or a new file."""

from collections import defaultdict
from collections.abc import Iterator

from django.db.models import Q
from rapidfuzz.distance import Indel

from memory.disk.walk import find_inodes
from memory.ledger.models import OPEN, Alert, AlertKind, Revision, Store, TrackedFile
from memory.ledger.read.content import readable_texts
from memory.ledger.worktree.path_state import PathState

# Inodes are reused at once, so a file that was moved and edited must also resemble what it was.
_RESEMBLANCE = 0.6
_COMPARED_BYTES = 20_000


def find_origins(store: Store, states: dict[str, PathState]) -> dict[str, Revision]:
    """Return a dict from each path that a file was moved to, to the head of the memory that moved there."""
    changed = [state for state in states.values() if state.changed]
    arrivals = [state for state in changed if state.file and _inode(state) != state.tracked.inode]
    if not arrivals:
        return {}
    candidates = _Candidates(store, arrivals)
    origins: dict[str, Revision] = {}
    moved: set[int] = set()
    strongest_first = (
        candidates.same_file,
        candidates.same_id,
        candidates.same_bytes,
        candidates.same_inode,
        candidates.same_as_deleted,
    )
    for evidence in strongest_first:
        for state in arrivals:
            if state.path not in origins:
                heads = (head for head in evidence(state) if head.memory_id not in moved and head.path != state.path)
                if head := next(heads, None):
                    origins[state.path] = head
                    moved.add(head.memory_id)
    # A sync tool or an editor moves the old file aside, and puts its next text at the path. The memory stays there.
    for path in [path for path, head in origins.items() if _is_refilled(head, states[path], states, origins)]:
        moved.remove(origins.pop(path).memory_id)
    # A file moved over a live memory is that memory's next text, as when an editor saves.
    while blocked := [
        path for path in origins if (head := states[path].head) and not head.deleted and head.memory_id not in moved
    ]:
        moved -= {origins.pop(path).memory_id for path in blocked}
    return origins


def _is_refilled(
    head: Revision, arrival: PathState, states: dict[str, PathState], origins: dict[str, Revision]
) -> bool:
    """Return whether the moved file's old path has a new, related file that is not another moved memory."""
    former = states.get(head.path)
    if former is None or former.file is None or former.obstacle or former.head != head or head.path in origins:
        return False
    if (block := former.parsed.block) and block.memory_id == head.memory.uid:
        return True
    old, new = arrival.parsed.text, former.parsed.text
    return bool(new) and (_resembles(old, new) or _keeps_most_lines(old, new))


def _resembles(old: bytes, new: bytes) -> bool:
    return Indel.normalized_similarity(old[:_COMPARED_BYTES], new[:_COMPARED_BYTES]) >= _RESEMBLANCE


def _keeps_most_lines(old: bytes, new: bytes) -> bool:
    """Return whether most of the old text is in the new one, however much that has grown."""
    old_lines = set(old.splitlines())
    return 2 * sum(map(len, old_lines.intersection(new.splitlines()))) > sum(map(len, old_lines))


def likely_origins(store: Store, inodes: list[int]) -> set[str]:
    """Return the paths where the ledger last saw these inodes. It is a hint for which paths to lock together."""
    rows = TrackedFile.objects.filter(store=store, inode__in=map(str, inodes))
    return set(rows.values_list("path", flat=True))


def possible_destinations(store: Store, states: dict[str, PathState], origins: dict[str, Revision]) -> set[str]:
    """Return the paths that now have the inodes of vanished files, so that a move is not recorded as a delete."""
    explained = {origin.path for origin in origins.values()}
    gone = [state for state in states.values() if state.changed and state.file is None]
    vanished = [state for state in gone if state.path not in explained]
    return find_inodes(store.directory, {state.tracked.inode for state in vanished}) if vanished else set()


def _inode(state: PathState) -> str:
    return str(state.file.status.st_ino) if state.file else ""


class _Candidates:
    """Finds the memories that a new file may have been moved from. Each method uses one kind of evidence."""

    def __init__(self, store: Store, arrivals: list[PathState]) -> None:
        self._directory = store.directory
        heads = Revision.objects.filter(branch_id=store.main_branch_id, valid_until=OPEN).select_related("memory")
        ids = [block.memory_id for state in arrivals if (block := state.parsed.block) and block.memory_id]
        self._by_id = {head.memory.uid: head for head in heads.filter(memory__store=store, memory__uid__in=ids)}
        rows = TrackedFile.objects.filter(store=store).filter(
            Q(sha256__in=[state.file.sha256 for state in arrivals if state.file])
            | Q(inode__in=[_inode(state) for state in arrivals])
            | Q(path__in=[head.path for head in self._by_id.values()])
        )
        self._tracked = {row.path: row for row in rows.exclude(sha256="")}
        by_hash: dict[str, list[Revision]] = defaultdict(list)
        self._by_inode: dict[str, list[Revision]] = defaultdict(list)
        for head in heads.filter(path__in=self._tracked, path_until=OPEN).order_by("path"):
            by_hash[self._tracked[head.path].sha256].append(head)
            self._by_inode[self._tracked[head.path].inode].append(head)
        awaited: dict[str, list[Revision]] = defaultdict(list)
        alerts = Alert.objects.filter(store=store, kind=AlertKind.MASS_DELETE, closed_at=None)
        digests = [state.file.sha256 for state in arrivals if state.file and state.head is None]
        for head in heads.filter(alerts__in=alerts, sha256__in=digests).order_by("path"):
            awaited[head.sha256].append(head)
        # Iterators, so that among many equal files each memory is looked at once, and not once for every arrival.
        self._by_hash = {digest: filter(self._vanished, group) for digest, group in by_hash.items()}
        self._awaited = {digest: filter(self._vanished, group) for digest, group in awaited.items()}

    def _vanished(self, head: Revision) -> bool:
        return self._directory.status(head.path) is None

    def same_file(self, state: PathState) -> Iterator[Revision]:
        """Yield memories whose file had this inode and these bytes, even if a new file is at their old path."""
        for head in self._by_inode[_inode(state)]:
            status = self._directory.status(head.path)
            left = status is None or str(status.st_ino) != _inode(state)
            if left and state.file and self._tracked[head.path].sha256 == state.file.sha256:
                yield head

    def same_id(self, state: PathState) -> Iterator[Revision]:
        """Yield the memory that the file's history block names, if that memory has no file elsewhere."""
        block = state.parsed.block
        if block and block.memory_id and (head := self._by_id.get(block.memory_id)):
            has_file = head.path_until == OPEN and head.path in self._tracked
            if self._vanished(head) if has_file else head.deleted:
                yield head

    def same_bytes(self, state: PathState) -> Iterator[Revision]:
        if state.file and state.file.data:
            yield from self._by_hash.get(state.file.sha256, ())

    def same_inode(self, state: PathState) -> Iterator[Revision]:
        for head in filter(self._vanished, self._by_inode[_inode(state)]):
            tracked = self._tracked[head.path]
            appended = tracked.size > 0 and state.file and state.file.starts_with(tracked.size, tracked.sha256)
            if appended or _resembles(readable_texts([head]).get(head.id, b""), state.parsed.text):
                yield head

    def same_as_deleted(self, state: PathState) -> Iterator[Revision]:
        """Yield memories of an open mass-delete alert that had this text, for files that come back renamed."""
        if state.head is None and state.file and state.file.data:
            yield from self._awaited.get(state.file.sha256, ())
