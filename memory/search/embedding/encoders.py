"""What every source of vectors offers."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class EncoderFailed(Exception):
    """The message says why, as a clause that can follow "because"."""


class TextRefused(EncoderFailed):
    """The encoder works, but not on this input."""


class Encoder(Protocol):
    passages_at_once: int

    def encode(self, texts: Sequence[str], *, urgent: bool = False) -> list[Floats]:
        """A unit vector for each text. `urgent` says that someone is waiting, and would rather have a failure."""
