"""Converts a LangGraph item's namespace and key to the path of a memory, and back."""

import re
import unicodedata
from collections.abc import Iterator
from urllib.parse import unquote

_SUFFIX = ".md"
_CONTINUED = "%/"
_EMPTY = "%"
# A file system allows 255 bytes, and the suffix needs some of them.
_NAME_BYTES = 250
_UNSAFE = re.compile(
    r"[%/\\\x00-\x1f\x7f\ud800-\udfff]"
    r"|\A\s|\s\Z"  # the console's forms strip these
    r"|\A\.|\.(?=(?:tmp|bak)(?:\.|\Z))"  # hidden and temporary files are not memories
    r"|\An(?=ode_modules\Z)",  # stores exclude this folder by default
    re.IGNORECASE,
)


def folder_of(namespace: tuple[str, ...]) -> str:
    return "".join(f"{_name_of(label)}/" for label in namespace)


def path_of(namespace: tuple[str, ...], key: str) -> str:
    return f"{folder_of(namespace)}{_name_of(key)}{_SUFFIX}"


def address_of(path: str) -> tuple[tuple[str, ...], str] | None:
    """Return the namespace and the key that lead to `path`, or None if no valid ones do."""
    # The server treats all Unicode spellings of a path as one.
    path = unicodedata.normalize("NFC", path)
    names = path.removesuffix(_SUFFIX).replace(_CONTINUED, "").split("/")
    try:
        *labels, key = ("" if name == _EMPTY else unquote(name, errors="surrogatepass") for name in names)
    except UnicodeDecodeError:
        return None
    is_valid = labels and all(label and "." not in label and "\0" not in label for label in labels)
    return (tuple(labels), key) if is_valid and path_of(tuple(labels), key) == path else None


def _name_of(text: str) -> str:
    return _CONTINUED.join(_pieces(text)) or _EMPTY


def _pieces(text: str) -> Iterator[str]:
    """Escape a key or a label, in as many pieces as it takes for each to fit into a file's name."""
    while text:
        length = min(len(text), _NAME_BYTES)
        while len((piece := _escaped(text[:length])).encode()) > _NAME_BYTES:
            length -= 1
        yield piece
        text = text[length:]


def _escaped(text: str) -> str:
    name = _UNSAFE.sub(_percent_encoded, text)
    # Otherwise the composed and the decomposed spelling of a key would be one memory.
    return name if unicodedata.is_normalized("NFC", name) else re.sub(r"[^\x00-\x7f]", _percent_encoded, name)


def _percent_encoded(character: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in character[0].encode(errors="surrogatepass"))
