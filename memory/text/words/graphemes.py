"""Cuts text for display, never within a grapheme cluster: a letter with its marks, or an emoji with its modifiers."""

import regex

from memory.text.words.splitting import LEADING_VOWEL, LETTER_AND_SIGN, LETTER_OR_DIGIT, TRAILING_VOWEL

_EXTENDER = r"[\p{M}\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=ZWJ}]"
# \X takes quadratic time on a row of flags, and leaves out some of the vowel signs of Burmese.
_GRAPHEME = rf"(?:\p{{Regional_Indicator}}{{1,2}}+|\X)(?:(?={_EXTENDER})\X)*+"
WORD = rf"(?:{LETTER_AND_SIGN}(?!{_EXTENDER})|(?:[a-zA-Z0-9_]+(?![^\x00-\x7f])|(?=[{LETTER_OR_DIGIT}_]){_GRAPHEME})++)"
CLUSTER = rf"(?:{LEADING_VOWEL})?{_GRAPHEME}(?:(?={TRAILING_VOWEL}){_GRAPHEME})*+"
_GRAPHEMES = regex.compile(_GRAPHEME, regex.V1)
_DISPLAY_WORDS = regex.compile(rf"[\x00- ](?![^\x00-\x7f])|[\r\n]|{WORD}|{CLUSTER}", regex.V1)


def split_graphemes(text: str) -> list[str]:
    return list(text) if text.isascii() and "\r" not in text else _GRAPHEMES.findall(text)


def split_for_diff(text: str) -> list[str]:
    """Split a text into the pieces that a diff compares: words, and otherwise single characters with their marks.

    The pieces add up to the text, and a line feed is always a piece of its own.
    """
    pieces: list[str] = _DISPLAY_WORDS.findall(text)
    return pieces


def start_of(text: str, length: int) -> str:
    """Return the start of a text, with at most `length` code points, and without a grapheme cluster cut in two."""
    return text if len(text) <= length else "".join(split_graphemes(text[: length + 1])[:-1]) or text[:length]


def end_of(text: str, length: int) -> str:
    """Return the last `length` code points of a text, and the rest of the grapheme cluster that they start in."""
    return text[len(start_of(text, max(0, len(text) - length))) :]
