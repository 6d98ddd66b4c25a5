"""Saving a text that a person typed, and carrying it over when someone else has written meanwhile."""

from dataclasses import dataclass

from memory.access.roles import Caller
from memory.errors import Conflict, NotFound
from memory.ledger import reads
from memory.ledger.models import Revision, Store
from memory.ledger.texts import text_of
from memory.ledger.views import ViewRequest, open_view
from memory.ledger.writes import check_reason
from memory.merging.candidates import Write
from memory.merging.submitting import Outcome
from memory.merging.writing import submit
from memory.text.encoding import decode, is_utf8
from memory.text.memory_file import without_block
from memory.text.merge import Overlap, merge
from memory.text.typed import apply_typing


@dataclass(frozen=True)
class Typing:
    path: str
    base: Revision | None
    """None for a new memory."""
    base_text: bytes
    text: str

    def typed(self, content: str) -> "Typing":
        return Typing(self.path, self.base, self.base_text, apply_typing(_editable(self.base_text), content))


@dataclass(frozen=True)
class Overtaken:
    """Typing whose base is no longer the head."""

    carried: Typing
    """On top of today's text. Where the two overlap, the typed lines win."""
    overlaps: list[Overlap]


def _editable(text: bytes) -> str:
    return text.decode() if is_utf8(text) else without_block(decode(text).text)


def new_memory(path: str) -> Typing:
    return Typing(path, None, b"", "")


def start_editing(store: Store, path: str, version: int | None = None, *, by: Caller) -> Typing:
    with open_view(store, by, ViewRequest(version, include_legacy=True)) as view:
        base = reads.find_memory(view, path)
        text = text_of(base)
    return Typing(path, base, text, _editable(text))


def save(store: Store, typing: Typing, *, by: Caller, reason: str) -> Outcome | Overtaken:
    """How the write went, or else what to show the person, with nothing written."""
    base, text = typing.base, typing.text.encode()
    change = Write(
        "put", typing.path, text, expected_sha256=base.sha256 if base else None, expected_absent=base is None
    )
    try:
        return submit(store, [change], by=by, message=check_reason(reason))
    except Conflict:
        current = _current(store, typing.path, by)
        # A form that was sent twice finds its own text.
        if current.base and current.base_text == text:
            return Outcome(current.base.data_version)
        if base is None or (current.base and current.base.sha256 == base.sha256):
            raise
        if current.base and current.base.memory_id != base.memory_id:
            current = new_memory(typing.path)
        result = merge(_editable(typing.base_text), current.text, typing.text) if current.base else None
        carried = Typing(typing.path, current.base, current.base_text, result.text if result else typing.text)
        return Overtaken(carried, result.overlaps if result else [])


def _current(store: Store, path: str, by: Caller) -> Typing:
    try:
        return start_editing(store, path, by=by)
    except NotFound:
        return new_memory(path)
