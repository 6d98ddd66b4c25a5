"""Downloads the memories of a view as a zip archive."""

from django.http import FileResponse

from console.exports.files import attachment, scratch_file
from memory.access.roles import Caller
from memory.ledger.models import Ref
from memory.ledger.read.views import View, ViewRequest
from memory.stores.export import export_zip


def zip_response(ref: Ref, request: ViewRequest, *, by: Caller, prefix: str) -> FileResponse:
    file = scratch_file()
    view = export_zip(ref, request, file, by=by, prefix=prefix)
    return attachment(file, f"{ref.store.name}-{view.version}.zip", "application/zip", view_headers(view))


def view_headers(view: View) -> dict[str, str]:
    return {"Pastview-Data-Version": str(view.version), "Pastview-Partial": str(view.partial).lower()}
