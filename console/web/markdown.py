"""Rendering untrusted Markdown. Raw HTML stays text, and no image is ever fetched."""

import posixpath
import re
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


def _heading_with_id(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    anchor = _anchor(tokens[index + 1].content)
    if anchor not in env:
        env[anchor] = tokens[index].attrs["id"] = anchor
    return str(renderer.renderToken(tokens, index, options, env))


def _anchor(heading: str) -> str:
    """The prefix keeps a memory from taking one of the page's own ids."""
    return "heading-" + re.sub(r"[^\w-]", "", heading.strip().lower().replace(" ", "-"))


_markdown.add_render_rule("image", _image_as_text)
_markdown.add_render_rule("heading_open", _heading_with_id)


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
        if url.scheme or url.netloc:
            return value
        fragment = url.fragment and f"#{_anchor(unquote(url.fragment))}"
        if not url.path:
            return fragment or None
        target = posixpath.normpath(posixpath.join("/", posixpath.dirname(path), unquote(url.path))).lstrip("/")
        return (
            page.link("files", prefix=target)
            if url.path.endswith("/") or not target
            else page.link("memory", path=target) + fragment
        )

    html = nh3.clean(
        _markdown.render(document.prose),
        tags=nh3.ALLOWED_TAGS - {"img"},
        attributes=nh3.ALLOWED_ATTRIBUTES | {f"h{level}": {"id"} for level in range(1, 7)},
        url_schemes={"http", "https", "mailto"},
        attribute_filter=rewrite,
    )
    return mark_safe(html)
