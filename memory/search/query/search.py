"""Searches a store as it was at a version."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from enum import StrEnum

from memory.access.roles import Caller, Permission
from memory.core.errors import InvalidInput, Unavailable
from memory.core.limits import LIMITS
from memory.core.messages import Message
from memory.db.pagination import page_at
from memory.ledger.models import Ref
from memory.ledger.read.overlay import Overlay
from memory.ledger.read.record_filter import RetrievalFilter
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import PRESENT, View, ViewRequest, open_view
from memory.search.embedding.embedder import embedder
from memory.search.embedding.encoders import EncoderFailed
from memory.search.index.indexer import catch_up
from memory.search.index.queries import IndexState, index_state
from memory.search.query.candidates import CandidateQuery, Filters, QueryVector, SearchStatus
from memory.search.query.exactness import Ranking, require_same_ranking
from memory.search.query.hits import Hit, hits_of
from memory.search.query.keyword_query import KeywordQuery
from memory.search.query.overlay import OverlayPassages
from memory.search.query.ranker import Ranker
from memory.search.query.shared_heads import at_shared_head
from memory.text.encoding import check_label
from memory.text.snippets.matching import QueryWords
from memory.text.tokenizer import CURRENT

UNFILTERED = Filters()
_UPGRADING = Message(
    "The keyword index is being rebuilt after an upgrade. Until that is done, paths, field values, quotation marks "
    "and other spellings of a word are ignored."
)
_AS_FIRST_SERVED = Message(
    "To rank exactly as it did before an upgrade, this version was searched by the earlier rules, which ignore paths, "
    "field values, quotation marks and other spellings of a word."
)


class SearchMode(StrEnum):
    HYBRID = "hybrid"
    VECTOR = "vector"
    WORDS = "words"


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

    With `arrived_at`, the `time.monotonic` at which the request arrived, a keyword search of the present may use any
    version that has been the head since.
    """
    by.require(Permission.READ)
    check_query(query)
    notes, query_vector, embedding_seconds = list[str](), None, 0.0
    with ExitStack() as snapshot:
        opened_at = time.monotonic()
        pinned = snapshot.enter_context(open_view(ref, by, view))
        # A search by vectors keeps the newest head, because a passage loses its vector when it is replaced. So does an
        # exact search, which would fail if a text of the earlier head had been erased since.
        if arrived_at is not None and view == PRESENT and mode == SearchMode.WORDS and not exact:
            pinned = at_shared_head(pinned, arrived_at=arrived_at, opened_at=opened_at)
        prefix = Speller.of(pinned, own or ()).prefix(filters.prefix, deleted=filters.status != SearchStatus.ACTIVE)
        filters = filters if prefix == filters.prefix else replace(filters, prefix=prefix)
        by_later_text = mode == SearchMode.VECTOR and not exact and not ref.store.history_vectors
        text_version = pinned.head if by_later_text else pinned.version
        own_passages = OverlayPassages(own or {}, filters, ref.store.encodings)
        # Exact keyword rankings are not saved. They stay the same because a version keeps its first tokenizer.
        as_first_served = exact and mode == SearchMode.WORDS
        index = index_state(ref, pinned.version, as_first_served=as_first_served) if mode == SearchMode.WORDS else None
        if index and index.is_complete and not ref.store.needs_rereading:
            current = replace(pinned, version=min(pinned.version, pinned.head), moment=pinned.version)
        else:
            # Indexing writes, and embedding can take long, so both happen between two snapshots of the same version.
            snapshot.close()
            catch_up(ref, text_version)
            started = time.perf_counter()
            if mode != SearchMode.WORDS:
                query_vector = _embed_query(query, own_passages, mode, exact=exact, notes=notes)
            mode, embedding_seconds = mode if query_vector else SearchMode.WORDS, time.perf_counter() - started
            current, index = _reopen(snapshot, pinned, by, as_first_served=as_first_served)
        if index.tokenizer != CURRENT:
            notes.append(_AS_FIRST_SERVED if as_first_served else _UPGRADING)
        retrieval = RetrievalFilter.of(replace(current, moment=pinned.moment), filters.situation, own)
        searched = replace(current, partial=pinned.partial)
        selection = CandidateQuery(
            searched, index.tokenizer.version, filters, searched.version, own_passages.hidden, retrieval
        )
        keywords = KeywordQuery.of(query, index.tokenizer, with_phrases=phrases)
        # One more than the page is ranked, to tell whether there is a next page.
        run = Ranker(selection, index, keywords, own_passages, wanted=offset + limit + 1, exact=exact)
        if query_vector is None:
            matches = run.by_keywords()
        else:
            matches = run.by_vector(query_vector, text_version, with_keywords=mode == SearchMode.HYBRID)
        page = page_at(matches, offset, limit)
        hits = hits_of(page.items, QueryWords(query, with_phrases=phrases), own_passages, ref.store.encodings)
        legacy_omitted = current.legacy_omitted()
    if legacy_omitted and not pinned.include_legacy:
        notes.append(
            Message(
                "Legacy files that this view leaves out: {count:,}. include_legacy=true searches them.",
                count=legacy_omitted,
            )
        )
    if keywords.phrases and not matches and not run.caveats:
        notes.append(Message("Quotation marks ask for an exact phrase. Leave them out to search for the words."))
    if exact and query_vector:
        shown = [match.revision_id for match in matches[: offset + limit]]
        asked = replace(filters, situation=retrieval.situation if retrieval else None)
        ranking = Ranking(query_vector.model, index.tokenizer.version, shown, has_more=page.next is not None)
        require_same_ranking(run.view, query, mode, asked, own_passages, ranking)
    return Results(
        view=run.view,
        legacy_omitted=legacy_omitted,
        hits=hits,
        more=page.next is not None,
        mode=mode,
        approximate=bool(run.caveats),
        behind=run.behind,
        notes=notes + run.caveats,
        model=query_vector.model.name if query_vector else None,
        embedding_seconds=embedding_seconds,
        schema=retrieval.rules.schema.version if retrieval else None,
    )


def _reopen(snapshot: ExitStack, pinned: View, by: Caller, *, as_first_served: bool) -> tuple[View, IndexState]:
    """Open the same version in a new snapshot, after the index that serves has caught up with it."""
    same_version = ViewRequest(pinned.version, include_legacy=pinned.include_legacy)
    while True:
        view = snapshot.enter_context(open_view(pinned.ref, by, same_version))
        index = index_state(view.ref, view.version, as_first_served=as_first_served)
        if index.is_complete:
            return view, index
        # This is the index of an earlier tokenizer, which has been dropped.
        snapshot.close()
        catch_up(view.ref, view.version, tokenizer=index.tokenizer.version)


def check_query(query: str) -> None:
    if not check_label(query, what=Message("The query"), limit=LIMITS.query_characters).strip():
        raise InvalidInput("The query is empty.")


def _embed_query(
    query: str, own: OverlayPassages, mode: SearchMode, *, exact: bool, notes: list[str]
) -> QueryVector | None:
    """Embed the query and the task's own texts. If that fails, add the reason to `notes`, or raise if `exact`."""
    try:
        model = embedder.model()
        own.embed(model)
        return QueryVector(model, embedder.embed(model, [query], urgent=True)[0])
    except EncoderFailed as reason:
        if exact:
            raise Unavailable(
                "An exact {mode} search needs vectors, but {reason}. mode=words needs none.",
                mode=mode,
                reason=reason.args[0],
            ) from reason
        notes.append(Message("This search used words only, because {reason}.", reason=reason.args[0]))
        return None
