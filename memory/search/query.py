"""Searching a store as it was at a version."""

from dataclasses import dataclass, replace
from enum import StrEnum

from memory.access.roles import Caller, Permission
from memory.errors import InvalidInput
from memory.ledger.models import Revision, Store
from memory.ledger.texts import texts_of
from memory.ledger.views import PRESENT, View, ViewRequest, open_view
from memory.limits import LIMITS
from memory.search.embedder import embedder
from memory.search.indexing import catch_up
from memory.search.minilm import Floats
from memory.search.models import Passage
from memory.search.ranking import Match, rank_by_vector, rank_by_words, similarities
from memory.search.vectors import count_unembedded
from memory.text.encoding import check_label
from memory.text.fields import read_document
from memory.text.passages import split_passages
from memory.text.paths import check_prefix
from memory.text.terms import query_terms, text_terms

_CANDIDATES = 200
_WORDS_SHARE = 0.5
# Below this, a passage that shares no word with the query is noise.
_LEAST_SIMILARITY = 0.25


class SearchMode(StrEnum):
    HYBRID = "hybrid"
    VECTOR = "vector"
    WORDS = "words"


@dataclass(frozen=True)
class Hit:
    revision: Revision
    score: float
    snippet: str
    text: str


@dataclass(frozen=True)
class Results:
    view: View
    legacy_omitted: int
    hits: list[Hit]
    more: bool
    mode: SearchMode
    """The one that was used."""
    approximate: bool
    notes: list[str]


def search(
    store: Store,
    query: str,
    *,
    by: Caller,
    view: ViewRequest = PRESENT,
    mode: SearchMode = SearchMode.HYBRID,
    prefix: str = "",
    offset: int = 0,
    limit: int = 10,
) -> Results:
    by.require(Permission.READ)
    check_prefix(prefix)
    if not check_label(query, what="The query", limit=LIMITS.query_characters).strip():
        raise InvalidInput("The query is empty.")
    notes = []
    if mode != SearchMode.WORDS and (reason := embedder.unavailable):
        mode = SearchMode.WORDS
        notes.append(f"This search used words only, because {reason}.")
    vector = None if mode == SearchMode.WORDS else embedder.embed([query])[0]
    # The index has to catch up outside the snapshot, so the version is pinned first.
    with open_view(store, by, view) as pinned:
        pass
    catch_up(store, pinned.version)
    with open_view(store, by, ViewRequest(pinned.version, include_legacy=pinned.include_legacy)) as current:
        resolved = replace(current, partial=pinned.partial)
        terms = query_terms(query)
        matches = _matches(resolved, terms, vector, mode, prefix, max(_CANDIDATES, offset + limit + 1))
        past = pinned.version < pinned.head
        caveats = [] if vector is None else _caveats(resolved, past=past)
        if past and (erased := resolved.erased().filter(path__startswith=prefix).count()):
            caveats.append(f"The texts of {erased:,} of this version's memories were erased, and are not searched.")
        hits = _hits(matches[offset : offset + limit], terms)
        more = len(matches) > offset + limit
        return Results(resolved, resolved.legacy_omitted(), hits, more, mode, bool(caveats), notes + caveats)


def _caveats(view: View, *, past: bool) -> list[str]:
    caveats = ["Vectors are kept for today's passages only, so the order is approximate."] if past else []
    if waiting := count_unembedded(view):
        caveats.append(f"The index is behind: {waiting:,} waiting to be embedded.")
    return caveats


def _matches(
    view: View, terms: list[str], vector: Floats | None, mode: SearchMode, prefix: str, limit: int
) -> list[Match]:
    if vector is None:
        return rank_by_words(view, terms, prefix=prefix, limit=limit)
    text_version = view.head if mode == SearchMode.VECTOR else view.version
    near = rank_by_vector(view, vector, model=embedder.name, text_version=text_version, prefix=prefix, limit=limit)
    if mode == SearchMode.VECTOR:
        return near
    worded = rank_by_words(view, terms, prefix=prefix, limit=limit)
    return _mix(worded, near, similarities([match.passage_id for match in worded], vector, model=embedder.name))


def _mix(worded: list[Match], near: list[Match], similarity: dict[int, float]) -> list[Match]:
    nearest = {match.revision_id: match.score for match in near}
    best_similarity = max([*nearest.values(), *similarity.values(), _WORDS_SHARE])
    mixed = {
        match.revision_id: replace(match, score=(1 - _WORDS_SHARE) * match.score)
        for match in near
        if match.score >= _LEAST_SIMILARITY
    }
    for match in worded:
        words = match.score / worded[0].score
        # A passage without a vector is taken to be as near as its words suggest.
        meaning = max(similarity.get(match.passage_id, words * best_similarity), nearest.get(match.revision_id, 0))
        mixed[match.revision_id] = replace(match, score=_WORDS_SHARE * words + (1 - _WORDS_SHARE) * meaning)
    return sorted(mixed.values(), key=lambda match: -match.score)


def _hits(matches: list[Match], terms: list[str]) -> list[Hit]:
    revisions = Revision.objects.in_bulk([match.revision_id for match in matches])
    texts = texts_of(revisions.values())
    passages = dict(Passage.objects.filter(id__in=[m.passage_id for m in matches]).values_list("id", "text"))
    hits = []
    for match in matches:
        document = read_document(texts[match.revision_id])
        snippet = _snippet(document.body, passages[match.passage_id], terms)
        hits.append(Hit(revisions[match.revision_id], match.score, snippet, document.text))
    return hits


def _snippet(body: str, matched: str, terms: list[str]) -> str:
    """A head vector may stand for a passage that was written later, and that must never show."""
    if matched in body or matched in (passages := split_passages(body)):
        return matched
    return max(passages, key=lambda passage: len(set(terms).intersection(text_terms(passage))), default="")
