"""Lists the memories of a view: all of them, those in one folder, or those that match a name."""

from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter
from typing import Any, NamedTuple

from django.db.models import Case, Count, Max, Q, QuerySet, Value, When, prefetch_related_objects
from django.db.models.functions import Left, Length, StrIndex, Substr
from django.db.models.lookups import Exact, GreaterThan

from memory.core.messages import Message
from memory.db.pagination import Page, fetch_page, fetch_page_from
from memory.ledger.models import Revision, status_after
from memory.ledger.read import queries
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View
from memory.ledger.refs import branch_values, own_and_inherited
from memory.text.encoding import check_label
from memory.text.format.history_block import Op
from memory.text.paths import NAME_BYTES, check_prefix, spellings

_ESCAPE = "\\U"


class ListedMemory(NamedTuple):
    """The columns of a revision that a listing shows. Loading whole revisions would be several times slower."""

    path: str
    known_version: int | None
    status: str
    sha256: str
    size: int
    memory_id: int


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


def listing_filter(view: View, *, prefix: str = "", status: ListStatus = ListStatus.ACTIVE, name: str = "") -> Q:
    """Return a filter of `view.at_paths()` for this prefix and status, and for each word of `name` in any case."""
    deleted = status in (ListStatus.DELETED, ListStatus.ANY)
    selected = view.listed(prefix=Speller.of(view).prefix(check_prefix(prefix), deleted=deleted), deleted=deleted)
    for word in _words(name):
        selected &= Q(path__regex=_any_spelling(word))
    return selected & _CONDITIONS.get(status, Q())


def _words(name: str) -> list[str]:
    return check_label(name, what=Message("The name"), limit=NAME_BYTES).split()


def _any_spelling(word: str) -> str:
    """Return a regular expression that matches the word in any letter case and any Unicode form."""
    return f"(?:{'|'.join(map(_any_case, spellings(word)))})"


def _any_case(word: str) -> str:
    """Return a regular expression that lists each letter's cases, since PostgreSQL folds only ASCII in paths."""
    cases = (sorted({c for c in (letter, letter.lower(), letter.upper()) if len(c) == 1}) for letter in word)
    return "".join(f"[{''.join(f'{_ESCAPE}{ord(c):08x}' for c in letters)}]" for letters in cases)


def best_named(view: View, name: str, *, limit: int) -> list[Revision]:
    """Return the best matches for `name`: those with its last word in their file name first, then the shortest."""
    in_name = Q(path__regex=f"{_any_spelling(words[-1])}[^/]*$") if (words := _words(name)) else Q(pk__isnull=False)
    memories = view.at_paths().filter(listing_filter(view, name=name))
    return list(memories.order_by(Case(When(in_name, then=0), default=1), Length("path"), "path")[:limit])


def first_by_path(view: View, selected: Q, count: int, *columns: str) -> list[Any]:
    """Return the first `count` of the selected revisions by path, or only these `columns` of them, as named tuples."""
    branch = view.ref.branch
    if branch and view.visibility.restricted:
        selected &= view.visibility.q()
    ordered: QuerySet[Revision, Any] = (Revision.objects if branch else view.at_paths()).filter(selected)
    ordered = ordered.order_by("path")
    if columns:
        ordered = ordered.values_list(*columns, named=True)
    elif branch:
        ordered = ordered.annotate(**branch_values(branch, few_rows=True))
    if branch is None:
        return list(ordered[:count])
    own, inherited = own_and_inherited(branch, view.version)
    rows = list(ordered.filter(own)[:count])
    if rows and len(rows) == count:
        # Without this bound, PostgreSQL could walk on through any number of revisions that the branch has replaced.
        inherited &= Q(path__lt=rows[-1].path)
    rows += ordered.filter(inherited)[:count]
    return sorted(rows, key=attrgetter("path"))[:count]


def _page_by_path(view: View, selected: Q, after: str, limit: int, *columns: str) -> Page[Any]:
    later = selected & Q(path__gt=after)
    return fetch_page(lambda count: first_by_path(view, later, count, *columns), limit, attrgetter("path"))


def list_revisions(view: View, selected: Q, *, after: str = "", limit: int) -> Page[Revision]:
    page = _page_by_path(view, selected, after, limit)
    prefetch_related_objects(page.items, "batch")
    return page


def list_memories(view: View, selected: Q, *, after: str = "", limit: int) -> Page[ListedMemory]:
    columns = ("path", "data_version", "legacy", "op", "sha256", "size", "memory_id")
    page = _page_by_path(view, selected, after, limit, *columns)
    listed = [
        ListedMemory(path, None if legacy else version, status_after(op), *rest)
        for path, version, legacy, op, *rest in page.items
    ]
    return Page(listed, page.next)


@dataclass(frozen=True)
class Folder:
    path: str
    """The folder's path, with its final slash."""
    memories: int
    data_version: int
    deleted: int
    """How many of its memories are deleted."""


def list_children(view: View, prefix: str, *, deleted: bool = False, start: str = "", limit: int) -> Page[str]:
    """Return a page of the paths directly under `prefix`: folders, with their slash, and then files.

    The page's cursor is the first path of the next page. Pass it as `start`.
    """
    prefix = Speller.of(view).prefix(prefix, deleted=deleted)
    below = view.listed(prefix=check_prefix(prefix), deleted=deleted)
    starts_at_a_folder = not start or start.endswith("/")
    files = below & Q(Exact(_first_slash(prefix), 0), path__gte="" if starts_at_a_folder else start)

    def fetch(count: int) -> list[str]:
        folders = queries.folders(view, prefix, start=start, deleted=deleted, limit=count) if starts_at_a_folder else []
        return folders + [file.path for file in first_by_path(view, files, count - len(folders), "path")]

    return fetch_page_from(fetch, limit, str)


def list_in_path_order(view: View, prefix: str, *, grouped: bool, start: str = "", limit: int) -> Page[str | Revision]:
    """Return a page of the live revisions under `prefix`. If `grouped`, a subfolder's path replaces its files.

    The page's cursor is the first path of the next page. Pass it as `start`.
    """
    prefix = Speller.of(view).prefix(check_prefix(prefix))
    files = view.listed(prefix=prefix) & Q(path__gte=start)
    if grouped:
        files &= Q(Exact(_first_slash(prefix), 0))

    def fetch(count: int) -> list[str | Revision]:
        folders = queries.folders(view, prefix, start=start, deleted=False, limit=count) if grouped else []
        return sorted([*folders, *first_by_path(view, files, count)], key=_path_of)

    return fetch_page_from(fetch, limit, _path_of)


def _path_of(entry: str | Revision) -> str:
    return entry if isinstance(entry, str) else entry.path


def list_folder(view: View, prefix: str, *, deleted: bool, start: str = "", limit: int) -> Page[Folder | Revision]:
    """Return the page that `list_children` gives, with a summary of each folder and the revision of each file."""
    prefix = Speller.of(view).prefix(prefix, deleted=deleted)
    page = list_children(view, prefix, deleted=deleted, start=start, limit=limit)
    below, entries = view.memories(prefix=prefix, deleted=deleted), []
    if folders := [path for path in page.items if path.endswith("/")]:
        on_page = below.filter(path__gte=folders[0], path__lt=folders[-1] + queries.LAST_CHARACTER)
        named = _in_subfolders(on_page, prefix).values_list("folder")
        summaries = named.annotate(Count("id"), Max("data_version"), gone=Count("id", filter=Q(op=Op.DELETE)))
        entries = [Folder(*row) for row in summaries.order_by("folder")]
    paths = page.items[len(folders) :]
    files = first_by_path(view, Q(path__in=paths), len(paths))
    prefetch_related_objects(files, "batch")
    return Page([*entries, *files], page.next)


def _in_subfolders(memories: QuerySet[Revision], prefix: str) -> QuerySet[Any]:
    """Return the memories that are in a subfolder of `prefix`, each annotated with that subfolder as `folder`."""
    slash = _first_slash(prefix)
    return memories.filter(GreaterThan(slash, 0)).annotate(folder=Left("path", slash + len(prefix)))


def _first_slash(prefix: str) -> StrIndex:
    """Return an expression for the position of a path's first slash after `prefix`, which is 0 if it has none."""
    return StrIndex(Substr("path", len(prefix) + 1), Value("/"))
