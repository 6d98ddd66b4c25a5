"""When a phrase appeared and vanished. Every text is read, so nothing depends on an index."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from django.db.models import Count, prefetch_related_objects

from memory.ledger.models import Revision
from memory.ledger.read.content import follows, iter_memory_texts
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View
from memory.text.encoding import decode
from memory.text.format.history_block import Op
from memory.text.paths import check_prefix
from memory.text.phrases.finder import Phrase, PhraseMatch

REVISIONS_IN_A_STEP = 5000
EventKind = Literal["appeared", "present", "vanished", "absent"]


@dataclass(frozen=True)
class PhraseEvent:
    kind: EventKind
    """`present` and `absent` stand for the other two where the text just before is not known."""
    revision: Revision
    match: PhraseMatch
    """The first one in this text or, if the phrase is gone, in the last text that held it."""


@dataclass(frozen=True)
class PhraseHistory:
    latest: Revision
    events: list[PhraseEvent]
    """Newest first."""
    unread: int
    """Its versions that are erased or damaged, and may have held the phrase."""


@dataclass(frozen=True)
class PhraseHistoryStep:
    traces: list[PhraseHistory]
    searched: int
    total: int
    """These two count memories."""
    next: str | None


def phrase_history_of_memory(view: View, of: Revision, phrase: Phrase) -> PhraseHistoryStep:
    return PhraseHistoryStep(_traces(view, [of.memory_id], phrase), 1, 1, None)


def phrase_history_of_store(
    view: View, phrase: Phrase, *, prefix: str = "", after: int = 0, limit: int
) -> PhraseHistoryStep:
    """One bounded step through the memories that ever lay under `prefix`. A step may find nothing and not be last."""
    below = view.revisions().filter(path__startswith=Speller.of(view).prefix(check_prefix(prefix), deleted=True))
    sizes = below.filter(memory_id__gt=after).values_list("memory_id").annotate(Count("id")).order_by("memory_id")
    chosen, revisions = [], 0
    for memory_id, count in sizes[:REVISIONS_IN_A_STEP]:
        chosen.append(memory_id)
        if (revisions := revisions + count) >= REVISIONS_IN_A_STEP:
            break
    traces = _traces(view, chosen, phrase)
    last = traces[limit - 1].latest.memory_id if len(traces) > limit else max(chosen, default=after)
    memories = below.values("memory_id").distinct()
    searched, total = memories.filter(memory_id__lte=last).count(), memories.count()
    return PhraseHistoryStep(traces[:limit], searched, total, str(last) if searched < total else None)


def _traces(view: View, memory_ids: Sequence[int], phrase: Phrase) -> list[PhraseHistory]:
    traces = []
    for _, lineage in groupby(iter_memory_texts(view, memory_ids), lambda item: item[0].memory_id):
        findings = [(revision, _first_match(view, revision, text, phrase)) for revision, text in lineage]
        events = list(_events(findings[::-1]))[::-1]
        unread = sum(found is None for _, found in findings)
        if events or unread:
            traces.append(PhraseHistory(findings[0][0], events, unread))
    prefetch_related_objects([event.revision for trace in traces for event in trace.events], "batch")
    return traces[::-1]


def _first_match(view: View, revision: Revision, text: bytes | None, phrase: Phrase) -> list[PhraseMatch] | None:
    """None if the text can't be read. A deleted memory holds nothing."""
    if revision.deleted:
        return []
    return None if text is None else phrase.matches(text, decode(text, view.store.encodings).text)[:1]


def _events(oldest_first: list[tuple[Revision, list[PhraseMatch] | None]]) -> Iterator[PhraseEvent]:
    held: list[PhraseMatch] = []
    previous: Revision | None = None
    for revision, found in oldest_first:
        if found is None:
            continue
        exact = follows(revision, previous) if previous else revision.op == Op.CREATE and not revision.before
        if found and not held:
            yield PhraseEvent("appeared" if exact else "present", revision, found[0])
        elif held and not found:
            yield PhraseEvent("vanished" if exact else "absent", revision, held[0])
        held, previous = found, revision
