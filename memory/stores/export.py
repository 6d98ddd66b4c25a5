"""Exports a store's memories at one version as plain files, to a directory or a zip archive."""

import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from memory.access import audit
from memory.access.roles import Caller
from memory.core.errors import InvalidInput
from memory.ledger.models import Ref, Revision, Store
from memory.ledger.progress import Progress, Work, in_chunks, no_progress, published
from memory.ledger.read.content import require_kept, texts_of
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View, ViewRequest, open_view
from memory.ledger.stores import make_empty_directory
from memory.text import versions
from memory.text.encoding import printable
from memory.text.paths import check_prefix

_TEXTS_AT_ONCE = 200
_ZIP_YEARS = range(1980, 2108)


def export_directory(
    store: Store, request: ViewRequest, target: Path, *, by: Caller, prefix: str = "", progress: Progress = no_progress
) -> tuple[View, int]:
    """Write the files into an empty directory. Return the view and the number of files."""
    with open_view(store.main, by, request) as view:
        prefix = Speller.of(view).prefix(prefix)
        revisions = _exportable(view, prefix)
        target = make_empty_directory(target)
        for done, (revision, text) in enumerate(_with_texts(revisions), 1):
            path = target / revision.path
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as file:
                    file.write(text)
                os.utime(path, (revision.data_version / 1000,) * 2)
            except OSError as error:
                detail = f"{path} can't be written, so the export is incomplete: {error.strerror}."
                raise InvalidInput(detail) from error
            progress(done, len(revisions))
    _audit(view, by, prefix, len(revisions), directory=printable(str(target)))
    return view, len(revisions)


def export_zip(ref: Ref, request: ViewRequest, target: IO[bytes], *, by: Caller, prefix: str = "") -> View:
    with (
        open_view(ref, by, request) as view,
        zipfile.ZipFile(target, "w") as archive,
        published(ref.store, Work.EXPORT) as report,
    ):
        prefix = Speller.of(view).prefix(prefix)
        revisions = _exportable(view, prefix)
        for done, (revision, text) in enumerate(_with_texts(revisions), 1):
            member = zipfile.ZipInfo(revision.path)
            if (moment := versions.to_time(revision.data_version)).year in _ZIP_YEARS:
                member.date_time = moment.timetuple()[:6]
            archive.writestr(member, text, zipfile.ZIP_DEFLATED)
            report(done, len(revisions))
    _audit(view, by, prefix, len(revisions))
    return view


def _exportable(view: View, prefix: str) -> list[Revision]:
    """Return the revisions to export. Raise if a text is erased, since a partial export would look complete."""
    revisions = list(view.memories(prefix=check_prefix(prefix)).order_by("path"))
    for revision in revisions:
        require_kept(revision)
    return revisions


def _with_texts(revisions: list[Revision]) -> Iterator[tuple[Revision, bytes]]:
    for chunk in in_chunks(revisions, _TEXTS_AT_ONCE):
        texts = texts_of(chunk)
        yield from ((revision, texts[revision.id]) for revision in chunk)


def _audit(view: View, by: Caller, prefix: str, files: int, **more: str) -> None:
    audit.note(
        audit.Action.EXPORT, by, view.store.id, exported_version=view.version, prefix=prefix, files=files, **more
    )
