"""Embedding the passages that wait for a vector."""

import logging

from django.db.models import Q, QuerySet

from memory import sql
from memory.ledger.models import Store
from memory.ledger.views import View
from memory.search.embedder import Model, embedder
from memory.search.encoders import EncoderFailed
from memory.search.indexing import count_unindexed
from memory.search.models import NO_MODEL, Embedding, Occurrence, Passage
from memory.text import versions

logger = logging.getLogger(__name__)

_FIRST_RETRY_MS, _MOST_DOUBLINGS = 5000, 14
_SAVE = f"""
    UPDATE search_embedding SET model = %s, vector = %b::float8[]::vector, failures = 0
    WHERE passage_id = %s RETURNING {sql.MAY_BE_LOST}
"""
_ANY_OTHER_MODEL = """
    SELECT min(model) <> %(model)s OR max(model) <> %(model)s FROM search_embedding WHERE store_id = %(store)s
"""
_PUT_OFF = f"""
    UPDATE search_embedding SET failures = least(failures + 1, {_MOST_DOUBLINGS}),
    retry_at = %s + ({_FIRST_RETRY_MS} << failures) WHERE passage_id = %s
"""


def embed_some(store: Store) -> bool:
    """Embed the next few, newest first, so that a backlog does not hide fresh changes. False if none wait."""
    model = embedder.model()
    for others in _other_models(model.id):
        due = Embedding.objects.filter(others, store=store, retry_at__lte=versions.now()).order_by(
            "-model", "-passage_id"
        )
        if ids := list(due.values_list("passage_id", flat=True)[: model.encoder.passages_at_once]):
            _embed(model, list(Passage.objects.filter(id__in=ids).order_by("-id").values_list("id", "text")))
            return True
    return False


def _other_models(model_id: int) -> list[Q]:
    """As ranges, which an index can serve."""
    return [Q(model=NO_MODEL), Q(model__gt=NO_MODEL, model__lt=model_id), Q(model__gt=model_id)]


def _embed(model: Model, passages: list[tuple[int, str]]) -> None:
    try:
        vectors = embedder.embed(model, [text for _, text in passages]) if passages else []
    except EncoderFailed as error:
        # If the endpoint takes other texts, then the batch is too large, or one passage is at fault.
        if embedder.check() != model:
            return
        if (half := len(passages) // 2) > 0:
            _embed(model, passages[:half])
            _embed(model, passages[half:])
        else:
            logger.warning("A passage has to wait for its vector, because %s.", error)
            sql.rows(_PUT_OFF, [versions.now(), passages[0][0]])
        return
    # One row to a transaction, so that this can't deadlock with the indexer.
    for (passage_id, _), vector in zip(passages, vectors, strict=True):
        sql.rows(_SAVE, [model.id, vector.tolist(), passage_id])


def count_unembedded(view: View) -> int:
    """Passages waiting. A revision that is not cut into passages yet counts as one."""
    if not embedder.enabled:
        return 0
    return _waiting(view, embedder.likely_model_id()).count() + count_unindexed(view.store, scope=view.scope)


def is_behind(view: View, model: Model) -> bool:
    if view.scope:
        return _waiting(view, model.id).exists()
    return bool(sql.value(_ANY_OTHER_MODEL, {"store": view.store.id, "model": model.id}))


def count_queued(passage_ids: list[int]) -> int:
    """Of passages that lack a vector, those that are to get one."""
    statement = "SELECT count(*) FROM search_embedding WHERE passage_id = ANY(%b::bigint[])"
    return int(sql.rows(statement, [passage_ids], replan=True)[0][0]) if passage_ids else 0


def _waiting(view: View, model_id: int | None) -> QuerySet[Embedding]:
    waiting = Embedding.objects.filter(store=view.store)
    if model_id is not None:
        waiting = waiting.filter(Q(model__lt=model_id) | Q(model__gt=model_id))
    if view.scope:
        visible = Occurrence.objects.filter(memory__in=view.holders().values("memory"))
        waiting = waiting.filter(passage__in=visible.values("passage"))
    return waiting
