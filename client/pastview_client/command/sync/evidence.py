"""Prepares a session's events for the server: masks secrets, picks out URLs, and shortens long texts."""

import re
from datetime import datetime, timezone
from typing import Any

from pastview_client._excerpt import shortened
from pastview_client.command.sync.masking import mask_secrets

TEXT_CHARACTERS, RESULT_CHARACTERS = 8000, 2000
_MOST_URLS, _LONGEST_URL, _LONGEST_NAME = 20, 2000, 200
_URL = re.compile(r"https?://[^\s<>\"'`\\，。；）]+", re.IGNORECASE)
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# A file can have a time that no date can express.
_LATEST_TIME = 2**32


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(min(max(seconds, 0), _LATEST_TIME), timezone.utc).isoformat()


def event_as_json(event: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Return a journal's event as the API takes it."""
    # Masking comes first, since a secret that was cut in half would not be recognised.
    text, result = (mask_secrets(event.get(key, "")) for key in ("text", "result"))
    urls = dict.fromkeys(_without_punctuation(url) for url in _URL.findall(f"{text}\n{result}"))
    return event | {
        "at": iso_time(event["at"]),
        "text": _storable(text, TEXT_CHARACTERS),
        "result": _storable(result, RESULT_CHARACTERS),
        "urls": [_storable(url, _LONGEST_URL) for url in list(urls)[:_MOST_URLS]],
        "tool": _storable(event.get("tool", ""), _LONGEST_NAME),
        "reads": [{"path": prefix + path, "sha256": digest} for path, digest in event.get("reads", {}).items()],
    }


def _without_punctuation(url: str) -> str:
    """Remove what belongs to the sentence or the Markdown link around a URL."""
    url = url.partition("](")[0].rstrip(".,;:!?")
    while url.endswith(")") and url.count(")") > url.count("("):
        url = url[:-1].rstrip(".,;:!?")
    return url


def _storable(text: str, limit: int) -> str:
    """Return the text as the database can store it, and cut to `limit` characters."""
    return shortened(_UNSTORABLE.sub("\ufffd", text), limit)
