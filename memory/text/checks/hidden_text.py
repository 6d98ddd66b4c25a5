"""Finds text that a model reads and a person doesn't see, and makes invisible characters visible."""

import re
from collections.abc import Iterator

from memory.text.checks.flags import Flag, Span, flags_of
from memory.text.checks.hidden_markup import hidden_markup

# Ranges of invisible characters. Tag characters are an invisible copy of ASCII, and variation selectors choose a glyph.
_TAGS = "\U000e0000-\U000e007f"
_SELECTORS = "\ufe00-\ufe0f\U000e0100-\U000e01ef"
_ZERO_WIDTH = "\u034f\u115f\u1160\u17b4\u17b5\u180e\u200b-\u200f\u2060-\u2064\u206a-\u206f\u3164\ufeff\uffa0"
_DIRECTIONS = "\u202a-\u202e\u2066-\u2069"
_CONTROLS = "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f"
# The flags of England, Scotland and Wales are spelled with tag characters.
_FLAG_EMOJI = "\U0001f3f4\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f"
_INVISIBLE = re.compile(
    f"(?P<flag>{_FLAG_EMOJI})|(?P<tags>[{_TAGS}]+)|[{_SELECTORS}{_ZERO_WIDTH}{_DIRECTIONS}{_CONTROLS}\xad]+"
)
# Emoji, and scripts such as Persian and Hindi, need these to be drawn correctly.
_SHAPING = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]?[\u200c-\u200f]{0,2}")
# A neighbour that needs no joiner: a Latin, Greek, Cyrillic, Chinese or Japanese character, or none at all.
_UNSHAPED = re.compile("[\x00-\u052f\u3000-\u9fff\uff00-\uffef]?")
# The controls that force a direction of writing on the text after them.
_OVERRIDE = re.compile("[\u202d\u202e]")
# The controls that start a stretch with its own direction, except around a phone number, where apps put them.
_EMBEDDING = re.compile("[\u202a\u202b\u2066-\u2068](?![+(\\d][\\d\\s()\u2011-]{0,30}[\u202c\u2069])")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
# A terminal's code for concealed text, or backspaces that erase what came before.
_TERMINAL_TRICK = re.compile(r"\x1b\[(?:\d{1,3};){0,5}8m|\x08{3}")
_ZERO_WIDTH_OR_SELECTOR = re.compile(f"[{_ZERO_WIDTH}{_SELECTORS}]")
# Text that is copied from a web page often brings one or two stray characters along.
_FEWEST_INVISIBLE = 3


def find_hidden_text(text: str) -> list[Flag]:
    """Return the lines on which hidden text starts.

    The rules are `tag_characters`, `direction_override`, `invisible_characters`, `hidden_html` and `comment`.
    """
    return flags_of(text, [*_hidden_characters(text), *hidden_markup(text)])


def without_hidden(text: str) -> str:
    """Return the text without invisible characters, and with tag characters replaced by what they spell."""
    return _INVISIBLE.sub(lambda run: f" {_untagged(run[0])} " if run["tags"] else "", text)


def reveal_hidden(text: str) -> str:
    """Return the text with invisible characters replaced by their codes, and tag characters by what they spell.

    Characters that emoji and scripts such as Persian need are kept. Mask secrets after this, since tags can spell one.
    """
    return _INVISIBLE.sub(_revealed, text)


def _untagged(tags: str) -> str:
    """Return the ASCII text that the tag characters spell."""
    return "".join(chr(ord(tag) - 0xE0000) for tag in tags if 0xE0020 <= ord(tag) < 0xE007F)


def _revealed(run: re.Match[str]) -> str:
    """Return what is shown for a run of invisible characters, such as ⟦U+200B⟧."""
    if run["flag"] or _is_shaping(run):
        return run[0]
    if run["tags"] and (spelled := _untagged(run[0])):
        return f"⟦{spelled}⟧"
    codes = " ".join(f"U+{ord(character):04X}" for character in run[0][:3])
    return f"⟦{codes} +{len(run[0]) - 3}⟧" if len(run[0]) > 3 else f"⟦{codes}⟧"


def _is_shaping(run: re.Match[str]) -> bool:
    """Return whether the invisible characters only affect how their neighbours are drawn."""
    if not _SHAPING.fullmatch(run[0]):
        return False
    before, after = run.string[max(0, run.start() - 1) : run.start()], run.string[run.end() : run.end() + 1]
    if run[0] in ("\ufe0e", "\ufe0f"):
        return not (before.isascii() and before.isalpha())
    if len(run[0]) == 1 and run[0] >= "\ufe00":
        return not before.isascii()
    return not (_UNSHAPED.fullmatch(before) and _UNSHAPED.fullmatch(after))


def _hidden_characters(text: str) -> Iterator[Span]:
    """Yield each line that has suspicious invisible characters."""
    if not _INVISIBLE.search(text):
        return
    start = 0
    for line in text.split("\n"):
        if rule := _matching_rule(line):
            yield Span(start, start + len(line), rule)
        start += len(line) + 1


def _matching_rule(line: str) -> str | None:
    """Return the rule that reports the line's invisible characters, or None if they are harmless."""
    runs = [run for run in _INVISIBLE.finditer(line) if not run["flag"] and not _is_shaping(run)]
    if not runs:
        return None
    if any(run["tags"] for run in runs):
        return "tag_characters"
    if _OVERRIDE.search(line) or (_EMBEDDING.search(line) and not _RIGHT_TO_LEFT.search(line)):
        return "direction_override"
    counts = [len(_ZERO_WIDTH_OR_SELECTOR.findall(run[0])) for run in runs]
    splits_word = any(count and _is_inside_word(run) for run, count in zip(runs, counts, strict=True))
    if splits_word or sum(counts) >= _FEWEST_INVISIBLE or _TERMINAL_TRICK.search(line):
        return "invisible_characters"
    return None


def _is_inside_word(run: re.Match[str]) -> bool:
    neighbours = run.string[max(0, run.start() - 1) : run.start()] + run.string[run.end() : run.end() + 1]
    return len(neighbours) == 2 and neighbours.isascii() and neighbours.isalnum()
