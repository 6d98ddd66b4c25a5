"""Reads environment variables. A wrong value ends the program with a message that names the variable."""

import ipaddress
import os
import re
from typing import Any

from memory.core.networks import Network


def choice(variable: str, *choices: str) -> str:
    """Return the variable's value, which must be one of `choices`. The first choice is the default."""
    value = os.environ.get(variable) or choices[0]
    if value not in choices:
        raise SystemExit(f"{variable} must be {' or '.join(choices)}, not {value!r}.")
    return value


def number(variable: str, default: int) -> int:
    value = os.environ.get(variable)
    if value and not re.fullmatch("0*[1-9][0-9]{0,5}", value):
        raise SystemExit(f"{variable} must be a whole number from 1 to 999,999, not {value!r}.")
    return int(value or default)


def embedding_endpoint() -> dict[str, Any]:
    url, key = os.environ.get("PASTVIEW_EMBEDDING_URL"), os.environ.get("PASTVIEW_EMBEDDING_KEY")
    if not url:
        # OpenAI's key goes only to the address that OpenAI's own client would send it to.
        url, key = os.environ.get("OPENAI_BASE_URL"), key or os.environ.get("OPENAI_API_KEY")
    if not url and not key:
        raise SystemExit("PASTVIEW_EMBEDDER=openai needs PASTVIEW_EMBEDDING_URL, or a key for OpenAI itself.")
    if url and not re.fullmatch(r"https?://[^\s/]+\S*", url):
        raise SystemExit("PASTVIEW_EMBEDDING_URL must look like http://localhost:11434/v1.")
    return {
        "url": url or "https://api.openai.com/v1",
        "key": key,
        "model": os.environ.get("PASTVIEW_EMBEDDING_MODEL") or "text-embedding-3-small",
        "dimensions": number("PASTVIEW_EMBEDDING_DIMENSIONS", 0),
        "batch": number("PASTVIEW_EMBEDDING_BATCH", 64),
        "timeout": number("PASTVIEW_EMBEDDING_TIMEOUT", 30),
    }


def chat_endpoint() -> dict[str, Any]:
    url, model = os.environ.get("PASTVIEW_CHAT_URL", ""), os.environ.get("PASTVIEW_CHAT_MODEL")
    if not url and not model:
        return {}
    if not model or not re.fullmatch(r"https?://[^\s/]+\S*", url):
        raise SystemExit(
            "A chat model needs PASTVIEW_CHAT_MODEL, and a PASTVIEW_CHAT_URL like http://localhost:11434/v1."
        )
    key, timeout = os.environ.get("PASTVIEW_CHAT_KEY"), number("PASTVIEW_CHAT_TIMEOUT", 30)
    return {"url": url, "model": model, "key": key, "timeout": timeout}


def words(variable: str) -> list[str]:
    return os.environ.get(variable, "").replace(",", " ").split()


def networks(variable: str) -> list[Network]:
    try:
        return [ipaddress.ip_network(word, strict=False) for word in words(variable)]
    except ValueError as error:
        raise SystemExit(f"{variable} takes addresses and networks, such as 10.0.0.0/8: {error}.") from None


def matching(variable: str, pattern: str, example: str) -> str:
    """Return the variable's value, which must be empty or match `pattern`."""
    value = os.environ.get(variable, "")
    if value and not re.fullmatch(pattern, value, re.ASCII):
        raise SystemExit(f"{variable} must look like {example}.")
    return value
