"""Reads many memories in one request, or the lines of them that match a pattern. A task records both."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from operator import attrgetter
from typing import Generic, NamedTuple

from django.db.models import Q

from memory.core.errors import InvalidInput, LimitExceeded
from memory.core.limits import MIB
from memory.db.pagination import Item
from memory.ledger.models import Revision
from memory.ledger.read import listing
from memory.ledger.read.content import stored_texts
from memory.ledger.read.overlay import Entry, OverlayView, UncommittedText
from memory.ledger.read.spelling import Speller
from memory.tasks.reads.tracking import ReadContext
from memory.text.encoding import decode
from memory.text.line_pattern import LinePattern
from memory.text.paths import check_path, check_prefix

PAGE_BYTES = 4 * MIB
"""The size at which a page of texts or lines ends. A page has at least one item, however large."""
GREP_CHUNKS, CHUNK_MEMORIES, GREP_BYTES = 10, 500, 16 * MIB
"""The most chunks and bytes that one page of grep searches. A common pattern fills the page from the first chunk."""
GREP_STEPS = 200_000_000
"""The most work that a pattern may cause in one page, which takes about two seconds in the worst case."""


class Text(NamedTuple):
    entry: Entry
    data: bytes


class Match(NamedTuple):
    entry: Entry
    line: int
    text: str


@dataclass
class BulkPage(Generic[Item]):
    items: list[Item] = field(default_factory=list)
    next: str | None = None
    erased: list[str] = field(default_factory=list)
    """The paths that were passed over because their text at this version was pruned or forgotten."""


def read_texts(
    read: ReadContext, overlay: OverlayView, *, paths: Sequence[str] = (), prefix: str = "", after: str = "", limit: int
) -> BulkPage[Text]:
    """Return a page of the live memories at `paths`, or else under `prefix`, in the order of their paths."""
    if paths and prefix:
        raise InvalidInput("Give path or prefix, not both.")
    entries = _live_entries(overlay, paths, prefix, after, limit + 1)
    chosen = _first_within(entries[:limit], PAGE_BYTES)
    page = BulkPage[Text](next=chosen[-1].path if len(chosen) < len(entries) else None)
    page.items = list(_with_texts(read.served(overlay, chosen), page.erased))
    read.consume(*(text.entry for text in page.items))
    return page


def grep(
    read: ReadContext, overlay: OverlayView, pattern: LinePattern, *, prefix: str = "", after: str = "", limit: int
) -> BulkPage[Match]:
    """Return a page of the matching lines, by path and then by line. It can be empty without being the last.

    The cursor names the last line that was searched, as `LINE:PATH`. It is `:PATH` if that whole memory was searched.
    """
    line, _, path = after.partition(":")
    if after and not (path and len(line) < 10 and (not line or line.isdecimal())):
        raise InvalidInput("The cursor belongs to another kind of list.")
    page, size, most_bytes = BulkPage[Match](), 0, min(GREP_BYTES, GREP_STEPS // pattern.steps_per_byte)
    chunks = _chunks_to_search(overlay, page, prefix, path, most_bytes, inclusive=bool(line))
    texts = (text for chunk in chunks for text in _with_texts(read.served(overlay, chunk), page.erased))
    for match in _matches(texts, pattern, overlay.view.store.encodings, path, int(line or 0)):
        if len(page.items) == limit or size >= PAGE_BYTES:
            last = page.items[-1]
            page.next = f"{last.line}:{last.entry.path}"
            page.erased = [erased for erased in page.erased if erased < last.entry.path]
            break
        page.items.append(match)
        size += len(match.text.encode())
    read.options |= {"prefix": prefix, "ignore_case": pattern.ignore_case, "regex": pattern.regex}
    read.consume(*{match.entry.path: match.entry for match in page.items}.values())
    return page


def _chunks_to_search(
    overlay: OverlayView, page: BulkPage[Match], prefix: str, after: str, room: int, *, inclusive: bool
) -> Iterator[list[Entry]]:
    """Yield the entries for one page of grep, up to about `room` bytes. Set the page's cursor if more remain."""
    for number in range(GREP_CHUNKS):
        entries = _live_entries(overlay, (), prefix, after, CHUNK_MEMORIES + 1, inclusive=inclusive and not number)
        yield (chunk := _first_within(entries[:CHUNK_MEMORIES], room))
        if len(chunk) == len(entries):
            return
        after, room = chunk[-1].path, room - sum(entry.size for entry in chunk)
        if entries[len(chunk)].size > room:
            break
    page.next = f":{after}"


def _matches(
    texts: Iterator[Text], pattern: LinePattern, encodings: Sequence[str], last_path: str, last_line: int
) -> Iterator[Match]:
    for entry, data in texts:
        if pattern.regex and len(data) * pattern.steps_per_byte > GREP_STEPS:
            raise LimitExceeded(
                "The regular expression is too complex for a text as long as {path}. Simplify it, or give a prefix.",
                path=entry.path,
            )
        lines = pattern.lines_in(decode(data, encodings).text, after=last_line if entry.path == last_path else 0)
        yield from (Match(entry, number, text) for number, text in lines)


def _live_entries(
    overlay: OverlayView, paths: Sequence[str], prefix: str, after: str, count: int, *, inclusive: bool = False
) -> list[Entry]:
    """Return the first `count` live entries after the path `after`, with the task's own writes in their places."""
    view, speller = overlay.view, Speller.of(overlay.view, overlay.own)
    prefix, wanted = speller.prefix(check_prefix(prefix)), set(speller.paths(map(check_path, paths)).values())
    for path in sorted(wanted):
        view.visibility.require(path)
    selected = view.listed(prefix=prefix) & (Q(path__gte=after) if inclusive else Q(path__gt=after))
    selected &= (Q(path__in=wanted) if wanted else Q()) & ~Q(path__in=overlay.own)
    own = [
        text
        for path, text in overlay.own.items()
        if text and not text.deleted and view.visibility.allows(path)
        if (path in wanted if wanted else path.startswith(prefix)) and (path >= after if inclusive else path > after)
    ]
    return sorted([*listing.first_by_path(view, selected, count), *own], key=attrgetter("path"))[:count]


def _first_within(entries: list[Entry], most_bytes: int) -> list[Entry]:
    """Return the first entries whose sizes add up to at most `most_bytes`, and always at least one."""
    fitting = takewhile(lambda total: total <= most_bytes, accumulate(entry.size for entry in entries))
    return entries[: max(1, len(list(fitting)))]


def _with_texts(entries: list[Entry], erased: list[str]) -> Iterator[Text]:
    """Yield the entries with their texts, and add the paths of those whose text was erased to `erased`."""
    texts = stored_texts([entry for entry in entries if isinstance(entry, Revision) and not entry.erasure])
    for entry in entries:
        if isinstance(entry, UncommittedText):
            yield Text(entry, entry.text)
        elif entry.erasure:
            erased.append(entry.path)
        else:
            yield Text(entry, texts[entry.id])
