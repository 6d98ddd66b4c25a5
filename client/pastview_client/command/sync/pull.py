"""Brings the folder's files up to the texts that the server sent."""

from base64 import b64decode
from collections import Counter
from pathlib import Path
from typing import Any

from pastview_client.command.sync import swaps
from pastview_client.command.sync.folder import Unusable, read
from pastview_client.command.sync.listing import cause_of, digest
from pastview_client.command.sync.state import State, Swap, Tracked


class Pull:
    """Applies the server's files during one pass. It adds to that pass's `attempts` and `problems`, by path."""

    def __init__(self, root: Path, state: State, attempts: Counter[str], problems: dict[str, str]) -> None:
        self._root, self._state, self._attempts, self._problems = root, state, attempts, problems
        self.received = 0

    def apply(self, remote_files: list[dict[str, Any]]) -> None:
        """Bring each file up to the server's text. One that can't be is marked as outdated, and is fetched later."""
        state, by_path = self._state, {}
        for remote in remote_files:
            path = remote["path"].removeprefix(state.link.prefix or "")
            state.mark_outdated(state.file(path))
            by_path[path] = remote
        # Removals are finished before the other files are even read, since a new file may have the name of an old
        # one, in another case or as a folder.
        self._swap({path: remote for path, remote in by_path.items() if remote["sha256"] is None})
        self._swap({path: remote for path, remote in by_path.items() if remote["sha256"] is not None})

    def _swap(self, remote_files: dict[str, dict[str, Any]]) -> None:
        """Plan and carry out the swaps that these files need. The keys are their paths in the folder."""
        state, planned = self._state, []
        for path, remote in remote_files.items():
            try:
                planned += self._swap_for(state.file(path), remote)
            except OSError as error:
                self._problems[path] = cause_of(error)
        if planned:
            self._problems |= swaps.carry_out(self._root, state, planned)
        self.received += sum(not state.file(swap.path).outdated for swap in planned)
        self._attempts.update(swap.path for swap in planned if state.file(swap.path).outdated)

    def _swap_for(self, file: Tracked, remote: dict[str, Any]) -> list[Swap]:
        """Return the swap that a file needs, if any. A file that has the server's text only gets that as its base."""
        current = Tracked(file.path, memory=remote["memory"], version=remote["data_version"])
        if file.proposal:
            return []
        if remote["sha256"] == file.sha256:
            self._state.set_base(current, self._state.base(file.path))
            return []
        local = read(self._root, file.path)
        if digest(local) == remote["sha256"]:
            self._state.set_base(current, local)
        elif digest(local) != file.sha256:
            # The local edit is sent first, and the merged text is fetched after that.
            self._attempts[file.path] += 1
        elif remote["damaged"]:
            raise Unusable("its text is damaged on the server; `pastview verify` says more")
        elif remote["sha256"] is None or remote["text"] is not None:
            text = None if remote["text"] is None else b64decode(remote["text"])
            return [Swap(swaps.new_id(), file.path, local, text, current.memory, current.version)]
        return []
