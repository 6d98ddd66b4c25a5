"""Renders the learned and dropped lines of digests and change lists as HTML."""

import re
from typing import NamedTuple

from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _

from console.web.common.diff_html import source_line
from memory.digest.files import Credit, Line
from memory.digest.lines import ChangeKind
from memory.text.comparison import changed_words
from memory.text.words.graphemes import end_of, start_of

_SIGNS = {ChangeKind.ADDED: "+", ChangeKind.CHANGED: "~", ChangeKind.REMOVED: "−"}
_MARKERS = re.compile(r"\A[-*+|] +| \|\Z")
_QUOTE = re.compile(r"\A> +")
_OWN_LINE = re.compile(r"[-*+] |\d+[.)] |[#|]|[\w*-]{1,30}:")
_WRAPPED_LENGTHS = range(55, 121)
_HEADING = re.compile(r"#{1,6} +(.+)")
_MARKUP = re.compile(r"`([^`⟦]{1,200}+)`|\*\*([^*⟦]{1,200}+)\*\*|(⟦[^⟦⟧]*+⟧?)")
_TAGS = {1: "<code>{}</code>", 2: "<b>{}</b>", 3: "<mark>{}</mark>"}
_AROUND_A_CHANGE = 50


class Paragraph(NamedTuple):
    """A changed line, or the consecutive lines of one hard-wrapped paragraph."""

    change: ChangeKind
    html: SafeString
    credit: Credit | None
    """Its writer, unless that is the writer of the lines above it."""


def paragraphs(lines: list[Line], length: int) -> list[Paragraph]:
    """Render the lines. A long line is cut to about `length` characters, or to the text around its changes."""
    runs: list[list[Line]] = []
    for line in lines:
        if runs and _continues(runs[-1][-1], line):
            runs[-1].append(line)
        else:
            runs.append([line])
    above = [run[0].credit for run in [*runs[:1], *runs]]
    return [_paragraph(run, length, credit) for run, credit in zip(runs, above, strict=False)]


def _continues(above: Line, line: Line) -> bool:
    """Return whether `line` seems to continue the hard-wrapped paragraph of the line above."""
    same_side = (above.change == ChangeKind.REMOVED) == (line.change == ChangeKind.REMOVED)
    if not (same_side and line.number == above.number + 1 and line.credit == above.credit):
        return False
    is_wrapped = len(above.text) in _WRAPPED_LENGTHS and not above.text.startswith(("#", "|"))
    # Where one sentence ends with its line, the next line is more likely another fact.
    return is_wrapped and not above.text.endswith((".", "。")) and not _OWN_LINE.match(_QUOTE.sub("", line.text))


def _paragraph(lines: list[Line], length: int, credit_above: Credit) -> Paragraph:
    def joined(texts: list[str]) -> str:
        return _MARKERS.sub("", " ".join(_QUOTE.sub("", text) for text in texts))

    text, old_texts = joined([line.text for line in lines]), [line.old_text for line in lines if line.old_text]
    change = ChangeKind.CHANGED if old_texts else lines[0].change
    if old_texts:
        html = _changes(joined(old_texts), text, length)
    else:
        text = text if len(text) <= length * len(lines) else f"{start_of(text, length).rstrip()}…"
        html = f"<b>{_styled(heading[1])}</b>" if (heading := _HEADING.fullmatch(text)) else _styled(text)
    label = _("added") if change == ChangeKind.ADDED else _("changed") if old_texts else _("removed")
    sign = f'<span class="sign" aria-hidden="true">{_SIGNS[change]}</span><span class="unseen">{escape(label)} </span>'
    credit = lines[0].credit
    return Paragraph(change, mark_safe(f"{sign}<span>{html}</span>"), None if credit == credit_above else credit)


def _styled(text: str) -> str:
    """Return the text as HTML, with its code, bold words and revealed characters set off.

    A link stays as it was written. The agent reads its address too, and a harmless label could hide a bad one.
    """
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
            pieces.append(f"<{tag}>{_styled(text if len(text) <= length else f'{start_of(text, length)}…')}</{tag}>")
        elif len(new) > length and len(text) > 3 * _AROUND_A_CHANGE:
            end = end_of(text, _AROUND_A_CHANGE) if index < len(runs) - 1 else ""
            pieces.append(_styled(f"{start_of(text, _AROUND_A_CHANGE)} … {end}"))
        else:
            pieces.append(_styled(text))
    return "".join(pieces)
