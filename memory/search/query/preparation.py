"""Gets a search ready to rank: brings the index up to its version, and embeds its query."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace

from memory.access.roles import Caller
from memory.core.errors import Unavailable
from memory.core.messages import Message
from memory.ledger.read.views import View, ViewRequest, open_view
from memory.search.embedding.embedder import embedder
from memory.search.embedding.encoders import EncoderFailed
from memory.search.index.indexer import catch_up
from memory.search.index.queries import IndexState, index_state
from memory.search.query.candidates import QueryVector
from memory.search.query.modes import SearchMode
from memory.search.query.overlay import OverlayPassages
from memory.text.tokenizer import CURRENT

_UPGRADING = Message(
    "The keyword index is being rebuilt after an upgrade. Until that is done, paths, field values, quotation marks "
    "and other spellings of a word are ignored."
)
_AS_FIRST_SERVED = Message(
    "To rank exactly as it did before an upgrade, this version was searched by the earlier rules, which ignore paths, "
    "field values, quotation marks and other spellings of a word."
)


@dataclass(frozen=True)
class Prepared:
    """What a search needs before it can rank."""

    view: View
    """The version to search, in the snapshot that is open."""
    index: IndexState
    text_version: int
    """The version whose passages are ranked by vectors. It is later than the view's if old passages have none."""
    query_vector: QueryVector | None
    embedding_seconds: float
    notes: list[str]


def prepare(
    snapshot: ExitStack, pinned: View, by: Caller, query: str, mode: SearchMode, own: OverlayPassages, *, exact: bool
) -> Prepared:
    """Return what a search of `pinned` needs.

    `snapshot` has the database snapshot of that view open. This may close it, and open a newer one in its place.
    """
    by_later_text = mode == SearchMode.VECTOR and not exact and not pinned.store.history_vectors
    text_version = pinned.head if by_later_text else pinned.version
    # Exact keyword rankings are not saved. They stay the same because a version keeps its first tokenizer.
    as_first_served = exact and mode == SearchMode.WORDS
    notes, query_vector, embedding_seconds = list[str](), None, 0.0
    index = (
        index_state(pinned.ref, pinned.version, as_first_served=as_first_served) if mode == SearchMode.WORDS else None
    )
    if index and index.is_complete and not pinned.store.needs_rereading:
        view = replace(pinned, version=min(pinned.version, pinned.head), moment=pinned.version)
    else:
        # Indexing writes, and embedding can take long, so both happen between two snapshots of the same version.
        snapshot.close()
        catch_up(pinned.ref, text_version)
        started = time.perf_counter()
        if mode != SearchMode.WORDS:
            query_vector = _embed_query(query, own, mode, exact=exact, notes=notes)
        embedding_seconds = time.perf_counter() - started
        view, index = _reopen(snapshot, pinned, by, as_first_served=as_first_served)
    if index.tokenizer != CURRENT:
        notes.append(_AS_FIRST_SERVED if as_first_served else _UPGRADING)
    return Prepared(replace(view, partial=pinned.partial), index, text_version, query_vector, embedding_seconds, notes)


def _reopen(snapshot: ExitStack, pinned: View, by: Caller, *, as_first_served: bool) -> tuple[View, IndexState]:
    """Open the same version in a new snapshot, after the index that serves has caught up with it."""
    same_version = ViewRequest(pinned.version, include_legacy=pinned.include_legacy)
    while True:
        view = snapshot.enter_context(open_view(pinned.ref, by, same_version))
        index = index_state(view.ref, view.version, as_first_served=as_first_served)
        if index.is_complete:
            return view, index
        # An exact search needs the index of an earlier tokenizer, which has been dropped and must be built again.
        snapshot.close()
        catch_up(view.ref, view.version, tokenizer=index.tokenizer.version)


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
