"""`pastview-client hook AGENT STATE_FOLDER`, which an agent runs with an event as JSON on standard input.

The events are those of Claude Code. An agent waits for each hook, so this module imports only what loads quickly, and
leaves the network to a process of its own.

OpenClaw's plugin learns what was loaded only after the sync. It therefore sends the event `Pull`, which only syncs, and
then a `SessionStart` with `pulled` and the paths that were `loaded`.
"""

from __future__ import annotations

import json
import os
import sys

from pastview_client._trial import trial_task
from pastview_client.command.agents.connections import find_connection, saved_connections
from pastview_client.command.agents.recording import Recorder
from pastview_client.command.agents.spawning import start_uploader, upload_and_wait
from pastview_client.command.agents.tools import ToolUse
from pastview_client.command.sync.journal import Journal, journal_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pastview_client.command.agents.connections import Connection

_LOCK_SECONDS = 0.5


def run_hook(arguments: list[str]) -> None:
    """Handle the event on standard input. A failure is only reported, so that it never stops the agent."""
    try:
        agent, state_folder = arguments
        payload = json.loads(sys.stdin.buffer.read())
        # An eval's agent must neither sync the person's own folder, nor write what it learns to the store.
        if trial_task():
            return
        # Claude Code's `cwd` follows the shell's, and this variable does not.
        directory = (agent == "claude-code" and os.environ.get("CLAUDE_PROJECT_DIR")) or payload["cwd"]
        if connection := find_connection(saved_connections(state_folder), agent, directory):
            _handle(connection, payload)
    except Exception as error:
        print(f"pastview-client: the hook failed: {error!r}", file=sys.stderr)


def _handle(connection: Connection, payload: dict[str, Any]) -> None:
    event = payload["hook_event_name"]
    pulls = event == "Pull" or (event == "SessionStart" and not payload.get("pulled"))
    if pulls and (problem := upload_and_wait(connection, "start")):
        # Unlike plain output, this is shown to the person and not to the model.
        print(
            json.dumps({"systemMessage": f"Pastview: this session's memory may be out of date. {problem}"}), flush=True
        )
    found_edits = _record(connection, payload)
    if event == "SessionEnd":
        # A container may be gone right after its session.
        upload_and_wait(connection, "end")
    elif event == "Stop" or (found_edits and event != "PreToolUse"):
        start_uploader(connection)


def _record(connection: Connection, payload: dict[str, Any]) -> bool:
    """Add the event to the journal, and return whether any edits were found."""
    event, use = payload["hook_event_name"], ToolUse(payload, connection["folder"])
    if event == "Pull" or (event == "PreToolUse" and not (use.writes_any_file or use.writes_its_file)):
        return False
    journal = Journal(journal_file(connection["state_file"]), _LOCK_SECONDS)
    try:
        with journal:
            recorder = Recorder(connection, journal, str(payload["session_id"]))
            match event:
                case "SessionStart":
                    recorder.start_session(payload.get("source", ""), payload.get("loaded", connection["loaded"]))
                case "UserPromptSubmit":
                    recorder.start_turn(payload.get("prompt", ""))
                case "PreToolUse":
                    is_claude_code = connection["agent"] == "claude-code"
                    recorder.start_call(use, os.environ.get("CLAUDE_PID", "") if is_claude_code else "")
                case "PostToolUse" | "PostToolUseFailure":
                    recorder.end_call(use)
                case "Stop":
                    recorder.end_turn(subagents_may_run=bool(payload.get("background_tasks")))
                case "SessionEnd":
                    recorder.end_session(payload.get("reason", ""))
        return recorder.found_edits
    finally:
        journal.close()
