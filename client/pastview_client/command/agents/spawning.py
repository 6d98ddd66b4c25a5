"""Starts the process in upload.py, which syncs a folder for a hook. It outlives the hook, and the agent too."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pastview_client.command.agents.connections import Connection

WAIT_SECONDS = 20
"""The longest that a hook waits for a server that is up."""
LOCATING_VARIABLES = ("HOME", "USERPROFILE", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "PASTVIEW_MACHINE")
_MODULE = "pastview_client.command.agents.upload"


def start_uploader(connection: Connection) -> None:
    """Sync the folder in the background."""
    with open(os.devnull, "wb") as nowhere:
        _start(connection, "background", nowhere.fileno())


def upload_and_wait(connection: Connection, moment: str) -> str:
    """Sync the folder at a session's `start` or `end`. Return what went wrong, or else an empty string."""
    import threading

    read_end, write_end = os.pipe()
    _start(connection, moment, write_end)
    os.close(write_end)
    lines = ["It is still being synced."]

    def read_line() -> None:
        with open(read_end, "rb", buffering=0) as output:
            lines.append(output.readline().decode())

    # The process may go on after its one line, and Windows can't wait for a pipe with a timeout.
    reader = threading.Thread(target=read_line, daemon=True)
    reader.start()
    reader.join(WAIT_SECONDS)
    return lines[-1].strip() if lines[-1] else "The sync failed. Run `pastview-client sync` to see why."


def _start(connection: Connection, moment: str, output: int) -> None:
    """Start the process in a group of its own. It gets none of the hook's streams, since the agent waits for those."""
    command = [sys.executable, "-m", _MODULE, connection["agent"], connection["project"], moment]
    variables = {name: value for name, value in os.environ.items() if name not in LOCATING_VARIABLES}
    variables |= connection["variables"]
    # Otherwise Python would import modules from the project's folder.
    os.chdir(os.path.dirname(connection["state_file"]))
    if sys.platform == "win32":
        from subprocess import DETACHED_PROCESS, DEVNULL, Popen

        Popen(command, stdin=DEVNULL, stdout=output, stderr=DEVNULL, env=variables, creationflags=DETACHED_PROCESS)
    else:
        # Importing `subprocess` would take a fifth of the hook's time.
        closed = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in (0, 2)]
        actions = [(os.POSIX_SPAWN_DUP2, output, 1), *closed]
        os.posix_spawn(sys.executable, command, variables, file_actions=actions, setpgroup=0)
