"""The interface that the local model and the endpoint share, and the search for the batch size that they accept."""

import time
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
# A refusal expires, since its cause may have been temporary, or a limit on tokens that shorter texts would not reach.
_REMEMBERED_SECONDS = 3600


class EncoderFailed(Exception):
    """No vectors could be made. The message says why, as a clause that can follow "because"."""


class TextRefused(EncoderFailed):
    """The encoder works, but not on this input."""


class Encoder(Protocol):
    passages_at_once: int

    def encode(self, texts: Sequence[str], *, urgent: bool = False) -> list[Floats]:
        """Return a unit vector for each text. With `urgent`, a request is waiting, so fail soon and retry little."""


class BatchSize:
    """The number of texts to send in one request. An endpoint publishes no limit, so this bisects to find it."""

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
        """Keep batches below `count` for a while. If `count` is 1, size was not the cause, so return to `most`."""
        self._accepted = self._accepted if self._accepted < count else 0
        self._refused = count
        self._refused_until = time.monotonic() + _REMEMBERED_SECONDS if count > 1 else 0
