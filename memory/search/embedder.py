"""Getting the embedding model and holding it for this process. Nothing waits for it."""

from collections.abc import Sequence
from pathlib import Path

from django.conf import settings

from memory.errors import Unavailable
from memory.search.minilm import FILES, Floats, MiniLM

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MODEL_MEGABYTES = 480
# Pinned, so that stored vectors and queries always come from the same weights.
_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"


class Embedder:
    name = MODEL

    def __init__(self) -> None:
        self._model: MiniLM | None = None
        self._failure = ""

    @property
    def enabled(self) -> bool:
        return bool(settings.EMBEDDER != "none")

    @property
    def unavailable(self) -> str | None:
        """Why nothing can be embedded now, or None."""
        if not self.enabled:
            return "PASTVIEW_EMBEDDER is set to none"
        return None if self._model else self._failure or "the embedding model is not loaded yet"

    def needs_download(self) -> bool:
        return self.enabled and _cached_folder() is None

    def load(self) -> None:
        """Download the model if need be, and load it. Raises Unavailable with the cause."""
        if self._model is None:
            try:
                self._model = MiniLM(_cached_folder() or _download())
            except Exception as error:
                cause = str(error).partition("\n")[0][:200]
                self._failure = f"the embedding model could not be loaded ({type(error).__name__}: {cause})"
                raise Unavailable(f"Search uses words only, because {self._failure}.") from error

    def embed(self, texts: Sequence[str]) -> list[Floats]:
        if self._model is None:
            raise Unavailable(f"Nothing can be embedded: {self.unavailable}.")
        return self._model.encode(texts)


def _cached_folder() -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = [try_to_load_from_cache(MODEL, name, revision=_REVISION) for name in FILES]
    return Path(str(found[0])).parent if all(isinstance(path, str) for path in found) else None


def _download() -> Path:
    from huggingface_hub import hf_hub_download

    paths = [hf_hub_download(MODEL, name, revision=_REVISION) for name in FILES]
    return Path(paths[0]).parent


embedder = Embedder()
