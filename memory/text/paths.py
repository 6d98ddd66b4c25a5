"""Validates paths, normalises their Unicode spelling, and decides which files in a store are memories."""

import fnmatch
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, islice, product

from pathspec import GitIgnoreSpec

from memory.core.errors import InvalidInput, LimitExceeded
from memory.core.limits import LIMITS
from memory.core.messages import Message
from memory.text.encoding import check_label

DEFAULT_PATTERNS = ("*.md",)
DEFAULT_EXCLUDES = ("node_modules",)
NAME_BYTES = 255
_MOST_MIXED_SPELLINGS = 32
_CACHED_FOLDERS = 64
_UNSAFE_CHARACTER = re.compile(r"[\x00-\x1f\x7f\\\ud800-\udfff]")
_TEMPORARY_NAME = re.compile(r"\.tmp$|\.tmp\.|\.bak\.|~$", re.IGNORECASE)


def check_path(path: str) -> str:
    if len(path.encode(errors="replace")) > LIMITS.path_bytes:
        raise LimitExceeded(
            "The path {path!r}… is longer than the limit of {limit:,} bytes.", path=path[:60], limit=LIMITS.path_bytes
        )
    if unsafe := _UNSAFE_CHARACTER.search(path):
        raise InvalidInput(
            "The path {path!r} contains the character {character!r}, which is not allowed.",
            path=path,
            character=unsafe.group(),
        )
    if path.startswith("/"):
        raise InvalidInput("The path {path!r} is absolute; give it relative to the store.", path=path)
    names = path.split("/")
    if any(name in ("", ".", "..") for name in names):
        raise InvalidInput("The path {path!r} has an empty, '.' or '..' part.", path=path)
    if len(names) - 1 > LIMITS.path_depth:
        raise LimitExceeded(
            "The path {path!r} is deeper than the limit of {limit} folders.", path=path, limit=LIMITS.path_depth
        )
    if any(len(name.encode()) > NAME_BYTES for name in names):
        raise InvalidInput(
            "The path {path!r} has a name of more than {name_bytes} bytes.", path=path, name_bytes=NAME_BYTES
        )
    return path


def check_prefix(prefix: str) -> str:
    check_label(prefix, what=Message("The prefix"), limit=LIMITS.path_bytes)
    if prefix.startswith("/") or ".." in prefix.split("/"):
        raise InvalidInput("The prefix {prefix!r} must be relative to the store, without '..'.", prefix=prefix)
    return prefix


def folded(path: str) -> str:
    """Return the path case-folded and normalised, so that paths which a file system may treat as one are equal."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", path).casefold())


def composed(text: str) -> str:
    """Return `text` in Unicode's composed form (NFC), so that composed and decomposed spellings compare equal."""
    return unicodedata.normalize("NFC", text)


def has_other_spellings(path: str) -> bool:
    """Return whether the path has both a composed and a decomposed Unicode spelling. False for an invalid path."""
    if path.isascii() or len(path) > LIMITS.path_bytes or _UNSAFE_CHARACTER.search(path):
        return False
    return len(_forms(path)) > 1


def spellings(path: str) -> list[str]:
    """Return `path` and its other Unicode spellings, in which each name is composed (NFC) or decomposed (NFD)."""
    if not has_other_spellings(path):
        return [path]
    mixed = map("/".join, product(*map(_forms, path.split("/"))))
    return list(dict.fromkeys([*_forms(path), *islice(mixed, _MOST_MIXED_SPELLINGS)]))


def _forms(text: str) -> list[str]:
    return list(dict.fromkeys([text, composed(text), unicodedata.normalize("NFD", text)]))


def folders_of(path: str) -> list[str]:
    """Return the folders that contain a path, outermost first: 'a/b/c.md' gives ['a', 'a/b']."""
    return list(accumulate(path.split("/")[:-1], "{}/{}".format))


class PathSelection:
    """Decides which files are memories, by a store's file name patterns (in any case) and .gitignore-style excludes."""

    def __init__(self, patterns: Sequence[str], excludes: Sequence[str]) -> None:
        self._patterns = patterns
        self._name = re.compile("|".join(fnmatch.translate(composed(p)) for p in patterns), re.IGNORECASE)
        try:
            # By default it would match with RE2, which fails on a file name that is not UTF-8.
            self._excludes = GitIgnoreSpec.from_lines(map(composed, excludes), backend="simple")
        except (ValueError, re.error) as error:
            raise InvalidInput("An exclude pattern is not valid: {error}", error=error) from error
        # A scan asks about a folder once for each file in it.
        self._excludes_folder = lru_cache(_CACHED_FOLDERS)(self._excludes.match_file)

    def accepts_name(self, name: str) -> bool:
        return bool(self._name.match(composed(name))) and not name.startswith(".") and not _TEMPORARY_NAME.search(name)

    def enters(self, folder: str) -> bool:
        return "/." not in f"/{folder}" and not self._excludes_folder(f"{composed(folder)}/")

    def refusal(self, path: str) -> str | None:
        """Return the reason why `path` is not a memory, or None if it is one."""
        path = composed(path)
        name = path.rpartition("/")[2]
        if "/." in f"/{path}":
            return Message("hidden files and folders are not memories")
        if not self._name.match(name):
            return Message("its name does not match {patterns}", patterns=" or ".join(self._patterns))
        if _TEMPORARY_NAME.search(name):
            return Message("its name is that of a temporary file")
        if self._excludes.match_file(path) or not all(map(self.enters, folders_of(path))):
            return Message("the store's exclude patterns leave it out")
        return None
