"""Homes that can be used again or run another build of Pastview, and what their processes cost."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import NamedTuple

import psutil

from tests.support.processes import Home


class ReusableHome(Home):
    """A home that may be left from an earlier run. With a `command`, it runs that in place of this checkout's."""

    def __init__(self, path, command=None, **variables):
        super().__init__(path, **variables)
        self._command = command

    def spawn(self, arguments, **options):
        if self._command is None:
            return super().spawn(arguments, **options)
        # With this checkout's PYTHONPATH, the other command would import this checkout's code.
        variables = {name: value for name, value in self.env.items() if name != "PYTHONPATH"}
        return subprocess.Popen([self._command, *map(str, arguments)], env=variables, cwd=os.sep, **options)

    def close(self):
        if self._command:
            # After it was suspended, the first release can miss a SIGTERM.
            for process in self.processes:
                process.stop(signal.SIGKILL)
        super().close()

    @cached_property
    def token(self):
        file = self.path.with_name(f"{self.path.name}.token")
        if not file.exists():
            file.write_text(super().token)
        return file.read_text()


class Usage(NamedTuple):
    """One figure for the server's processes, and one for PostgreSQL's."""

    server: float
    database: float


def processes_of(server):
    """Return the server's process with all its descendants but PostgreSQL's, and then PostgreSQL's processes."""
    ours, database = _with_descendants(server.popen.pid), []
    if postmaster := server.home.postmaster():
        database = _with_descendants(postmaster.pid)
    return [process for process in ours if process not in database and _name(process) != "postgres"], database


def megabytes(processes):
    """Return the sum of the proportional set sizes, in which a shared page counts once."""
    return _total(processes, lambda process: process.memory_full_info().pss) / 1e6


def memory_of(server):
    return Usage(*map(megabytes, processes_of(server)))


def processor_seconds_of(server):
    """Return the processor time so far, with that of the child processes that have ended."""
    return Usage(*(_total(group, lambda process: sum(process.cpu_times()[:4])) for group in processes_of(server)))


def pause(server):
    """Suspend the server and its database, so that their background work takes nothing from another's turn."""
    for group in processes_of(server):
        _signal(group, signal.SIGSTOP)
        # A statement that is under way ends first. Otherwise its timeout would pass during the pause.
        time.sleep(0.1)


def resume(server):
    for group in reversed(processes_of(server)):
        _signal(group, signal.SIGCONT)


@contextmanager
def paused(server):
    # The default handler would end this process at once, and leave the server suspended.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        pause(server)
        yield
    finally:
        resume(server)
        signal.signal(signal.SIGTERM, handler)


@contextmanager
def resumed(server):
    resume(server)
    yield
    pause(server)


def _with_descendants(pid):
    try:
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def _name(process):
    with suppress(psutil.NoSuchProcess):
        return process.name()


def _total(processes, measure):
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += measure(process)
    return total


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
