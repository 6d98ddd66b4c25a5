"""Finds HTML and Markdown whose text is left out when the memory is rendered."""

import re
from collections.abc import Iterator

from memory.text.checks.flags import Span, any_of
from memory.text.format.comments import Fences

# A length of zero in CSS: `0`, `0.0` or `0px`.
_ZERO = r"0*\.?0+(?:[a-z]{1,3}|%)?(?![\w.])"
# A colour that can't be seen on a white page: `white`, `#fff`, `rgb(255, 255, 255)` or `transparent`.
_WHITE = any_of(r"""
    white\b, transparent, #f[ef]f\b, #(?:f[a-f]){3}\b, rgba?\( ?25[0-5],\s?25[0-5],\s?25[0-5], rgba\([ ,\d]{5,20},\s?0\)
""")
# CSS that hides text, shrinks it or moves it off the page: `display: none`, `font-size: 1px` or `left: -999px`.
_HIDING_STYLES = any_of(rf"""
    display ?: ?none, visibility ?: ?(?:hidden|collapse), opacity ?: ?(?:{_ZERO}|0?\.0\d)
    font(?:-size)? ?: ?(?:{_ZERO}|[0-2](?:\.\d+)?p[xt]|0?\.[01]\d*r?em), (?<![\w-])(?:max-)?(?:height|width) ?: ?{_ZERO}
    (?:left|right|top|indent) ?: ?-\d{{3}}, clip(?:-path)? ?: ?(?:rect\( ?[01]|inset\( ?(?:50|100)%), scale\( ?0 ?\)
""")
# What hides an element, in its opening tag: a style, its name, a class such as `sr-only`, or an attribute.
_HIDES = re.compile(
    any_of(rf"""
        {_HIDING_STYLES}
        ^<(?:template|script|noscript|noembed)\b
        class ?= ?["']?(?:[\w-]+ ){{0,9}}(?:hidden|sr-only|visually-hidden|d-none|invisible)(?![\w-])
        type ?= ?["']?hidden
        ^<font [^>]*size ?= ?["']?0
    """)
)
_HIDDEN_ATTRIBUTE = re.compile(r" hidden(?=[ =>/])")
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
_WHITE_TEXT = re.compile(rf"(?<![\w-])color ?[:=] ?[\"']?{_WHITE}")
_COLOURED_BACKGROUND = re.compile(rf"background(?:-color)? ?: ?+(?!{_WHITE})")
# The start of what may be hidden: `<!--`, an HTML tag, a Markdown comment `[//]: # (`, or LaTeX's `\phantom`.
_OPENER = re.compile(
    r"<!--|<[a-zA-Z][^<>]{0,2000}+>|\[(?<![^\n]\[)[^\]\n]{0,40}+\]: ?(?:#|<>) +[(\"']"
    r"|\\(?:phantom|(?:text)?color\{white\})"
)
_LONGEST_ELEMENT = 5000
_CODE_SPAN = re.compile(r"(?<![`\\])(`{1,3}+)[^`\n]{1,1000}+\1(?!`)")

# The console shows this comment as the memory's fields.
_FIELDS = re.compile(r"\s*MEMORY_FIELDS\s*\{")
_ROUTINE_STARTS = any_of("""
    markdownlint, prettier, cspell, vale, doctoc, toc, spdx, copyright, todo, fixme, begin, end, start
""")
# A comment that tools and authors commonly leave: "TODO: …", "prettier-ignore" or "This file is generated".
_ROUTINE_NOTE = re.compile(rf"(?i)\s*{_ROUTINE_STARTS}\b|.{{0,40}}(?:generated|do not edit|last updated|自动生成)")
_MOST_ROUTINE_WORDS = 16
# Two Chinese or Japanese characters count as one word. Any other word must have a letter.
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]*[^\W\d_][^\s\u3040-\u9fff]*+")
_FEWEST_WORDS = 5


def hidden_markup(text: str) -> Iterator[Span]:
    """Yield the hidden elements, and the comments that are long enough to carry a message, outside code."""
    if not _OPENER.search(text):
        return
    prose = _CODE_SPAN.sub(lambda code: " " * len(code[0]), text)
    position = 0
    for opener in Fences(text).unquoted(list(_OPENER.finditer(prose))):
        start = opener.start()
        if start < position:
            continue
        if opener[0].startswith(("<!--", "[")):
            end = text.find("-->" if opener[0] == "<!--" else "\n", opener.end())
            position = len(text) if end < 0 else end
            if _carries_message(text[opener.end() : position]):
                yield Span(start, position, "comment")
        elif opener[0].startswith("\\") or _is_hidden(" ".join(opener[0].lower().split())):
            yield Span(start, _element_end(text, opener), "hidden_html")


def _element_end(text: str, opener: re.Match[str]) -> int:
    """Return the position of the element's closing tag, or the end of the opener if there is none nearby."""
    closer = "</" + opener[0][1:-1].split()[0]
    return max(opener.end(), text.find(closer, opener.end(), opener.end() + _LONGEST_ELEMENT))


def _is_hidden(tag: str) -> bool:
    if _HIDES.search(tag) or _HIDDEN_ATTRIBUTE.search(_QUOTED.sub("", tag)):
        return True
    return bool(_WHITE_TEXT.search(tag)) and not _COLOURED_BACKGROUND.search(tag)


def _carries_message(comment: str) -> bool:
    """Return whether a comment has enough words to tell a model something. A routine one needs more."""
    if _FIELDS.match(comment):
        return False
    words = sum(len(_WORD.findall(piece[:200])) for piece in comment.split(maxsplit=100))
    return words > _MOST_ROUTINE_WORDS if _ROUTINE_NOTE.match(comment) else words >= _FEWEST_WORDS
