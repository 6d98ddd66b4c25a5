"""Hashes and decodes the bytes of a memory, and checks that a string can be stored."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import chardet

from memory.core.errors import InvalidInput, LimitExceeded
from memory.core.messages import Message

DEFAULT_ENCODINGS = (
    *("gb18030", "big5", "cp932", "euc-jp", "cp949", "cp874"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255"),
)
"""The East Asian encodings and the commonest Windows code pages. More would confuse short texts."""
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
"""Encodings that are always detected, whether or not a store lists them."""


class Decoded(NamedTuple):
    text: str
    encoding: str


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def decode(data: bytes, encodings: Sequence[str] = DEFAULT_ENCODINGS) -> Decoded:
    """Decode bytes for display and search. If they are not UTF-8, guess among the Unicode encodings and `encodings`."""
    if is_utf8(data):
        return Decoded(data.decode(), "utf-8")
    guess = chardet.detect(
        data,
        max_bytes=len(data),
        include_encodings=[*_UNICODE, *encodings],
        no_match_encoding="utf-8",
        compat_names=False,
    )
    encoding = (guess["encoding"] or "utf-8").replace("_", "-")
    name = "utf-8 with invalid bytes" if encoding.startswith("utf-8") else encoding
    return Decoded(data.decode(encoding, errors="replace"), name)


def check_encodings(names: Sequence[str]) -> list[str]:
    """Validate and normalise a store's list of likely encodings. An empty list gives the default list."""
    cleaned = [check_label(name, what=Message("An encoding"), limit=100).strip().lower() for name in names]
    for name in cleaned:
        try:
            chardet.detect(b"", include_encodings=[name, *_UNICODE])
        except ValueError as error:
            raise InvalidInput(
                "{name!r} is not a known encoding. Use names such as gb18030, big5, shift_jis or windows-1252.",
                name=name,
            ) from error
    return list(dict.fromkeys(cleaned or DEFAULT_ENCODINGS))


def printable(text: str) -> str:
    """Return `text` with NULs replaced and lone surrogates escaped, since PostgreSQL and JSON refuse those."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\ufffd")


def check_label(text: str, *, what: str, limit: int) -> str:
    """Return `text`, or raise if it is longer than `limit` or can't be stored. `what` names it in the error."""
    if len(text) > limit:
        raise LimitExceeded(
            "{what} has {count:,} characters; the limit is {limit:,}.", what=what, count=len(text), limit=limit
        )
    if printable(text) != text:
        raise InvalidInput("{what} contains a NUL or a lone surrogate.", what=what)
    return text
