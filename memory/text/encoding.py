"""Texts are bytes. These helpers hash them, and decode them for display and search."""

import hashlib
from typing import NamedTuple

import charset_normalizer

from memory.errors import InvalidInput, LimitExceeded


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


def decode(data: bytes) -> Decoded:
    if is_utf8(data):
        return Decoded(data.decode(), "utf-8")
    lenient = data.decode(errors="replace")
    bad = lenient.count("\ufffd")
    multibyte = len(lenient) - len(lenient.encode("ascii", errors="ignore")) - bad
    # A detector would turn mostly sound UTF-8 into mojibake to account for a few bad bytes.
    if multibyte <= bad and (guess := charset_normalizer.from_bytes(data).best()):
        return Decoded(str(guess), guess.encoding.replace("_", "-"))
    return Decoded(lenient, "utf-8 with invalid bytes")


def printable(text: str) -> str:
    """`text` in a form that PostgreSQL and JSON accept: no NUL, no lone surrogate."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\ufffd")


def check_label(text: str, *, what: str, limit: int) -> str:
    """Refuse a message, name or query that could not be stored as it is."""
    if len(text) > limit:
        raise LimitExceeded(
            "{what} has {count:,} characters; the limit is {limit:,}.", what=what, count=len(text), limit=limit
        )
    if printable(text) != text:
        raise InvalidInput("{what} holds a NUL or a lone surrogate.", what=what)
    return text
