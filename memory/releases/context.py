"""Builds an agent's context for a question: the best records, as many as the retrieval policy allows."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from memory.ledger.read.views import PRESENT, View, ViewRequest
from memory.ledger.schemas import rules_at
from memory.records.record import Record
from memory.records.rules import Situation
from memory.records.schema import Retrieval
from memory.search.query.candidates import Filters
from memory.search.query.hits import Hit
from memory.search.query.modes import SearchMode
from memory.search.query.search import Results
from memory.tasks.reads.tracking import ReadContext, tracked_search
from memory.text.format.fields import read_document

_WIDE = re.compile(r"[\u2e80-\ud7ff\uf900-\ufaff]")


class ContextItem(NamedTuple):
    hit: Hit
    body: str
    record: Record


def count_tokens(text: str) -> int:
    """Estimate a text's tokens: one for each Chinese, Japanese or Korean character, and one for four others."""
    wide = len(_WIDE.findall(text))
    return wide + math.ceil((len(text) - wide) / 4)


def items_of(hits: Sequence[Hit]) -> list[ContextItem]:
    documents = [read_document(hit.text.encode()) for hit in hits]
    return [ContextItem(hit, d.prose.strip(), Record(d.fields)) for hit, d in zip(hits, documents, strict=True)]


def fitting(items: Sequence[ContextItem], policy: Retrieval) -> list[ContextItem]:
    """Return the items that fit the policy's token budget, in order. A long one is cut to its best passage."""
    kept, left = [], policy.context_tokens
    for item in items:
        for text in (item.body, item.hit.passage):
            if count_tokens(text) <= left:
                kept.append(item._replace(body=text))
                left -= count_tokens(text)
                break
    return kept


def context_for(
    context: ReadContext, query: str, mode: SearchMode, situation: Situation | None
) -> tuple[Results, list[ContextItem]]:
    """Search, and return the results and the items that fit the token budget. A task records only those items."""
    with context.open() as overlay:
        rules, context.request = rules_at(context.ref, overlay.view.version), _pinned(context.request, overlay.view)
    policy = rules.schema.retrieval if rules else Retrieval()
    # The query is often a user's message, whose quotation marks must not leave the context empty.
    filters = Filters(situation=situation)
    results = tracked_search(context, query, mode=mode, filters=filters, phrases=False, limit=policy.limit)
    items = fitting(items_of(results.hits), policy)
    context.consumed[:] = [used for used in context.consumed if used.path in {item.hit.revision.path for item in items}]
    return results, items


def _pinned(request: ViewRequest, view: View) -> ViewRequest:
    return ViewRequest(view.moment, include_legacy=view.include_legacy) if request == PRESENT else request
