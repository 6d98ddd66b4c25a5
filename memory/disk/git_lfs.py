"""Reads the objects that Git LFS keeps in a repository. It needs no git-lfs program, and downloads nothing."""

import re
from contextlib import suppress
from pathlib import Path

from memory.core.errors import InvalidInput
from memory.disk.directory import read_file
from memory.text.encoding import sha256

FILTER_NAME = "lfs"
_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n(ext-.*\n)*oid sha256:(?P<id>[0-9a-f]{64})\r?\nsize \d+\r?\n"
)


def object_id(blob: bytes) -> str | None:
    """Return the id of the LFS object that `blob` points to, or None if the blob is not an LFS pointer."""
    pointer = _POINTER.fullmatch(blob)
    return pointer["id"].decode() if pointer else None


def read_object(folder: Path, digest: str, *, path: str) -> bytes:
    """Return the bytes of an LFS object, after checking them against its id. `path` names the memory in errors."""
    with suppress(OSError):
        data = read_file(None, str(folder / digest[:2] / digest[2:4] / digest), path=path).data
        if sha256(data) == digest:
            return data
    raise InvalidInput(
        "{path} is kept by the filter lfs (Git LFS), and this clone lacks one of its versions. "
        "Run `git lfs fetch --all`, or leave the file out with --exclude.",
        path=path,
    )
