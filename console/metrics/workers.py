"""Adds up the metrics of a server's processes. Each web worker counts in a file, in prometheus_client's format."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import parent_process
from pathlib import Path

import psutil
from django.conf import settings
from prometheus_client import PLATFORM_COLLECTOR, REGISTRY, Metric, ProcessCollector, values
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_SUMMED = {"process_cpu_seconds", "process_open_fds", "process_resident_memory_bytes", "process_virtual_memory_bytes"}


@contextmanager
def metrics_folder() -> Iterator[Path]:
    """Create a folder for one server's counts, and remove it afterwards. Also remove those of killed servers."""
    parent = settings.HOME / "metrics"
    parent.mkdir(mode=0o700, exist_ok=True)
    with _locked(parent, fcntl.LOCK_EX):
        for other in parent.iterdir():
            with suppress(OSError), _locked(other, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(other)
        folder = Path(tempfile.mkdtemp(dir=parent))
        in_use = os.open(folder, os.O_RDONLY)
        fcntl.flock(in_use, fcntl.LOCK_SH)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(in_use)


@contextmanager
def _locked(folder: Path, operation: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)


def count_in(folder: Path, worker: int) -> None:
    """Keep this web worker's counts in `folder`. A worker that replaces a dead one continues its counts."""
    os.environ[_FOLDER_VARIABLE] = str(folder)
    values.ValueClass = values.MultiProcessValue(lambda: worker)  # type: ignore[no-untyped-call]


def server_collectors() -> list[Collector]:
    """Return the collectors of the requests and of the processes. Outside a web worker, they cover one process."""
    if not (supervisor := parent_process()) or not supervisor.pid:
        return [REGISTRY]
    requests = MultiProcessCollector(None)  # type: ignore[no-untyped-call]
    return [requests, PLATFORM_COLLECTOR, _ProcessesCollector(supervisor.pid)]


class _ProcessesCollector(Collector):
    """The usual `process_` metrics, summed over the supervisor and its descendants, without the database."""

    def __init__(self, supervisor_pid: int) -> None:
        self._supervisor_pid = supervisor_pid

    def collect(self) -> Iterator[Metric]:
        totals: dict[str, Metric] = {}
        for pid in self._pids():
            for metric in ProcessCollector(pid=partial(int, pid), registry=None).collect():
                total = totals.setdefault(metric.name, metric)
                if total is not metric and metric.name in _SUMMED:
                    [ours], [theirs] = total.samples, metric.samples
                    total.samples = [ours._replace(value=ours.value + theirs.value)]
        yield from totals.values()

    def _pids(self) -> Iterator[int]:
        yield self._supervisor_pid
        with suppress(psutil.Error):
            for process in psutil.Process(self._supervisor_pid).children(recursive=True):
                with suppress(psutil.Error):
                    if process.name() != "postgres":
                        yield process.pid
