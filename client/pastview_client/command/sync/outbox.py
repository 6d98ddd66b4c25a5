"""Chooses what the next request sends: first what hooks have recorded, in its order, and then the other changes."""

import json
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pastview_client.command.sync import swaps
from pastview_client.command.sync.evidence import iso_time
from pastview_client.command.sync.folder import Changes, excludes_of, read
from pastview_client.command.sync.journal import Snapshot
from pastview_client.command.sync.listing import digest
from pastview_client.command.sync.state import Edit, State

_EDITS_A_REQUEST, _BYTES_A_REQUEST = 500, 8 * 1024 * 1024


@dataclass
class Pending:
    """Changes that are to be sent, and the session that made them, if that is known."""

    edited: dict[str, float]
    """The times of the new and changed files, by path."""
    gone: list[str]
    read: Callable[[str], bytes | None]
    session: str | None = None
    call: str = ""
    recorded_at: float | None = None
    """The time of the hook that found the changes, if one did."""


def pending_in_folder(root: Path, changes: Changes, may_send: Callable[[str], bool]) -> Pending:
    edited = {path: time for path, time in changes.edited.items() if may_send(path)}
    return Pending(edited, list(filter(may_send, changes.gone)), lambda path: read(root, path))


def pending_in_journal(state: State, changes: Changes, refused: dict[str, str]) -> Pending | None:
    """Return the oldest hook's changes that can be sent, and drop the snapshots before them that can't.

    A snapshot can be sent only while its file's base is the text that it started from, so it is dropped if a pull has
    changed the base. That loses no text, since the folder's files are compared afterwards.
    """
    chosen, dropped, gone = dict[str, Snapshot](), [], set(changes.gone)
    snapshots = [snapshot for snapshot in state.journal.snapshots() if not state.file(snapshot.path).proposal]
    is_excluded, first = excludes_of(state.link), None
    for snapshot in snapshots:
        path = snapshot.path
        if first and snapshot.at != first.at:
            break
        # A delete is sent only while the file is gone, since only that was checked by the guard against loss.
        undone = snapshot.after is None and path not in gone
        if snapshot.before != state.file(path).sha256 or undone or path in refused or is_excluded(path):
            dropped.append(snapshot)
        elif snapshot.session == (first := first or snapshot).session:
            chosen[path] = snapshot
    state.journal.remove_snapshots(dropped)
    if first is None:
        return None
    return Pending(
        {path: snapshot.edited_at for path, snapshot in chosen.items() if snapshot.after},
        [path for path, snapshot in chosen.items() if not snapshot.after],
        lambda path: state.journal.text_of(chosen[path]),
        first.session,
        first.call,
        first.at,
    )


def edits_for(state: State, pending: Pending) -> list[Edit]:
    """Return as many of the changes as one request takes."""
    edits, gone, size = list[Edit](), pending.gone, 0
    for path in sorted(pending.edited):
        if len(edits) == _EDITS_A_REQUEST or size > _BYTES_A_REQUEST:
            # The deletes wait, since they may be the other halves of renames.
            gone = []
            break
        if (text := pending.read(path)) is not None:
            source = _renamed_from(state, path, text, gone)
            gone = [other for other in gone if other != source]
            edits.append(_edit(state, source, path, text, pending.edited[path]))
            size += len(text) + len(edits[-1].base or b"")
    for path in gone[: _EDITS_A_REQUEST - len(edits)]:
        if size <= _BYTES_A_REQUEST:
            edits.insert(0, _edit(state, path, path, None, pending.recorded_at))
            size += len(edits[0].base or b"")
    return [
        replace(edit, session=pending.session, call=pending.call, recorded_at=pending.recorded_at) for edit in edits
    ]


def remove_snapshots_of(state: State, edits: list[Edit]) -> None:
    sent = {(edit.recorded_at, path) for edit in edits for path in (edit.path, edit.to)}
    state.journal.remove_snapshots(each for each in state.journal.snapshots() if (each.at, each.path) in sent)


def request_sizes(events: list[dict[str, Any]], edits: list[Edit]) -> list[int]:
    """Return how many bytes each event and each edit takes in a request."""
    return [len(json.dumps(item)) for item in [*events, *(edit_as_json(edit, "") for edit in edits)]]


def edit_as_json(edit: Edit, prefix: str) -> dict[str, object]:
    base, text = (None if data is None else b64encode(data).decode() for data in (edit.base, edit.text))
    edited_at = iso_time(edit.edited_at) if edit.edited_at else None
    paths = {"path": prefix + edit.path, "to": prefix + edit.to}
    names = {"id": edit.id, "memory": edit.memory, "data_version": edit.version}
    maker = {"session": edit.session, "call": edit.call}
    return {**names, **paths, **maker, "base": base, "text": text, "edited_at": edited_at}


def _renamed_from(state: State, path: str, text: bytes, gone: list[str]) -> str:
    """Return the path of a vanished file that had the same text as this new file, or else the file's own path."""
    is_new, text_hash = state.file(path).sha256 is None, digest(text)
    return next((other for other in gone if is_new and text and state.files[other].sha256 == text_hash), path)


def _edit(state: State, path: str, to: str, text: bytes | None, edited_at: float | None) -> Edit:
    file = state.file(path)
    return Edit(swaps.new_id(), path, to, state.base(path), text, file.memory, file.version, edited_at)
