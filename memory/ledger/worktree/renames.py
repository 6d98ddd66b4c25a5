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


def find_origins(store: Store, slots: dict[str, PathState]) -> dict[str, Revision]:
    """Map each path that a file was moved to onto the head of the memory that moved there."""
    arrivals = [slot for slot in slots.values() if slot.file and slot.changed and _inode(slot) != slot.tracked.inode]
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
        for slot in arrivals:
            if slot.path not in origins:
                found = (head for head in evidence(slot) if head.memory_id not in moved and head.path != slot.path)
                if head := next(found, None):
                    origins[slot.path] = head
                    moved.add(head.memory_id)
    # A sync tool or an editor moves the old file aside, and puts its next text at the path. The memory stays there.
    for path in [path for path, head in origins.items() if _is_refilled(head, slots[path], slots, origins)]:
        moved.remove(origins.pop(path).memory_id)
    # A file moved over a live memory is that memory's next text, as when an editor saves.
    while blocked := [
        path for path in origins if (head := slots[path].head) and not head.deleted and head.memory_id not in moved
    ]:
        moved -= {origins.pop(path).memory_id for path in blocked}
    return origins


def _is_refilled(head: Revision, arrival: PathState, slots: dict[str, PathState], origins: dict[str, Revision]) -> bool:
    """Return whether the moved file's old path has a new, related file that is not another moved memory."""
    former = slots.get(head.path)
    if former is None or former.file is None or former.obstacle or former.head != head or head.path in origins:
        return False
    if (block := former.parsed.block) and block.memory_id == head.memory.uid:
        return True
    old, new = arrival.parsed.text, former.parsed.text
    return bool(new) and (_resembles(old, new) or _keeps_most_lines(old, new))


def _resembles(old: bytes, new: bytes) -> bool:
    return Indel.normalized_similarity(old[:_COMPARED_BYTES], new[:_COMPARED_BYTES]) >= _RESEMBLANCE


def _keeps_most_lines(old: bytes, new: bytes) -> bool:
    """Tell whether most of the old text is in the new one, however much that has grown."""
    old_lines = set(old.splitlines())
    return 2 * sum(map(len, old_lines.intersection(new.splitlines()))) > sum(map(len, old_lines))


def likely_origins(store: Store, inodes: list[int]) -> set[str]:
    """Return the paths where the ledger last saw these inodes. It is a hint for which paths to lock together."""
    rows = TrackedFile.objects.filter(store=store, inode__in=map(str, inodes))
    return set(rows.values_list("path", flat=True))


def possible_destinations(store: Store, slots: dict[str, PathState], origins: dict[str, Revision]) -> set[str]:
    """Search the store for the inodes of vanished files, so that a move is not recorded as a delete."""
    explained = {origin.path for origin in origins.values()}
    vanished = [slot for slot in slots.values() if slot.changed and slot.file is None and slot.path not in explained]
    return find_inodes(store.directory, {slot.tracked.inode for slot in vanished}) if vanished else set()


def _inode(slot: PathState) -> str:
    return str(slot.file.status.st_ino) if slot.file else ""


class _Candidates:
    """Finds the memories that a new file may have been moved from. Each method uses one kind of evidence."""

    def __init__(self, store: Store, arrivals: list[PathState]) -> None:
        self._directory = store.directory
        heads = Revision.objects.filter(branch_id=store.main_branch_id, valid_until=OPEN).select_related("memory")
        ids = [block.memory_id for slot in arrivals if (block := slot.parsed.block) and block.memory_id]
        self._by_id = {head.memory.uid: head for head in heads.filter(memory__store=store, memory__uid__in=ids)}
        rows = TrackedFile.objects.filter(store=store).filter(
            Q(sha256__in=[slot.file.sha256 for slot in arrivals if slot.file])
            | Q(inode__in=[_inode(slot) for slot in arrivals])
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
        digests = [slot.file.sha256 for slot in arrivals if slot.file and slot.head is None]
        for head in heads.filter(alerts__in=alerts, sha256__in=digests).order_by("path"):
            awaited[head.sha256].append(head)
        # Iterators, so that among many equal files each memory is looked at once, and not once for every arrival.
        self._by_hash = {digest: filter(self._vanished, found) for digest, found in by_hash.items()}
        self._awaited = {digest: filter(self._vanished, found) for digest, found in awaited.items()}

    def _vanished(self, head: Revision) -> bool:
        return self._directory.status(head.path) is None

    def same_file(self, slot: PathState) -> Iterator[Revision]:
        """Yield memories whose file had this inode and these bytes, even if a new file is at their old path."""
        for head in self._by_inode[_inode(slot)]:
            status = self._directory.status(head.path)
            left = status is None or str(status.st_ino) != _inode(slot)
            if left and slot.file and self._tracked[head.path].sha256 == slot.file.sha256:
                yield head

    def same_id(self, slot: PathState) -> Iterator[Revision]:
        """Yield the memory that the file's history block names, if that memory has no file elsewhere."""
        block = slot.parsed.block
        if block and block.memory_id and (head := self._by_id.get(block.memory_id)):
            has_file = head.path_until == OPEN and head.path in self._tracked
            if self._vanished(head) if has_file else head.deleted:
                yield head

    def same_bytes(self, slot: PathState) -> Iterator[Revision]:
        if slot.file and slot.file.data:
            yield from self._by_hash.get(slot.file.sha256, ())

    def same_inode(self, slot: PathState) -> Iterator[Revision]:
        for head in filter(self._vanished, self._by_inode[_inode(slot)]):
            seen = self._tracked[head.path]
            appended = seen.size > 0 and slot.file is not None and slot.file.starts_with(seen.size, seen.sha256)
            if appended or _resembles(readable_texts([head]).get(head.id, b""), slot.parsed.text):
                yield head

    def same_as_deleted(self, slot: PathState) -> Iterator[Revision]:
        """Yield memories of an open mass-delete alert that had this text, for files that come back renamed."""
        if slot.head is None and slot.file and slot.file.data:
            yield from self._awaited.get(slot.file.sha256, ())
