"""Render lines of memory text and the rows of diffs as HTML. Template loops would be too slow for a large diff."""

import re

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _

from memory.text.comparison import DiffLine, Span, side_by_side

_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xa0\xad\u200b\u200c\u200e\u200f\u2028-\u202f\u2060-\u2069\ufeff\U000e0000-\U000e007f]"
)
_WHITESPACE_SIGNS = str.maketrans({" ": "·", "\t": "→", "\n": "¶", "\u3000": "□"})
_BLANK = '<td class="number blank"></td><td class="sign blank"></td><td class="text blank"></td>'


def source_line(text: str) -> SafeString:
    return mark_safe(_html(Span(text.replace("\r\n", "\n"), changed=False)))


def unified_rows(lines: list[DiffLine]) -> SafeString:
    signs = _signs()
    return _rows([_number(line, line.old_number) + _cells(line, line.new_number, signs) for line in lines])


def split_rows(lines: list[DiffLine]) -> SafeString:
    signs = _signs()
    return _rows(
        [
            (_cells(old, old.old_number, signs) if old else _BLANK)
            + (_cells(new, new.new_number, signs) if new else _BLANK)
            for old, new in side_by_side(lines)
        ]
    )


def _rows(rows: list[str]) -> SafeString:
    return mark_safe("".join(f"<tr>{row}</tr>\n" for row in rows))


def _signs() -> dict[str, str]:
    sign = '<span aria-hidden="true">{}</span><span class="unseen">{}</span>'
    return {"same": "", "added": format_html(sign, "+", _("added")), "removed": format_html(sign, "−", _("removed"))}


def _number(line: DiffLine, number: int | None) -> str:
    return f'<td class="number {line.kind}">{number or ""}</td>'


def _cells(line: DiffLine, number: int | None, signs: dict[str, str]) -> str:
    sign, text = signs[line.kind], "".join(map(_html, line.spans))
    return f'{_number(line, number)}<td class="sign {line.kind}">{sign}</td><td class="text {line.kind}">{text}</td>'


def _html(span: Span) -> str:
    """Return the span as HTML, highlighted if it changed, and with invisible characters replaced by their codes."""
    text = span.text.translate(_WHITESPACE_SIGNS) if span.changed and not span.text.strip() else span.text
    text = text.removesuffix("\n")
    html = _INVISIBLE.sub(_character_code, escape(text if span.changed else text.removesuffix("\r")))
    return f"<mark>{html}</mark>" if span.changed else html


def _character_code(match: re.Match[str]) -> str:
    name = "CR" if match.group() == "\r" else f"U+{ord(match.group()):04X}"
    return f'<span class="invisible">{name}</span>'
