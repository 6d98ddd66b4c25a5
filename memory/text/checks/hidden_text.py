"""Finds text that a model reads and a person doesn't see, and makes invisible characters visible."""

import re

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
_UNSHAPED = re.compile("[\x00-\u052f\u3000-\u9fff\uff00-\uffef]?")


def reveal_hidden(text: str) -> str:
    """Return the text with invisible characters replaced by their codes, and tag characters by what they spell.

    Characters that emoji and scripts such as Persian need are kept. Mask secrets after this, since tags can spell one.
    """
    return _INVISIBLE.sub(_revealed, text)


def untagged(tags: str) -> str:
    """Return the ASCII text that the tag characters spell."""
    return "".join(chr(ord(tag) - 0xE0000) for tag in tags if 0xE0020 <= ord(tag) < 0xE007F)


def _revealed(run: re.Match[str]) -> str:
    if run["flag"] or _is_shaping(run):
        return run[0]
    if run["tags"] and (spelled := untagged(run[0])):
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
