"""The file browser, and the quick jump."""

from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.utils.translation import gettext_lazy as _

from console.exports.archive import zip_response
from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.memories.tree import tree_to
from memory.core.errors import InvalidInput, LimitExceeded
from memory.ledger.read import listing
from memory.ledger.read.listing import Folder, ListStatus
from memory.ledger.read.spelling import Speller
from memory.search.query.list_by_field import open_view_for, with_fields

_JUMPS = 12
_STATUSES = {
    ListStatus.ACTIVE: _("Live"),
    ListStatus.ANY: _("Live or deleted"),
    ListStatus.DELETED: _("Deleted"),
    ListStatus.LEGACY: _("Legacy"),
    ListStatus.PROBLEM: _("With a problem"),
}


@console_view(Target.REF, "files", versioned=True)
def files(page: StoreContext) -> HttpResponse:
    prefix = f"{page.text('prefix').removesuffix('/')}/" if page.text("prefix") else ""
    name, status, after = page.text("name").strip(), page.choice("status", _STATUSES), page.text("after")
    fields = [condition for condition in page.request.GET.getlist("field") if condition.strip()]
    filtered = bool(name or fields or status not in (ListStatus.ACTIVE, ListStatus.ANY))
    flat = filtered or page.choice("layout", ["folders", "list"]) == "list"
    context: dict[str, Any] = {
        "prefix": prefix,
        "name": name,
        "filtered": filtered,
        "fields": [*fields, ""],
        "statuses": _STATUSES,
    }
    try:
        with open_view_for(fields, page.ref, page.caller, page.view_request) as view:
            context["prefix"] = prefix = Speller.of(view).prefix(prefix, deleted=status != ListStatus.ACTIVE)
            context["tree"] = None if page.wants_fragment else tree_to(view, prefix)
            context["has_erased"] = page.past and view.erased().filter(path__startswith=prefix).exists()
            if flat:
                found = with_fields(listing.select_memories(view, prefix=prefix, status=status, name=name), fields)
                listed = listing.list_revisions(found, after=after, limit=PAGE_SIZE)
                context |= {"revisions": listed.items, "next": listed.next}
            else:
                deleted = status == ListStatus.ANY
                entries = listing.list_folder(view, prefix, deleted=deleted, start=after, limit=PAGE_SIZE)
                context["folders"] = [entry for entry in entries.items if isinstance(entry, Folder)]
                context["revisions"] = [entry for entry in entries.items if not isinstance(entry, Folder)]
                context["next"] = entries.next
    except (InvalidInput, LimitExceeded) as refusal:
        return page.render(
            "memories/files.html", fragment="memories/partials/files_swap.html", error=refusal, **context
        )
    return page.render("memories/files.html", fragment="memories/partials/files_swap.html", **context)


@console_view(Target.REF, "files", versioned=True)
def jump(page: StoreContext) -> HttpResponse:
    name = page.text("name").strip()
    with page.reading() as view:
        found = listing.best_named(listing.select_memories(view, name=name), name, limit=_JUMPS) if name else []
    return page.render("memories/partials/jumps.html", revisions=found, name=name)


@console_view(Target.REF, "files", versioned=True)
def export(page: StoreContext) -> HttpResponseBase:
    return zip_response(page.ref, page.view_request, by=page.caller, prefix=page.text("prefix"))
