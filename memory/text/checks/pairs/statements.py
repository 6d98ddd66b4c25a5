"""Picks the statements out of a memory's text, and gives each the keys under which similar ones are found."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from itertools import accumulate, combinations, islice, pairwise
from zlib import crc32

from memory.text.checks.pairs import vocabulary
from memory.text.checks.pairs.words import Kind, Word, split_words, texts_of
from memory.text.format.front_matter import FRONT_MATTER
from memory.text.phrases.redaction import FORGOTTEN

LONGEST_LINE = 2000
MOST_STATEMENTS = 2000
"""How many statements of one memory are compared. It bounds the work that one file can cause."""
_LONGEST_STATEMENT = 500
SHORTEST_WRAPPED_LINE = 55
_MOST_WRAPPED_LINES = 40
_MOST_OWNERS = 3
_SHORTEST_SENTENCE_OF_MANY = 3
_OWNER_FOLDERS = frozenset(vocabulary.OWNER_FOLDERS.split())
_EVENT_WORDS = texts_of(vocabulary.EVENT_WORDS)
_SUBJECTLESS = texts_of(vocabulary.VAGUE_SUBJECTS)
_VERB_FIRST = re.compile("(?:" + "|".join(vocabulary.VERBS_WITHOUT_SUBJECT.split()) + ")(?![a-z])", re.IGNORECASE)
_METADATA = texts_of(vocabulary.METADATA)
_POINTER_HEADINGS = texts_of(vocabulary.POINTER_HEADINGS)
_SURE_VALUES = (Kind.NUMBER, Kind.DATE, Kind.CHOICE)
_VALUES = (*_SURE_VALUES, Kind.NAME, Kind.CODE)

_HEADING = re.compile(r"(#{1,6})\s+(.*)")
_FENCE = re.compile(r"(`{3,}+)(?!.*`)|(~{3,})")
# The label of a field, as in "Owner: Ada", but not the scheme of a URL.
_LABEL = re.compile(r"([^\W\d][\w -]{0,30}):(?!//)")
# The marks of a quotation and of a list item: `> `, `- ` or `1. `.
_MARKER = re.compile(r"(?>>\s*)*+(?P<item>[-*+•]\s+|\d{1,3}(?:[.)]\s+|、))?")
_CHECKBOX = re.compile(r"\[[ xX]\]")
_LINK = re.compile(r"\[([^\[\]]*+)\]\([^()]*+\)")
# A gap in a template: `{{name}}`, "TBD", `<your name>`, `[Name]` or `____`.
_PLACEHOLDER = re.compile(r"\{\{|\bTBD\b|\bTODO\b|<[a-zA-Z_ -]++>|\[[A-Za-z][A-Za-z ]++\]|_{4}")
_CODE_SPAN = re.compile(r"`[^`]++`")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
# "2026-03-14", "3月14日", "March 14" or "14 March 2026".
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|(?:\d{4} ?年 ?)?\d\d? ?月 ?\d\d? ?[日号]"
    rf"|\b{_MONTH} \d\d?\b|\b\d\d? {_MONTH} \d{{4}}"
)
# A day, a month, a week or a quarter in a path or a heading: also "20260314", "2026-03", "2026-W11" or "2026-Q1".
_DATED = re.compile(rf"{_DAY}|\b20\d\d-?[01]\d(?:[0-3]\d)?\b|\b20\d\d-[WQ]\d", re.IGNORECASE)
# A line that starts with a date or a time, ends with a date in brackets, or says "as of". "March 14 is …" is no entry.
_LOG_ENTRY = re.compile(
    rf"^\W{{0,3}}(?:(?:on|as of|[a-z]{{3,6}}day,?) |截至)?(?:{_DAY}|\d\d?:\d\d|\d\d?/\d\d?\b)(?! is | ?是)"
    rf"|[(\[](?:{_DAY})[)\]]\W?$|\bas of\b",
    re.IGNORECASE,
)
_LOG_NAME = re.compile(r"(?:change|work)log|journal|diary|日记", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[a-z0-9)`]{2}[.!?])\s+(?=[A-Z])|(?<=。)")

Topic = frozenset[int]
"""The hashes of a title's words. They can come from a path, which the index must not store."""


@dataclass(frozen=True)
class Statement:
    """A line of prose, or one sentence of it, reduced to what a comparison needs."""

    line: int
    words: tuple[Word, ...]
    title: Topic
    """The file's title, or else its name."""
    heading: Topic
    """The nearest heading or introductory line."""
    block: int
    """The first line of the list or paragraph that contains the statement."""
    is_complete: bool
    """Whether it ends with a full stop, or is Chinese, whose lists seldom have one."""
    is_part: bool
    """Whether it is one of several sentences of its paragraph."""
    needs_context: bool
    """Whether it leaves its subject to the headings, as "It listens on port 80" and "Lives in Lisbon" do."""

    @cached_property
    def content(self) -> tuple[Word, ...]:
        """The words that are neither fillers nor negations."""
        return tuple(word for word in self.words if word.kind not in (Kind.FILLER, Kind.NEGATION))

    @cached_property
    def texts(self) -> frozenset[str]:
        return frozenset(word.text for word in self.content)

    @cached_property
    def size(self) -> float:
        return size_of(self.content)

    @cached_property
    def is_negated(self) -> bool:
        return sum(word.kind == Kind.NEGATION for word in self.words) % 2 == 1


def size_of(words: Iterable[Word]) -> float:
    """Count words. A Chinese character counts as half a word."""
    return sum(0.5 if word.kind == Kind.CHARACTER else 1 for word in words)


@dataclass
class _Paragraph:
    """A list item or a line of prose without its markup, together with the lines onto which it is wrapped."""

    line: int
    lines: list[str]
    title: Topic
    heading: Topic
    block: int

    def is_continued_by(self, line: str) -> bool:
        last = self.lines[-1]
        if len(last) < SHORTEST_WRAPPED_LINE or len(self.lines) >= _MOST_WRAPPED_LINES or _LABEL.match(line):
            return False
        return len(self.lines) > 1 or line[0].islower() or (last[-1] not in ".!?。" and not line[0].isalpha())

    def sentences(self) -> Iterator[tuple[int, str, bool]]:
        """Yield each sentence with the line on which it starts, and whether it is only a part of the paragraph."""
        text = " ".join(self.lines)
        starts = [0, *(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
        line_ends = list(accumulate(len(line) + 1 for line in self.lines))
        has_several = starts[1] < len(text)
        if len(self.lines) == 1 or not has_several:
            yield self.line, text, False
        if has_several:
            for start, end in pairwise(starts):
                yield self.line + bisect_right(line_ends, start), text[start:end], True


def find_statements(path: str, text: str) -> list[Statement]:
    """Return a memory's statements. Headings, tables, code, checklists, links, metadata and dated logs have none."""
    if _DATED.search(path) or _LOG_NAME.search(path):
        return []
    statements = (statement for paragraph in _paragraphs(path, text) for statement in _statements_in(paragraph))
    return list(islice(statements, MOST_STATEMENTS))


def _statements_in(paragraph: _Paragraph) -> Iterator[Statement]:
    """Yield a paragraph's statements, without questions, introductions, events and very short sentences."""
    label = _LABEL.match(paragraph.lines[0])
    if label and _is_metadata(label[1]):
        return
    for line, sentence, is_part in paragraph.sentences():
        words = split_words(sentence) if len(sentence) <= _LONGEST_STATEMENT else ()
        is_complete = sentence.rstrip().endswith((".", "!")) or any(word.kind == Kind.CHARACTER for word in words)
        needs_context = bool(words) and (words[0].text in _SUBJECTLESS or bool(_VERB_FIRST.match(sentence)))
        statement = Statement(
            line, words, paragraph.title, paragraph.heading, paragraph.block, is_complete, is_part, needs_context
        )
        if (
            statement.size >= (_SHORTEST_SENTENCE_OF_MANY if is_part else 1.5)
            and not sentence.rstrip().endswith(("?", ":"))
            and _EVENT_WORDS.isdisjoint(statement.texts)
        ):
            yield statement


def _is_metadata(label: str) -> bool:
    """Return whether a field's label is a word such as "Source", with at most a word such as "last" beside it."""
    words = _title_words(label)
    return bool(words) and not set(words) - _METADATA - {"last", "count", "log"}


def _paragraphs(path: str, text: str) -> Iterator[_Paragraph]:
    """Yield the paragraphs of prose with their headings. Dated sections and lists of references are skipped."""
    title = _topic(re.sub(r"[-_]", " ", path.rpartition("/")[2].removesuffix(".md")))
    heading, skipped_level, block = Topic(), 0, 0
    paragraph: _Paragraph | None = None
    for number, line, is_indented in _text_lines(text):
        marker = _MARKER.match(line)
        assert marker
        prose = _LINK.sub(r"\1", line[marker.end() :]).replace("**", "").strip()
        match = _HEADING.match(line)
        if paragraph and prose and not match and not marker["item"] and paragraph.is_continued_by(prose):
            paragraph.lines.append(prose)
            continue
        if paragraph:
            yield paragraph
        paragraph = None
        if match:
            level, heading, block = len(match[1]), _topic(match[2]), 0
            if not skipped_level or level <= skipped_level:
                only_points = level > 1 and not _POINTER_HEADINGS.isdisjoint(_title_words(match[2])[:1])
                skipped_level = level if only_points or _DATED.search(match[2]) else 0
            if level == 1:
                title, heading = heading, Topic()
        elif prose.endswith(":"):
            heading, block = _topic(prose), 0
        elif not prose:
            block = 0
        elif not skipped_level and (marker[0] or not is_indented) and _is_prose(line[marker.end() :].replace("**", "")):
            block = block or number
            paragraph = _Paragraph(number, [prose], title, heading, block)
    if paragraph:
        yield paragraph


def _text_lines(text: str) -> Iterator[tuple[int, str, bool]]:
    """Yield each line's number, its text and whether it is indented like code. Code and comments come as empty."""
    front_matter = FRONT_MATTER.match(text)
    skipped = front_matter[0].rstrip("\r\n").count("\n") + 1 if front_matter else 0
    closer = ""
    for number, source in enumerate(text.removeprefix("\ufeff").split("\n")[skipped:], skipped + 1):
        line = source.strip()
        if closer:
            is_closed = closer in line if closer == "-->" else line.startswith(closer) and not line.strip(closer[0])
            closer, line = "" if is_closed else closer, ""
        elif fence := _FENCE.match(line):
            closer, line = fence[1] or fence[2], ""
        elif line.startswith("<!--"):
            closer, line = "" if "-->" in line else "-->", ""
        elif len(line) > LONGEST_LINE:
            line = ""
        yield (
            number,
            unicodedata.normalize("NFKC", line.replace("\0", ""))[:LONGEST_LINE].strip(),
            source.startswith(("    ", "\t")),
        )


def _is_prose(line: str) -> bool:
    """Return whether a line can state something, unlike a table row, a link, a task, a template or a log entry."""
    plain = _CODE_SPAN.sub("", line)
    return not (
        line.startswith(("|", "<", "![", "[[", "$ "))
        or plain.count("|") > 1
        or FORGOTTEN in line
        or _LINK.match(line)
        or _CHECKBOX.match(line)
        or _PLACEHOLDER.search(_LINK.sub("", plain))
        or _LOG_ENTRY.search(line)
    )


def _title_words(title: str) -> list[str]:
    return [word.text for word in split_words(title[:100]) if word.kind != Kind.FILLER]


def _topic(title: str) -> Topic:
    return topic_of(_title_words(title))


def topic_of(texts: Iterable[str]) -> Topic:
    """Return the topic of some normalized words. Each hash is halved to fit PostgreSQL's signed integers."""
    return frozenset(_checksum(text) >> 1 for text in texts)


def _checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def _key(parts: Iterable[str]) -> int:
    return int.from_bytes(blake2b(" ".join(parts).encode(errors="replace"), digest_size=8).digest(), signed=True)


def owners_of(path: str) -> list[int]:
    """Return the hashes of the folders of the person, project or agent whose memory this is, outermost first.

    An agent loads its own folder and the shared memories above it, so `users/ada/` and `users/bob/` never meet.
    The file `users/ada.md` belongs with the folder `users/ada/`.
    """
    parts = path.removesuffix(".md").split("/")
    owners: list[int] = []
    index = 0
    while index < len(parts) - 1 and len(owners) < _MOST_OWNERS:
        if parts[index].casefold() in _OWNER_FOLDERS:
            # A project that is named after its git remote has a host, an owner and a repository.
            is_remote = parts[index] == "projects" and "." in parts[index + 1] and len(parts) > index + 4
            index += 4 if is_remote else 2
            owners.append(_key(parts[:index]))
        else:
            index += 1
    return owners


def are_loaded_together(first: Sequence[int], second: Sequence[int]) -> bool:
    """Return whether one agent can load two memories, given their `owners_of`."""
    return all(ours == theirs for ours, theirs in zip(first, second, strict=False))


def blocking_keys(statement: Statement) -> list[int]:
    """Return up to six 64-bit keys, of which two similar statements are likely to share at least one.

    The first key covers all words but the values, such as numbers and names. The others cover the first words, the
    last words, and three samples that are chosen by hash, so that a few other words can differ too.
    """
    first, *rest = statement.content
    wording = [word for word in rest if word.kind not in _VALUES]
    # A name or code at the start is the statement's subject, so it stays in the keys.
    texts = {word.text for word in [first, *wording] if word.kind not in _SURE_VALUES}
    parts = [["all", *sorted(texts or statement.texts)]]
    parts += [["first", *_leading([first, *wording])], ["last", *_leading(wording[::-1] or [first])]]
    sampled = 4 if statement.size > 0.8 * len(statement.content) else 6
    if len(texts) >= sampled:
        sample = sorted(texts, key=_checksum)[:sampled]
        parts += [["some", *subset] for subset in list(combinations(sample, sampled - 1))[-3:]]
    return [_key(part) for part in parts]


def _leading(words: list[Word]) -> list[str]:
    """Return the texts of the first two words, or of as many characters."""
    count = next((count for count in range(2, 4) if size_of(words[:count]) >= 2), 4)
    return [word.text for word in words[:count]]
