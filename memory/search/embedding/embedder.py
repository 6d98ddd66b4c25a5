"""The embedding model, and whether it currently works. No request waits for it to load.

In a server, only the background process has the model. The web workers call that process.
"""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np
from django.conf import settings
from django.db import transaction

from memory.core.limits import LIMITS
from memory.core.messages import Message
from memory.core.remote import NoAnswer, Remote
from memory.db.locks import LockSpace, lock_until_commit
from memory.search.embedding import local_model
from memory.search.embedding.encoders import BatchSize, Encoder, EncoderFailed, Floats, TextRefused
from memory.search.models import EmbeddingModel

_PROBE = "The agent wrote down what it had learned. 智能体记下了它学到的东西。"
# Two runs of one model differ by rounding, and two models by far more.
_SAME_MODEL_DISTANCE = 0.1
# The local model's weights are pinned, but its quantised vectors lie about 0.05 from those that release 0.1.0 stored,
# and differ between processors. This distance only has to tell it from another model that an endpoint gave its name.
_SAME_LOCAL_MODEL_DISTANCE = 0.4
_CHECK_SECONDS = 60
_STATE_SECONDS = 2
_NO_ANSWER = Message("the background process is not answering")


@dataclass(frozen=True)
class Model:
    id: int
    name: str
    dimensions: int
    # A web worker gets a new copy of the model with each call, and the copies must be equal as keys of a cache.
    batch_size: BatchSize = field(compare=False)


class State(NamedTuple):
    model: Model | None
    """The model that last worked."""
    failure: str
    """The reason why nothing can be embedded now, or an empty string."""


class Embedder:
    def __init__(self) -> None:
        self._loading = threading.Lock()
        self._encoder: Encoder | None = None
        self._model: Model | None = None
        self._failure: str = Message("the embedding model is not loaded yet")
        self._checked_at = 0.0
        self.remote: Remote | None = None
        """In a web worker, the background process's embedder."""

    @property
    def enabled(self) -> bool:
        return bool(settings.EMBEDDER != "none")

    @property
    def is_local(self) -> bool:
        return bool(settings.EMBEDDER == "local")

    @property
    def name(self) -> str:
        if self.is_local:
            return local_model.MODEL.name
        name, dimensions = settings.EMBEDDING["model"], settings.EMBEDDING["dimensions"]
        return f"{name} ({dimensions} dimensions)" if dimensions else str(name)

    @property
    def unavailable(self) -> str | None:
        """The reason why nothing can be embedded now, or None."""
        return (self.state().failure or None) if self.enabled else Message("PASTVIEW_EMBEDDER is set to none")

    def state(self) -> State:
        try:
            if self.remote:
                return cast(State, self.remote.call("state", timeout=_STATE_SECONDS))
        except NoAnswer:
            return State(None, _NO_ANSWER)
        return State(self._model, self._failure)

    def model(self) -> Model:
        model, failure = self.state() if self.enabled else (None, self.unavailable)
        if failure or model is None:
            raise EncoderFailed(failure)
        return model

    def likely_model_id(self) -> int | None:
        """Return the model's id. Before the model has loaded, guess the newest one that has its name."""
        if model := self.state().model:
            return model.id
        return EmbeddingModel.objects.filter(name=self.name).order_by("id").values_list("id", flat=True).last()

    def load(self) -> Model:
        """Return the model, loading it if needed. An endpoint is checked again each minute, as its model can change."""
        stale = not self.is_local and time.monotonic() - self._checked_at > _CHECK_SECONDS
        return self.check() if self._failure or stale else self.model()

    def check(self) -> Model:
        """Embed a fixed sentence, to test the encoder and to identify its model. Return that model."""
        with self._loading:
            try:
                [probe] = self.encoder.encode([_PROBE])
            except EncoderFailed as error:
                self._failure = str(error)
                raise
            model_id = _register(
                self.name, probe, _SAME_LOCAL_MODEL_DISTANCE if self.is_local else _SAME_MODEL_DISTANCE
            )
            if self._model is None or self._model.id != model_id:
                size = BatchSize(self.encoder.passages_at_once)
                self._model = Model(model_id, self.name, len(probe), size)
            self._failure, self._checked_at = "", time.monotonic()
            return self._model

    def embed(self, model: Model, texts: Sequence[str], *, urgent: bool = False) -> list[Floats]:
        """Return a vector for each text. After a failure, searches use no vectors until `load` succeeds again."""
        if not (self.remote or self._model):
            # A web worker got the model from an earlier background process, and this one is still loading it.
            raise EncoderFailed(self._failure)
        try:
            if self.remote:
                return cast(
                    list[Floats], self.remote.call("embed", model, texts, urgent=urgent, timeout=LIMITS.wait_seconds)
                )
            vectors = self.encoder.encode(texts, urgent=urgent)
            if any(len(vector) != model.dimensions for vector in vectors):
                raise EncoderFailed("the embedding endpoint has changed its dimensions")
        except NoAnswer:
            raise EncoderFailed(_NO_ANSWER) from None
        except TextRefused:
            raise
        except EncoderFailed as error:
            self._failure = str(error)
            raise
        return vectors

    @property
    def encoder(self) -> Encoder:
        self._encoder = self._encoder or self._new_encoder()
        return self._encoder

    def _new_encoder(self) -> Encoder:
        if self.is_local:
            return local_model.load()
        # Only those who use an endpoint should pay for importing the HTTP client.
        from memory.search.embedding.endpoint import Endpoint

        return Endpoint()


@transaction.atomic
def _register(name: str, probe: Floats, distance: float) -> int:
    """Return the id of the model with this name whose probe is within `distance` of this one, adding it if new."""
    lock_until_commit(LockSpace.EMBEDDING_MODELS)
    for known in EmbeddingModel.objects.filter(name=name).order_by("id"):
        if len(known.probe) == len(probe) and np.linalg.norm(probe - known.probe) < distance:
            return known.id
    return EmbeddingModel.objects.create(name=name, probe=probe).id


embedder = Embedder()
