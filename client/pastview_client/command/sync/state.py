"""What the command knows about one synced folder. It is a SQLite database, so that a crash leaves it consistent."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, astuple, dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from pastview_client.command.settings import state_folder
from pastview_client.command.sync.journal import Journal, journal_file
from pastview_client.command.sync.listing import digest
from pastview_client.errors import PastviewError, Unavailable

_LOCK_SECONDS = 60


@dataclass
class Link:
    """A folder's link to a store, and the progress of its sync."""

    folder: str = ""
    url: str = ""
    store: str = ""
    prefix: str | None = None
    agent: str = ""
    """The agent program whose hooks sync the folder, if any."""
    after: int | None = None
    """The version up to which all changes are applied or noted. None before the first sync."""
    forgetting: int = 0
    """The server's number for the last forgetting that was applied here."""
    must_forget: bool = False
    """The server has forgotten something that is still to be removed here."""
    rules: dict[str, Any] = field(default_factory=dict)
    """The store's settings for which files are memories."""
    excluded: list[str] = field(default_factory=list)
    """The paths that those settings excluded in the last pass, so that hooks can skip them without the patterns."""
    inode: int = 0
    """The folder's inode. Another one means that the folder was replaced."""
    paused: bool = False
    """Files have vanished, and someone must confirm that they are deleted."""
    synced_at: float | None = None
    error: str = ""
    problems: dict[str, str] = field(default_factory=dict)
    """By path, why a file could not be synced in the last pass."""


@dataclass
class Tracked:
    """One file. Its *base* is the text that it last had in common with the server, which a local edit starts from."""

    path: str
    sha256: str | None = None
    """The hash of the base, or None if there is none."""
    memory: str | None = None
    version: int | None = None
    change: int | None = None
    """The id of the proposed change that has the base, if any. Otherwise `memory` and `version` identify the base."""
    proposal: int | None = None
    """Set while the base waits for review. The file is then neither sent nor replaced."""
    outdated: bool = False
    """The server may have another text than the base."""
    stamp: str = ""
    """While the file's metadata gives this stamp, the file still equals its base."""


@dataclass
class Edit:
    """A change in the outbox. It is saved before it is sent, so that a repeat has the same id."""

    id: str
    path: str
    to: str
    base: bytes | None
    text: bytes | None
    memory: str | None
    version: int | None
    edited_at: float | None
    displaced: bool = False
    """It was made to a file that has been replaced since, so the outbox has its only copy."""
    session: str | None = None
    call: str = ""
    """With `session`, the agent's tool call that made it."""
    recorded_at: float | None = None
    """The time of the hook that found it, if one did."""


@dataclass
class Swap:
    """The replacement, creation or removal of one file. It is saved before the folder is touched."""

    name: str
    path: str
    expected: bytes | None
    text: bytes | None
    memory: str | None
    version: int | None
    pulled: bool = True
    """`text` is the server's, and becomes the base."""
    done: bool = False


Row = TypeVar("Row", Tracked, Edit, Swap)


def state_file(folder: Path) -> Path:
    return state_folder() / f"{hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]}.sqlite"


class State:
    """A folder's link, files, outbox and swaps. To change them, open the state with `locked`, and call `commit`."""

    def __init__(self, file: Path) -> None:
        self._db = sqlite3.connect(file, timeout=_LOCK_SECONDS)
        # Otherwise a forgotten text would stay in the file's free pages.
        self._db.execute("PRAGMA secure_delete = ON")
        self._db.execute("CREATE TABLE IF NOT EXISTS link (id PRIMARY KEY, json)")
        self._db.execute("CREATE TABLE IF NOT EXISTS base (path PRIMARY KEY, text)")
        for kind in (Tracked, Edit, Swap):
            key, *others = (f'"{column.name}"' for column in fields(kind))
            self._db.execute(f"CREATE TABLE IF NOT EXISTS {kind.__name__} ({key} PRIMARY KEY, {', '.join(others)})")
        self.link = Link()
        self._load()
        try:
            self.journal = Journal(journal := journal_file(str(file)), _LOCK_SECONDS)
        except sqlite3.DatabaseError as error:
            self._db.close()
            raise PastviewError(
                f"{journal} can't be used: {error}. Removing it loses no edit, only sessions."
            ) from None

    def rows(self, kind: type[Row]) -> list[Row]:
        return [kind(*values) for values in self._db.execute(f"SELECT * FROM {kind.__name__} ORDER BY rowid")]

    def save(self, row: Tracked | Edit | Swap) -> None:
        values = astuple(row)
        self._db.execute(f"REPLACE INTO {type(row).__name__} VALUES ({', '.join('?' * len(values))})", values)
        if isinstance(row, Tracked):
            self.files[row.path] = row

    def mark_outdated(self, file: Tracked) -> None:
        file.outdated = True
        self.save(file)

    def remove(self, row: Tracked | Edit | Swap) -> None:
        key = fields(row)[0].name
        self._db.execute(f"DELETE FROM {type(row).__name__} WHERE {key} = ?", [getattr(row, key)])
        if isinstance(row, Tracked):
            self.files.pop(row.path, None)
            self._db.execute("DELETE FROM base WHERE path = ?", [row.path])

    def file(self, path: str) -> Tracked:
        return self.files.get(path) or Tracked(path)

    def base(self, path: str) -> bytes | None:
        saved = self._db.execute("SELECT text FROM base WHERE path = ?", [path]).fetchone()
        return saved[0] if saved else None

    def set_base(self, file: Tracked, text: bytes | None) -> None:
        """Save the file with `text` as its base. A file of which nothing is left to know is dropped."""
        file.sha256, file.stamp = digest(text), ""
        if text is None and not (file.outdated or file.proposal):
            self.remove(file)
        else:
            self.save(file)
            self._db.execute("REPLACE INTO base VALUES (?, ?)", [file.path, text])

    def start_over(self, link: Link) -> None:
        """Drop all that is known about the files, so that the next pass is a first sync, which loses neither side."""
        for file in list(self.files.values()):
            self.remove(file)
        self._db.execute("DELETE FROM Edit WHERE NOT displaced")
        self.link = link

    def commit(self) -> None:
        self._db.execute("REPLACE INTO link VALUES (1, ?)", [json.dumps(asdict(self.link))])
        self._db.commit()

    def rollback(self) -> None:
        """Undo the changes since the last commit."""
        self._db.rollback()
        self._load()

    def close(self) -> None:
        self._db.close()
        self.journal.close()

    def _load(self) -> None:
        if saved := self._db.execute("SELECT json FROM link").fetchone():
            self.link = Link(**json.loads(saved[0]))
        self.files = {file.path: file for file in self.rows(Tracked)}


@contextmanager
def locked(folder: Path) -> Iterator[State]:
    """Yield the folder's state, and keep other processes from syncing it meanwhile."""
    file = state_file(folder)
    # An open transaction on an empty database is a file lock that works on every system and ends with the process.
    with closing(sqlite3.connect(file.with_suffix(".lock"), timeout=_LOCK_SECONDS)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise Unavailable(f"Another process is still syncing {folder}.", "unavailable") from error
        with closing(State(file)) as state:
            yield state
