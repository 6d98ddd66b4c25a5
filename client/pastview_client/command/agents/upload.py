"""The process that syncs a connected folder for a hook. It prints one line: what went wrong, if anything."""

from __future__ import annotations

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pastview_client.command.agents.connections import saved_connections
from pastview_client.command.server import Server
from pastview_client.command.settings import server_of, state_folder
from pastview_client.command.sync.passes import Pass
from pastview_client.command.sync.state import locked
from pastview_client.errors import PastviewError

if TYPE_CHECKING:
    from pastview_client.command.agents.connections import Connection


def upload(connection: Connection, moment: str) -> None:
    """Make one pass. The hook waits for it if `moment` is a session's `start` or `end`."""
    root = Path(connection["folder"])
    try:
        server = server_of(connection)
        if moment != "background":
            _report_if_silent(server, connection["patience"])
        with locked(root) as state:
            # An edit that waits for its tool call to end would keep the server's text from a new session.
            one_pass = Pass(root, state, server, waits_for_calls=moment != "start")
            one_pass.run()
    except (PastviewError, OSError) as error:
        _report(str(error))
    else:
        count = len(one_pass.problems)
        _report(f"Files that are not synced: {count:,}. `pastview-client status` says why." if count else "")


def _report_if_silent(server: Server, patience: float) -> None:
    """Let the hook go on if the server answers no small request within `patience` seconds. The pass still goes on."""
    timer = threading.Timer(patience, _report, [f"{server.url} does not answer."])
    timer.daemon = True
    timer.start()

    def probe() -> None:
        with suppress(PastviewError):
            server.send("GET", "stores?limit=1")
        timer.cancel()

    threading.Thread(target=probe, daemon=True).start()


def _report(problem: str) -> None:
    # The hook may have stopped listening.
    with suppress(OSError):
        os.write(1, f"{' '.join(problem.split())}\n".encode(errors="replace"))


if __name__ == "__main__":
    agent, project, when = sys.argv[1:]
    for saved in saved_connections(state_folder()):
        if (saved["agent"], saved["project"]) == (agent, project):
            upload(saved, when)
