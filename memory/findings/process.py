"""The child process that runs the checks while there is much to check. Its argument is the server's process id."""

import os
import signal
import sys
import time

import django

# Under a steady stream of writes, starting a new process each time would cost more than waiting.
_IDLE_SECONDS = 10


def run_until_idle(server_pid: int) -> None:
    """Run the checks until no store has needed them for a while, or the server is gone."""
    from memory.findings.follower import stores_behind
    from memory.findings.jobs import run_checks
    from memory.ledger.stores import all_stores

    last_work = time.monotonic()
    while os.getppid() == server_pid and time.monotonic() - last_work < _IDLE_SECONDS:
        if stores_behind(list(all_stores())):
            more_waiting = run_checks()
            last_work = time.monotonic()
            if more_waiting:
                continue
        time.sleep(1)


if __name__ == "__main__":
    # Ctrl-C in the server's terminal reaches this process too.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    django.setup()
    try:
        run_until_idle(int(sys.argv[1]))
    except Exception:
        # The server then repeats the step, and reports the error as the job's.
        sys.exit(1)
