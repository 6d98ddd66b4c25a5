"""Vectors from an endpoint that speaks OpenAI's embeddings API."""

import base64
import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import openai
from django.conf import settings

from memory.search.encoders import EncoderFailed, Floats, TextRefused

_RETRIES, _URGENT_RETRIES, _URGENT_SECONDS = 3, 1, 5
_ABOUT_THE_INPUT = (400, 413, 422)
# pgvector's limit.
_MOST_DIMENSIONS = 16_000


class Endpoint:
    def __init__(self) -> None:
        self._settings = settings.EMBEDDING
        self.passages_at_once = self._settings["batch"]

    @cached_property
    def _client(self) -> openai.OpenAI:
        # The client insists on a key, and servers that need none ignore it.
        return openai.OpenAI(base_url=self._settings["url"], api_key=self._settings["key"] or "none")

    def encode(self, texts: Sequence[str], *, urgent: bool = False) -> list[Floats]:
        """Batches shrink after a failure and grow back slowly, since endpoints have limits that they don't publish."""
        try:
            vectors = self._request(texts, urgent)
        except EncoderFailed:
            if len(texts) > 1:
                self.passages_at_once = len(texts) // 2
            raise
        if len(texts) == self.passages_at_once:
            self.passages_at_once = min(len(texts) + 1, self._settings["batch"])
        return vectors

    def _request(self, texts: Sequence[str], urgent: bool) -> list[Floats]:
        seconds = min(self._settings["timeout"], _URGENT_SECONDS) if urgent else self._settings["timeout"]
        client = self._client.with_options(timeout=seconds, max_retries=_URGENT_RETRIES if urgent else _RETRIES)
        try:
            response = client.embeddings.with_raw_response.create(
                model=self._settings["model"],
                input=list(texts),
                dimensions=self._settings["dimensions"] or openai.omit,
                encoding_format="float",
            )
        except openai.APITimeoutError as error:
            raise EncoderFailed(f"the embedding endpoint did not answer within {seconds} s") from error
        except openai.APIStatusError as error:
            # Its words are passed on to nobody, since they may quote a key or a text.
            failure = TextRefused if error.status_code in _ABOUT_THE_INPUT else EncoderFailed
            raise failure(f"the embedding endpoint answered with status {error.status_code}") from error
        except openai.OpenAIError as error:
            raise EncoderFailed("the embedding endpoint can't be reached") from error
        try:
            return _unit_vectors(json.loads(response.content)["data"], len(texts))
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
            raise EncoderFailed("the embedding endpoint's answer is not one vector for each text") from error


def _unit_vectors(items: list[dict[str, Any]], count: int) -> list[Floats]:
    placed = {item.get("index") or 0: item["embedding"] for item in items}
    given = [placed[index] for index in range(count)]
    vectors = np.array([np.frombuffer(base64.b64decode(v), "<f4") if isinstance(v, str) else v for v in given], "f4")
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if (
        len(items) != count
        or vectors.ndim != 2
        or not 0 < vectors.shape[1] <= _MOST_DIMENSIONS
        or not np.isfinite(lengths).all()
    ):
        raise ValueError
    return list(vectors / np.where(lengths, lengths, 1))
