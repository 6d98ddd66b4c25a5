"""Runs in the guest: imports Pastview once, and then forks a `pastview` process for each request in a named pipe."""

import json
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    from django.db.migrations.loader import MigrationLoader

    from tests.support.fork_server import import_everything, run_command

    import_everything()
    MigrationLoader(None)
    os.mkfifo(sys.argv[1])
    while True:
        request = json.loads(Path(sys.argv[1]).read_text())
        if os.fork() == 0:
            break
    log = os.open(request["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    # Only a parent learns an exit status, so this process stays behind to log it.
    if pid := os.fork():
        os.write(log, f"exit status {os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])}\n".encode())
        os._exit(0)
    run_command(["pastview", *request["arguments"]], {**os.environ, "PASTVIEW_HOME": "/disk/home"}, request["synced"])
