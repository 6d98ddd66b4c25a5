"""Reads Linux's file events for all stores, and drops early those that the watcher has no use for."""

import time
from dataclasses import replace

from watchdog.observers.inotify_c import InotifyConstants, InotifyEvent, InotifyFD

_GATHERING_SECONDS = 0.025
_MANY_EVENTS = 200


class SharedInotify(InotifyFD):
    """The inotify instance of all stores, and the thread that reads it.

    One write of Pastview causes about ten events, and passing each through watchdog's threads takes 0.15 ms.
    """

    def run(self) -> None:
        try:
            while self.should_keep_running():
                events = self.read_events()
                for event in events:
                    self._pass_on(event)
                if len(events) < _MANY_EVENTS:
                    time.sleep(_GATHERING_SECONDS)
        finally:
            self.close()

    def _pass_on(self, event: InotifyEvent) -> None:
        if event.is_directory or not event.name:
            self.handle_event(event)
        # No hidden file is a memory, and Pastview's temporary files are hidden.
        elif not event.name.startswith(b"."):
            # Only the path matters. Watchdog would hold back all events for half a second to pair the ends of a move.
            self.handle_event(replace(event, mask=InotifyConstants.IN_MODIFY, cookie=0))
