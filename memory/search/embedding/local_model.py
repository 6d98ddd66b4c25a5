"""Loads the default model, after downloading it once into the Hugging Face cache."""

from functools import cache
from pathlib import Path

from memory.core import heap
from memory.search.embedding.encoders import Encoder, EncoderFailed

NAME = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MEGABYTES = 480
# Pinned, so that stored vectors and queries always come from the same weights.
_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
_FILES = ("config.json", "tokenizer.json", "model.safetensors")


def cached_folder() -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    paths = [try_to_load_from_cache(NAME, name, revision=_REVISION) for name in _FILES]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


@cache
def load() -> Encoder:
    try:
        from memory.search.embedding.minilm import MiniLM

        return MiniLM(cached_folder() or _download())
    except Exception as error:
        cause = str(error).partition("\n")[0][:200]
        raise EncoderFailed(f"the embedding model could not be loaded ({type(error).__name__}: {cause})") from error
    finally:
        heap.malloc_trim()


def _download() -> Path:
    from huggingface_hub import hf_hub_download

    paths = [hf_hub_download(NAME, name, revision=_REVISION) for name in _FILES]
    return Path(paths[0]).parent
