"""Template tags and filters."""

import re
from collections.abc import Iterator
from datetime import datetime

from django import template
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from console.web.pages import StorePage
from memory.text import versions
from memory.text.comparison import DiffLine
from memory.text.paths import folders_of
from memory.text.terms import mark_matches

register = template.Library()

_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xa0\xad\u200b\u200c\u200e\u200f\u2028-\u202f\u2060-\u2069\ufeff\U000e0000-\U000e007f]"
)
_WHITESPACE_SIGNS = str.maketrans({" ": "·", "\t": "→", "\n": "¶", "\u3000": "□"})
_KANA, _HANGUL, _HAN = (re.compile(f"[{r}]") for r in ("\u3040-\u30ff", "\uac00-\ud7af", "\u4e00-\u9fff"))


@register.simple_tag(takes_context=True)
def link(context: template.Context, name: str, *arguments: object, **query: object) -> str:
    page: StorePage = context["page"]
    return page.link(name, *arguments, **query)


@register.filter
def as_time(version: int) -> datetime:
    return versions.to_time(version)


@register.filter
def files_phrase(count: int) -> str:
    return "1 file" if count == 1 else f"{count:,} files"


@register.filter
def basename(path: str) -> str:
    return path.removesuffix("/").rpartition("/")[2]


@register.filter
def crumbs(path: str) -> list[str]:
    """The folders above a file or a folder, as prefixes."""
    return [f"{folder}/" for folder in folders_of(path.removesuffix("/"))]


@register.filter
def language(text: str) -> str:
    """Browsers choose Han glyphs by the `lang` attribute."""
    scripts = ((_KANA, "ja"), (_HANGUL, "ko"), (_HAN, "zh-Hans"))
    return next((code for script, code in scripts if script.search(text[:2000])), "en")


@register.filter
def highlight(text: str, query: str) -> SafeString:
    spans = mark_matches(text, query)
    return format_html_join("", "{}", ([format_html("<mark>{}</mark>", part) if hit else part] for part, hit in spans))


@register.filter
def diff_line(line: DiffLine) -> SafeString:
    """Changed words are marked, and characters that can't be seen are spelled out."""

    def pieces() -> Iterator[str]:
        for span in line.spans:
            text = span.text.translate(_WHITESPACE_SIGNS) if span.changed and not span.text.strip() else span.text
            text = text.removesuffix("\n")
            html = _INVISIBLE.sub(_spelled, escape(text if span.changed else text.removesuffix("\r")))
            yield f"<mark>{html}</mark>" if span.changed else html

    return mark_safe("".join(pieces()))


def _spelled(found: re.Match[str]) -> str:
    name = "CR" if found.group() == "\r" else f"U+{ord(found.group()):04X}"
    return f'<span class="invisible">{name}</span>'
