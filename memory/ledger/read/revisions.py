"""Finding a memory's revisions through a view. Nothing here takes a lock."""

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
    """The revision that holds `path` in the view, even if it is deleted or legacy."""
    if view.visibility.allows(check_path(path)) and (holder := queries.revision_at_path(view, path)):
        return holder
    stored = Speller.of(view).path(path)
    view.visibility.require(stored)
    if stored != path and (holder := queries.revision_at_path(view, stored)):
        return holder
    raise _absence(view, stored)


def find_subject(view: View, path: str) -> Revision:
    """The memory whose timeline `path` names. A deleted one has a timeline too."""
    revision = find_at_path(view, path)
    if revision.legacy and not view.include_legacy:
        raise VersionUnknown(
            "{path} is a legacy file in this view and has no version; include_legacy=true shows it.", path=path
        )
    return revision


def find_memory(view: View, path: str) -> Revision:
    """The revision that a read of `path` gives, or the reason why there is none."""
    revision = find_subject(view, path)
    if revision.deleted and (live := Speller.of(view).path(path)) != revision.path:
        revision = find_subject(view, live)
    if revision.deleted:
        raise Deleted(
            "{path} was deleted at version {version}.", path=path, version=deletion_of(view, revision).data_version
        )
    return revision


def _absence(view: View, path: str) -> PastviewError:
    later = revisions_of(view.ref).filter(path=path, data_version__gt=view.version)
    first = later.order_by("data_version").first()
    # Only a first scan can know of a past that it does not hold; what came later must not change an answer.
    if first and first.data_version <= (view.store.first_scan_version or 0):
        if first.legacy:
            return VersionUnknown(
                "{path} is a legacy file that was first seen at version {version}.",
                path=path,
                version=first.data_version,
            )
        if first.before == Before.DROPPED:
            return Pruned(
                "The history of {path} only reaches back to version {version}.", path=path, version=first.data_version
            )
    return NotFound("There is no memory at {path} at version {version}.", path=path, version=view.version)


def whereabouts(view: View, path: str) -> Revision | None:
    """For a path that the view lacks: the rename that vacated it, or else the revision that first fills it."""
    path = Speller.of(view).path(path)
    on_line = revisions_of(view.ref).filter(view.visibility.q())
    if last := view.revisions().filter(path=path).order_by("-data_version").first():
        return on_line.filter(memory_id=last.memory_id, data_version=last.valid_until).first()
    return on_line.filter(path=path).order_by("data_version").first()


def last_live(view: View, of: Revision) -> Revision | None:
    """Return the memory's newest revision that is not deleted."""
    return view.revisions().filter(memory_id=of.memory_id).exclude(op=Op.DELETE).order_by("-data_version").first()


def deletion_of(view: View, deleted: Revision) -> Revision:
    """Return the revision that deleted the memory. `deleted` may be a later edit of the deleted file."""
    live = last_live(view, deleted)
    later = view.revisions().filter(memory_id=deleted.memory_id, data_version__gt=live.data_version if live else -1)
    return later.order_by("data_version").first() or deleted


def was_forgotten(revision: Revision) -> bool:
    """Tell whether the revision is the empty one that is left of a forgotten memory."""
    forgotten = Revision.objects.filter(memory_id=revision.memory_id, erasure=Erasure.FORGOTTEN)
    return revision.deleted and not revision.size and forgotten.exists()


def predecessors(view: View, revisions: list[Revision]) -> dict[int, Revision]:
    """By memory, for revisions of one batch."""
    if not revisions:
        return {}
    chains = revisions_of(view.ref).filter(memory__in=[r.memory_id for r in revisions])
    return {earlier.memory_id: earlier for earlier in chains.filter(valid_until=revisions[0].data_version)}


def erased_before(view: View, revisions: Collection[Revision]) -> set[int]:
    """Return the ids of the revisions whose predecessor's text was pruned or forgotten."""
    chains = revisions_of(view.ref).filter(memory__in=[revision.memory_id for revision in revisions])
    erased = chains.exclude(erasure=Erasure.KEPT).filter(valid_until__in=[r.data_version for r in revisions])
    gaps = set(erased.values_list("memory_id", "valid_until"))
    return {revision.id for revision in revisions if (revision.memory_id, revision.data_version) in gaps}


def revision_at(view: View, of: Revision, version: int) -> Revision | None:
    """The state of the same memory at `version`, wherever it lay then. None if it did not exist yet."""
    chain = revisions_of(view.ref).filter(memory_id=of.memory_id)
    found = chain.filter(data_version__lte=min(version, view.head)).order_by("-data_version").first()
    if found is None and (first := chain.filter(before=Before.DROPPED).first()):
        raise Pruned(
            "The history of {path} only reaches back to version {version}.", path=of.path, version=first.data_version
        )
    if found and not view.visibility.allows(found.path):
        raise NotFound("At version {version} this memory lay outside the token's prefix.", version=version)
    return found


def revision_by_id(view: View, key: int) -> Revision:
    revision = view.revisions().filter(id=key).first()
    if revision is None:
        raise NotFound("This store has no revision {number}.", number=key)
    return revision


def latest_in(view: View, memories: Collection[int]) -> dict[int, Revision]:
    """By memory. One that has left the caller's prefix is left out."""
    return {r.memory_id: r for r in view.revisions().filter(memory__in=memories, valid_until__gt=view.version)}
