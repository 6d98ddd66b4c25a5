"""The delete preview, and the delete."""

from django.http import HttpResponse

from console.errors import status_of
from console.web.diffs import file_diff
from console.web.pages import StorePage, store_page
from memory.access.roles import Permission
from memory.errors import Conflict, InvalidInput, LimitExceeded, PastviewError
from memory.ledger import reads
from memory.ledger.views import open_view
from memory.ledger.writes import Change, check_reason, write_batch


@store_page("files")
def delete(page: StorePage) -> HttpResponse:
    page.caller.require(Permission.WRITE)
    path, form = page.text("path"), page.request.POST
    error: PastviewError | None = None
    if page.request.method == "POST":
        change = Change("delete", path, expected_sha256=form.get("sha256", ""))
        try:
            version = write_batch(page.store, [change], by=page.caller, message=check_reason(form.get("reason", "")))
            return page.done(f"Deleted {path}.", version)
        except Conflict as refusal:
            error = Conflict(f"Nothing was deleted, and this preview is fresh. {refusal.detail}")
        except (InvalidInput, LimitExceeded) as refusal:
            error = refusal
    with open_view(page.store, page.caller) as view:
        revision = reads.find_holder(view, path)
        return page.render(
            "delete.html",
            status=status_of(error) if error else 200,
            revision=revision,
            diff=file_diff(revision, None),
            reason=form.get("reason", ""),
            error=error,
        )
