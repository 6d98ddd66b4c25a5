"""Removes the markup from Markdown prose. The prose may be cut out of the middle of a list or a table."""

import re
from collections.abc import Callable, Iterator
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from memory.text.format.markdown import add_wiki_links

Wanted = Callable[[str], bool]
"""Says whether a part that is usually left out, such as a link's target or a comment, must be shown."""

_LINE_MARKS = re.compile(r"(?P<quote>\s*>(?>\s*>)*+(?:\s+|$))?(?:\s*(?:(?P<bullet>[-*+])|(?P<number>\d{1,9}[.)]))\s+)?")
_RULE = re.compile(r"\s*(?:(?:[*_-] *){3,}|(?=.*\|)(?=.*-)[-|: ]+)")
_CELL_EDGE = re.compile(r"(?<!\\)\|(?![^\[\]]*\]\])")
_MAY_HAVE_MARKUP = re.compile(r"[*`\[<&\\_](?<!\w_)")
# Bold words and short code are most of the markup in notes, and the parser takes ten times as long over them.
_SIMPLE_MARKUP = re.compile(
    r"\*\*(?<!\S\*\*)([^\W_][^*`\n]*+)(?<![\W_])\*\*(?!\w)|`(?<!``)([^`\s][^`\n]*+)(?<! )`(?!`)"
)
# Markdown leaves these marks as they are when punctuation is on one side and a letter on the other, as in Chinese.
_UNPARSED_BOLD = re.compile(r"\*\*([^\s*][^*]*[^\w\s*])\*\*(?=[^\x00-\x7f])|(?<=[^\x00-\x7f])\*\*([^\w\s*][^*]*)\*\*")
_JOINED_BEFORE, _JOINED_AFTER = re.compile(r"[A-Za-z0-9/]"), re.compile(r"\.[a-z]|\(")


class _Parser(MarkdownIt):
    """A parser that leaves addresses as they were typed, since they are only ever shown as text."""

    def normalizeLink(self, url: str) -> str:  # noqa: N802
        return url

    def normalizeLinkText(self, link: str) -> str:  # noqa: N802
        return link

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return True


_parser = _Parser("commonmark").enable("strikethrough")
add_wiki_links(_parser)


def as_plain_text(source: str, wanted: Wanted) -> str:
    """Return prose without its markup, with a line for each list item and table row.

    An empty line is kept only between two paragraphs.
    """
    lines, after_paragraph = list[str](), False
    for marker, text, after_gap in _items(source):
        if marker == "|":
            cells = (inline_text(cell.strip(), wanted) for cell in _CELL_EDGE.split(text))
            plain = " · ".join(filter(None, cells)).replace("\\|", "|")
        else:
            plain = marker + inline_text(text, wanted)
        if plain.strip():
            lines += ["", plain] if after_gap and after_paragraph and not marker else [plain]
            after_paragraph = not marker
    return "\n".join(lines)


def _items(source: str) -> Iterator[tuple[str, str, bool]]:
    """Yield (marker, text, whether an empty line is above) for each paragraph, list item and table row.

    The marker is a list item's bullet or number, "|" for a table row, and "" for a paragraph.
    """
    for group in source.split("\n\n"):
        items = list[tuple[str, list[str]]]()
        in_table = "|" in group and any("|" in line and _RULE.fullmatch(line) for line in group.split("\n"))
        for line in group.split("\n"):
            marks = _LINE_MARKS.match(line)
            assert marks
            text = line[marks.end() :]
            if not text or (text[-1] in "-*_|:" and _RULE.fullmatch(line[len(marks["quote"] or "") :])):
                continue
            if marks["bullet"] or marks["number"]:
                items.append((f"{marks['number'] or '•'} ", [text]))
            elif "|" in text and (in_table or text.lstrip().startswith("|") or text.endswith(" |")):
                items.append(("|", [text]))
            elif items and items[-1][0] != "|":
                items[-1][1].append(text)
            else:
                items.append(("", [text]))
        yield from ((marker, "\n".join(lines), index == 0) for index, (marker, lines) in enumerate(items))


def inline_text(source: str, wanted: Wanted) -> str:
    """Return a paragraph, a heading or a table cell without emphasis marks, link targets and comments."""
    if not _MAY_HAVE_MARKUP.search(source):
        return source
    parts = _SIMPLE_MARKUP.split(source)
    outside, bold = parts[::3], filter(None, parts[1::3])
    if not _MAY_HAVE_MARKUP.search(" ".join([*outside, *bold])):
        return "".join(filter(None, parts)).strip()
    return _text_of(_parser.inline.parse(source, _parser, {}, []), wanted).strip()


def _text_of(tokens: list[Token], wanted: Wanted) -> str:
    text, opened = "", list[tuple[Token, int]]()
    for index, token in enumerate(tokens):
        if token.nesting > 0:
            opened.append((token, len(text)))
        elif token.nesting < 0:
            opener, start = opened.pop()
            following = next((later.content for later in tokens[index + 1 : index + 3] if later.content), "")
            if token.type == "link_close":
                text += "" if opener.markup == "autolink" else _target_of(opener, wanted)
            elif _is_literal(token.markup, text[:start][-1:], text[start:], following):
                text = f"{text[:start]}{token.markup}{text[start:]}{token.markup}"
        elif token.type == "image":
            text += _text_of(token.children or [], wanted) + _target_of(token, wanted)
        elif token.type == "html_inline" and token.content.startswith("<!--"):
            text = text + token.content if wanted(token.content) else text.rstrip(" ")
        elif token.type == "text":
            text += _UNPARSED_BOLD.sub(r"\1\2", token.content) if "**" in token.content else token.content
        elif token.type.endswith("break"):
            text += "\n"
        else:
            # Two backslashes are more often a Windows path than an escape.
            text += token.markup if token.markup == "\\\\" else token.content
    return text


def _is_literal(mark: str, before: str, between: str, after: str) -> bool:
    """Return whether a pair of emphasis marks must stay, as in `2*3*4`, `*.md and docs/*` and `__init__.py`.

    Struck-out text keeps its marks too, because without them it would read as if it were still true.
    """
    if "*" in mark:
        return bool(_JOINED_BEFORE.match(before)) or (mark == "*" and between.endswith("/"))
    return mark == "~~" or bool(_JOINED_AFTER.match(after))


def _target_of(link: Token, wanted: Wanted) -> str:
    """Return the address and title of a link or an image in brackets, or "" if they are not wanted."""
    target = " ".join(map(str, link.attrs.values())).strip()
    target = unquote(target) if link.meta.get("wiki") else target
    return f" ({target})" if wanted(target) else ""
