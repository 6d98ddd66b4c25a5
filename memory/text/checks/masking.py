"""Masks the secrets and reveals the hidden characters in memory text that is shown in a list, a digest or a notice."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from rapidfuzz.distance import Postfix, Prefix

from memory.text.checks.hidden_text import reveal_hidden
from memory.text.checks.secrets.spans import mask_secrets, may_start_private_key

LONGEST_MASKED = 8000
"""A longer line is cut, because masking all of it would slow a page."""
_LINES_ABOVE, _LINES_BELOW, _MOST_LINES_OF_A_KEY = 8, 3, 250
# What a cut leaves of a secret may be too short to be recognised, so this much is dropped beside the cut.
_MARGIN = 200
_CHARACTERS_AROUND, _CHARACTERS_BESIDE = 20_000, 1000


def safe_to_show(text: str) -> str:
    """Return the text with its secrets masked and its hidden characters revealed. Line breaks are kept."""
    # Revealing can split a secret, and can also spell one.
    masked = mask_secrets(text)
    revealed = reveal_hidden(masked)
    return masked if revealed == masked else mask_secrets(revealed)


def safe_lines(lines: Sequence[str], numbers: Collection[int], *, column: int = 0) -> dict[int, str]:
    """Return the lines with these numbers, from 1, as `safe_to_show` does. A long line is cut around `column`."""
    if not (needed := sorted(set(_with_context(lines, set(numbers))))):
        return {}
    start = max(0, column - LONGEST_MASKED // 2)
    starts = {
        number: start if number in numbers and len(lines[number - 1]) > LONGEST_MASKED else 0 for number in needed
    }
    parts = (lines[number - 1][first : first + LONGEST_MASKED].rstrip() for number, first in starts.items())
    masked = dict(zip(needed, safe_to_show("\n".join(parts)).split("\n"), strict=True))
    for number, first in starts.items():
        if first:
            masked[number] = f"…{masked[number][_MARGIN:]}"
        if first + LONGEST_MASKED < len(lines[number - 1]):
            masked[number] = f"{masked[number][:-_MARGIN]}…"
    return {number: line for number, line in masked.items() if number in numbers}


def safe_part(text: str, start: int, end: int) -> str:
    """Return `text[start:end]` as `safe_to_show` does, masking also what only the text around it marks as a secret.

    The part grows to take in what is masked beside it on its first and last lines.
    """
    if start >= end:
        return ""
    *above, before = text[max(0, start - _CHARACTERS_AROUND) : start].split("\n")
    after, *below = text[end : end + _CHARACTERS_AROUND].split("\n")
    before, after = before[-_CHARACTERS_BESIDE:], after[:_CHARACTERS_BESIDE]
    own = (before + text[start:end] + after).split("\n")
    numbers = range(len(above) + 1, len(above) + len(own) + 1)
    part = "\n".join(safe_lines([*above, *own, *below], numbers).values())
    # The text beside the part is cut off again, as far as masking left it unchanged.
    part = part[Prefix.similarity(part, before) :]
    return part[: len(part) - Postfix.similarity(part, after.rstrip())]


def _with_context(lines: Sequence[str], numbers: set[int]) -> Iterator[int]:
    """Yield the numbers, and those of the lines that can mark a word in these lines as a secret.

    Those are their neighbours, the heading of their table, and the lines since the header of a private key.
    """
    table_start = key_start = 0
    for number, line in enumerate(islice(lines, max(numbers, default=0)), 1):
        table_start = (table_start or number) if line.lstrip(" ").startswith("|") else 0
        key_start = number if may_start_private_key(line) else key_start
        if number in numbers:
            first = max(1, number - _LINES_ABOVE)
            if key_start and number - key_start <= _MOST_LINES_OF_A_KEY:
                first = min(first, key_start)
            yield from range(first, min(number + _LINES_BELOW, len(lines)) + 1)
            yield from range(table_start, min(table_start + 2, number)) if table_start else ()
