"""Records one hook's event in the journal, with the edits that it finds. It imports only what loads quickly.

An edit is tied to a session only if it appeared between the start and the end of one of the session's tool calls that
can write that file, while no other session had such a call running.
"""

from __future__ import annotations

import os
import time

from pastview_client.command.agents.changes import KnownFiles
from pastview_client.command.processes import process_name
from pastview_client.command.sync.journal import Call, Journal, Snapshot, without_content
from pastview_client.command.sync.listing import SETTLED_SECONDS, digest, stamp_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pastview_client.command.agents.connections import Connection
    from pastview_client.command.agents.tools import ToolUse

# This is more than is sent, so that a secret at the end of what is sent is still whole when it is masked.
_KEPT_CHARACTERS = 16_000
_SECRET_NAMES, _SHORTEST_SECRET = ("TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "KEY", "APIKEY"), 8
_SHORTEST_QUOTE = 8
# A file tool's call that is older than this was denied, or waits for permission.
_FILE_TOOL_SECONDS = 2


class Recorder:
    """The recorder of one hook's event. Use it in a transaction of the journal, so that parallel hooks take turns."""

    def __init__(self, connection: Connection, journal: Journal, session: str) -> None:
        self._connection, self._journal, self._session, self._now = connection, journal, session, time.time()
        self.found_edits = False

    def start_session(self, source: str, loaded_paths: list[str]) -> None:
        files = self._files()
        loaded = {path: digest(files.read(path)) for path in loaded_paths}
        reads = {path: sha256 for path, sha256 in loaded.items() if sha256}
        self._add_event("start", text=source, data_version=files.link["after"], reads=reads)

    def start_turn(self, prompt: str) -> None:
        self.end_turn(subagents_may_run=True)
        self._add_event("prompt", text=_excerpt(prompt))

    def end_turn(self, *, subagents_may_run: bool) -> None:
        # A call that was denied or interrupted has no hook for its end. A subagent's call can outlast the turn.
        self._journal.end_calls(self._session, except_subagents=subagents_may_run)

    def end_session(self, reason: str) -> None:
        self.end_turn(subagents_may_run=False)
        self._add_event("end", text=reason)

    def start_call(self, use: ToolUse, agent_process_id: str) -> None:
        """Record a call's start. Earlier changes get snapshots without a session, so that they are not tied to it."""
        only_path, files = None if use.writes_any_file else use.path, self._files()
        call = Call(use.id, self._session, only_path, self._now, use.by_subagent, process_name(agent_process_id))
        running = self._journal.running_calls()
        for path, status, text in files.changed():
            if call.can_write(path) and not _is_left_to_file_tool(path, call, running):
                self._add_snapshot(files, path, status, text, None)
        self._journal.start_call(call)

    def end_call(self, use: ToolUse) -> None:
        running, files = self._journal.running_calls(), self._files()
        text, result = use.input_text(), use.result_text()
        reads = _memories_read(files, use, text, result)
        details = {"tool": use.name, "call": use.id, "failed": use.failed, "reads": reads}
        self._add_event("tool", text=_excerpt(text), result=_excerpt(result), **details)
        if use.is_read_only:
            return
        own = next((call for call in running if (call.session, call.id) == (self._session, use.id)), None)
        for path, status, content in files.changed():
            if own and _is_left_to_file_tool(path, own, running):
                continue
            writers = [call for call in running if call.can_write(path)]
            if own in writers:
                is_tied = self._made_by(use, status, [call for call in writers if call.session != self._session])
                self._add_snapshot(files, path, status, content, own if is_tied else None)
            elif not writers:
                self._add_snapshot(files, path, status, content, None)
        self._journal.end_call(self._session, use.id)

    def _made_by(self, use: ToolUse, status: os.stat_result | None, other_sessions: list[Call]) -> bool:
        """Return whether nothing but this call can account for the change to a file that it could write."""
        # A call can wait long for a person's permission before it runs.
        if status and use.seconds is not None:
            changed_at = max(status.st_mtime, status.st_ctime)
            if changed_at < self._now - use.seconds - 2 * SETTLED_SECONDS:
                return False
        if use.writes_its_file:
            return not any(call.path for call in other_sessions)
        return use.writes_any_file and not other_sessions

    def _files(self) -> KnownFiles:
        return KnownFiles(self._connection["folder"], self._connection["state_file"], self._journal.snapshots())

    def _add_event(self, kind: str, **fields: Any) -> None:
        event = {"id": _new_id(), "session": self._session, "kind": kind, "at": self._now, **fields}
        self._journal.add_event(event if self._connection["sends_content"] else without_content(event))

    def _add_snapshot(
        self, files: KnownFiles, path: str, status: os.stat_result | None, text: bytes | None, call: Call | None
    ) -> None:
        snapshot = Snapshot(
            id=_new_id(),
            at=self._now,
            session=call and call.session,
            call=call.id if call else "",
            path=path,
            # The file has only just changed, so it may change again without getting a new stamp.
            stamp=stamp_of(status) if status and self._now - status.st_ctime > SETTLED_SECONDS else "",
            before=files.hash_of(path),
            after=digest(text),
            edited_at=status.st_mtime if status else self._now,
        )
        self._journal.add_snapshot(snapshot, text)
        self.found_edits = True


def _is_left_to_file_tool(path: str, call: Call, running: list[Call]) -> bool:
    """Return whether `call` is a shell's, and a file tool of its session, such as a subagent's, is writing the file."""
    return call.path is None and any(
        (other.session, other.path) == (call.session, path) and other.started_at > call.started_at - _FILE_TOOL_SECONDS
        for other in running
    )


def _memories_read(files: KnownFiles, use: ToolUse, text: str, result: str) -> dict[str, str | None]:
    """Return the hashes, by path, of the memories that a call read.

    A shell command or a search has read a memory if it names the file, and its result has one of the file's lines.
    """
    if use.path and use.reads_its_file:
        content = files.read(use.path)
        return {use.path: digest(content)} if content is not None and files.hash_of(use.path) else {}
    shown, reads = f"{text}\n{result}"[: 4 * _KEPT_CHARACTERS], {}
    paths = files.paths() if result else []
    endings = tuple(ending for ending in {path[-3:] for path in paths} if ending in shown)
    for path in paths:
        if path.endswith(endings) and path.rpartition("/")[2] in shown and (content := files.read(path)):
            lines = [line.strip() for line in content.decode(errors="replace").splitlines()]
            quotable = [line for line in lines if len(line.encode()) >= _SHORTEST_QUOTE] or filter(None, lines)
            if any(line in result for line in quotable):
                reads[path] = digest(content)
    return reads


def _excerpt(text: str) -> str:
    """Return the start of a text, without the values of this process's secret variables."""
    for name, value in os.environ.items() if text else ():
        if len(value) >= _SHORTEST_SECRET and name.upper().rpartition("_")[2] in _SECRET_NAMES:
            text = text.replace(value, "[masked]")
    return text[:_KEPT_CHARACTERS]


def _new_id() -> str:
    return os.urandom(16).hex()
