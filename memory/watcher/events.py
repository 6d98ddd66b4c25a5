"""Receives file system events. They are only hints: each marks a path as dirty, or asks for a scan."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver
from watchdog.utils import BaseThread

from memory.core.errors import PastviewError
from memory.disk.directory import Directory
from memory.text.paths import check_path
from memory.watcher.dirty import DirtyPaths

logger = logging.getLogger(__name__)

_WANTED: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
    events.EventsLostEvent,
]


class EventSource:
    """Makes the observers of all stores. On Linux they share one inotify instance, since a user may have only 128.

    Each store still has its own observer, because an observer delivers no event while it adds a directory tree.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inotify: BaseThread | None = None

    def new_observer(self) -> tuple[BaseObserver, list[BaseThread]]:
        """Return an observer that has not started, and the shared threads on which it depends."""
        if sys.platform != "linux":
            return Observer(), []
        from watchdog.observers.inotify import InotifyEmitter

        from memory.watcher.inotify import SharedInotify

        with self._lock:
            if self._inotify is None or not self._inotify.is_alive():
                self._inotify = SharedInotify()
                self._inotify.start()
            return BaseObserver(InotifyEmitter, inotify_fd=self._inotify), [self._inotify]

    def close(self) -> None:
        if self._inotify:
            self._inotify.stop()
            self._inotify.join(timeout=5)


class Hints(events.FileSystemEventHandler):
    """Turns one store's file events into dirty paths and requests for a scan."""

    def __init__(self, directory: Directory, dirty: DirtyPaths, on_hint: Callable[[], None]) -> None:
        self._directory, self._dirty, self._on_hint = directory, dirty, on_hint
        self._observer: BaseObserver | None = None
        self._threads: list[BaseThread] = []
        self.scan_wanted = threading.Event()

    def start(self, source: EventSource) -> bool:
        """Start to receive events. Return False if the system provides none, so that the caller has to poll."""
        try:
            observer, shared_threads = source.new_observer()
            observer.schedule(self, str(self._directory.root), recursive=True, event_filter=_WANTED)
            observer.start()
        except OSError as error:
            logger.warning("No file events for %s (%s); polling instead.", self._directory.root, error.strerror)
            return False
        self._observer, self._threads = observer, [observer, *observer.emitters, *shared_threads]
        return True

    @property
    def died(self) -> bool:
        return not all(thread.is_alive() for thread in self._threads)

    def stop(self) -> None:
        if self._observer:
            self._observer.stop()
            self._observer.join(timeout=5)

    def dispatch(self, event: events.FileSystemEvent) -> None:
        # An exception here would end the observer for good, so this does no I/O.
        root = self._directory.root
        paths = [os.path.relpath(os.fsdecode(path), root) for path in (event.src_path, event.dest_path) if path]
        if isinstance(event, events.EventsLostEvent):
            self.scan_wanted.set()
        elif event.is_directory:
            if any(path == "." or self._directory.selection.enters(path) for path in paths):
                self.scan_wanted.set()
        else:
            self._dirty.mark(filter(self._may_be_memory, paths), time.monotonic())
        self._on_hint()

    def _may_be_memory(self, path: str) -> bool:
        if self._directory.selection.refusal(path):
            return False
        try:
            check_path(path)
        except PastviewError:
            self.scan_wanted.set()
            return False
        return True
