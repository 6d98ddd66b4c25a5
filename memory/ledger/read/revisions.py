"""Finds a memory's revisions in a view, and raises the right error when there is none."""

from collections.abc import Collection

from memory.core.errors import Deleted, NotFound, PastviewError, Pruned, VersionUnknown
from memory.ledger.models import Before, Erasure, Revision
from memory.ledger.read import queries
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View
from memory.ledger.refs import revisions_of
from memory.text.format.history_block import Op
from memory.text.paths import check_path


def find_at_path(view: View, path: str) -> Revision:
    """Return the revision at `path` in the view, even if it is deleted or legacy."""
    if view.visibility.allows(check_path(path)) and (revision := queries.revision_at_path(view, path)):
        return revision
    stored = Speller.of(view).path(path)
    view.visibility.require(stored)
    if stored != path and (revision := queries.revision_at_path(view, stored)):
        return revision
    raise _absence(view, stored)


def find_subject(view: View, path: str) -> Revision:
    """Return the revision at `path`, even a deleted one. Refuse a legacy file unless the view includes those."""
    revision = find_at_path(view, path)
    if revision.legacy and not view.include_legacy:
        raise VersionUnknown(
            "{path} is a legacy file in this view and has no version; include_legacy=true shows it.", path=path
        )
    return revision


def find_memory(view: View, path: str) -> Revision:
    """Return the live revision at `path`, or raise an error that says why there is none."""
    revision = find_subject(view, path)
    if revision.deleted and (live := Speller.of(view).path(path)) != revision.path:
        revision = find_subject(view, live)
    if revision.deleted:
        raise Deleted(
            "{path} was deleted at version {version}.", path=path, version=deletion_of(view, revision).data_version
        )
    return revision


def _absence(view: View, path: str) -> PastviewError:
    """Return the error for a path that the view lacks: not found, or not known that far back."""
    later = revisions_of(view.ref).filter(path=path, data_version__gt=view.version)
    first = later.order_by("data_version").first()
    # Only revisions up to the first scan count, so that a later write never changes the answer for a past view.
    if first and first.data_version <= (view.store.first_scan_version or 0):
        if first.legacy:
            return VersionUnknown(
                "{path} is a legacy file that was first seen at version {version}.",
                path=path,
                version=first.data_version,
            )
        if first.before == Before.DROPPED:
            return _history_dropped(path, first)
    return NotFound("There is no memory at {path} at version {version}.", path=path, version=view.version)


def _history_dropped(path: str, first: Revision) -> Pruned:
    version = first.data_version
    return Pruned("The history of {path} only reaches back to version {version}.", path=path, version=version)


def whereabouts(view: View, path: str) -> Revision | None:
    """Return the rename that moved a memory away from `path` or, if none was there yet, the first revision there."""
    path = Speller.of(view).path(path)
    visible = revisions_of(view.ref).filter(view.visibility.q())
    if last := view.revisions().filter(path=path).order_by("-data_version").first():
        return visible.filter(memory_id=last.memory_id, data_version=last.valid_until).first()
    return visible.filter(path=path).order_by("data_version").first()


def present_path(view: View, path: str) -> str:
    """Return the newest path of the memory that is at `path` in the view, or `path` if the caller can see none."""
    if (revision := queries.revision_at_path(view, path)) is None or revision.is_head:
        return path
    chain = revisions_of(view.ref).filter(memory_id=revision.memory_id).order_by("-data_version")
    newest = chain.values_list("path", flat=True)[0]
    return newest if view.visibility.allows(path) and view.visibility.allows(newest) else path


def last_live(view: View, revision: Revision) -> Revision | None:
    """Return the memory's newest revision that is not deleted."""
    return view.revisions().filter(memory_id=revision.memory_id).exclude(op=Op.DELETE).order_by("-data_version").first()


def deletion_of(view: View, deleted: Revision) -> Revision:
    """Return the revision that deleted the memory. `deleted` may be a later edit of the deleted file."""
    live = last_live(view, deleted)
    later = view.revisions().filter(memory_id=deleted.memory_id, data_version__gt=live.data_version if live else -1)
    return later.order_by("data_version").first() or deleted


def was_forgotten(revision: Revision) -> bool:
    """Return whether the revision is the empty placeholder that is left of a forgotten memory."""
    forgotten = Revision.objects.filter(memory_id=revision.memory_id, erasure=Erasure.FORGOTTEN)
    return revision.deleted and not revision.size and forgotten.exists()


def predecessors(view: View, revisions: list[Revision]) -> dict[int, Revision]:
    """Return a dict from memory id to the revision that each of `revisions` replaced. They must be of one batch."""
    if not revisions:
        return {}
    chains = revisions_of(view.ref).filter(memory__in=[revision.memory_id for revision in revisions])
    return {earlier.memory_id: earlier for earlier in chains.filter(valid_until=revisions[0].data_version)}


def erased_before(view: View, revisions: Collection[Revision]) -> set[int]:
    """Return the ids of the revisions whose predecessor's text was pruned or forgotten."""
    chains = revisions_of(view.ref).filter(memory__in=[revision.memory_id for revision in revisions])
    versions = [revision.data_version for revision in revisions]
    erased = chains.exclude(erasure=Erasure.KEPT).filter(valid_until__in=versions)
    gaps = set(erased.values_list("memory_id", "valid_until"))
    return {revision.id for revision in revisions if (revision.memory_id, revision.data_version) in gaps}


def revision_at(view: View, revision: Revision, version: int) -> Revision | None:
    """Return the revision of the same memory at `version`, at whatever path, or None if it did not exist yet."""
    chain = revisions_of(view.ref).filter(memory_id=revision.memory_id)
    earlier = chain.filter(data_version__lte=min(version, view.head)).order_by("-data_version").first()
    if earlier is None and (first := chain.filter(before=Before.DROPPED).first()):
        raise _history_dropped(revision.path, first)
    if earlier and not view.visibility.allows(earlier.path):
        raise NotFound("At version {version} this memory was outside the folders that you may read.", version=version)
    return earlier


def revision_by_id(view: View, revision_id: int) -> Revision:
    revision = view.revisions().filter(id=revision_id).first()
    if revision is None:
        raise NotFound("This store has no revision {number}.", number=revision_id)
    return revision


def latest_in(view: View, memories: Collection[int]) -> dict[int, Revision]:
    """Return each memory's revision in the view, by memory id. A memory outside the caller's prefix is left out."""
    current = view.revisions().filter(memory__in=memories, valid_until__gt=view.version)
    return {revision.memory_id: revision for revision in current}
