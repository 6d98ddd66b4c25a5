"""The reranker's model, and whether it currently works. No request waits for it to load.

In a server, only the background process has the model. The web workers call that process.
"""

import threading
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, cast

from django.conf import settings

from memory.core.messages import Message
from memory.core.remote import NoAnswer, Remote
from memory.search.embedding import local_model
from memory.search.embedding.embedder import embedder
from memory.search.embedding.hub import HubModel, LoadFailed, loading
from memory.search.reranking.word_priorities import Word

if TYPE_CHECKING:
    from memory.search.reranking.cross_encoder import CrossEncoder

RERANKER_MODEL = HubModel(
    "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1", revision="1427fd652930e4ba29e8149678df786c240d8825", megabytes=490
)
_QUEUE_SECONDS, _ANSWER_SECONDS = 1, 3
_OFF = Message("PASTVIEW_RERANKER is not set to local")


class RerankerFailed(Exception):
    """No scores could be made. The message says why, as a clause that can follow "because"."""


class Reranker:
    def __init__(self) -> None:
        self._running = threading.Lock()
        self._model: CrossEncoder | None = None
        self._failure: str = Message("the reranker is not loaded yet")
        self.remote: Remote | None = None
        """In a web worker, the background process's reranker."""

    @property
    def enabled(self) -> bool:
        return bool(settings.RERANKER == "local")

    @property
    def unavailable(self) -> str | None:
        """The reason why nothing can be reranked now, or None."""
        try:
            self.score([], [])
        except RerankerFailed as reason:
            return cast(str, reason.args[0])
        return None

    def load(self) -> None:
        """Load the model if that is still to do, after downloading it if needed."""
        try:
            self._model = _load_model()
        except LoadFailed as cause:
            self._failure = Message("the reranker could not be loaded ({cause})", cause=str(cause))
            raise RerankerFailed(self._failure) from cause

    def score(self, query: Sequence[Word], texts: Sequence[Sequence[Word]]) -> list[float]:
        """Return how well each text matches the query, as a logit, or raise `RerankerFailed`."""
        if not self.enabled:
            raise RerankerFailed(_OFF)
        if self.remote:
            try:
                return cast(list[float], self.remote.call("score", query, texts, timeout=_ANSWER_SECONDS))
            except NoAnswer:
                raise RerankerFailed(Message("the background process is not answering")) from None
        if self._model is None:
            raise RerankerFailed(self._failure)
        if not texts:
            return []
        # One search at a time, so that reranking takes no more than one core.
        if not self._running.acquire(timeout=_QUEUE_SECONDS):
            raise RerankerFailed(Message("the reranker is busy with other searches"))
        try:
            return self._model.score(query, texts)
        except Exception as error:
            # The error's own message could quote a memory.
            raise RerankerFailed(Message("the reranker failed ({cause})", cause=type(error).__name__)) from error
        finally:
            self._running.release()


@cache
def _load_model() -> "CrossEncoder":
    with loading():
        # Only the process that has the model should pay for importing onnxruntime.
        from memory.search.reranking.cross_encoder import CrossEncoder

        # The two models have the same vocabulary, and a second tokenizer would take 300 MB.
        vocabulary = local_model.MODEL if embedder.is_local else RERANKER_MODEL
        return CrossEncoder(RERANKER_MODEL.folder(), vocabulary.file("tokenizer.json"))


reranker = Reranker()
