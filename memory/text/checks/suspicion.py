"""Decides whether a change adds a secret, hidden text or a planted instruction."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from memory.text.checks.flags import Flag
from memory.text.checks.hidden_text import find_hidden_text
from memory.text.checks.instructions.matching import find_instructions
from memory.text.checks.secrets.spans import secret_spans
from memory.text.encoding import decode

Kind = Literal["secret", "hidden_text", "instruction"]


class Suspicion(NamedTuple):
    """The kind of suspicious text that a change adds, and the number of its line in the new text."""

    kind: Kind
    line: int


def added_suspicions(earlier: Sequence[bytes | None], text: bytes | None, encodings: Sequence[str]) -> list[Suspicion]:
    """Return the first suspicious part of each kind that `text` has and the earlier texts lack. Secrets come first."""
    if not text or text in earlier:
        return []
    found = list(_suspicious_parts(decode(text, encodings).text))
    if not found:
        return []
    old_texts = [decode(old, encodings).text for old in earlier if old]
    known = {(suspicion.kind, part) for old in old_texts for suspicion, part in _suspicious_parts(old)}
    first_of_kind: dict[Kind, Suspicion] = {}
    for suspicion, part in found:
        if (suspicion.kind, part) not in known:
            first_of_kind.setdefault(suspicion.kind, suspicion)
    return list(first_of_kind.values())


def _suspicious_parts(text: str) -> Iterator[tuple[Suspicion, str]]:
    """Yield each suspicion with its text: a secret's value, or else the whole lines. Line endings are normalised."""
    line, position = 1, 0
    for span in secret_spans(text):
        line, position = line + text.count("\n", position, span.start), span.start
        yield Suspicion("secret", line), text[span.start : span.end].replace("\r", "")
    lines = [line.strip(" \t\r") for line in text.split("\n")]
    checks: dict[Kind, Callable[[str], list[Flag]]] = {
        "hidden_text": find_hidden_text,
        "instruction": find_instructions,
    }
    for kind, find in checks.items():
        for flag in find(text):
            yield Suspicion(kind, flag.line), "\n".join(lines[flag.line - 1 : flag.last_line])
