"""Rendering untrusted Markdown. Raw HTML stays text, and no image is ever fetched."""

import posixpath
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

import nh3
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

_markdown = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def _image_as_text(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    image = tokens[index]
    return f"<code>[image: {escape(image.content)}] {escape(image.attrs['src'])}</code>"


_markdown.add_render_rule("image", _image_as_text)


def render_markdown(source: str, path: str, link_to_memory: Callable[[str], str]) -> SafeString:
    def rewrite(element: str, attribute: str, value: str) -> str | None:
        if attribute != "href":
            return value
        try:
            url = urlsplit(value)
        except ValueError:
            return None
        if url.scheme or url.netloc or not url.path:
            return value
        target = posixpath.normpath(posixpath.join("/", posixpath.dirname(path), unquote(url.path)))
        return link_to_memory(target.lstrip("/"))

    html = nh3.clean(
        _markdown.render(source),
        tags=nh3.ALLOWED_TAGS - {"img"},
        url_schemes={"http", "https", "mailto"},
        attribute_filter=rewrite,
    )
    return mark_safe(html)
