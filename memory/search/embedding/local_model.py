"""Loads the default embedding model."""

from functools import cache

from memory.search.embedding.encoders import Encoder, EncoderFailed
from memory.search.embedding.hub import HubModel, LoadFailed, loading

# The revision is pinned, so that stored vectors and queries always come from the same weights.
MODEL = HubModel(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    megabytes=480,
)


@cache
def load() -> Encoder:
    try:
        with loading():
            # Only the process that has the model should pay for importing onnxruntime.
            from memory.search.embedding.minilm import MiniLM

            return MiniLM(MODEL.folder())
    except LoadFailed as cause:
        raise EncoderFailed(f"the embedding model could not be loaded ({cause})") from cause
