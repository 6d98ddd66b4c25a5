"""The file browser with its folder tree, the dialog that finds a file by name, and the download of a folder."""

from dataclasses import dataclass
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

from django import forms
from django.http import HttpResponse, HttpResponseBase
from django.utils.translation import gettext_lazy as _

from console.exports.archive import zip_response
from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.forms.base import QueryForm
from console.web.forms.fields import ChoiceField, ConditionsField, TextField
from memory.db.pagination import Page
from memory.ledger.read import listing
from memory.ledger.read.listing import Folder, ListStatus, list_children
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View
from memory.search.query.list_by_field import field_filter, open_view_for
from memory.text.paths import folders_of

_JUMPS = 12
_STATUSES = {
    ListStatus.ACTIVE: _("Live"),
    ListStatus.ANY: _("Live or deleted"),
    ListStatus.DELETED: _("Deleted"),
    ListStatus.LEGACY: _("Legacy"),
    ListStatus.PROBLEM: _("With a problem"),
}


class FilesForm(QueryForm):
    name = TextField(_("Name"), {"id": "name"}, widget=forms.SearchInput)
    field = ConditionsField()
    status = ChoiceField(_("Status"), _STATUSES)
    layout = ChoiceField(_("Show"), {"folders": _("By folder"), "list": _("As one list")})


@console_view(Target.REF, "files", versioned=True)
def files(page: StoreContext) -> HttpResponse:
    prefix = f"{page.text('prefix').removesuffix('/')}/" if page.text("prefix") else ""
    form = page.form(FilesForm)
    context: dict[str, Any] = {"form": form, "prefix": prefix}
    with page.form_errors():
        if data := form.valid_data():
            context |= _listing(page, prefix, data)
    return page.render("memories/files.html", fragment="memories/partials/files_swap.html", **context)


def _listing(page: StoreContext, prefix: str, data: SimpleNamespace) -> dict[str, Any]:
    filtered = bool(data.name or data.field or data.status not in (ListStatus.ACTIVE, ListStatus.ANY))
    after = page.text("after")
    with open_view_for(data.field, page.ref, page.caller, page.view_request) as view:
        prefix = Speller.of(view).prefix(prefix, deleted=data.status != ListStatus.ACTIVE)
        if filtered or data.layout == "list":
            selected = listing.listing_filter(view, prefix=prefix, status=data.status, name=data.name)
            entries: Page[Any] = listing.list_revisions(
                view, selected & field_filter(data.field), after=after, limit=PAGE_SIZE
            )
        else:
            deleted = data.status == ListStatus.ANY
            entries = listing.list_folder(view, prefix, deleted=deleted, start=after, limit=PAGE_SIZE)
        hides_deleted = data.status == ListStatus.ACTIVE and not entries.items
        return {
            "deleted_count": _count_deleted(view, prefix, data) if hides_deleted else 0,
            "prefix": prefix,
            "filtered": filtered,
            "tree": None if page.wants_fragment else tree_to(view, prefix),
            "has_erased": page.past and view.erased().filter(path__startswith=prefix).exists(),
            "folders": [entry for entry in entries.items if isinstance(entry, Folder)],
            "revisions": [entry for entry in entries.items if not isinstance(entry, Folder)],
            "next": entries.next,
        }


def _count_deleted(view: View, prefix: str, data: SimpleNamespace) -> int:
    selected = listing.listing_filter(view, prefix=prefix, status=ListStatus.DELETED, name=data.name)
    return view.at_paths().filter(selected, field_filter(data.field)).count()


@console_view(Target.REF, "files", versioned=True)
def jump(page: StoreContext) -> HttpResponse:
    name = page.text("name").strip()
    with page.reading() as view:
        matches = listing.best_named(view, name, limit=_JUMPS) if name else []
    return page.render("memories/partials/jumps.html", revisions=matches, name=name)


@console_view(Target.REF, "files", versioned=True)
def export(page: StoreContext) -> HttpResponseBase:
    return zip_response(page.ref, page.view_request, by=page.caller, prefix=page.text("prefix"))


@dataclass(frozen=True)
class TreeLevel:
    prefix: str
    nodes: list[tuple[str, "TreeLevel | None"]]
    """Each path, with the level below it if it is an open folder. An empty path stands for names that are left out."""
    next: str | None


def tree_to(view: View, path: str) -> TreeLevel:
    """Return the tree with every folder above `path` open. `path` is a file, or a folder with its final slash."""
    prefixes = ["", *(f"{folder}/" for folder in folders_of(path))]
    below = _level(view, prefixes[-1], path, None)
    for prefix, child in reversed(list(pairwise(prefixes))):
        below = _level(view, prefix, child, below)
    return below


def _level(view: View, prefix: str, child: str, below: TreeLevel | None) -> TreeLevel:
    """Return the entries of one folder. If `child` is not on their first page, skip ahead to it."""
    children = list_children(view, prefix, limit=PAGE_SIZE)
    paths = children.items
    if children.next and child not in (prefix, *paths):
        kept = [] if below else [path for path in paths if path.endswith("/")]
        children = list_children(view, prefix, start=child, limit=PAGE_SIZE)
        paths = [*kept, "", *children.items]
    return TreeLevel(prefix, [(path, below if path == child else None) for path in paths], children.next)


@console_view(Target.REF, "files", versioned=True)
def tree(page: StoreContext) -> HttpResponse:
    with page.reading() as view:
        children = list_children(view, page.text("prefix"), start=page.text("after"), limit=PAGE_SIZE)
    level = TreeLevel(page.text("prefix"), [(path, None) for path in children.items], children.next)
    return page.render("memories/partials/tree_level.html", level=level)
