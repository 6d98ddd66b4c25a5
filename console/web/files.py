"""The file browser."""

from django.http import HttpResponse, HttpResponseBase

from console.downloads import zip_response
from console.web.pages import PAGE_SIZE, StorePage, store_page
from memory.ledger.reads import Folder, list_folder
from memory.ledger.views import ViewRequest


@store_page("files")
def files(page: StorePage) -> HttpResponse:
    prefix = page.text("prefix")
    prefix = f"{prefix.removesuffix('/')}/" if prefix else ""
    show_deleted = page.text("deleted") == "true"
    with page.reading() as view:
        listing = list_folder(view, prefix, deleted=show_deleted, after=page.text("after"), limit=2 * PAGE_SIZE)
        return page.render(
            "files.html",
            view=view,
            prefix=prefix,
            show_deleted=show_deleted,
            folders=[entry for entry in listing.items if isinstance(entry, Folder)],
            revisions=[entry for entry in listing.items if not isinstance(entry, Folder)],
            next=listing.next,
        )


@store_page("files")
def export(page: StorePage) -> HttpResponseBase:
    request = ViewRequest(page.version, include_legacy=True)
    return zip_response(page.store, request, by=page.caller, prefix=page.text("prefix"))
