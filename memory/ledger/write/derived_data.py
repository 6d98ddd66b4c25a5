"""Recomputes the problems, links and record entries of stored texts after an upgrade or a change of encodings."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from django.db import transaction
from django.db.models import QuerySet

from memory.core.limits import MIB
from memory.ledger.models import Erasure, Link, RecordEntry, Revision, Store
from memory.ledger.read.content import readable_texts
from memory.ledger.write.staging import record_entry
from memory.records.record import is_record
from memory.text.encoding import printable
from memory.text.format.fields import PROBLEM_OPENINGS, Document, read_document
from memory.text.format.links import linked_paths

_REVISIONS_AT_ONCE, _BYTES_AT_ONCE = 500, 8 * MIB
# A revision's `problem` says what was wrong with its block, then with its text, then with its fit to the schema.
_TEXT_PROBLEMS = re.compile(
    rf"(?:(?:{'|'.join(map(re.escape, PROBLEM_OPENINGS))}).*?)?(?=It does not fit schema |\Z)", re.DOTALL
)


def reread_revisions(store: Store, revisions: QuerySet[Revision]) -> Iterator[list[tuple[Revision, Document]]]:
    """Parse the revisions' texts again and correct what was derived from them. Yield the documents in chunks."""
    after = 0
    while candidates := list(revisions.filter(id__gt=after, erasure=Erasure.KEPT).order_by("id")[:_REVISIONS_AT_ONCE]):
        earlier_bytes = accumulate((revision.size for revision in candidates), initial=0)
        chunk = [revision for revision, size in zip(candidates, earlier_bytes, strict=False) if size < _BYTES_AT_ONCE]
        texts, after = readable_texts(chunk), chunk[-1].id
        documents = [(r, read_document(texts[r.id], store.encodings)) for r in chunk if r.id in texts]
        _correct(documents)
        yield documents


def _correct(documents: list[tuple[Revision, Document]]) -> None:
    ids = [revision.id for revision, _ in documents]
    entries, links = RecordEntry.objects.in_bulk(ids), defaultdict(set)
    for revision_id, path in Link.objects.filter(revision__in=ids).values_list("revision_id", "path"):
        links[revision_id].add(path)
    for revision, document in documents:
        problem = _with_text_problems(revision.problem, document.problems_at(revision.path))
        paths = set() if revision.deleted else set(linked_paths(document.fields, revision.path))
        entry = record_entry(revision, document.fields) if is_record(document.fields) else None
        stored = (revision.problem, links[revision.id], _content(entries.get(revision.id)))
        if stored != (problem, paths, _content(entry)):
            _save(revision, problem, paths, entry)


def _with_text_problems(problem: str, text_problems: list[str]) -> str:
    before, after = _TEXT_PROBLEMS.split(problem, maxsplit=1)
    return printable(" ".join(filter(None, [before.strip(), *text_problems, after])))


def _content(entry: RecordEntry | None) -> object:
    return entry and (entry.fields, entry.names, entry.keys)


@transaction.atomic
def _save(revision: Revision, problem: str, paths: set[str], entry: RecordEntry | None) -> None:
    # The update locks the row, so nothing is written back for a text that was erased meanwhile.
    if Revision.objects.filter(id=revision.id, erasure=Erasure.KEPT).update(problem=problem):
        Link.objects.filter(revision=revision).delete()
        Link.objects.bulk_create(Link(revision=revision, path=path) for path in sorted(paths))
        RecordEntry.objects.filter(revision=revision).delete()
        RecordEntry.objects.bulk_create([entry] if entry else [])
