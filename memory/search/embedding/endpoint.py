"""Gets vectors from an endpoint that implements OpenAI's embeddings API."""

import base64
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from django.conf import settings

from memory.llm import transport
from memory.search.embedding.encoders import EncoderFailed, Floats, TextRefused

_ATTEMPTS, _URGENT_ATTEMPTS, _URGENT_SECONDS = 4, 2, 5
_PAUSE_SECONDS, _URGENT_PAUSE_SECONDS = 120, 1
_ABOUT_THE_INPUT = (400, 413, 422)
# pgvector's limit.
_MOST_DIMENSIONS = 16_000
_MOST_BYTES_A_VECTOR = 64 * _MOST_DIMENSIONS
_MALFORMED = "the embedding endpoint's answer is not one vector for each text"


class Endpoint:
    def __init__(self) -> None:
        self._settings = settings.EMBEDDING
        self.passages_at_once = self._settings["batch"]

    def encode(self, texts: Sequence[str], *, urgent: bool = False) -> list[Floats]:
        body = self._post(texts, urgent)
        try:
            return _unit_vectors(json.loads(body)["data"], len(texts))
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
            raise EncoderFailed(_MALFORMED) from error

    def _post(self, texts: Sequence[str], urgent: bool) -> bytes:
        request = {"model": self._settings["model"], "input": list(texts), "encoding_format": "float"}
        if self._settings["dimensions"]:
            request["dimensions"] = self._settings["dimensions"]
        seconds = min(self._settings["timeout"], _URGENT_SECONDS) if urgent else self._settings["timeout"]
        attempts, pauses = (_URGENT_ATTEMPTS, _URGENT_PAUSE_SECONDS) if urgent else (_ATTEMPTS, _PAUSE_SECONDS)
        try:
            return transport.post(
                self._settings,
                "/embeddings",
                request,
                attempts=attempts,
                seconds_each=seconds,
                seconds_in_all=attempts * seconds + pauses,
                most_bytes=len(texts) * _MOST_BYTES_A_VECTOR,
            )
        except transport.Refused as refusal:
            failure = TextRefused if refusal.status in _ABOUT_THE_INPUT else EncoderFailed
            raise failure(f"the embedding endpoint answered with status {refusal.status}") from None
        except transport.AnswerTooLong:
            raise EncoderFailed(_MALFORMED) from None
        except transport.TimedOut:
            raise EncoderFailed(f"the embedding endpoint did not answer within {seconds} s") from None
        except transport.UnreachableEndpoint:
            raise EncoderFailed("the embedding endpoint can't be reached") from None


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
