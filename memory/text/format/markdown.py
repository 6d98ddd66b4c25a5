"""Extends a Markdown parser with the syntax that memories use."""

from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

from memory.text.format.links import WIKI_LINK


def add_wiki_links(parser: MarkdownIt) -> None:
    # This rule runs after that for ordinary links, so that `[[1]](https://example.org)` stays an ordinary link.
    parser.inline.ruler.after("link", "wiki_link", _wiki_link)


def _wiki_link(state: StateInline, silent: bool) -> bool:
    """Parse `[[name#Heading|label]]`. Inside another link's label it stays text."""
    match = None if silent or state.linkLevel else WIKI_LINK.match(state.src, state.pos, state.posMax)
    if match is None or not (match["name"].strip() or match["heading"]):
        return False
    # `#Part#Subpart` names the last heading, and `#^id` names a paragraph, which has no anchor here.
    heading = (match["heading"] or "").rpartition("#")[2]
    fragment = f"#{quote(heading)}" if heading and not heading.startswith("^") else ""
    opening = state.push("link_open", "a", 1)
    opening.attrs["href"], opening.meta["wiki"] = quote(match["name"].strip()) + fragment, True
    state.push("text", "", 0).content = (match["label"] or "").strip() or match.group()[2:-2]
    state.push("link_close", "a", -1)
    state.pos = match.end()
    return True
