"""Saves a text from the console's editor, and merges it for the person if someone else has written meanwhile."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict, NotFound
from memory.ledger.batch import check_reason
from memory.ledger.models import Ref, Revision, Store
from memory.ledger.read import revisions
from memory.ledger.read.content import text_of
from memory.ledger.read.views import ViewRequest, open_view
from memory.ledger.write.requests import ChangeRequest
from memory.merging.inputs import MergeInput
from memory.merging.submit import WriteOutcome, submit
from memory.merging.three_way import MergeConflict, MergeResult, lock_heads, merge_all
from memory.text.encoding import decode, is_utf8
from memory.text.format.memory_file import without_block
from memory.text.merge.document import merge_documents
from memory.text.merge.lines import Merge, Overlap, newline_of
from memory.text.textarea import apply_typing


@dataclass(frozen=True)
class EditorState:
    """The text in the editor, and the revision that the person started from."""

    path: str
    base: Revision | None
    """None for a new memory."""
    base_text: bytes
    text: str
    encodings: Sequence[str] = ()
    """The store's encodings, for decoding `base_text`."""

    def typed(self, content: str) -> "EditorState":
        """Return the state with the text box's content, keeping the line ends of the original text."""
        return replace(self, text=apply_typing(_editable(self.base_text, self.encodings), content))


@dataclass(frozen=True)
class StaleEdit:
    """An edit that was not saved, because the memory changed while the person was typing."""

    carried: EditorState
    """The typed changes, merged into the current text at the current path. It has no base if the memory is gone."""
    overlaps: list[Overlap]
    """The places where both changed the same lines. `carried` has the person's lines there."""


def _editable(text: bytes, encodings: Sequence[str]) -> str:
    return text.decode() if is_utf8(text) else without_block(decode(text, encodings).text)


def new_memory(path: str) -> EditorState:
    return EditorState(path, None, b"", "")


def start_editing(ref: Ref, path: str, version: int | None = None, *, by: Caller) -> EditorState:
    with open_view(ref, by, ViewRequest(version, include_legacy=True)) as view:
        return _state_at(ref.store, revisions.find_memory(view, path))


def _state_at(store: Store, base: Revision) -> EditorState:
    text = text_of(base)
    return EditorState(base.path, base, text, _editable(text, store.encodings), store.encodings)


def save(ref: Ref, state: EditorState, *, by: Caller, reason: str) -> WriteOutcome | StaleEdit:
    """Write the typed text, following the memory if it was renamed.

    If its text has changed meanwhile, nothing is written, and the merged text is returned for the person to check.
    """
    by.require(Permission.WRITE)
    check_reason(reason)
    if state.base is None:
        return _create(ref, state, by, reason)
    result = _merge_with_head(ref, state, state.base, by)
    if result.is_noop and result.head:
        # The text is there already, as when the form was sent twice.
        return WriteOutcome(result.head.data_version)
    if result.conflict or result.current != state.base_text:
        return _stale_edit(state, result, keep_both=False)
    write = ChangeRequest("put", state.path, state.text.encode(), src_version=state.base.data_version)
    return submit(ref, [write], by=by, message=reason)


def keep_both(ref: Ref, started_from: int, content: str, *, by: Caller) -> tuple[EditorState, StaleEdit]:
    """Merge the typed text again, keeping both sides of each overlap, the other writer's first. Nothing is written.

    `started_from` is the id of the revision that the person started from. Return the editor's state on that revision,
    and the merge.
    """
    by.require(Permission.WRITE)
    with open_view(ref, by) as view:
        base = revisions.revision_by_id(view, started_from)
        state = _state_at(ref.store, base).typed(content)
    return state, _stale_edit(state, _merge_with_head(ref, state, base, by), keep_both=True)


def _create(ref: Ref, state: EditorState, by: Caller, reason: str) -> WriteOutcome:
    text = state.text.encode()
    try:
        return submit(ref, [ChangeRequest("put", state.path, text, expected_absent=True)], by=by, message=reason)
    except Conflict:
        with suppress(NotFound):
            current = start_editing(ref, state.path, by=by)
            # The text is there already, as when the form was sent twice.
            if current.base and current.base_text == text:
                return WriteOutcome(current.base.data_version)
        raise


def _merge_with_head(ref: Ref, state: EditorState, base: Revision, by: Caller) -> MergeResult:
    """Merge the typed text with the memory's head, as for any stale write."""
    proposed = MergeInput(base.path, base.path, base.memory_id, base.data_version, state.base_text, state.text.encode())
    by.require_writable(base.path)
    with lock_heads(ref, [proposed]) as (_, heads):
        return merge_all([proposed], heads, by.writable)[0]


def _stale_edit(state: EditorState, result: MergeResult, *, keep_both: bool) -> StaleEdit:
    if result.current is None or result.conflict == MergeConflict.MOVED:
        return StaleEdit(EditorState(state.path, None, b"", state.text), [])
    # Texts in other encodings are merged too, since saving converts them anyway.
    base, current = (_editable(text, state.encodings) for text in (state.base_text, result.current))
    merged = result.merge or merge_documents(base, current, state.text)
    text, overlaps = (_with_both_sides(merged), []) if keep_both else (merged.text, merged.overlaps)
    return StaleEdit(EditorState(result.path, result.head, result.current, text, state.encodings), overlaps)


def _with_both_sides(merged: Merge) -> str:
    newline, parts = newline_of(merged.text), []
    for piece in merged.pieces:
        if isinstance(piece, Overlap):
            unended = piece.ours and not piece.ours.endswith(("\n", "\r"))
            parts += [piece.ours, newline if unended else "", piece.theirs]
        else:
            parts.append(piece)
    return "".join(parts)
