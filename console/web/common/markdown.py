"""Render untrusted Markdown. Raw HTML stays text, and no image is ever fetched."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import nh3
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _
from markdown_it import MarkdownIt
from markdown_it.token import Token

from console.web.common.context import StoreContext
from memory.ledger.read.link_targets import LinkReference, LinkTarget, resolve_links
from memory.ledger.read.views import View
from memory.text.encoding import printable
from memory.text.format.fields import Document
from memory.text.format.history_block import is_markdown
from memory.text.format.links import path_from
from memory.text.format.markdown import add_wiki_links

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
    """Return the HTML id for a heading. Its prefix keeps a memory from taking one of the page's own ids."""
    return "heading-" + re.sub(r"[^\w-]", "", heading.strip().lower().replace(" ", "-"))


_markdown.add_render_rule("image", _image_as_text)
_markdown.add_render_rule("heading_open", _heading_with_id)
add_wiki_links(_markdown)


def rendered(page: StoreContext, document: Document, path: str, view: View | None = None) -> SafeString | None:
    """Return the text as HTML, or None if it is too large. A caller that has the page's view open must pass it."""
    if len(document.text) > _LARGEST_RENDERED:
        return None
    tokens = _markdown.parse(document.prose)
    links = [child for token in tokens for child in token.children or [] if child.type == "link_open"]
    references = {reference: None for link in links if (reference := _reference(link))}
    targets = {}
    if references:
        with nullcontext(view) if view else page.reading() as opened:
            targets = resolve_links(opened, path, references)
    for link in links:
        reference = _reference(link)
        if address := _address(page, path, link, targets[reference] if reference else None):
            link.attrs["href"] = address
        else:
            del link.attrs["href"]
    front = document.front_matter
    unread = format_html("<pre><code>{}</code></pre>", front.unread) if front.source and front.unread else ""
    html = nh3.clean(
        unread + _markdown.renderer.render(tokens, _markdown.options, {}),
        tags=nh3.ALLOWED_TAGS - {"img"},
        attributes=nh3.ALLOWED_ATTRIBUTES | {f"h{level}": {"id"} for level in range(1, 7)},
        url_schemes={"http", "https", "mailto"},
    )
    return mark_safe(html)


def _url(link: Token) -> SplitResult:
    """Return the link's parsed address, or an empty one if it can't be parsed."""
    try:
        return urlsplit(str(link.attrs["href"]))
    except ValueError:
        return urlsplit("")


def _reference(link: Token) -> LinkReference | None:
    """Return the name to look up in the store, or None if the link's address already says where it leads."""
    url, wiki = _url(link), bool(link.meta.get("wiki"))
    if url.scheme or url.netloc or not url.path or url.path.endswith("/"):
        return None
    return None if is_markdown(url.path) and not wiki else LinkReference(printable(unquote(url.path)), wiki)


def _address(page: StoreContext, source: str, link: Token, target: LinkTarget | None) -> str:
    """Return the link's address in the console, on the viewed branch and at the viewed version."""
    url = _url(link)
    if url.scheme or url.netloc:
        return str(link.attrs["href"])
    fragment = url.fragment and f"#{_anchor(unquote(url.fragment))}"
    if not url.path:
        return fragment
    target = target or LinkTarget(path_from(source, unquote(url.path)), is_folder=url.path.endswith("/"))
    if target.is_folder or not target.path:
        return page.link("files", prefix=target.path)
    return page.link("memory", path=target.path) + fragment
