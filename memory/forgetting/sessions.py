"""Finds the evidence of sessions that may reveal a forgotten memory or a redacted version."""

import re
from collections.abc import Iterable, Iterator, Sequence

from django.db.models import Q, QuerySet

from memory.ledger.models import Revision, Store
from memory.merging.models import ProposedChange
from memory.tasks.models import Consumption, TaskStep, writing_steps
from memory.tasks.sessions.evidence import evidence_in
from memory.text.format.fields import read_document
from memory.text.phrases.readings import readings_of
from memory.text.terms import CJK

_WORD = re.compile(f"[{CJK}]|[^\\W_{CJK}]+")
# A shorter run of words, or a shorter line, would also be found in much evidence that has nothing to do with a memory.
_RUN_WORDS, _LEAST_LINE_BYTES = 6, 10


def revealing_evidence(
    store: Store, revisions: QuerySet[Revision], changes: QuerySet[ProposedChange], texts: Iterable[bytes], read: Q
) -> QuerySet[TaskStep]:
    """Return all evidence of the sessions that wrote the revisions, and each other step that quotes one of `texts`.

    A step is included too if it has a `Consumption` that matches `read`.
    """
    evidence = evidence_in(store)
    if not evidence.exists():
        return evidence.none()
    writers = writing_steps(store, revisions, changes).values("task")
    reads = Consumption.objects.filter(read).values("step")
    quotations = _Quotations(texts, store.encodings)
    quoting = [
        key
        for key, query, options in evidence.exclude(task__in=writers)
        .values_list("id", "query", "options")
        .iterator(500)
        if any(map(quotations.are_in, [query, options.get("result", ""), *options.get("urls", [])]))
    ]
    return evidence.filter(Q(task__in=writers) | Q(id__in=reads) | Q(id__in=quoting))


class _Quotations:
    """The runs of words by which a quotation of some texts is recognised. Case, punctuation and escapes don't count."""

    def __init__(self, texts: Iterable[bytes], encodings: Sequence[str]) -> None:
        self._runs = set[tuple[str, ...]]()
        seen = set[str]()
        for text in texts:
            document = read_document(text, encodings)
            # The keys of fields are left out, since most memories have the same ones.
            lines = {*document.prose.splitlines(), *_strings(document.fields)}
            for line in lines - seen:
                words = _words(next(readings_of(line)).text)
                if len("".join(words).encode()) >= _LEAST_LINE_BYTES:
                    self._runs.update(_runs(words, min(len(words), _RUN_WORDS)))
            seen |= lines
        self._lengths = set(map(len, self._runs))

    def are_in(self, text: str) -> bool:
        readings = (_words(reading.text) for reading in readings_of(text))
        return any(not self._runs.isdisjoint(_runs(words, length)) for words in readings for length in self._lengths)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    else:
        yield str(value)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _runs(words: list[str], length: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(length)), strict=False)
