"""Keeping the word index, and the list of passages to embed, up with the ledger."""

from collections import Counter, defaultdict
from itertools import groupby

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from memory.access.advisory import LockSpace, lock_until_commit
from memory.ledger.models import OPEN, Erasure, Revision, Store
from memory.ledger.texts import sound_texts
from memory.search.models import Embedding, IndexCursor, Occurrence, Passage, Totals
from memory.text.block import Op
from memory.text.encoding import sha256
from memory.text.fields import read_document
from memory.text.passages import split_passages
from memory.text.terms import text_terms

_REVISIONS_AT_ONCE = 100


def unindexed(store: Store) -> QuerySet[Revision]:
    cursor = IndexCursor.objects.filter(line_id=store.main_line_id).first() or IndexCursor()
    later = Q(data_version__gt=cursor.data_version) | Q(id__gt=cursor.revision_id)
    return Revision.objects.filter(later, line_id=store.main_line_id, data_version__gte=cursor.data_version)


def catch_up(store: Store, version: int) -> None:
    """Return when all revisions up to `version` are in the word index."""
    while unindexed(store).filter(data_version__lte=version).exists():
        index_some(store)


@transaction.atomic(durable=True)
def index_some(store: Store) -> bool:
    """Index the next few revisions. False if there were none."""
    lock_until_commit(LockSpace.WORD_INDEX, store.id)
    revisions = list(unindexed(store).order_by("data_version", "id")[:_REVISIONS_AT_ONCE])
    if not revisions:
        return False
    texts = sound_texts(revisions)
    bodies = {r.id: split_passages(read_document(texts.get(r.id, b"")).body) for r in revisions}
    passages = _store_passages(store, {text for body in bodies.values() for text in body})
    _follow(store, revisions, {key: dict(passages[text] for text in body) for key, body in bodies.items()})
    last = revisions[-1]
    IndexCursor(line_id=store.main_line_id, data_version=last.data_version, revision_id=last.id).save()
    return True


def _store_passages(store: Store, texts: set[str]) -> dict[str, tuple[int, int]]:
    """The id and the length of each text's passage."""
    by_digest = {sha256(text.encode()): text for text in texts}
    known = Passage.objects.filter(store=store, digest__in=by_digest).values_list("digest", "id", "length")
    found = {by_digest.pop(digest): (passage_id, length) for digest, passage_id, length in known}
    new = []
    for digest, text in by_digest.items():
        counts = Counter(text_terms(text))
        terms, times = list(counts), list(counts.values())
        new.append(Passage(store=store, digest=digest, text=text, terms=terms, counts=times, length=sum(times)))
    return found | {p.text: (p.id, p.length) for p in Passage.objects.bulk_create(new, batch_size=1000)}


def _follow(store: Store, revisions: list[Revision], contents: dict[int, dict[int, int]]) -> None:
    """Open and close occurrences, given each revision's passages with their lengths."""
    line_id = store.main_line_id
    held: dict[int, dict[int, Occurrence]] = defaultdict(dict)
    lengths = {passage_id: length for content in contents.values() for passage_id, length in content.items()}
    current = Occurrence.objects.filter(line_id=line_id, memory__in={r.memory_id for r in revisions}, valid_until=OPEN)
    for occurrence in current.annotate(length=F("passage__length")):
        held[occurrence.memory_id][occurrence.passage_id] = occurrence
        lengths[occurrence.passage_id] = occurrence.length
    revivals = _revivals(line_id, revisions)
    latest = Totals.objects.filter(line_id=line_id).order_by("-data_version").first()
    passages, terms = (latest.passages, latest.terms) if latest else (0, 0)
    opened, closed, totals = [], [], {}
    for revision in revisions:
        mine, wanted, version = held[revision.memory_id], contents[revision.id], revision.data_version
        if (revision.memory_id, version) not in revivals:
            passages, terms = passages - len(mine), terms - sum(lengths[key] for key in mine)
        if not revision.deleted:
            passages, terms = passages + len(wanted), terms + sum(wanted.values())
        totals[version] = Totals(line_id=line_id, data_version=version, passages=passages, terms=terms)
        for passage_id in mine.keys() - wanted.keys():
            mine[passage_id].valid_until = version
            closed.append(mine.pop(passage_id))
        for passage_id in wanted:
            if passage_id not in mine:
                mine[passage_id] = Occurrence(
                    line_id=line_id, memory_id=revision.memory_id, passage_id=passage_id, valid_from=version
                )
                opened.append(mine[passage_id])
    for version, group in groupby((o for o in closed if o.id), key=lambda o: o.valid_until):
        Occurrence.objects.filter(id__in=[o.id for o in group]).update(valid_until=version)
    Occurrence.objects.bulk_create(opened, batch_size=2000)
    Totals.objects.bulk_create(
        totals.values(),
        update_conflicts=True,
        update_fields=["passages", "terms"],
        unique_fields=["line", "data_version"],
    )
    _keep_head_embeddings(store, opened, closed)


def _revivals(line_id: int, revisions: list[Revision]) -> set[tuple[int, int]]:
    """The memories, each with a version, whose revision before that version was a delete."""
    deletes = Revision.objects.filter(
        line_id=line_id,
        op=Op.DELETE,
        memory__in={revision.memory_id for revision in revisions},
        valid_until__range=(revisions[0].data_version, revisions[-1].data_version),
    )
    return set(deletes.values_list("memory_id", "valid_until"))


def _keep_head_embeddings(store: Store, opened: list[Occurrence], closed: list[Occurrence]) -> None:
    wanted = {occurrence.passage_id for occurrence in opened if occurrence.valid_until == OPEN}
    Embedding.objects.bulk_create(
        (Embedding(passage_id=key, store=store) for key in sorted(wanted)), ignore_conflicts=True, batch_size=2000
    )
    still_held = Occurrence.objects.filter(passage=OuterRef("passage"), valid_until=OPEN)
    Embedding.objects.filter(~Exists(still_held), passage__in={o.passage_id for o in closed}).delete()


@transaction.atomic
def drop_erased_passages(store: Store, **signal: object) -> None:
    """Forget the passages that only erased revisions held."""
    lock_until_commit(LockSpace.WORD_INDEX, store.id)
    kept = Revision.objects.filter(
        line=OuterRef("line"),
        memory=OuterRef("memory"),
        erasure=Erasure.KEPT,
        data_version__gte=OuterRef("valid_from"),
        data_version__lt=OuterRef("valid_until"),
    )
    Occurrence.objects.filter(~Exists(kept), line__store=store).exclude(valid_until=OPEN).delete()
    Passage.objects.filter(~Exists(Occurrence.objects.filter(passage=OuterRef("id"))), store=store).delete()
