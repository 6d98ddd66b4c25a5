"""Reading memories, folders and batches through a view. Nothing here takes a lock."""

from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet, Value
from django.db.models.functions import StrIndex, Substr

from memory import sql
from memory.access.roles import require_in_scope
from memory.errors import Deleted, NotFound, PastviewError, Pruned, VersionUnknown
from memory.ledger.models import Batch, Before, Revision, status_after
from memory.ledger.pages import Page, page_of
from memory.ledger.rows import SELECT_WITH_MEMORY, take_with_memory
from memory.ledger.views import View
from memory.text.block import Op
from memory.text.paths import check_path, check_prefix

_LATEST_AT_PATH = f"""
    {SELECT_WITH_MEMORY}
    WHERE line_id = %s AND path = %s AND data_version <= %s ORDER BY data_version DESC, path_until DESC LIMIT 1
"""


def find_holder(view: View, path: str) -> Revision:
    """The revision that holds `path` in the view, even if it is deleted or legacy."""
    require_in_scope(check_path(path), view.scope)
    found = sql.rows(_LATEST_AT_PATH, [view.line_id, path, view.version])
    latest = take_with_memory(iter(found[0])) if found else None
    if latest is None or latest.path_until <= view.version:
        raise _absence(view, path)
    return latest


def find_subject(view: View, path: str) -> Revision:
    """The memory whose timeline `path` names. A deleted one has a timeline too."""
    revision = find_holder(view, path)
    if revision.legacy and not view.include_legacy:
        raise VersionUnknown(
            "{path} is a legacy file in this view and has no version; include_legacy=true shows it.", path=path
        )
    return revision


def find_memory(view: View, path: str) -> Revision:
    """The revision that a read of `path` gives, or the reason why there is none."""
    revision = find_subject(view, path)
    if revision.deleted:
        raise Deleted("{path} was deleted at version {version}.", path=path, version=revision.data_version)
    return revision


def _absence(view: View, path: str) -> PastviewError:
    later = Revision.objects.filter(line_id=view.line_id, path=path, data_version__gt=view.version)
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
    on_line = Revision.objects.filter(line_id=view.line_id, path__startswith=view.scope)
    if last := view.revisions().filter(path=path).order_by("-data_version").first():
        return on_line.filter(memory_id=last.memory_id, data_version=last.valid_until).first()
    return on_line.filter(path=path).order_by("data_version").first()


def last_live(view: View, of: Revision) -> Revision | None:
    """What undeleting a memory goes back to."""
    return view.revisions().filter(memory_id=of.memory_id).exclude(op=Op.DELETE).order_by("-data_version").first()


def predecessors(revisions: list[Revision]) -> dict[int, Revision]:
    """By memory, for revisions of one batch."""
    if not revisions:
        return {}
    chains = Revision.objects.filter(line_id=revisions[0].line_id, memory__in=[r.memory_id for r in revisions])
    return {earlier.memory_id: earlier for earlier in chains.filter(valid_until=revisions[0].data_version)}


def revision_at(view: View, of: Revision, version: int) -> Revision | None:
    """The state of the same memory at `version`, wherever it lay then. None if it did not exist yet."""
    chain = Revision.objects.filter(line_id=view.line_id, memory_id=of.memory_id)
    found = chain.filter(data_version__lte=min(version, view.head)).order_by("-data_version").first()
    if found is None and (first := chain.filter(before=Before.DROPPED).first()):
        raise Pruned(
            "The history of {path} only reaches back to version {version}.", path=of.path, version=first.data_version
        )
    if found and not found.path.startswith(view.scope):
        raise NotFound("At version {version} this memory lay outside the token's prefix.", version=version)
    return found


class Listed(NamedTuple):
    """What a listing shows of a revision. Whole rows would cost several times as much."""

    path: str
    known_version: int | None
    status: str
    sha256: str
    size: int


def list_memories(view: View, *, prefix: str = "", deleted: bool = False, after: str = "", limit: int) -> Page[Listed]:
    found = view.memories(prefix=check_prefix(prefix), deleted=deleted).filter(path__gt=after).order_by("path")
    rows = found.values_list("path", "data_version", "legacy", "op", "sha256", "size")[: limit + 1]
    listed = (
        Listed(path, None if legacy else version, status_after(op), digest, size)
        for path, version, legacy, op, digest, size in rows
    )
    return page_of(listed, limit, lambda item: item.path)


@dataclass(frozen=True)
class Folder:
    name: str
    memories: int
    data_version: int


def list_folder(view: View, prefix: str, *, deleted: bool, after: str = "", limit: int) -> Page[Folder | Revision]:
    """The folders directly under `prefix`, then its files."""
    rest = Substr("path", len(prefix) + 1)
    slash = StrIndex(rest, Value("/"))
    below = view.memories(prefix=check_prefix(prefix), deleted=deleted).alias(slash=slash)
    entries: list[Folder | Revision] = []
    if not after or after.endswith("/"):
        folders = below.filter(slash__gt=0).annotate(name=Substr(rest, 1, slash)).filter(name__gt=after)
        rows = folders.values_list("name").annotate(Count("id"), Max("data_version")).order_by("name")
        entries += [Folder(*row) for row in rows[: limit + 1]]
        after = ""
    entries += below.filter(slash=0, path__gt=after).select_related("batch").order_by("path")[: limit + 1]
    return page_of(entries, limit, lambda entry: entry.name if isinstance(entry, Folder) else entry.path)


@dataclass(frozen=True)
class BatchSummary:
    batch: Batch
    changes: int
    creates: int
    deletes: int


def _batches(view: View) -> QuerySet[Batch]:
    found = Batch.objects.filter(line_id=view.line_id)
    if view.scope:
        found = found.filter(Exists(Revision.objects.filter(batch=OuterRef("pk"), path__startswith=view.scope)))
    return found


def list_batches(view: View, *, before: int | None = None, limit: int) -> Page[BatchSummary]:
    newest = view.version if before is None else min(view.version, before - 1)
    batches = list(_batches(view).filter(data_version__lte=newest).order_by("-data_version")[: limit + 1])
    return page_of(_summaries(view, batches), limit, lambda summary: summary.batch.data_version)


def find_batch(view: View, version: int) -> BatchSummary:
    batch = _batches(view).filter(data_version=version).first() if version <= view.version else None
    if batch is None:
        raise NotFound("No batch has the version {version}.", version=version)
    return _summaries(view, [batch])[0]


def _summaries(view: View, batches: list[Batch]) -> list[BatchSummary]:
    rows = (
        view.revisions()
        .filter(batch__in=batches)
        .values_list("batch_id")
        .annotate(
            total=Count("id"), creates=Count("id", filter=Q(op=Op.CREATE)), deletes=Count("id", filter=Q(op=Op.DELETE))
        )
    )
    counts = {batch_id: numbers for batch_id, *numbers in rows}
    return [BatchSummary(batch, *counts.get(batch.id, (0, 0, 0))) for batch in batches]


def batch_changes(view: View, batch: Batch, *, after: int = 0, limit: int) -> Page[Revision]:
    found = view.revisions().filter(batch=batch, id__gt=after).select_related("batch").order_by("id")
    return page_of(found[: limit + 1], limit, lambda revision: revision.id)


def neighbouring_versions(view: View) -> tuple[int | None, int | None]:
    """The versions one batch older and one batch newer than the view."""
    known = _batches(view).values_list("data_version", flat=True)
    older = list(known.filter(data_version__lte=view.version).order_by("-data_version")[1:2])
    newer = known.filter(data_version__gt=view.version).order_by("data_version").first()
    return (older[0] if older else None), newer
