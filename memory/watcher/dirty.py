"""Tracks the paths that had file system events, until each has been quiet for long enough to be read."""

import threading
from collections.abc import Iterable

from memory.ledger.worktree.scan import SETTLE_SECONDS

LONGEST_WAIT_SECONDS = 1.0
# Paths that went quiet this close together were changed together.
_TOGETHER_SECONDS = 0.1


class DirtyPaths:
    """The paths with the monotonic times of their first and last file event. Two threads may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._times: dict[str, tuple[float, float]] = {}

    def __bool__(self) -> bool:
        return bool(self._times)

    def mark(self, paths: Iterable[str], now: float) -> None:
        with self._lock:
            for path in paths:
                first, _ = self._times.get(path, (now, now))
                self._times[path] = (first, now)

    def take_settled(self, now: float) -> set[str]:
        """Remove and return the paths that have been quiet for a while, or have waited for the longest time allowed."""
        with self._lock:
            settled = {
                path: (first, last)
                for path, (first, last) in self._times.items()
                if now - last >= SETTLE_SECONDS or now - first >= LONGEST_WAIT_SECONDS
            }
            if not settled:
                return set()
            can_wait = all(now - first < LONGEST_WAIT_SECONDS - SETTLE_SECONDS for first, _ in settled.values())
            newest = max(last for _, last in settled.values())
            others = (last for path, (_, last) in self._times.items() if path not in settled)
            if can_wait and any(last - newest < _TOGETHER_SECONDS for last in others):
                return set()
            for path in settled:
                del self._times[path]
            return set(settled)

    def take_all(self) -> set[str]:
        with self._lock:
            paths, self._times = set(self._times), {}
            return paths
