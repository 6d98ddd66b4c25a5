"""Sums up the lines that a store gained and lost over a period.

Nothing is stored: a digest compares the texts at both ends of the period. So it is always right after pruning and
forgetting, and a line that was added and removed again never appears. If too many memories changed, they are compared
in parts, starting with those that changed last.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import accumulate
from typing import NamedTuple, TypeVar

from memory.access.roles import Caller
from memory.core.errors import InvalidInput
from memory.core.limits import MIB
from memory.db.pagination import Page
from memory.digest import queries
from memory.digest.credits import credit_lines
from memory.digest.files import (
    NOBODY,
    Counts,
    Credit,
    FileLines,
    Gap,
    RevisionPair,
    compare_pairs,
    folder_of,
    is_present,
)
from memory.digest.lines import LineChange, drop_moved
from memory.digest.periods import Period
from memory.ledger.models import Ref, Revision
from memory.ledger.read.content import follows, iter_texts
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View, ViewRequest, open_view
from memory.text.paths import check_prefix

FILES_AT_ONCE, _BYTES_AT_ONCE = 3000, 16 * MIB
# Beyond those limits the totals are incomplete anyway, so a part is small enough to be quick.
_FILES_IN_A_PART, _BYTES_IN_A_PART = 200, 2 * MIB
# A larger text counts as this much, so that one huge file does not fill a part by itself.
_LARGEST_COUNTED = MIB
# The index of the part's first memory, and the offset of the page in that part: "200.100".
_CURSOR = re.compile(r"([0-9]{1,9})\.([0-9]{1,9})")
Key = TypeVar("Key")


class Order(StrEnum):
    FOLDER = "folder"
    AUTHOR = "author"
    """A memory is listed once for each author of its lines."""
    NEWEST = "newest"


@dataclass(frozen=True)
class Selection:
    """Which of a period's changes to list, and how much of them."""

    prefix: str = ""
    actor: str = ""
    order: Order = Order.FOLDER
    files: int = 100
    """The number of memories on a page."""
    lines: int = 100
    """The most lines that are shown of each memory."""
    lines_a_page: int = 0
    """A page with few memories shows more lines of each, up to this many in all."""
    files_compared: int = FILES_AT_ONCE
    """If more memories than this changed, they are compared in parts."""


EVERYTHING = Selection()


@dataclass(frozen=True)
class Digest:
    """The net changes of a period. The counts cover all pages of one part, which is normally the whole period."""

    view: View
    since: int
    totals: Counts
    folders: dict[str, Counts]
    """Ordered by name."""
    authors: dict[Credit, Counts]
    """Most lines first. The keys have no task."""
    files: Page[FileLines]
    moved: int
    """The number of lines that only went from one memory to another."""
    first_seen: int
    """The number of memories that a first scan found. Their lines are older than the period, and are not counted."""
    changed_files: int
    """The number of memories whose text differs, in all parts. Some may have no line that counts."""
    uncounted_files: int
    """The number of those that are in other parts. `files.next` leads through all parts."""

    @property
    def until(self) -> int:
        return max(self.since, self.view.moment)

    @property
    def largest_folders(self) -> list[tuple[str, Counts]]:
        """The folders, those with most lines first."""
        return sorted(self.folders.items(), key=lambda item: -item[1].lines)


class _Entry(NamedTuple):
    """Some changed lines of one memory: all of them, or those of one author."""

    pair: RevisionPair
    lines: list[LineChange]
    counts: Counts
    author: Credit = NOBODY


def read_digest(ref: Ref, period: Period, wanted: Selection = EVERYTHING, *, by: Caller, cursor: str = "") -> Digest:
    """Return a page of the period's digest. To get the next page, pass its cursor, and its version as `until`."""
    if not (position := _CURSOR.fullmatch(cursor or "0.0")):
        raise InvalidInput("The cursor is not one of a digest.")
    part_start, offset = map(int, position.groups())
    with open_view(ref, by, ViewRequest(period.until, include_legacy=True)) as view:
        prefix = Speller.of(view).prefix(check_prefix(wanted.prefix), deleted=True)
        histories, changed = _part(view, period.since, prefix, part_start, wanted.files_compared)
        pairs = [pair for pair, _ in histories]
        compare_pairs(view, pairs, _last_texts(view, pairs))
        moved = drop_moved([pair.changes for pair in pairs if pair.changes])
        credit_lines(view, histories, by=by)
        scanned_since = period.since < (ref.store.first_scan_version or 0)
        first_seen = queries.count_first_seen(view, period.since, prefix) if scanned_since else 0
    entries = [entry for pair in pairs if (entry := _entry(pair, wanted.actor))]
    counted = [(folder_of(entry.pair.path), entry.counts) for entry in entries]
    by_author = [own for entry in entries for own in _by_author(entry)]
    authors = _summed((entry.author, entry.counts) for entry in by_author)
    authors = dict(sorted(authors.items(), key=lambda item: (not item[0].actor, -item[1].lines, item[0].actor)))
    listed = _ordered(by_author if wanted.order == Order.AUTHOR else entries, wanted.order, list(authors))
    end = offset + wanted.files
    part_end = part_start + len(pairs)
    following = f"{part_start}.{end}" if end < len(listed) else f"{part_end}.0" if part_end < changed else None
    shown = listed[offset:end]
    lines = max(wanted.lines, wanted.lines_a_page // max(1, len(shown)))
    return Digest(
        view=view,
        since=period.since,
        totals=sum((counts for _, counts in counted), Counts()),
        folders=dict(sorted(_summed(counted).items())),
        authors=authors,
        files=Page([entry.pair.describe(entry.lines, lines) for entry in shown], following),
        moved=moved,
        first_seen=first_seen,
        changed_files=changed,
        uncounted_files=changed - len(pairs),
    )


def _part(
    view: View, since: int, prefix: str, start: int, most: int
) -> tuple[list[tuple[RevisionPair, list[Revision]]], int]:
    """Return the memories of the part that begins at `start`, and the number of changed memories in all parts.

    Each memory comes as the pair to compare, with the revisions that follow the older one.
    """
    rows = queries.changed_memories(view, since, prefix, offset=start, limit=most) if since < view.version else []
    if not rows:
        return [], 0
    sizes = [min(size, _LARGEST_COUNTED) for _, _, size, _ in rows]
    changed = rows[0][3]
    if changed > most or sum(sizes) > _BYTES_AT_ONCE or start:
        earlier_bytes = accumulate(sizes[: _FILES_IN_A_PART - 1], initial=0)
        rows = [row for row, size in zip(rows, earlier_bytes, strict=False) if size < _BYTES_IN_A_PART]
    chains, memory_of = defaultdict(list), {}
    for revision in queries.revisions_after(view, since, [later for _, later, _, _ in rows]):
        chains[revision.memory_id].append(revision)
        memory_of[revision.id] = revision.memory_id
    histories = [_history(view, since, chains[memory_of[later]], earlier) for earlier, later, _, _ in rows]
    return histories, changed


def _history(view: View, since: int, chain: list[Revision], old_id: int | None) -> tuple[RevisionPair, list[Revision]]:
    """Return the two revisions of a memory to compare, and the visible revisions that follow the older one."""
    old = chain[0] if chain[0].id == old_id else None
    new = chain[-1] if is_present(view, chain[-1]) else None
    allows = view.visibility.allows
    history = [
        revision
        for revision in chain
        if revision.data_version > since and not revision.before
        if allows(revision.path) or allows(revision.former_path)
    ]
    pair = RevisionPair(old, new, (new or chain[0]).path, history[-1].data_version)
    # Without the first text, the changes since the oldest text that is left can still be given.
    if old and old.erasure and (kept := next((r for r in history if not r.erasure and is_present(view, r)), None)):
        return replace(pair, old=kept, gap=Gap.ERASED), history[history.index(kept) + 1 :]
    return pair, history


def _last_texts(view: View, pairs: list[RevisionPair]) -> dict[int, bytes]:
    """Return, by revision id, the texts of the pairs that are a head on main and the revision just before it.

    These need at most one diff each, so they are quicker to read than other texts.
    """
    edits = [(p.new, p.old) for p in pairs if p.old and p.new and p.new.is_head and follows(p.new, p.old)]
    texts = iter_texts(side for sides in edits for side in sides) if not view.ref.branch else ()
    return {revision.id: text for revision, text in texts if text is not None}


def _entry(pair: RevisionPair, actor: str) -> _Entry | None:
    """Return a memory's changed lines, only those of `actor` if one is given, or None if there is nothing to list."""
    lines = [line for line, credit in pair.credits.items() if not actor or credit.actor == actor]
    return _Entry(pair, lines, Counts.of(lines)) if lines or (pair.gap and not actor) else None


def _by_author(entry: _Entry) -> list[_Entry]:
    lines = defaultdict(list)
    for line in entry.lines:
        lines[entry.pair.credits[line][:2]].append(line)
    if len(lines) < 2:
        return [entry._replace(author=Credit(*next(iter(lines), ())))]
    return [_Entry(entry.pair, own, Counts.of(own), Credit(*author)) for author, own in lines.items()]


def _summed(counted: Iterable[tuple[Key, Counts]]) -> dict[Key, Counts]:
    sums = defaultdict[Key, Counts](Counts)
    for key, counts in counted:
        sums[key] += counts
    return sums


def _ordered(entries: list[_Entry], order: Order, authors: list[Credit]) -> list[_Entry]:
    if order == Order.NEWEST:
        return entries
    ranks = {author: rank for rank, author in enumerate(authors)}
    return sorted(entries, key=lambda e: (ranks.get(e.author, 0), folder_of(e.pair.path), e.pair.path))
