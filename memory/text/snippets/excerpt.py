"""Builds what a search shows of a memory: the headings above the matched passage, and the passage as plain text."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from memory.text.checks.masking import safe_part, safe_to_show
from memory.text.encoding import printable
from memory.text.format.fields import Document
from memory.text.format.values import to_json
from memory.text.snippets.matching import QueryWords
from memory.text.snippets.outline import Kind, Outline, Section, Span, as_in_passages, places_of
from memory.text.snippets.plain_text import Wanted, as_plain_text, inline_text
from memory.text.tokenizer import CURRENT, QueryTerm

LONGEST_HEADING = 200
_LONGEST_HEADING_SOURCE, _MOST_PLACES, _MOST_FIELDS = 2000, 5, 3


@dataclass(frozen=True)
class Excerpt:
    headings: list[str]
    """The headings above the passage, outermost first."""
    text: str
    """The passage without those headings, and then a line for each field that has a further word of the query."""

    @property
    def compact_text(self) -> str:
        """The text without its empty lines."""
        return self.text.replace("\n\n", "\n")

    @property
    def snippet(self) -> str:
        return "\n".join(filter(None, [*self.headings[-1:], self.text]))


def excerpt_of(document: Document, passage: str, words: QueryWords, *, masked: bool = False) -> Excerpt:
    """Return a passage of the document as plain text. With `masked`, secrets are masked before any text is cut."""
    body, front_matter = as_in_passages(document.body), as_in_passages(document.front_matter.source)
    if not (places := places_of(passage, body, most=_MOST_PLACES)):
        body, front_matter = f"\n{passage}", ""
        places = [Span(1, len(body))]
    source = _Source(body, words, masked=masked)
    outline = Outline(body, front_matter, until=places[-1].end)
    sections = list(map(outline.section_at, places))
    section = sections[0]
    if len(sections) > 1:
        section = max(sections, key=lambda section: len(words.found_in(" ".join(source.headings(section, _never)))))
    excerpt = source.excerpt(section)
    fields = _field_lines(document, words, excerpt.snippet, masked=masked)
    return Excerpt(excerpt.headings, "\n".join(filter(None, [excerpt.text, *fields])))


def _never(_part: str) -> bool:
    return False


def _unless_empty(part: str) -> bool:
    return bool(part)


class _Source:
    """A body from which parts are taken as plain text."""

    def __init__(self, body: str, words: QueryWords, *, masked: bool) -> None:
        self._body, self._words, self._masked = body, words, masked

    def excerpt(self, section: Section) -> Excerpt:
        """Return the section with as little markup as leaves every match visible."""
        passage, excerpt = self._body[slice(*section.passage)], self._excerpt(section, _never)
        if not excerpt.snippet:
            excerpt = self._excerpt(section, _unless_empty)
        if lost := self._lost(passage, excerpt.snippet):
            excerpt = self._excerpt(section, lambda part: not lost.isdisjoint(self._words.found_in(part)))
            lost = self._lost(passage, excerpt.snippet)
        # A match can also be in the markup itself, as in `&nbsp;` or `__init__`.
        typed = [word for word in self._words.query.split() if word in passage and word not in excerpt.snippet]
        if lost or not excerpt.snippet or any(word[0] == word[-1] == "_" for word in typed):
            return Excerpt(excerpt.headings, self._as_typed(section, lost))
        return excerpt

    def headings(self, section: Section, wanted: Wanted) -> list[str]:
        return [_shortened(title) for heading in section.trail if (title := self._title(heading.content, wanted))]

    def _lost(self, passage: str, snippet: str) -> set[QueryTerm]:
        """Return the words of the query that the passage has and the snippet lacks."""
        dropped = _unmarked_words(passage) - _unmarked_words(snippet)
        found = self._words.found_in(" ".join(dropped))
        return found and found - self._words.found_in(snippet)

    def _excerpt(self, section: Section, wanted: Wanted) -> Excerpt:
        """Return the section as plain text. Comments, link targets and the like stay only if they are `wanted`."""
        # Of several headings that the passage starts with, one that has a match must be the snippet's first line.
        for depth, outer in enumerate(section.trail[:-1], 1):
            if outer in section.blocks and wanted(self._text(outer.content)):
                section = section._replace(trail=section.trail[:depth])
                break
        headings, parts = self.headings(section, wanted), []
        for block in section.blocks:
            span = block.content.within(section.passage)
            if block.kind == Kind.PROSE:
                parts.append(self._safe(as_plain_text(self._text(span), wanted)))
            elif block.kind == Kind.CODE:
                opening = self._text(Span(block.whole.start, block.content.start).within(section.passage))
                language = opening.strip("`~->\n ")
                parts += [f"({language})" if wanted(language) else "", self._text(span).strip("\n")]
            elif block.kind == Kind.COMMENT:
                comment = self._text(span).strip()
                parts.append(f"<!-- {comment} -->" if wanted(comment) else "")
            elif block not in section.trail:
                parts.append(self._title(span, wanted))
            elif block == section.trail[-1] and headings and headings[-1].endswith("…"):
                title = self._title(span, wanted)
                parts.append("" if title in headings[-1] else f"…{title.removeprefix(headings[-1][:-1])}")
        return Excerpt(headings, "\n".join(filter(None, parts)))

    def _as_typed(self, section: Section, lost: set[QueryTerm]) -> str:
        """Return the passage with its markup, but without a heading that it starts with and that lost no match."""
        start, end = section.passage
        if section.trail and not lost & self._words.found_in(self._body[start : section.trail[-1].whole.end]):
            start = max(start, section.trail[-1].whole.end)
        return self._text(Span(start, end)).strip()

    def _title(self, span: Span, wanted: Wanted) -> str:
        source = self._text(span.within(Span(span.start, span.start + _LONGEST_HEADING_SOURCE)))
        return self._safe(" ".join(inline_text(source, wanted).split()))

    def _text(self, span: Span) -> str:
        return safe_part(self._body, *span) if self._masked else self._body[span.start : span.end]

    def _safe(self, plain: str) -> str:
        # Removing markup can join the parts of a secret, and an entity can stand for a hidden character.
        return safe_to_show(plain) if self._masked else plain


def _unmarked_words(text: str) -> set[str]:
    """Return the words between white space and the commonest marks, which is far cheaper than finding terms."""
    return set(text.replace("*", " ").replace("`", " ").split())


def _shortened(heading: str) -> str:
    return heading if len(heading) <= LONGEST_HEADING else f"{heading[: LONGEST_HEADING - 1]}…"


def _field_lines(document: Document, words: QueryWords, shown: str, *, masked: bool) -> list[str]:
    """Return `name: value` for the first few MEMORY_FIELDS whose values have a word of the query that is not shown."""
    if not (fields := document.comment_fields):
        return []
    lines, missing = list[str](), words.terms - words.found_in(shown)
    for name, value in _flattened(fields):
        if not missing or len(lines) == _MOST_FIELDS:
            break
        if found := missing & words.found_in(value):
            line = printable(f"{name}: {value}")
            label, _, value = (safe_to_show(line) if masked else line).partition(": ")
            lines.append(" ".join(f"{label}: {words.best_of(CURRENT.split_passages(value))}".split()))
            missing -= found
    return lines


def _flattened(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Yield (dotted name, text) for each field inside a value. A list of simple values is one field."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flattened(item, f"{name}.{key}" if name else key)
    elif not isinstance(value, list):
        yield name, _as_text(value)
    elif any(isinstance(item, dict | list) for item in value):
        for item in value:
            yield from _flattened(item, name)
    else:
        yield name, ", ".join(map(_as_text, value))


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)
