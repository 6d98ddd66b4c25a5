"""The interface that the local model and the endpoint share."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class EncoderFailed(Exception):
    """No vectors could be made. The message says why, as a clause that can follow "because"."""


class TextRefused(EncoderFailed):
    """The encoder works, but not on this input."""


class Encoder(Protocol):
    passages_at_once: int

    def encode(self, texts: Sequence[str], *, urgent: bool = False) -> list[Floats]:
        """Return a unit vector for each text. With `urgent`, a request is waiting, so fail soon and retry little."""
