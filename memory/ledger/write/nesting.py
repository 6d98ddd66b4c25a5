"""Finds the paths that can't be written, because a file and a folder would need the same name."""

from collections.abc import Collection, Iterable

from memory.core.errors import PathTaken
from memory.core.messages import Message
from memory.disk.obstructions import files_in_the_way
from memory.ledger.models import OPEN, Ref, Revision, SkippedFile, TrackedFile
from memory.ledger.refs import revisions_of
from memory.ledger.write import queries
from memory.text.encoding import printable
from memory.text.format.history_block import Op
from memory.text.paths import folders_of

_PRESENT = OPEN - 1


def nesting_conflicts(ref: Ref, moves: Iterable[tuple[Revision, str | None]]) -> dict[int, str]:
    """Return {memory id: message} for each move that would need a file and a folder with the same name.

    Each move is a head with its new path, or with None for a delete.
    """
    changed = [(head, to) for head, to in moves if head.deleted or to != head.path]
    arrivals = [(head, to) for head, to in changed if to is not None]
    if not arrivals:
        return {}
    paths = {to for _, to in arrivals}
    leaving = [head.path for head, _ in changed if not head.deleted]
    obstacles = _files_that_stay(ref, paths) | _memories_that_stay(ref, paths, leaving)
    conflicts: dict[int, str] = {}
    for head, path in arrivals:
        # If one new path lies inside another, the outer one wins.
        if other := obstacles.get(path) or next((folder for folder in folders_of(path) if folder in paths), None):
            conflicts[head.memory_id] = Message(
                "{path} can't come back while {other} is there: a file and a folder can't have the same name.",
                path=path,
                other=printable(other),
            )
    return conflicts


def require_no_nesting(
    ref: Ref,
    arrivals: Collection[str],
    leaving: Collection[str],
    *,
    version: int = _PRESENT,
    beside: Collection[str] = (),
) -> None:
    """Refuse new paths that would need a file and a folder with the same name.

    This is for writes that don't touch the directory yet, and could otherwise never be merged. `leaving` are the paths
    that the write frees. `beside` are occupied paths that the ledger does not know, such as a task's own.
    """
    if not arrivals:
        return
    obstacles = _files_that_stay(ref, arrivals) | _memories_that_stay(ref, arrivals, leaving, version)
    unrecorded = {*arrivals, *beside}
    inside = {folder: path for path in unrecorded for folder in folders_of(path)}
    for path in sorted(arrivals):
        around = next((folder for folder in folders_of(path) if folder in unrecorded), None)
        if other := obstacles.get(path) or inside.get(path) or around:
            raise PathTaken(
                "{path} can't be created beside {other}: a file and a folder can't have the same name.",
                path=path,
                other=printable(other),
            )


def _memories_that_stay(
    ref: Ref, paths: Collection[str], leaving: Collection[str], version: int = _PRESENT
) -> dict[str, str]:
    """Map each blocked path to a live memory that lies inside it, or that has the name of one of its folders."""
    inside = queries.first_inside(ref, paths, leaving, version)
    folders = {folder for path in paths for folder in folders_of(path)}
    occupants = revisions_of(ref).filter(
        path__in=folders - set(leaving), data_version__lte=version, path_until__gt=version
    )
    outside = set(occupants.exclude(op=Op.DELETE).values_list("path", flat=True))
    return inside | {path: folder for path in paths for folder in folders_of(path) if folder in outside}


def _files_that_stay(ref: Ref, paths: Collection[str]) -> dict[str, str]:
    """Map each blocked path to a file in its way that can't be removed, because the ledger has no copy of it."""
    if ref.branch:
        return {}
    pairs = [(path, other) for path in paths for other in files_in_the_way(ref.store.directory, path)]
    watched = [printable(other) for _, other in pairs if not ref.store.directory.refusal(other)]
    tracked = TrackedFile.objects.filter(store=ref.store, path__in=watched).exclude(sha256="")
    skipped = SkippedFile.objects.filter(store=ref.store).values("path")
    recorded = set(tracked.exclude(path__in=skipped).values_list("path", flat=True))
    return {path: other for path, other in pairs if other not in recorded}
