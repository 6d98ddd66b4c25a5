"""Downloads that the API and the console both offer."""

import tempfile

from django.http import FileResponse

from memory.access.roles import Caller
from memory.ledger.exporting import export_zip
from memory.ledger.models import Store
from memory.ledger.views import View, ViewRequest


def zip_response(store: Store, request: ViewRequest, *, by: Caller, prefix: str) -> FileResponse:
    # Built whole before it is sent, so that a failure is an error and never a short archive.
    file = tempfile.TemporaryFile()
    view = export_zip(store, request, file, by=by, prefix=prefix)
    file.seek(0)
    name = f"{store.name}-{view.version}.zip"
    return FileResponse(file, as_attachment=True, filename=name, headers=view_headers(view))


def view_headers(view: View) -> dict[str, str]:
    return {"Pastview-Data-Version": str(view.version), "Pastview-Partial": str(view.partial).lower()}
