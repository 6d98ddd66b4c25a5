"""Finds the texts that a task's writes started from, some of which may have been forgotten since."""

from collections.abc import Collection
from typing import NamedTuple

from memory.ledger.models import Derivation, Revision
from memory.ledger.read.content import text_of
from memory.ledger.read.overlay import Entry, OverlayView
from memory.ledger.refs import revisions_of
from memory.tasks.models import Task, TaskWrite


class Bases(NamedTuple):
    texts: dict[str, tuple[Entry, bytes]]
    """The entries and their texts, by path."""
    lost: set[str]
    """The paths whose text was erased and has no substitute. `texts` has an empty one for each."""


def bases_in(task: Task, overlay: OverlayView, paths: Collection[str]) -> Bases:
    """Return the live texts at `paths`, with a substitute for each that was erased.

    A memory that was forgotten whole is left out, since the task's writes to it were erased too. A text that contained
    a forgotten phrase is replaced by its redacted copy, since the task's own texts were redacted in the same way.
    """
    erased = {
        path: entry
        for path, entry in overlay.at_paths(paths).items()
        if isinstance(entry, Revision) and entry.erasure and not entry.deleted
    }
    bases = Bases(overlay.live_texts([path for path in paths if path not in erased]), set())
    emptied = TaskWrite.objects.filter(task=task, op="delete", text=b"")
    for path, revision in erased.items():
        if not emptied.filter(memory_id=revision.memory_id).exists():
            copy = _redacted_copy(task, revision)
            bases.texts[path] = revision, text_of(copy) if copy else b""
            if copy is None:
                bases.lost.add(path)
    return bases


def _redacted_copy(task: Task, revision: Revision) -> Revision | None:
    """Follow the redactions of `revision` to one that is still readable, or return None."""
    copy: Revision | None = revision
    while copy and copy.erasure:
        redactions = Derivation.objects.filter(kind=Derivation.Kind.REDACTED, source=copy).values("revision")
        copy = revisions_of(task.ref).filter(id__in=redactions).first()
    return copy
