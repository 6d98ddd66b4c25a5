"""Finds the headings, code fences and comments of a Markdown body, and the place of a passage among them.

A body can have a megabyte, and a search a thousand hits, so a regular expression stands in for a Markdown parser.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from memory.text.encoding import printable

_DEEPEST_LEVEL = 6
_EMPTY_LINES = re.compile(r"\n\n\n+")
# A heading, a comment or a code fence. Unlike `flag_code_lines`, it also finds fences in quotations. The two can't
# share one rule, because stored indexes depend on that function as it is.
# The line break comes first, because a search for a fixed character is far faster than one for the start of a line.
_MARKED_BLOCK = re.compile(
    r"""\n(?=[-=*+>~`<\#\d \t])(?:
        [ ]{0,3}(?:
            (?P<hashes>\#{1,6})(?:[ \t]+|$)(?P<title>.*)
            | (?P<underline>=++|-++)$
            | <!--(?P<comment>(?s:(?!<!--).)*?)-->
        )
        | (?:(?P<indent>[ ]{0,3}) | (?P<nested>[ \t>]*+(?:(?:[-*+]|\d{1,9}[.)])[ ]++)?))
          (?P<fence>(?P<mark>[`~])(?>(?P=mark)){2,}+)(?:(?<=~)|(?!.*`)).*+
          (?P<code>(?s:.*?))
          (?:
            \n(?(nested)[ \t>]*+|(?P=indent)?[ ]{0,3})(?P=fence)(?>(?P=mark))*+$
            | (?(nested)(?=\n[^\s>])|\Z)  # An unclosed fence ends with its list or quotation.
            | \Z
          )
    )""",
    re.VERBOSE | re.MULTILINE,
)
_NOT_A_PARAGRAPH = re.compile(r"\A(?: {4}|\t)|^ *(?:[>|]|(?:[-*+]|\d{1,9}[.)])(?:\s|$)|[*_]{3,}$)", re.MULTILINE)


class Span(NamedTuple):
    start: int
    end: int

    def within(self, other: "Span") -> "Span":
        """Return the part of this span that is inside `other`, which may be empty."""
        start = max(self.start, other.start)
        return Span(start, max(start, min(self.end, other.end)))


class Kind(Enum):
    PROSE = auto()
    HEADING = auto()
    CODE = auto()
    """A code fence or the front matter."""
    COMMENT = auto()


class Block(NamedTuple):
    kind: Kind
    whole: Span
    content: Span
    """The block without the marks that open and close it."""
    level: int = 0
    """A heading's level, from 1 to 6."""


class Section(NamedTuple):
    """A passage, divided into blocks, with the headings that it stands under."""

    passage: Span
    trail: list[Block]
    """The headings above the passage, outermost first, including those that it starts with."""
    blocks: list[Block]
    """The blocks that the passage overlaps, in order."""


def as_in_passages(body: str) -> str:
    """Return the body with its white space as passages have it, so that each passage is a substring of the result.

    The result starts with a line break, so every line follows one.
    """
    lines = printable(body).removeprefix("\ufeff").splitlines()
    return _EMPTY_LINES.sub("\n\n", "\n".join(["", *map(str.rstrip, lines)]))


def places_of(passage: str, text: str, *, most: int) -> list[Span]:
    """Return the first places where `text` has the passage as whole lines, or else the first where it has it at all."""
    places, in_a_line, start = list[Span](), list[Span](), text.find(passage) if passage else -1
    while start >= 0 and len(places) < most:
        end = start + len(passage)
        if text[end : end + 1] in ("", "\n") and not text[text.rfind("\n", 0, start) + 1 : start].strip():
            places.append(Span(start, end))
        elif not in_a_line:
            in_a_line.append(Span(start, end))
        next_line = text.find("\n", end)
        start = text.find(passage, next_line) if next_line >= 0 else -1
    return places or in_a_line


class Outline:
    """The blocks of a text, up to the position `until`. The text and its front matter come from `as_in_passages`."""

    def __init__(self, text: str, front_matter: str, *, until: int) -> None:
        self._text, self._front_matter = text, front_matter
        self._matches: list[re.Match[str]] = []
        for match in _MARKED_BLOCK.finditer(text, len(front_matter)):
            # The first match beyond `until` is needed, because it may underline a heading that starts before.
            self._matches.append(match)
            if match.end() > until:
                break

    def section_at(self, passage: Span) -> Section:
        first = bisect_right(self._matches, passage.start, key=re.Match.end)
        trail, blocks = self._trail_before(first), list[Block]()
        for block in self._blocks_from(first):
            if block.whole.start >= passage.end:
                break
            # A passage can start with several headings, each below the one before.
            if block.kind == Kind.HEADING and (not blocks or (blocks[-1] in trail and blocks[-1].level < block.level)):
                trail = [*(above for above in trail if above.level < block.level), block]
            if block.whole.end > passage.start:
                blocks.append(block)
        return Section(passage, trail, blocks)

    def _trail_before(self, index: int) -> list[Block]:
        """Return the headings whose sections are still open at a match, outermost first."""
        trail, level = list[Block](), _DEEPEST_LEVEL + 1
        while index and level > 1:
            index -= 1
            if 0 < _level(self._matches[index]) < level and (block := self._block(index)).kind == Kind.HEADING:
                trail, level = [block, *trail], block.level
        return trail

    def _blocks_from(self, first: int) -> Iterator[Block]:
        """Yield the blocks of the matches from `first` on, with the prose or the front matter before each."""
        if first == 0 and (front := self._front_matter):
            yield Block(Kind.CODE, Span(0, len(front)), Span(front.find("\n", 1), front.rfind("\n")))
        for index in range(first, len(self._matches) + 1):
            block = self._block(index) if index < len(self._matches) else None
            prose = Span(self._end_before(index), block.whole.start if block else len(self._text))
            if self._text[prose.start : prose.end].strip():
                yield Block(Kind.PROSE, prose, prose)
            if block:
                yield block

    def _end_before(self, index: int) -> int:
        return self._matches[index - 1].end() if index else len(self._front_matter)

    def _block(self, index: int) -> Block:
        match = self._matches[index]
        whole = Span(match.start() + 1, match.end())
        if match["fence"]:
            return Block(Kind.CODE, whole, Span(*match.span("code")))
        if match["hashes"]:
            start, unclosed = match.start("title"), match["title"].rstrip("#")
            title = unclosed if unclosed[-1:] in ("", " ", "\t") else match["title"]
            return Block(Kind.HEADING, whole, Span(start, start + len(title)), _level(match))
        if not match["underline"]:
            return Block(Kind.COMMENT, whole, Span(*match.span("comment")))
        # The lines since the last empty one are a heading if they are a paragraph. Otherwise the underline is a rule.
        above = self._text[self._end_before(index) : whole.start].rpartition("\n\n")[2].strip("\n")
        if not above or _NOT_A_PARAGRAPH.search(above):
            return Block(Kind.PROSE, whole, Span(whole.end, whole.end))
        start = match.start() - len(above)
        return Block(Kind.HEADING, Span(start, whole.end), Span(start, match.start()), _level(match))


def _level(match: re.Match[str]) -> int:
    """Return the level of the heading that a match would make, or 0 if it makes none."""
    if underline := match["underline"]:
        return 1 if underline[0] == "=" else 2
    return len(match["hashes"] or "")
