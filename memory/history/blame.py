"""Finds who wrote each line of a text, and in which revision, like `git blame`.

A line's origin is the revision that added it to its memory. If that revision came from a merge, a sync or a release,
the line was first written somewhere else, and blame follows it there to find its author.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from memory.access.audit import Action
from memory.core.errors import PastviewError
from memory.history.line_origins import RELEASE_ACTIONS, LineOrigin, line_key, trace_lines
from memory.ledger.authors import CARRYING_ACTIONS, Author, author_of, parts_of, proposed_texts
from memory.ledger.models import Branch, Derivation, LineAuthor, Revision, Store
from memory.ledger.read.content import readable_texts, text_of
from memory.ledger.read.views import View, whole_view
from memory.text.diff.edits import split_lines
from memory.text.encoding import decode
from memory.text.format.history_block import Op

_PLAIN_WRITES = (Action.WRITE, Action.OUTSIDE_EDIT)
# A line can pass through any number of merges and releases. This keeps a request's recursion bounded.
_MAX_DEPTH = 20


@dataclass(frozen=True)
class BlamedLines:
    """A run of consecutive lines that have the same origin and author."""

    revision: Revision
    author: Author
    or_earlier: bool
    """The lines may be older than this revision, because the history before it is unknown, erased or not visible."""
    approximate: bool
    """The revision changed too much for an exact diff, so the one before it may have had some of these lines."""
    first_line: int
    lines: list[str]

    @property
    def typed_in_review(self) -> bool:
        """Whether someone other than the revision's author wrote the lines, as a reviewer who settles a conflict."""
        return self.author.name != author_of(self.revision).name

    @property
    def has_predecessor(self) -> bool:
        return not self.or_earlier and self.revision.op != Op.CREATE


class _Credit(NamedTuple):
    origin: LineOrigin
    author: Author


def blame(view: View, blamed: Revision) -> list[BlamedLines]:
    """Return a revision's text in runs of lines that have the same origin and author."""
    lines, credits = _Blamer(view).credits(view, blamed)
    runs = [(credit, list(run)) for credit, run in groupby(range(len(lines)), credits.__getitem__)]
    return [
        BlamedLines(revision, author, or_earlier, approximate, run[0] + 1, lines[run[0] : run[-1] + 1])
        for ((revision, or_earlier, approximate), author), run in runs
    ]


def keep_line_authors(store: Store, pruned: Collection[int]) -> None:
    """Save who wrote each line of the merges that blame could not explain without the `pruned` revisions."""
    carried = Derivation.objects.filter(kind=Derivation.Kind.CARRIED, source__in=pruned, revision__erasure="")
    merged = carried.exclude(revision__in=pruned).filter(revision__line_authors=None).values_list("revision", flat=True)
    mixed = [key for key, parts in parts_of(set(merged)).items() if _are_mixed(parts)]
    rows = []
    for revision in Revision.objects.filter(id__in=mixed).select_related("batch", "branch"):
        numbers: dict[Author, list[int]] = defaultdict(list)
        with suppress(PastviewError):
            for run in blame(whole_view(store.ref(revision.branch)), revision):
                if run.revision == revision:
                    numbers[run.author] += range(run.first_line, run.first_line + len(run.lines))
        rows += [LineAuthor(revision=revision, lines=lines, **author._asdict()) for author, lines in numbers.items()]
    LineAuthor.objects.bulk_create(rows)


def _are_mixed(parts: list[Revision]) -> bool:
    """Return whether the lines that these revisions added can have more than one author."""
    return len(set(map(author_of, parts))) > 1 or any(part.batch.action not in _PLAIN_WRITES for part in parts)


def _newest(credits: list[_Credit]) -> _Credit:
    """Return the credit with the newest revision. Of several identical lines, that is the likeliest to be copied."""
    return max(credits, key=lambda credit: credit.origin.revision.id)


class _Blamer:
    """Finds the credit of each line: the revision that added it, and its author. It caches the texts that it visits."""

    def __init__(self, view: View) -> None:
        self._store = view.store
        self._by_key: dict[tuple[int, int], dict[str, list[_Credit]]] = {}
        self._depth = 0

    def credits(self, view: View, blamed: Revision) -> tuple[list[str], list[_Credit]]:
        """Return the lines of a revision's text, and the origin and author of each."""
        text = self._decode(text_of(blamed))
        lines, origins = split_lines(text), trace_lines(view, blamed, text)
        revisions = {origin.revision for origin in origins if not origin.revision.legacy}
        merges = {revision.id: revision for revision in revisions if revision.batch.action in CARRYING_ACTIONS}
        authors, proposed = self._merged_authors(view, merges), self._proposed_lines(merges)
        copied = {r.id: self._copied_lines(view, r) for r in revisions if r.batch.action in RELEASE_ACTIONS}

        def credit(line: str, origin: LineOrigin) -> _Credit:
            revision, key = origin.revision, line_key(line)
            if earlier := copied.get(revision.id, {}).get(key):
                return _newest(earlier)
            if revision.id in proposed and key not in proposed[revision.id]:
                return _Credit(origin, Author(revision.batch.actor, revision.batch.actor_kind))
            if not (writers := authors.get(revision.id, {}).get(key)):
                return _Credit(origin, author_of(revision))
            # Equal lines get their authors in the order of the text.
            return _Credit(origin, writers.popleft() if len(writers) > 1 else writers[0])

        plain = {origin: _Credit(origin, author_of(origin.revision)) for origin, _ in groupby(origins)}
        indirect = merges.keys() | copied.keys()
        return lines, [
            credit(line, origin) if origin.revision.id in indirect else plain[origin]
            for line, origin in zip(lines, origins, strict=True)
        ]

    def _decode(self, text: bytes) -> str:
        return decode(text, self._store.encodings).text

    def _credits_by_key(self, view: View, revision: Revision) -> dict[str, list[_Credit]]:
        """Return a dict from each line's `line_key` to its credits. It is empty if the text can't be read."""
        place = (view.branch_id, revision.id)
        if place not in self._by_key and self._depth < _MAX_DEPTH:
            self._by_key[place], self._depth = {}, self._depth + 1
            with suppress(PastviewError):
                for line, credit in zip(*self.credits(view, revision), strict=True):
                    self._by_key[place].setdefault(line_key(line), []).append(credit)
            self._depth -= 1
        return self._by_key.get(place, {})

    def _proposed_lines(self, merges: Collection[int]) -> dict[int, set[str]]:
        """Return a dict from revision id to the keys of its proposed lines. A reviewer typed any other line."""
        texts = proposed_texts(merges)
        return {key: set(map(line_key, split_lines(self._decode(text)))) for key, text in texts.items()}

    def _merged_authors(self, view: View, merges: dict[int, Revision]) -> dict[int, dict[str, deque[Author]]]:
        """Return {revision id: {line key: authors}} for the merged revisions that can have several authors."""
        mixed = {key: parts for key, parts in parts_of(merges).items() if _are_mixed(parts)}
        authors: dict[int, dict[str, deque[Author]]] = defaultdict(dict)
        for key, line, author in self._kept_authors([merges[key] for key in mixed]):
            authors[key].setdefault(line_key(line), deque()).append(author)
        for key in mixed.keys() - authors.keys():
            last, approved_by = mixed[key][-1], merges[key].batch.approved_by
            source_ref = self._store.ref(Branch.objects.get(id=last.branch_id))
            source, parts = replace(whole_view(source_ref), visibility=view.visibility), set(mixed[key])
            for line, credits in self._credits_by_key(source, last).items():
                carried = [credit for credit in credits if credit.origin.revision in parts] or [_newest(credits)]
                authors[key][line] = deque(
                    author._replace(approved_by=approved_by or author.approved_by) for _, author in carried
                )
        return authors

    def _kept_authors(self, merges: list[Revision]) -> Iterator[tuple[int, str, Author]]:
        """Yield (revision id, line, author) from what `keep_line_authors` stored."""
        rows = list(LineAuthor.objects.filter(revision__in=merges))
        kept = {row.revision_id for row in rows}
        texts = readable_texts(revision for revision in merges if revision.id in kept)
        lines = {key: split_lines(self._decode(text)) for key, text in texts.items()}
        numbered = sorted(
            (row.revision_id, number, Author(row.name, row.kind, row.approved_by))
            for row in rows
            for number in row.lines
        )
        for key, number, author in numbered:
            if number <= len(lines.get(key, [])):
                yield key, lines[key][number - 1], author

    def _copied_lines(self, view: View, revision: Revision) -> dict[str, list[_Credit]]:
        """Return the line credits of the record that a release, or its rollback, made this revision from."""
        declared = Derivation.objects.filter(kind=Derivation.Kind.DECLARED)
        if revision.batch.action == Action.RELEASE_ROLLBACK:
            copyings = declared.filter(source_memory_id=revision.memory_id, revision__batch__action__in=RELEASE_ACTIONS)
            sources = view.revisions().filter(memory__in=copyings.values("revision__memory"))
        else:
            sources = view.revisions().filter(id__in=declared.filter(revision=revision).values("source"))
        source = sources.filter(data_version__lt=revision.data_version).order_by("data_version").last()
        return self._credits_by_key(view, source) if source else {}
