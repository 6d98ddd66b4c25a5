"""Listing the memories of a view: flat, by folder, or by name."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from django.db.models import Case, Count, Max, Q, QuerySet, Value, When
from django.db.models.functions import Left, Length, StrIndex, Substr
from django.db.models.lookups import Exact, GreaterThan

from memory.core.messages import Message
from memory.db.pagination import Page, page_of
from memory.ledger.models import Revision, status_after
from memory.ledger.read import queries
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View
from memory.text.encoding import check_label
from memory.text.format.history_block import Op
from memory.text.paths import NAME_BYTES, check_prefix, spellings

_ESCAPE = "\\U"


class ListedMemory(NamedTuple):
    """What a listing shows of a revision. Whole rows would cost several times as much."""

    path: str
    known_version: int | None
    status: str
    sha256: str
    size: int


class ListStatus(StrEnum):
    ACTIVE = "active"
    DELETED = "deleted"
    ANY = "any"
    LEGACY = "legacy"
    PROBLEM = "problem"


_CONDITIONS = {
    ListStatus.DELETED: Q(op=Op.DELETE),
    ListStatus.LEGACY: Q(legacy=True),
    ListStatus.PROBLEM: ~Q(problem=""),
}


def select_memories(
    view: View, *, prefix: str = "", status: ListStatus = ListStatus.ACTIVE, name: str = ""
) -> QuerySet[Revision]:
    """Each word of `name` must be in the path, in any letter case."""
    deleted = status in (ListStatus.DELETED, ListStatus.ANY)
    found = view.memories(prefix=Speller.of(view).prefix(check_prefix(prefix), deleted=deleted), deleted=deleted)
    for word in _words(name):
        found = found.filter(path__regex=_any_spelling(word))
    return found.filter(_CONDITIONS.get(status, Q()))


def _words(name: str) -> list[str]:
    return check_label(name, what=Message("The name"), limit=NAME_BYTES).split()


def _any_spelling(word: str) -> str:
    return f"(?:{'|'.join(map(_any_case, spellings(word)))})"


def _any_case(word: str) -> str:
    """Spelled out, since under the paths' collation PostgreSQL folds only ASCII."""
    cases = (sorted({c for c in (letter, letter.lower(), letter.upper()) if len(c) == 1}) for letter in word)
    return "".join(f"[{''.join(f'{_ESCAPE}{ord(c):08x}' for c in letters)}]" for letters in cases)


def best_named(found: QuerySet[Revision], name: str, *, limit: int) -> list[Revision]:
    """Those with the last word in their file name first, then the shortest paths."""
    in_name = Q(path__regex=f"{_any_spelling(words[-1])}[^/]*$") if (words := _words(name)) else Q(pk__isnull=False)
    return list(found.order_by(Case(When(in_name, then=0), default=1), Length("path"), "path")[:limit])


def list_revisions(found: QuerySet[Revision], *, after: str = "", limit: int) -> Page[Revision]:
    page = found.filter(path__gt=after).order_by("path").prefetch_related("batch")[: limit + 1]
    return page_of(page, limit, lambda revision: revision.path)


def list_memories(found: QuerySet[Revision], *, after: str = "", limit: int) -> Page[ListedMemory]:
    found = found.filter(path__gt=after).order_by("path")
    rows = found.values_list("path", "data_version", "legacy", "op", "sha256", "size")[: limit + 1]
    listed = (
        ListedMemory(path, None if legacy else version, status_after(op), digest, size)
        for path, version, legacy, op, digest, size in rows
    )
    return page_of(listed, limit, lambda item: item.path)


@dataclass(frozen=True)
class Folder:
    path: str
    """With its final slash."""
    memories: int
    data_version: int


def list_children(view: View, prefix: str, *, deleted: bool = False, start: str = "", limit: int) -> Page[str]:
    """The paths directly under `prefix`: folders, with their slash, then files. `next` is the next page's `start`."""
    prefix, paths = Speller.of(view).prefix(prefix, deleted=deleted), []
    if view.ref.branch and (not start or start.endswith("/")):
        # A branch has no one index to walk along.
        nested = view.memories(prefix=check_prefix(prefix), deleted=deleted).filter(
            GreaterThan(_first_slash(prefix), 0), path__gte=start
        )
        named = nested.annotate(folder=Left("path", _first_slash(prefix) + len(prefix))).values_list(
            "folder", flat=True
        )
        paths, start = list(named.distinct().order_by("folder")[: limit + 1]), ""
    elif not start or start.endswith("/"):
        paths, start = queries.folders(view, check_prefix(prefix), start=start, deleted=deleted, limit=limit + 1), ""
    files = (
        view.memories(prefix=check_prefix(prefix), deleted=deleted)
        .filter(Exact(_first_slash(prefix), 0), path__gte=start)
        .order_by("path")
    )
    paths += files.values_list("path", flat=True)[: limit + 1 - len(paths)]
    return Page(paths[:limit], paths[limit] if len(paths) > limit else None)


def list_folder(view: View, prefix: str, *, deleted: bool, start: str = "", limit: int) -> Page[Folder | Revision]:
    prefix = Speller.of(view).prefix(prefix, deleted=deleted)
    page = list_children(view, prefix, deleted=deleted, start=start, limit=limit)
    below, slash, entries = view.memories(prefix=prefix, deleted=deleted), _first_slash(prefix), []
    if folders := [path for path in page.items if path.endswith("/")]:
        nested = below.filter(
            GreaterThan(slash, 0), path__gte=folders[0], path__lt=folders[-1] + queries.LAST_CHARACTER
        )
        named = nested.annotate(folder=Left("path", slash + len(prefix))).values_list("folder")
        entries = [Folder(*row) for row in named.annotate(Count("id"), Max("data_version")).order_by("folder")]
    files = below.filter(path__in=page.items).prefetch_related("batch").order_by("path")
    return Page([*entries, *files], page.next)


def _first_slash(prefix: str) -> StrIndex:
    """Its place after the prefix, or 0."""
    return StrIndex(Substr("path", len(prefix) + 1), Value("/"))
