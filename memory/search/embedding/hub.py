"""Gets a model's files from the Hugging Face cache, and downloads them once if they are not there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from memory.core import heap

_FILES = ("config.json", "tokenizer.json", "model.safetensors")


class LoadFailed(Exception):
    """A model could not be downloaded or loaded. The message is one line with the cause."""


@dataclass(frozen=True)
class HubModel:
    name: str
    revision: str
    megabytes: int

    @property
    def is_downloaded(self) -> bool:
        return all(map(self._cached, _FILES))

    def folder(self) -> Path:
        """Return the folder with the model's files, after downloading those that are missing."""
        paths = [self.file(name) for name in _FILES]
        return paths[0].parent

    def file(self, name: str) -> Path:
        from huggingface_hub import hf_hub_download

        return self._cached(name) or Path(hf_hub_download(self.name, name, revision=self.revision))

    def _cached(self, name: str) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        path = try_to_load_from_cache(self.name, name, revision=self.revision)
        return Path(path) if isinstance(path, str) else None


@contextmanager
def loading() -> Iterator[None]:
    """Turn any error of a download or a library into `LoadFailed`, and give back the memory that loading has freed."""
    try:
        yield
    except Exception as error:
        cause = str(error).partition("\n")[0][:200]
        raise LoadFailed(f"{type(error).__name__}: {cause}") from error
    finally:
        heap.malloc_trim()
