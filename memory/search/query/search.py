"""Searches a store as it was at a version."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace

from memory.access.roles import Caller, Permission
from memory.core.errors import InvalidInput
from memory.core.limits import LIMITS
from memory.core.messages import Message
from memory.db.pagination import page_at
from memory.ledger.models import Ref
from memory.ledger.read.overlay import Overlay
from memory.ledger.read.record_filter import RetrievalFilter
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import PRESENT, View, ViewRequest, open_view
from memory.search.query.candidates import CandidateQuery, Filters, SearchStatus
from memory.search.query.exactness import Ranking, require_same_ranking
from memory.search.query.hits import Hit, hits_of
from memory.search.query.keywords.keyword_query import KeywordQuery
from memory.search.query.modes import SearchMode
from memory.search.query.overlay import OverlayPassages
from memory.search.query.preparation import prepare
from memory.search.query.ranker import Ranker
from memory.search.query.shared_heads import at_shared_head
from memory.text.encoding import check_label
from memory.text.snippets.matching import QueryWords
from memory.text.tokenizer import CURRENT, Tokenizer

UNFILTERED = Filters()


@dataclass(frozen=True)
class Results:
    view: View
    legacy_omitted: int
    hits: list[Hit]
    more: bool
    mode: SearchMode
    """The mode that was used, which is `words` if no vector could be made."""
    approximate: bool
    behind: bool
    """Some of the passages that were searched still wait for a vector."""
    notes: list[str]
    model: str | None
    embedding_seconds: float
    schema: str | None
    """The version of the schema whose retrieval policy was applied."""
    tokenizer: Tokenizer
    reranked: bool = False


def search(
    ref: Ref,
    query: str,
    *,
    by: Caller,
    view: ViewRequest = PRESENT,
    mode: SearchMode = SearchMode.HYBRID,
    filters: Filters = UNFILTERED,
    exact: bool = False,
    phrases: bool = True,
    offset: int = 0,
    limit: int = 10,
    own: Overlay | None = None,
    arrived_at: float | None = None,
) -> Results:
    """Return a page of the memories that best match the query. `own` has a task's uncommitted writes.

    Without `phrases`, quotation marks in the query are ordinary punctuation.

    `arrived_at` is the `time.monotonic` at which the request arrived. If it is given, a keyword search of the present
    may use any version that has been the head since then.
    """
    by.require(Permission.READ)
    check_query(query)
    with ExitStack() as snapshot:
        opened_at = time.monotonic()
        pinned = snapshot.enter_context(open_view(ref, by, view))
        # A search by vectors keeps the newest head, because a passage loses its vector when it is replaced. So does an
        # exact search, which would fail if a text of the earlier head had been erased since.
        if arrived_at is not None and view == PRESENT and mode == SearchMode.WORDS and not exact:
            pinned = at_shared_head(pinned, arrived_at=arrived_at, opened_at=opened_at)
        prefix = Speller.of(pinned, own or ()).prefix(filters.prefix, deleted=filters.status != SearchStatus.ACTIVE)
        filters = filters if prefix == filters.prefix else replace(filters, prefix=prefix)
        own_passages = OverlayPassages(own or {}, filters, ref.store.encodings)
        ready = prepare(snapshot, pinned, by, query, mode, own_passages, exact=exact)
        searched, tokenizer, query_vector = ready.view, ready.index.tokenizer, ready.query_vector
        if tokenizer != CURRENT and query_vector is None:
            # An exact keyword ranking stays the same only if the task's texts are split as they were.
            own_passages = OverlayPassages(own or {}, filters, ref.store.encodings, tokenizer)

        retrieval = RetrievalFilter.of(replace(searched, moment=pinned.moment), filters.situation, own)
        selection = CandidateQuery(
            searched, tokenizer.version, filters, searched.version, own_passages.hidden, retrieval
        )
        keywords = KeywordQuery.of(query, tokenizer, with_phrases=phrases)
        # One more than the page is ranked, to tell whether there is a next page.
        ranker = Ranker(selection, ready.index, keywords, own_passages, wanted=offset + limit + 1, exact=exact)
        if query_vector is None:
            matches = ranker.by_keywords()
        else:
            matches = ranker.by_vector(query_vector, ready.text_version, with_keywords=mode == SearchMode.HYBRID)
        page = page_at(matches, offset, limit)
        words = QueryWords(query, with_phrases=bool(keywords.phrases))
        hits = hits_of(page.items, words, own_passages, ref.store.encodings)
        legacy_omitted = searched.legacy_omitted()

    if exact and query_vector:
        shown = [match.revision_id for match in matches[: offset + limit]]
        asked = replace(filters, situation=retrieval.situation if retrieval else None)
        ranking = Ranking(query_vector.model, tokenizer.version, shown, has_more=page.next is not None)
        require_same_ranking(searched, query, mode, asked, own_passages, ranking)
    notes = [*ready.notes]
    if legacy_omitted and not pinned.include_legacy:
        notes.append(_legacy_note(legacy_omitted))
    if keywords.phrases and not matches and not ranker.caveats:
        notes.append(Message("Quotation marks ask for an exact phrase. Leave them out to search for the words."))
    return Results(
        view=searched,
        legacy_omitted=legacy_omitted,
        hits=hits,
        more=page.next is not None,
        mode=mode if query_vector else SearchMode.WORDS,
        approximate=bool(ranker.caveats),
        behind=ranker.behind,
        notes=notes + ranker.caveats,
        model=query_vector.model.name if query_vector else None,
        embedding_seconds=ready.embedding_seconds,
        schema=retrieval.rules.schema.version if retrieval else None,
        tokenizer=tokenizer,
    )


def _legacy_note(count: int) -> Message:
    return Message("Legacy files that this view leaves out: {count:,}. include_legacy=true searches them.", count=count)


def check_query(query: str) -> None:
    if not check_label(query, what=Message("The query"), limit=LIMITS.query_characters).strip():
        raise InvalidInput("The query is empty.")
