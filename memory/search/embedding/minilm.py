"""The multilingual MiniLM sentence encoder as a numpy forward pass, which spares users PyTorch."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer, Truncation

from memory.search.embedding.encoders import Floats

WINDOW_TOKENS = 128
_MOST_TOKENS = 4 * WINDOW_TOKENS
_WORD_TABLE = "embeddings.word_embeddings.weight"


class MiniLM:
    passages_at_once = 8

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_text())
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._file = str(folder / "model.safetensors")
        with safe_open(self._file, "np") as file:
            names = set(file.keys()) - {_WORD_TABLE}
            self._weights: dict[str, Floats] = {name: file.get_tensor(name) for name in names}

    def encode(self, texts: Sequence[str], *, urgent: bool = False) -> list[Floats]:
        sums = [np.sum([self._encode(window) for window in self._windows(text)], axis=0) for text in texts]
        return [vector / np.linalg.norm(vector) for vector in sums]

    def _windows(self, text: str) -> list[list[int]]:
        """Split the text's tokens into windows. Passages are sized by an estimate, so a few need more than one."""
        opener, *tokens, closer = map(int, self._tokenizer.encode(text).ids)
        parts = np.array_split(np.array(tokens, int), max(1, math.ceil(len(tokens) / (WINDOW_TOKENS - 2))))
        return [[opener, *part.tolist(), closer] for part in parts]

    def _encode(self, tokens: Sequence[int]) -> Floats:
        # The word table is four fifths of the model. If the file stayed open, all of it would end up in memory.
        with safe_open(self._file, "np") as file:
            words = file.get_slice(_WORD_TABLE)
            state = np.concatenate([words[token : token + 1] for token in tokens])
        state += self._weights["embeddings.position_embeddings.weight"][: len(tokens)]
        state += self._weights["embeddings.token_type_embeddings.weight"][0]
        state = self._normalize(state, "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(self._layers)):
            attended = self._dense(self._attend(state, layer), f"{layer}.attention.output.dense")
            state = self._normalize(state + attended, f"{layer}.attention.output")
            hidden = _gelu(self._dense(state, f"{layer}.intermediate.dense"))
            state = self._normalize(state + self._dense(hidden, f"{layer}.output.dense"), f"{layer}.output")
        mean: Floats = state.mean(axis=0)
        return mean

    def _attend(self, state: Floats, layer: str) -> Floats:
        query, key, value = (
            self._dense(state, f"{layer}.attention.self.{part}").reshape(len(state), self._heads, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed: Floats = shares / shares.sum(axis=-1, keepdims=True) @ value
        return mixed.swapaxes(0, 1).reshape(state.shape)

    def _dense(self, state: Floats, name: str) -> Floats:
        return state @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalize(self, state: Floats, name: str) -> Floats:
        centred = state - state.mean(axis=-1, keepdims=True)
        scaled: Floats = centred / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + self._epsilon)
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(state: Floats) -> Floats:
    # The tanh form, since numpy has no erf. It differs by less than 0.001.
    result: Floats = 0.5 * state * (1 + np.tanh(0.7978845608 * state * (1 + 0.044715 * state * state)))
    return result
