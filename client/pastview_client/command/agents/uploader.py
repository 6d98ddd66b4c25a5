"""Starts the process that syncs a connected folder for a hook. That process outlives the hook, and the agent too."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import subprocess

    from pastview_client.command.agents.connections import Connection

WAIT_SECONDS = 20
"""The longest that a hook waits for a server that is up."""
LOCATING_VARIABLES = ("HOME", "USERPROFILE", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "PASTVIEW_MACHINE")
_MODULE = "pastview_client.command.agents.upload"


def start_uploader(connection: Connection) -> None:
    _start(connection, "background")


def upload_and_wait(connection: Connection, moment: str) -> str:
    """Sync the folder at a session's `start` or `end`. Return what went wrong, or else an empty string."""
    import threading

    output = _start(connection, moment).stdout
    lines = ["It is still being synced."]
    # The process may go on after its one line, and Windows can't wait for a pipe with a timeout.
    reader = threading.Thread(target=lambda: lines.append(output.readline().decode() if output else ""), daemon=True)
    reader.start()
    reader.join(WAIT_SECONDS)
    return lines[-1].strip() if lines[-1] else "The sync failed. Run `pastview-client sync` to see why."


def _start(connection: Connection, moment: str) -> subprocess.Popen[bytes]:
    import subprocess

    inherited = {name: value for name, value in os.environ.items() if name not in LOCATING_VARIABLES}
    return subprocess.Popen(
        [sys.executable, "-m", _MODULE, connection["agent"], connection["project"], moment],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL if moment == "background" else subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        # Python would import modules from the project's folder.
        cwd=os.path.dirname(connection["state_file"]),
        env=inherited | connection["variables"],
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    )
