"""The child process that runs the checks while there is much to check."""

import os
import sys
import time

import django

# Under a steady stream of writes, starting a new process each time would cost more than waiting.
_IDLE_SECONDS = 5
_LOWEST_PRIORITY = 19


def run_until_idle() -> None:
    """Run the checks until no store has needed them for a while."""
    from memory.findings.runner.scheduling import Backlog, Pace
    from memory.jobs.each import in_each

    os.setpriority(os.PRIO_PROCESS, 0, _LOWEST_PRIORITY)
    backlog, pace, last_work = Backlog(), Pace(), time.monotonic()
    while time.monotonic() - last_work < _IDLE_SECONDS:
        backlog.refresh()
        if backlog.due:
            in_each(backlog.due, pace.check_some)
            pace.rest()
            last_work = time.monotonic()
        else:
            time.sleep(1)


if __name__ == "__main__":
    django.setup()
    try:
        run_until_idle()
    except Exception:
        # The server then repeats the step, and reports the error as the job's.
        sys.exit(1)
