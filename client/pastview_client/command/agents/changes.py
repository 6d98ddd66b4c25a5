"""Finds the files that have changed since a hook last looked. It imports only what loads quickly."""

import json
import os
import sqlite3
import stat

from pastview_client.command.sync.journal import Snapshot
from pastview_client.command.sync.listing import digest, stamp_of, walk

_LOCK_SECONDS = 0.3


class KnownFiles:
    """A folder's files as the last pass of sync left them, together with the snapshots that hooks have taken since.

    Create it before reading any file. A pull then can't make an old text look like an edit of the new one.
    """

    def __init__(self, folder: str, state_file: str, snapshots: list[Snapshot]) -> None:
        state = sqlite3.connect(state_file, timeout=_LOCK_SECONDS)
        try:
            self.link = json.loads(state.execute("SELECT json FROM link").fetchone()[0])
            rows = state.execute("SELECT path, stamp, sha256 FROM Tracked").fetchall()
        finally:
            state.close()
        self._folder = folder
        self._known: dict[str, tuple[str, str | None]] = {path: (stamp, sha256) for path, stamp, sha256 in rows}
        self._known |= {snapshot.path: (snapshot.stamp, snapshot.after) for snapshot in snapshots}

    def paths(self) -> list[str]:
        return [path for path, (_, sha256) in self._known.items() if sha256]

    def hash_of(self, path: str) -> str | None:
        return self._known.get(path, ("", None))[1]

    def read(self, path: str) -> bytes | None:
        """Return the bytes of a regular file within the server's size limit, or else None."""
        file = os.path.join(self._folder, path)
        try:
            status = os.lstat(file)
            if not stat.S_ISREG(status.st_mode) or status.st_size > self.link["rules"]["text_bytes"]:
                return None
            with open(file, "rb") as opened:
                return opened.read()
        except OSError:
            return None

    def changed(self) -> list[tuple[str, os.stat_result | None, bytes | None]]:
        """Return the path, the metadata and the text of each changed file. A file that is gone has only its path."""
        rules, is_excluded = self.link["rules"], set(self.link["excluded"]).__contains__
        skip_repositories, known = rules["skip_repositories"], self._known
        listed = dict(walk(self._folder, rules["patterns"], is_excluded, {}, skip_repositories=skip_repositories))
        changed: list[tuple[str, os.stat_result | None, bytes | None]] = []
        for path, status in listed.items():
            stamp, sha256 = known.get(path, ("", None))
            if stamp != stamp_of(status) and (text := self.read(path)) is not None and digest(text) != sha256:
                changed.append((path, status, text))
        return changed + [(path, None, None) for path in self.paths() if path not in listed]
