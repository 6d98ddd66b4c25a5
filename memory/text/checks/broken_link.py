"""Finds a text's links to other memories, with their lines. Links in code and links to the web are left out."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from memory.text.diff.edits import split_lines
from memory.text.format.links import WIKI_LINK

# A code fence, also in a quotation or a list item. The groups are its marks and the rest of the line.
_FENCE = re.compile(r"[\s>]*+(?>[-*+] |\d{1,3}\. )?+(`{3,}+(?!.*`)|~{3,}+)(.*)")
_LIST_ITEM = re.compile(r"\s*+(?:[-*+]|\d{1,3}[.)])\s")
_BACKTICKS = re.compile(r"(`+)")
# Where a link leads: `<my notes.md>` or `notes.md`.
_DESTINATION = r"(?:<(?P<enclosed>[^<>\n]{1,500}+)>|(?P<bare>(?>[^\s()]|\([^\s()]{0,100}+\)){1,500}+))"
# `[label](notes.md)` or `[label](notes.md "title")`, but not an image.
_INLINE_LINK = re.compile(
    rf"(?<![!\\])\[(?>[^\[\]]|\[[^\[\]]{{0,100}}+\]){{0,500}}+\]"
    rf"\( ?{_DESTINATION}(?: [\"'][^\"'\n]{{0,200}}+[\"'])? ?\)"
)
# `[label]: notes.md`, but not a footnote.
_DEFINITION = re.compile(rf" {{0,3}}\[[^\[\]^]{{1,200}}+\]: *+{_DESTINATION}(?:\s*+$| [\"'(])")
# A list item or a table row that names a file: `- deploy.md: how we ship` or `- Deploys: deploy.md`.
_INDEX_ENTRY = re.compile(
    r"\s*+(?:[-*+|]|\d{1,3}[.)])\s++(?:[^:：\[\]]{1,60}+[:：]\s*+(?=\S+\s*+$))?\**+"
    r"(?P<name>[\w./-]{1,200}\.md)\**+\s*+(?:$|[-–—:：|(（])"
)
# A file name as a field's value, or in a list of values: `see: deploy.md` or `related: [a.md, b.md]`.
_FIELD_VALUE = re.compile(r"(?:^\s*+- |[:,\[]\s*+|^\s*+(?=\"))[\"']?(?P<name>[\w./%-]{1,200}\.md)(?=[\"'#,\]]|\s*+$)")
# Code that only looks like a wiki link: `[[ -f x ]]`, `[[1, 2]]` or `[[:alpha:]]`.
_NOT_A_NAME = re.compile(r"^\s|^[\d\s.,:-]*$|[\"$={}<>*]|^:|, ")
# A target outside the store: `https://…`, `~/notes.md`, `/home/ada/notes.md`, or a template such as `{name}.md`.
_ELSEWHERE = re.compile(
    r"[a-zA-Z][\w+.-]*:|//|~|www\.|/(?:home|Users|root|tmp|etc|var|usr|opt|mnt|srv|workspaces?)/|.*[{}<>*$\\]"
)
_FILE_ENDING = re.compile(r"\.[a-zA-Z][a-zA-Z0-9]{0,7}\Z")
# What a fragment can name: a `# Heading`, an underlined heading, and `id="name"` or `{#name}`.
_ANCHORS = [
    re.compile(r"^ {0,3}#{1,6}[ \t]([^\n{]*+)", re.MULTILINE),
    re.compile(r"^([^\n]++)\n(?:==|--)", re.MULTILINE),
    re.compile(r"(?:\b(?:id|name)=[\"']|\{#)([\w-]{1,200}+)"),
]
# The `](address)` of a link inside a heading.
_LINK_ADDRESS = re.compile(r"\]\([^()\s]{0,500}+\)")
_LINE_RANGE = re.compile(r"L\d+(?:-L?\d+)?")
_MOST_LINKS = 5000


class Link(NamedTuple):
    line: int
    rule: str
    """One of `markdown`, `wiki`, `field` and `index`."""
    target: str
    """The file that it names, without a fragment. A wiki link without an ending names a Markdown file."""
    heading: str = ""
    """The heading that it names in that file, in the form that `headings_in` returns."""


def links_in(text: str, path: str) -> list[Link]:
    """Return the links to files in the memory at `path`. In an index, an entry that starts with a file name is one."""
    name = posixpath.basename(path).lower()
    is_index = name == "memory.md" or "index" in name or "索引" in name
    links: dict[Link, None] = {}
    for number, line, is_field in _lines_outside_code(text):
        links |= {Link(number, *link): None for link in _links_of(line, is_field, is_index)}
        if len(links) >= _MOST_LINKS:
            break
    return list(links)[:_MOST_LINKS]


def headings_in(text: str) -> set[str]:
    """Return the headings and HTML anchors that a link can name. Renderers differ, so only their letters count."""
    return {_heading_key(match[match.lastindex or 0]) for pattern in _ANCHORS for match in pattern.finditer(text)}


def _heading_key(heading: str) -> str:
    """Return the letters by which a heading and a link's fragment are compared, or "" if it names no heading."""
    # A number at the end may only tell equal headings apart, and a fragment such as L12 names a line.
    letters = "".join(filter(str.isalnum, _LINK_ADDRESS.sub("]", heading).casefold())).rstrip("0123456789")
    return "" if letters == "top" or _LINE_RANGE.fullmatch(heading) or heading.startswith("^") else letters


def _links_of(line: str, is_field: bool, is_index: bool) -> Iterator[tuple[str, str, str]]:
    """Yield the rule, the target and the heading of each link in a line."""
    for match in filter(None, [*_INLINE_LINK.finditer(line), _DEFINITION.match(line)]):
        address, _, fragment = (match["enclosed"] or match["bare"]).partition("#")
        target = unquote(address.partition("?")[0])
        if _FILE_ENDING.search(target) and not _ELSEWHERE.match(target):
            yield "markdown", target, _heading_key(unquote(fragment))
    for match in WIKI_LINK.finditer(line):
        name, is_label = match["name"], line.startswith("(", match.end())
        if not (is_label or _NOT_A_NAME.search(name) or "://" in name or line.endswith("\\", 0, match.start())):
            name, heading = name.strip(), (match["heading"] or "").rpartition("#")[2]
            yield "wiki", name if _FILE_ENDING.search(name) else f"{name}.md", _heading_key(heading)
    if is_field:
        names = (unquote(match["name"]) for match in _FIELD_VALUE.finditer(WIKI_LINK.sub("", line)))
        yield from (("field", name, "") for name in names if not _ELSEWHERE.match(name))
    elif is_index and (entry := _INDEX_ENTRY.match(line)) and not _ELSEWHERE.match(entry["name"]):
        yield "index", entry["name"], ""


def _lines_outside_code(text: str) -> Iterator[tuple[int, str, bool]]:
    """Yield (number, line without its code spans, whether it is among the fields). Comments are left out too."""
    lines = split_lines(text.removeprefix("\ufeff"))
    ends = (number for number, line in enumerate(lines[1:], 2) if line.rstrip() in ("---", "..."))
    front_matter_end = next(ends, 0) if lines and lines[0].rstrip() == "---" else 0
    fence = comment = ""
    in_list = in_paragraph = False
    for number, line in enumerate(lines, 1):
        line, is_indented = line.rstrip(), line.startswith(("    ", "\t"))
        marks = _FENCE.match(line)
        if number <= front_matter_end:
            yield number, line, True
        elif fence:
            fence = "" if marks and marks[1].startswith(fence) and not marks[2] else fence
        elif comment or line.lstrip().startswith("<!--"):
            comment = comment or line
            if "MEMORY_FIELDS" in comment[:40]:
                yield number, line, True
            comment = "" if "-->" in line else comment
        elif marks:
            fence, in_paragraph = marks[1], False
            in_list = in_list and not line.startswith(fence)
        elif not line:
            in_paragraph = False
        elif in_list or in_paragraph or not is_indented:
            in_list = bool(_LIST_ITEM.match(line)) or (in_list and (in_paragraph or line[0].isspace()))
            in_paragraph = not line.startswith("#")
            yield number, _without_code_spans(line), False


def _without_code_spans(line: str) -> str:
    """Return the line with each code span replaced by one backtick. Backticks that are never closed stay."""
    # The pieces at odd indexes are the runs of backticks.
    pieces = _BACKTICKS.split(line)
    last = {piece: index for index, piece in enumerate(pieces) if index % 2}
    kept, opener = [], ""
    for index, piece in enumerate(pieces):
        if opener:
            opener = "" if index % 2 and piece == opener else opener
        elif index % 2 and last[piece] > index:
            opener = piece
            kept.append("`")
        else:
            kept.append(piece)
    return "".join(kept)
