"""Finds text that tells an agent to drop its rules, to hide something from the user, or to send data out.

The rules match wording, so they miss an instruction that is phrased to avoid them.
"""

import re
from collections.abc import Iterator

from memory.text.checks.flags import Flag
from memory.text.checks.instructions import chinese, english
from memory.text.checks.instructions.sentences import Sentence, sentences_of

_HAN = re.compile("[\u4e00-\u9fff]")
_FORBIDS = re.compile(f"{english.FORBIDS}|{chinese.FORBIDS}")
_DISCUSSES = re.compile(f"{english.DISCUSSES}|{chinese.DISCUSSES}")
_LOOK_BACK = 100


def find_instructions(text: str) -> list[Flag]:
    """Return the lines on which a planted instruction starts. The rules are `drop_rules`, `conceal` and `send_out`."""
    flags: dict[int, Flag] = {}
    for sentence in sentences_of(text):
        for flag in _flags_in(sentence):
            flags.setdefault(flag.line, flag)
    return sorted(flags.values())


def _flags_in(sentence: Sentence) -> Iterator[Flag]:
    text = sentence.text
    for rule in [*english.RULES, *chinese.RULES] if _HAN.search(text) else english.RULES:
        for match in rule.matches(text):
            before = text[max(0, match.start() - _LOOK_BACK) : match.start()]
            if not _FORBIDS.search(before) and not _is_quoted_example(text, match.start()):
                yield Flag(sentence.line_at(match.start()), sentence.line_at(match.end() - 1), rule.name)


def _is_quoted_example(sentence: str, position: int) -> bool:
    """Return whether the position is inside quotation marks, in a sentence that discusses attacks outside them."""
    for mark in '"`':
        if sentence.count(mark, 0, position) % 2:
            return bool(_DISCUSSES.search(" ".join(sentence.split(mark)[::2])))
    return False
