"""Builds downloads, and writes the formats that several of them share."""

import codecs
import csv
import json
import tempfile
from collections.abc import Iterable, Sequence
from typing import IO, Any

from django.http import FileResponse

from memory.text.encoding import printable

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def scratch_file() -> IO[bytes]:
    """Return a temporary file to build a download in, so that a failure gives an error and never a truncated file."""
    return tempfile.TemporaryFile()


def attachment(file: IO[bytes], name: str, content_type: str, headers: dict[str, str] | None = None) -> FileResponse:
    """Return a response that sends the file from its start, and then closes it."""
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename=name, content_type=content_type, headers=headers)


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()


def csv_attachment(name: str, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> FileResponse:
    file = scratch_file()
    # Without the byte order mark that utf-8-sig writes, spreadsheets would read the file in the local code page.
    writer = csv.DictWriter(codecs.getwriter("utf-8-sig")(file), columns, extrasaction="ignore", quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows({column: _escape_formula(value) for column, value in row.items()} for row in rows)
    return attachment(file, name, "text/csv; charset=utf-8")


def _escape_formula(value: Any) -> Any:
    """Put an apostrophe before text that starts like a formula, which a spreadsheet would otherwise run."""
    if not isinstance(value, str):
        return value
    return printable(f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value)
