"""The queue in which hooks leave a folder's session events and edits, and from which a pass of sync sends them.

It is a database of its own, because a pass keeps the folder's state locked while it waits for the server. Hooks use
this module, so it imports only what loads quickly.
"""

from __future__ import annotations

import json
import os
import sqlite3
import time

from pastview_client.command.processes import has_exited

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    Event = dict[str, Any]
    """An event as the API takes it, except that `at` is a Unix time and its paths are those in the folder."""

# A call whose agent was killed never ends, and not every agent's process can be looked up.
_ABANDONED_SECONDS = 15 * 60
_SCHEMA = """
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS event (id UNIQUE, at, json);
    CREATE TABLE IF NOT EXISTS snapshot (id UNIQUE, at, session, call, path, stamp, before, after, edited_at, text);
    CREATE TABLE IF NOT EXISTS call (id, session, path, started_at, by_subagent, process);
"""


class Call:
    """A running tool call that can write to the folder. Without a `path` it can write any file, as a shell can."""

    def __init__(
        self, id: str, session: str, path: str | None, started_at: float, by_subagent: bool, process: str
    ) -> None:
        self.id, self.session, self.path, self.started_at = id, session, path, started_at
        self.by_subagent, self.process = by_subagent, process

    def can_write(self, path: str) -> bool:
        return self.path in (None, path)


class Snapshot:
    """A changed file as a hook found it. The journal keeps its text."""

    id: str
    at: float
    """The time of the hook. It is the same for all that one hook recorded."""
    session: str | None
    """The session that changed the file, or None if the change can't be tied to one."""
    call: str
    path: str
    stamp: str
    before: str | None
    """The hash of the file's previous snapshot or else of its base, or None for a new file."""
    after: str | None
    """The hash of its text, or None if it is gone."""
    edited_at: float

    def __init__(self, **fields: object) -> None:
        vars(self).update(fields)


_SNAPSHOT_COLUMNS = ", ".join(Snapshot.__annotations__)


def journal_file(state_file: str) -> str:
    return f"{os.path.splitext(state_file)[0]}.journal"


class Journal:
    """A folder's journal. Each change is committed at once, except that `with journal:` is one transaction."""

    def __init__(self, file: str, timeout: float) -> None:
        self._db = sqlite3.connect(file, timeout=timeout, isolation_level=None)
        self._db.executescript(_SCHEMA)

    def __enter__(self) -> None:
        self._db.execute("BEGIN IMMEDIATE")

    def __exit__(self, error_type: object, *details: object) -> None:
        self._db.execute("ROLLBACK" if error_type else "COMMIT")

    def add_event(self, event: Event) -> None:
        self._db.execute("INSERT INTO event VALUES (?, ?, ?)", [event["id"], event["at"], json.dumps(event)])

    def events(self, until: float | None = None, limit: int = -1) -> list[Event]:
        statement = "SELECT json FROM event WHERE at <= coalesce(?, at) ORDER BY rowid LIMIT ?"
        rows = self._db.execute(statement, [until, limit])
        return [json.loads(text) for (text,) in rows]

    def count_events(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM event").fetchone()[0])

    def remove_events(self, events: Iterable[Event]) -> None:
        self._remove("event", [event["id"] for event in events])

    def withhold_content(self) -> None:
        """Remove the prompts, inputs and results from the waiting events."""
        with self:
            events = self.events()
            self._db.execute("DELETE FROM event")
            for event in events:
                self.add_event(without_content(event))

    def add_snapshot(self, snapshot: Snapshot, text: bytes | None) -> None:
        values = [*(getattr(snapshot, name) for name in Snapshot.__annotations__), text]
        marks = ", ".join("?" * len(values))
        self._db.execute(f"INSERT INTO snapshot ({_SNAPSHOT_COLUMNS}, text) VALUES ({marks})", values)

    def snapshots(self) -> list[Snapshot]:
        rows = self._db.execute(f"SELECT {_SNAPSHOT_COLUMNS} FROM snapshot ORDER BY rowid")
        return [Snapshot(**dict(zip(Snapshot.__annotations__, row, strict=True))) for row in rows]

    def text_of(self, snapshot: Snapshot) -> bytes | None:
        text: bytes | None = self._db.execute("SELECT text FROM snapshot WHERE id = ?", [snapshot.id]).fetchone()[0]
        return text

    def remove_snapshots(self, snapshots: Iterable[Snapshot]) -> None:
        self._remove("snapshot", [snapshot.id for snapshot in snapshots])

    def start_call(self, call: Call) -> None:
        self._db.execute("DELETE FROM call WHERE started_at < ?", [call.started_at - _ABANDONED_SECONDS])
        values = [call.id, call.session, call.path, call.started_at, call.by_subagent, call.process]
        self._db.execute("INSERT INTO call VALUES (?, ?, ?, ?, ?, ?)", values)

    def running_calls(self, within: float = _ABANDONED_SECONDS) -> list[Call]:
        """Return the calls that began in the last `within` seconds, have not ended, and whose agent is alive."""
        rows = self._db.execute("SELECT * FROM call WHERE started_at > ?", [time.time() - within])
        calls = [Call(*row) for row in rows]
        return [call for call in calls if not has_exited(call.process)]

    def end_call(self, session: str, call_id: str) -> None:
        self._db.execute("DELETE FROM call WHERE session = ? AND id = ?", [session, call_id])

    def end_calls(self, session: str, *, except_subagents: bool) -> None:
        self._db.execute("DELETE FROM call WHERE session = ? AND NOT (by_subagent AND ?)", [session, except_subagents])

    def clear(self) -> None:
        self._db.executescript("BEGIN; DELETE FROM event; DELETE FROM snapshot; DELETE FROM call; COMMIT;")

    def close(self) -> None:
        self._db.close()

    def _remove(self, table: str, ids: list[str]) -> None:
        if ids:
            with self:
                self._db.executemany(f"DELETE FROM {table} WHERE id = ?", [[key] for key in ids])


def without_content(event: Event) -> Event:
    """Return the event without its prompt, or without its tool's input and result."""
    if event["kind"] not in ("prompt", "tool"):
        return event
    return {key: value for key, value in event.items() if key not in ("text", "result")} | {"withheld": True}
