"""Finds when a phrase appeared in memories and vanished, like `git log -S`. It reads every text, and uses no index."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from django.db.models import prefetch_related_objects

from memory.history.phrase_candidates import find_candidates
from memory.ledger.models import Revision
from memory.ledger.read.content import follows, iter_memory_texts
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View
from memory.text.encoding import decode
from memory.text.format.history_block import Op
from memory.text.paths import check_prefix
from memory.text.phrases.finder import Phrase, PhraseMatch
from memory.text.phrases.sieve import Sieve

REVISIONS_IN_A_STEP = 5000
EventKind = Literal["appeared", "present", "vanished", "absent"]


@dataclass(frozen=True)
class PhraseEvent:
    kind: EventKind
    """`present` and `absent` replace `appeared` and `vanished` if the text just before this one is unknown."""
    revision: Revision
    match: PhraseMatch
    """The first match in this text or, if the phrase is gone, in the last text that had it."""


@dataclass(frozen=True)
class PhraseHistory:
    latest: Revision
    events: list[PhraseEvent]
    """The phrase's appearances and disappearances, newest first."""
    unread: int
    """The number of revisions that could not be searched, because they are erased or damaged."""


@dataclass(frozen=True)
class PhraseHistoryStep:
    """One page of results. So far, `searched` memories out of `total` have been searched."""

    histories: list[PhraseHistory]
    searched: int
    total: int
    next: str | None


def phrase_history_of_memory(view: View, revision: Revision, phrase: Phrase) -> PhraseHistoryStep:
    return PhraseHistoryStep(_histories(view, [revision.memory_id], phrase), 1, 1, None)


def phrase_history_of_store(
    view: View, phrase: Phrase, *, prefix: str = "", after: int = 0, limit: int
) -> PhraseHistoryStep:
    """Return the next page of a phrase's history, from the memories that were ever under `prefix`.

    The work for each page is limited, so a page can be empty without being the last.
    """
    below = revisions = view.revisions()
    if prefix := Speller.of(view).prefix(check_prefix(prefix), deleted=True):
        below = revisions.filter(path__startswith=prefix)
        revisions = revisions.filter(memory_id__in=below.values("memory_id"))
    histories: list[PhraseHistory] = []
    for candidates in find_candidates(revisions, "memory_id", phrase, after=after, budget=REVISIONS_IN_A_STEP):
        histories += _histories(view, candidates.keys, phrase)
        last = candidates.last
        if len(histories) > limit:
            last = histories[limit - 1].latest.memory_id
            break
    memories = below.values("memory_id").distinct()
    total = memories.count()
    searched = total if last is None else total - memories.filter(memory_id__gt=last).count()
    return PhraseHistoryStep(histories[:limit], searched, total, str(last) if searched < total else None)


def _histories(view: View, memory_ids: Sequence[int], phrase: Phrase) -> list[PhraseHistory]:
    histories, sieve = [], Sieve(phrase)
    for _, texts in groupby(iter_memory_texts(view, memory_ids), lambda item: item[0].memory_id):
        findings = [(revision, _first_match(view, revision, text, phrase, sieve)) for revision, text in texts]
        events = list(_events(findings[::-1]))[::-1]
        unread = sum(matches is None for _, matches in findings)
        if events or unread:
            histories.append(PhraseHistory(findings[0][0], events, unread))
    prefetch_related_objects([event.revision for history in histories for event in history.events], "batch")
    return histories[::-1]


def _first_match(
    view: View, revision: Revision, text: bytes | None, phrase: Phrase, sieve: Sieve
) -> list[PhraseMatch] | None:
    """Return a list with the first match, if any, or None if the text can't be read. A deleted memory has no match."""
    if revision.deleted:
        return []
    if text is None:
        return None
    return phrase.matches(text, decode(text, view.store.encodings).text)[:1] if sieve.passes(text) else []


def _events(oldest_first: list[tuple[Revision, list[PhraseMatch] | None]]) -> Iterator[PhraseEvent]:
    previous_matches: list[PhraseMatch] = []
    previous: Revision | None = None
    for revision, matches in oldest_first:
        if matches is None:
            continue
        exact = follows(revision, previous) if previous else revision.op == Op.CREATE and not revision.before
        if matches and not previous_matches:
            yield PhraseEvent("appeared" if exact else "present", revision, matches[0])
        elif previous_matches and not matches:
            yield PhraseEvent("vanished" if exact else "absent", revision, previous_matches[0])
        previous_matches, previous = matches, revision
