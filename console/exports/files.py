"""Sending a file that is built first, and writing the formats that several downloads share."""

import csv
import json
import tempfile
from collections.abc import Iterable, Sequence
from typing import IO, Any

from django.http import FileResponse

from memory.text.encoding import printable

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def scratch_file() -> IO[bytes]:
    """A download is built whole before it is sent, so that a failure is an error and never a short file."""
    return tempfile.TemporaryFile()


def attachment(file: IO[bytes], name: str, content_type: str, headers: dict[str, str] | None = None) -> FileResponse:
    """The response closes the file."""
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename=name, content_type=content_type, headers=headers)


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()


class _Encoder:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def write(self, text: str) -> None:
        self._file.write(text.encode())


def csv_attachment(name: str, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> FileResponse:
    file = scratch_file()
    # Without the mark, spreadsheets take UTF-8 for the local code page.
    file.write("\ufeff".encode())
    writer = csv.DictWriter(_Encoder(file), columns, extrasaction="ignore", quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows({column: _as_text(value) for column, value in row.items()} for row in rows)
    return attachment(file, name, "text/csv; charset=utf-8")


def _as_text(value: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula."""
    if not isinstance(value, str):
        return value
    return printable(f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value)
