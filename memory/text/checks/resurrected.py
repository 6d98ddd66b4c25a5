"""Gives each line that states something a key, which stays the same when the line is lightly reformatted.

For example, "- **Always** deploy from the main branch." and "Deploy from main branch" have the same key.
"""

import re
import unicodedata
from collections.abc import Iterator

from memory.text.diff.edits import split_lines
from memory.text.terms import CJK

# The marks of a quotation, a list item and a checkbox: `> `, `- `, `1. ` or `- [x]`.
_MARKER = re.compile(r"[\s>]*+(?>(?:[-*+•·]|\(?\d{1,3}[.)](?!\d)|\d{1,3}、)\s*+(?>\[[ x]\])?+)?+")
# A date or a label that leads into a statement: "2026-03-14: ", "**Note:**" or "注意:".
_LABEL = re.compile(
    r"[\W_]*+(?>\d{4}-\d\d-\d\d[\W_]*+)?+"
    r"(?>(?:note|update|important|reminder|remember|fyi|注意|备注|提醒|更新|记住|重要)[*_]*+:)?+"
)
# One Chinese character, a number, a run of letters, or the sign of a comparison such as "< 5".
_WORD = re.compile(rf"[{CJK}]|\d++(?>\.\d++)*+|[^\W\d_{CJK}]++|[<>](?==? ?\d)")
_CJK_CHARACTER = re.compile(f"[{CJK}]")
# The end of a sentence, or the start of a remark in brackets.
_SENTENCE_END = re.compile(r"[.!?;]\s|[。!?;](?=[^\x00-\x7f])|\s\(")
# Headings, code fences, comments, and the fields that agents put into every file.
_STRUCTURE = re.compile(
    r"\s*+(?:#{1,6}\s|```|~~~|<!--|\"?(?:name|type|\w{0,20}_type|tags|created|updated|modified|originsessionid)\"?:)"
)
# Words that can be added or left out without changing what a line says. Negations and numbers are never among them.
_FILLERS = (
    "a an the is are be it that will shall should must can may please always also just simply now all any every "
    "的 地 得 了 将 会 都 也 就 请 要 应 该 需 可 以 是 均 已 经"
)
_IGNORED = frozenset(_FILLERS.split())
_FEWEST_WORDS, _FEWEST_LETTERS, _FEWEST_CJK_CHARACTERS, _MOST_WRAPPED_LINES = 3, 12, 5, 6


def statements(text: str, *, sentences: bool = False) -> Iterator[tuple[int, str]]:
    """Yield (line number, key) for each line that is not trivial, and for each paragraph that is wrapped over lines.

    With `sentences`, also yield the key of each sentence of a line that has several.
    """
    lines = [unicodedata.normalize("NFKC", line).casefold() for line in split_lines(text)]
    paragraph: list[str] = []
    for number, line in enumerate([*lines, ""], 1):
        is_table_head = (
            number < len(lines) and "|" in line and "--" in lines[number] and not _WORD.findall(lines[number])
        )
        line = "" if is_table_head or _STRUCTURE.match(line) else line
        marker = _MARKER.match(line)
        assert marker
        content = line[marker.end() :].strip()
        if not content or marker[0].strip("> \t"):
            if 1 < len(paragraph) <= _MOST_WRAPPED_LINES and (key := _key(" ".join(paragraph))):
                yield number - len(paragraph), key
            paragraph = []
        if content:
            paragraph.append(content)
            parts = dict.fromkeys([content, *(_SENTENCE_END.split(content) if sentences else ())])
            yield from ((number, key) for key in dict.fromkeys(map(_key, parts)) if key)


def _key(content: str) -> str:
    """Return a statement without spaces, punctuation or filler words, or "" if it is too short to recognise."""
    label = _LABEL.match(content)
    assert label
    words = _WORD.findall(content[label.end() :])
    letters = "".join(words)
    is_long = len(words) >= _FEWEST_WORDS and len(letters) >= _FEWEST_LETTERS
    if not is_long and len(_CJK_CHARACTER.findall(letters)) < _FEWEST_CJK_CHARACTERS:
        return ""
    return "".join(word.removesuffix("s") for word in words if word not in _IGNORED)
