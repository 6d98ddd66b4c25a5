"""Finds and remembers how many texts an embeddings endpoint takes in one request, which it does not publish."""

import time

# A refusal expires, since its cause may have been temporary, or a limit on tokens that shorter texts would not reach.
_REMEMBERED_SECONDS = 3600


class BatchSize:
    """Bisects between the largest batch that was accepted and the smallest that was refused."""

    def __init__(self, most: int) -> None:
        self.most = most
        self._accepted, self._refused, self._refused_until = 0, 0, 0.0

    @property
    def current(self) -> int:
        if time.monotonic() >= self._refused_until:
            return self.most
        close_enough = self._refused - self._accepted <= max(self._accepted // 10, 1)
        return max(self._accepted, 1) if close_enough else (self._accepted + self._refused) // 2

    def record_accepted(self, count: int) -> None:
        self._accepted = max(self._accepted, count)

    def record_refused(self, count: int) -> None:
        """Make `current` smaller than `count`. If one text alone is refused, the size was not the cause."""
        self._accepted = self._accepted if self._accepted < count else 0
        self._refused = count
        self._refused_until = time.monotonic() + _REMEMBERED_SECONDS if count > 1 else 0
