"""The multilingual MiniLM sentence encoder, whose vector for a text is the mean of its tokens' states."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from memory.search.embedding.encoders import Floats
from memory.search.embedding.transformer import Transformer, load_tokenizer

WINDOW_TOKENS = 128


class MiniLM:
    passages_at_once = 8

    def __init__(self, folder: Path) -> None:
        self._transformer = Transformer(folder)
        self._tokenizer = load_tokenizer(folder / "tokenizer.json")

    def encode(self, texts: Sequence[str], *, urgent: bool = False) -> list[Floats]:
        sums = [np.sum([self._encode(window) for window in self._windows(text)], axis=0) for text in texts]
        return [vector / np.linalg.norm(vector) for vector in sums]

    def _windows(self, text: str) -> list[list[int]]:
        """Split the text's tokens into windows. Passages are sized by an estimate, so a few need more than one."""
        opener, *tokens, closer = map(int, self._tokenizer.encode(text).ids)
        parts = np.array_split(np.array(tokens, int), max(1, math.ceil(len(tokens) / (WINDOW_TOKENS - 2))))
        return [[opener, *part.tolist(), closer] for part in parts]

    def _encode(self, tokens: Sequence[int]) -> Floats:
        # One window at a time, so that a vector does not depend on other texts. A batch would be no faster.
        mean: Floats = self._transformer.run([tokens])[0].mean(axis=0)
        return mean
