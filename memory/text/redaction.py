"""Finding a phrase in the forms in which texts hold it, and putting a word in its place."""

import json
import re
from typing import Any
from urllib.parse import quote

from memory.errors import InvalidInput
from memory.limits import LIMITS
from memory.sentences import Sentence
from memory.text.encoding import check_label, decode

# Plain words, which stay valid in a path, in YAML and in a JSON string.
FORGOTTEN = "FORGOTTEN"
_STAND_INS = (FORGOTTEN, "XXXXX", "_____")
_SPACE = r"(?:\s|\\[nrt]|%20|%0[AD])+"


class Redaction:
    """Letter case does not count, and any run of white space equals any other."""

    def __init__(self, phrase: str) -> None:
        words = check_label(phrase, what=Sentence("The phrase"), limit=LIMITS.query_characters).split()
        if len("".join(words)) < 2:
            raise InvalidInput("The phrase must have at least two characters.")
        self._pattern = re.compile(_SPACE.join("".join(map(_forms, word)) for word in words), re.IGNORECASE)
        self.stand_in = next(word for word in _STAND_INS if not self._pattern.search(word))

    def is_in(self, value: Any) -> bool:
        """For a string, a text's bytes, or JSON."""
        if isinstance(value, dict | list):
            return any(map(self.is_in, [*value, *value.values()] if isinstance(value, dict) else value))
        if isinstance(value, bytes | memoryview):
            return self._reading(bytes(value)) is not None
        return isinstance(value, str) and self._pattern.search(value) is not None

    def without(self, value: Any) -> Any:
        """A text that held it comes back as UTF-8."""
        if isinstance(value, dict):
            return {self.without(key): self.without(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.without, value))
        if isinstance(value, bytes | memoryview):
            reading = self._reading(bytes(value))
            return bytes(value) if reading is None else self.without(reading).encode()
        # The stand-in and its neighbours could spell the phrase again.
        for stand_in in (self.stand_in, self.stand_in, ""):
            value = self._pattern.sub(stand_in, value) if isinstance(value, str) else value
        return value

    def _reading(self, data: bytes) -> str | None:
        text, encoding = decode(data)
        readings = [text] if encoding == "utf-8" else [text, data.decode(errors="replace")]
        return next(filter(self._pattern.search, readings), None)


def _forms(character: str) -> str:
    """As it is, escaped for JSON, and percent-encoded."""
    cases = {character, *(other for other in (character.lower(), character.upper()) if len(other) == 1)}
    forms = {form for case in cases for form in (case, json.dumps(case)[1:-1], quote(case, safe=""))}
    return re.escape(character) if forms == cases else f"(?:{'|'.join(map(re.escape, sorted(forms)))})"
