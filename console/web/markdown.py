"""Rendering untrusted Markdown. Raw HTML stays text, and no image is ever fetched."""

import posixpath
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

import nh3
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _
from markdown_it import MarkdownIt
from markdown_it.token import Token

from console.web.pages import StorePage
from memory.text.fields import Document

_LARGEST_RENDERED = 300_000
_markdown = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def _image_as_text(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    image = tokens[index]
    return format_html("<code>[{}: {}] {}</code>", _("image"), image.content, image.attrs["src"])


_markdown.add_render_rule("image", _image_as_text)


def rendered(page: StorePage, document: Document, path: str) -> SafeString | None:
    """Links to other memories stay at the viewed version. None if the text is too large."""
    if len(document.text) > _LARGEST_RENDERED:
        return None

    def rewrite(element: str, attribute: str, value: str) -> str | None:
        if attribute != "href":
            return value
        try:
            url = urlsplit(value)
        except ValueError:
            return None
        if url.scheme or url.netloc or not url.path:
            return value
        target = posixpath.normpath(posixpath.join("/", posixpath.dirname(path), unquote(url.path))).lstrip("/")
        return (
            page.link("files", prefix=target)
            if url.path.endswith("/") or not target
            else page.link("memory", path=target)
        )

    html = nh3.clean(
        _markdown.render(document.prose),
        tags=nh3.ALLOWED_TAGS - {"img"},
        url_schemes={"http", "https", "mailto"},
        attribute_filter=rewrite,
    )
    return mark_safe(html)
