"""The registry of background jobs. Each app declares its own in a module named `jobs`, with the `@job` decorator."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from django.utils.module_loading import autodiscover_modules

from memory.db.locks import JobKey, LockSpace

JobFunction = Callable[[], bool | None]
"""Does one run of a job. It returns True if more work is waiting, to be called again without a pause."""


class Part(StrEnum):
    """A part of the server, which `serve --only` can run without the others."""

    WEB = "web"
    WATCHER = "watcher"
    WORKER = "worker"


@dataclass(frozen=True)
class Job:
    """A function that a server calls again and again in a thread of its own, also after it has failed."""

    name: str
    function: JobFunction
    every: float
    """The pause between two runs, in seconds."""
    parts: Collection[Part] = (Part.WORKER,)
    """A process runs the job if it has one of these parts."""
    in_web_workers: bool = False
    """Each web worker runs the job for its own requests, and the background process does not."""
    leader_lock: JobKey | LockSpace | None = None
    """If given, only the process that has this advisory lock runs the job. The others stand by."""
    enabled: Callable[[], bool] = lambda: True
    """Returns whether the settings call for this job. It is asked once, at the start."""
    can_run: Callable[[], bool] = lambda: True
    """Called before each run. While it returns False, this process lets another process run the job."""
    early: bool = False
    """Start the job before the stores are scanned, and stop it only after the HTTP server has stopped."""
    long_running: bool = False
    """A run may take hours, so the job is never overdue during one."""
    stop_timeout: float = 0
    """How many seconds a stopping process waits for the current run. Then it abandons the run, as a crash would."""
    on_stop: Callable[[], None] = lambda: None


_jobs: dict[str, Job] = {}


def job(name: str, **options: Any) -> Callable[[JobFunction], JobFunction]:
    """Register the decorated function as a job. The options are the fields of `Job`."""

    def register(function: JobFunction) -> JobFunction:
        _jobs[name] = Job(name, function, **options)
        return function

    return register


def all_jobs() -> dict[str, Job]:
    autodiscover_modules("jobs")
    return _jobs
