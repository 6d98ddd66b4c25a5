"""Reads the lines that findings are about, with secrets masked and hidden text revealed."""

from collections.abc import Collection
from dataclasses import dataclass

from rapidfuzz.distance import Prefix

from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict
from memory.findings.changes import Change, load_texts
from memory.ledger.models import Alert, FindingKind, Revision, Store
from memory.text.checks.hidden_text import reveal_hidden
from memory.text.checks.masking import safe_lines
from memory.text.checks.pairs.display import differing_span, unwrapped
from memory.text.checks.secrets.spans import MASK, secret_spans
from memory.text.words.graphemes import end_of, start_of

_SHOWN_CHARACTERS, _LEAD = 400, 120
_FOLLOWING_LINES = 3


@dataclass(frozen=True)
class Excerpt:
    """A line with its secrets masked and its hidden characters revealed. A long line is cut around `marked`."""

    revision: Revision
    line: int
    before: str = ""
    marked: str = ""
    after: str = ""

    @property
    def text(self) -> str:
        """Empty if the revision's text is erased."""
        return self.before + self.marked + self.after

    @property
    def is_current(self) -> bool:
        return self.revision.is_head and not self.revision.deleted


def excerpts_of(store: Store, findings: Collection[Alert]) -> dict[int, list[Excerpt]]:
    """Return the line of each finding, or both lines of a pair, by the finding's id."""
    revisions = (revision for finding in findings for revision in (finding.seen_in, finding.other_seen_in) if revision)
    texts = load_texts(store, revisions)
    return {finding.id: _excerpts(finding, texts) for finding in findings}


def _excerpts(finding: Alert, texts: dict[int, Change]) -> list[Excerpt]:
    places = [(finding.seen_in, finding.line), (finding.other_seen_in, finding.other_line)]
    lines = [(revision, number) for revision, number in places if revision and number]

    def is_readable(revision: Revision, number: int) -> bool:
        return revision.id in texts and number <= len(texts[revision.id].lines)

    if len(lines) < 2:
        return [_excerpt(texts[r.id], n, finding) if is_readable(r, n) else Excerpt(r, n) for r, n in lines]
    shown = [safe_statement(texts[r.id], n) if is_readable(r, n) else "" for r, n in lines]
    return [_with_difference(*lines[0], *shown), _with_difference(*lines[1], *shown[::-1])]


def _with_difference(revision: Revision, number: int, text: str, other: str) -> Excerpt:
    """Return one line of a pair, with the words marked in which it differs from the other."""
    start, end = differing_span(text, other)
    return _shortened(revision, number, text[:start], text[start:end], text[end:])


def safe_statement(change: Change, number: int) -> str:
    """Return a line together with those onto which it is wrapped, masked and revealed."""
    return unwrapped(_safe_lines(change, number))


def _safe_lines(change: Change, number: int, column: int = 0) -> list[str]:
    """Return a line and the few after it, masked and revealed. A long line is cut around `column`."""
    return list(safe_lines(change.lines, range(number, number + _FOLLOWING_LINES + 1), column=column).values())


def _excerpt(change: Change, number: int, finding: Alert) -> Excerpt:
    """Return the line of a finding that is no pair, with the part marked that the finding is about."""
    line, column = change.lines[number - 1], finding.span_start or 0
    if finding.kind == FindingKind.HIDDEN_TEXT and (revealed := reveal_hidden(line)) != line:
        column = Prefix.similarity(line, revealed)
    lines = _safe_lines(change, number, column)
    shown = lines[0].strip()
    marked = reveal_hidden(_span_of(finding, line)).strip()
    if finding.kind == FindingKind.SECRET:
        # An earlier release's rules may have raised the finding, so its span is masked even if no rule matches now.
        shown, marked = shown.replace(marked, MASK) if marked else shown, MASK
    elif finding.kind == FindingKind.HIDDEN_TEXT:
        shown = "\n".join([shown, *lines[1:]]).strip() if _opens_hidden_block(line) else shown
        marked = marked or shown[max(0, shown.find("⟦")) : shown.rfind("⟧") + 1]
    before, marked, after = shown.partition(marked) if marked and marked in shown else ("", "", shown)
    return _shortened(change.revision, number, before, marked, after)


def _shortened(revision: Revision, number: int, before: str, marked: str, after: str) -> Excerpt:
    if len(before + marked + after) > _SHOWN_CHARACTERS:
        before = f"…{end_of(before, _LEAD)}" if len(before) > _LEAD else before
        marked, after = _cut(marked, _SHOWN_CHARACTERS), _cut(after, _LEAD if marked else _SHOWN_CHARACTERS)
    return Excerpt(revision, number, before, marked, after)


def _opens_hidden_block(line: str) -> bool:
    """Return whether the line opens an element or a comment whose text is on the following lines."""
    return "<" in line and "-->" not in line and "</" not in line


def _cut(text: str, most: int) -> str:
    return f"{start_of(text, most)}…" if len(text) > most else text


def _span_of(finding: Alert, line: str) -> str:
    return "" if finding.span_start is None else line[finding.span_start : finding.span_end]


def secret_of(finding: Alert, *, by: Caller) -> str:
    """Return the whole secret that a finding is about, so that it can be forgotten without being shown or typed."""
    by.require_whole_store(Permission.FORGET)
    if finding.kind != FindingKind.SECRET or finding.seen_in is None or finding.line is None:
        raise Conflict("Finding {number} is not about a secret.", number=finding.id)
    change = load_texts(finding.store, [finding.seen_in]).get(finding.seen_in.id)
    if change is None:
        raise Conflict("The text of finding {number} is already erased.", number=finding.id)
    line = change.lines[finding.line - 1]
    offset = len(change.text) - len(change.text.split("\n", finding.line - 1)[-1])
    start, end = offset + (finding.span_start or 0), offset + (finding.span_end or len(line))
    # A private key goes on for many lines after the finding's.
    spans = (span for span in secret_spans(change.text) if span.start < end and start < span.end)
    return next((change.text[span.start : span.end] for span in spans), _span_of(finding, line) or line.strip())
