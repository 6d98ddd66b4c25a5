"""Tells `sync --watch` when the folder or the store may have changed."""

import os
import threading
import time
from pathlib import Path
from urllib.parse import quote, urlencode

from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

from pastview_client.command.server import Server
from pastview_client.command.sync.state import Link
from pastview_client.errors import PastviewError

_LONG_POLL_SECONDS, _RETRY_SECONDS, _IDLE_SECONDS = 30, 2, 30
# A save is often several steps, such as a truncation and a write.
_SETTLE_SECONDS = 0.05


class Watcher(FileSystemEventHandler):
    """Listens to the folder's file events and to the store's feed."""

    def __init__(self, root: Path, server: Server) -> None:
        self._root, self._server = root, server
        self._changed, self._observer = threading.Event(), Observer()
        self._watched_inode: int | None = None
        self._follower: threading.Thread | None = None
        self._observer.start()

    def wait(self, link: Link, *, soon: bool) -> None:
        """Return when something may have changed. With `soon`, return after a short time even without an event."""
        if self._follower is None and link.after is not None:
            self._follower = threading.Thread(target=self._follow_feed, args=[link], daemon=True)
            self._follower.start()
        self._changed.wait(_IDLE_SECONDS if self._watch_folder() and not soon else _RETRY_SECONDS)
        time.sleep(_SETTLE_SECONDS)
        self._changed.clear()

    def on_any_event(self, event: FileSystemEvent) -> None:
        names = [os.path.basename(os.fsdecode(path)) for path in (event.src_path, event.dest_path) if path]
        if event.event_type not in ("opened", "closed_no_write") and not all(name.startswith(".") for name in names):
            self._changed.set()

    def _watch_folder(self) -> bool:
        """Subscribe to the folder's events if it is new or was replaced. Return False if that is not possible."""
        try:
            if (inode := self._root.stat().st_ino) != self._watched_inode:
                self._observer.unschedule_all()
                self._observer.schedule(self, str(self._root), recursive=True)
                self._watched_inode = inode
                self._changed.set()
        except OSError:
            self._watched_inode = None
        return self._watched_inode is not None

    def _follow_feed(self, link: Link) -> None:
        after = link.after
        while True:
            query = urlencode({"after": after, "prefix": link.prefix, "wait": _LONG_POLL_SECONDS})
            try:
                route = f"stores/{quote(link.store, safe='')}/feed?{query}"
                feed = self._server.send("GET", route, timeout=2 * _LONG_POLL_SECONDS)
            except PastviewError:
                time.sleep(_RETRY_SECONDS)
                continue
            after = feed["data_version"]
            if feed["items"]:
                self._changed.set()
