"""Renders the learned and dropped lines of digests and change lists as HTML."""

import re

from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _

from console.web.common.diff_html import source_line
from memory.digest.files import Line
from memory.digest.lines import Change
from memory.text.comparison import changed_words

_SIGNS = {Change.ADDED: "+", Change.CHANGED: "~", Change.REMOVED: "−"}
_BULLET = re.compile(r"\A[-*+] +")
_HEADING = re.compile(r"#{1,6} +(.+)")
_MARKUP = re.compile(r"`([^`⟦]{1,200}+)`|\*\*([^*⟦]{1,200}+)\*\*|(⟦[^⟦⟧]*+⟧?)")
_TAGS = {1: "<code>{}</code>", 2: "<b>{}</b>", 3: "<mark>{}</mark>"}
_AROUND_A_CHANGE = 50


def changed_line(line: Line, length: int) -> SafeString:
    """Return a line's sign and text. Of a long line it keeps about `length` characters, or what is near its changes."""
    text = _BULLET.sub("", line.text)
    if line.old_text is not None:
        html = _changes(_BULLET.sub("", line.old_text), text, length)
    else:
        text = text if len(text) <= length else f"{text[:length].rstrip()}…"
        html = f"<b>{_styled(heading[1])}</b>" if (heading := _HEADING.fullmatch(text)) else _styled(text)
    label = {Change.ADDED: _("added"), Change.CHANGED: _("changed"), Change.REMOVED: _("removed")}[line.change]
    sign = f'<span class="sign" aria-hidden="true">{_SIGNS[line.change]}</span>'
    return mark_safe(f'{sign}<span class="unseen">{escape(label)} </span><span>{html}</span>')


def _styled(text: str) -> str:
    """Return the text as HTML, with its code, bold words and revealed characters set off. Links stay plain text."""
    pieces, position = [], 0
    for match in _MARKUP.finditer(text):
        kind = match.lastindex or 0
        pieces += [source_line(text[position : match.start()]), _TAGS[kind].format(source_line(match[kind]))]
        position = match.end()
    return "".join([*pieces, source_line(text[position:])])


def _changes(old: str, new: str, length: int) -> str:
    runs, pieces = changed_words(old, new), []
    for index, (kind, text) in enumerate(runs):
        if kind != "same":
            tag = "del" if kind == "removed" else "ins"
            pieces.append(f"<{tag}>{_styled(text if len(text) <= length else f'{text[:length]}…')}</{tag}>")
        elif len(new) > length and len(text) > 3 * _AROUND_A_CHANGE:
            end = text[-_AROUND_A_CHANGE:] if index < len(runs) - 1 else ""
            pieces.append(_styled(f"{text[:_AROUND_A_CHANGE]} … {end}"))
        else:
            pieces.append(_styled(text))
    return "".join(pieces)
