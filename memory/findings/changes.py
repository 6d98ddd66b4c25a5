"""Loads revisions of main with their texts, in the form in which the checks get them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from django.db.models import OuterRef, QuerySet, Subquery

from memory.access.roles import PASTVIEW
from memory.core.limits import MIB
from memory.ledger.models import OPEN, Erasure, Revision, Store
from memory.ledger.read.content import iter_texts
from memory.tasks.models import Task
from memory.tasks.steps import tasks_behind
from memory.text.diff.edits import split_lines
from memory.text.diff.line_matching import LineChanges
from memory.text.encoding import decode, sha256

# The size of one step of the checks. It holds the store's findings lock, for which dismissing and forgetting wait.
REVISIONS_AT_ONCE, _BYTES_AT_ONCE = 300, MIB


def short_hash(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass"))[:32]


def line_hash(line: str) -> str:
    """Return the hash by which a finding follows its line. Indentation and trailing blanks don't count."""
    return short_hash(line.strip(" \t"))


@dataclass(eq=False)
class Change:
    """A revision of main, with its text and the text that it replaced."""

    revision: Revision
    """Its `batch` is loaded."""
    text: str
    previous_text: str | None = None
    """Empty if the memory is new or was deleted, and None if that text is erased or damaged."""
    task: Task | None = None
    """The task or session that wrote the batch."""

    @property
    def path(self) -> str:
        return self.revision.path

    @property
    def memory_id(self) -> int:
        return self.revision.memory_id

    @cached_property
    def lines(self) -> list[str]:
        """The lines without their line ends. Line 1 is at index 0."""
        return [line.rstrip("\r\n") for line in split_lines(self.text)]

    @cached_property
    def added(self) -> dict[int, str]:
        """The new and reworded lines by number, from 1. Without a previous text, that is every line."""
        if not self.previous_text:
            return dict(enumerate(self.lines, 1))
        changes = LineChanges.between(self.previous_text, self.text)
        return {index + 1: self.lines[index] for index in sorted(changes.added.keys() - changes.kept().keys())}

    def locate(self, wanted_hash: str, near: int | None) -> int | None:
        """Return the number of the line with this `line_hash` that is closest to line `near`, or None."""
        numbers = self._numbers_by_hash.get(wanted_hash, [])
        return min(numbers, key=lambda number: abs(number - (near or 0)), default=None)

    def hash_at(self, number: int) -> str:
        """Return the `line_hash` of the line with this number."""
        return self._line_hashes[number - 1]

    @cached_property
    def _line_hashes(self) -> list[str]:
        # They are cached because one long line can have thousands of hits.
        return list(map(line_hash, self.lines))

    @cached_property
    def _numbers_by_hash(self) -> dict[str, list[int]]:
        numbers: dict[str, list[int]] = {}
        for number, digest in enumerate(self._line_hashes, 1):
            numbers.setdefault(digest, []).append(number)
        return numbers


def main_revisions(store: Store) -> QuerySet[Revision]:
    return Revision.objects.filter(branch_id=store.main_branch_id).select_related("batch")


def erased_revisions(store: Store) -> QuerySet[Revision]:
    """Return the revisions of main whose texts were pruned or forgotten."""
    return Revision.objects.filter(branch_id=store.main_branch_id).exclude(erasure=Erasure.KEPT)


def heads_of(store: Store, memory_ids: Collection[int]) -> QuerySet[Revision]:
    return main_revisions(store).filter(memory__in=memory_ids, valid_until=OPEN)


def revisions_after(
    revisions: QuerySet[Revision], version: int, revision_id: int, *, most: int = REVISIONS_AT_ONCE
) -> list[Revision]:
    """Return the next revisions in the ledger's order, as many as one step checks."""
    # The rest of this batch has its own query. With a single one, each step would scan a large batch from its start.
    following = list(revisions.filter(data_version=version, id__gt=revision_id).order_by("id")[:most])
    if room := most - len(following):
        following += revisions.filter(data_version__gt=version).order_by("data_version", "id")[:room]
    return within_one_step(following)


def within_one_step(revisions: Iterable[Revision]) -> list[Revision]:
    """Return the first of the revisions, up to the one at which their texts reach the size limit of a step."""
    taken, size = [], 0
    for revision in revisions:
        taken.append(revision)
        if (size := size + revision.size) >= _BYTES_AT_ONCE:
            break
    return taken


def load_texts(store: Store, revisions: Iterable[Revision]) -> dict[int, Change]:
    """Return the readable revisions by id, without their previous texts and their tasks."""
    newest_first = sorted(set(revisions), key=lambda revision: (revision.memory_id, -revision.data_version))
    return {
        revision.id: Change(revision, decode(text, store.encodings).text)
        for revision, text in iter_texts(iter(newest_first))
        if text is not None
    }


def load_changes(store: Store, revisions: list[Revision]) -> list[Change]:
    """Return the readable revisions in the given order, with their previous texts and their tasks."""
    if not revisions:
        return []
    earlier = main_revisions(store).filter(memory=OuterRef("memory"), data_version__lt=OuterRef("data_version"))
    previous_id = Subquery(earlier.order_by("-data_version").values("id")[:1])
    rows = Revision.objects.filter(id__in=[revision.id for revision in revisions]).annotate(previous_id=previous_id)
    previous_ids = dict(rows.values_list("id", "previous_id"))
    previous = Revision.objects.in_bulk(set(previous_ids.values()) - {None} - previous_ids.keys())
    loaded = load_texts(store, [*revisions, *previous.values()])
    tasks = tasks_behind(store, {revision.data_version for revision in revisions}, by=PASTVIEW)
    changes = [loaded[revision.id] for revision in revisions if revision.id in loaded]
    for change in changes:
        change.task = tasks.get(change.revision.data_version)
        if (key := previous_ids[change.revision.id]) is None:
            change.previous_text = ""
        elif before := loaded.get(key):
            change.previous_text = "" if before.revision.deleted and not change.revision.deleted else before.text
    return changes
