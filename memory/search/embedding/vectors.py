"""Embeds the passages that wait for a vector."""

import logging
from dataclasses import replace

from django.db.models import Q, QuerySet

from memory.core.messages import Message
from memory.ledger.models import OPEN, Store
from memory.ledger.read.views import View
from memory.search.embedding import queries
from memory.search.embedding.embedder import Model, embedder
from memory.search.embedding.encoders import EncoderFailed, Floats
from memory.search.index.queries import count_unindexed
from memory.search.models import NO_MODEL, Embedding, Occurrence, Passage
from memory.stores.status import MOST_PROBLEMS, Problem
from memory.text import versions

logger = logging.getLogger(__name__)

_FIRST_RETRY_MS, _MOST_DOUBLINGS = 5000, 14


def embed_some(store: Store) -> bool:
    """Embed the next few passages, newest first so that a backlog delays no new change. Return whether any waited."""
    model = embedder.model()
    size = model.batch_size.current
    whole_batches = model.batch_size.most // size * size
    for others in _other_models(model.id):
        waiting = Embedding.objects.filter(others, store=store).order_by("-model", "-passage_id")
        due = waiting.exclude(refused_by=model.id, retry_at__gt=versions.now())
        if ids := list(due.values_list("passage_id", flat=True)[:whole_batches]):
            _embed(model, list(Passage.objects.filter(id__in=ids).order_by("-id").values_list("id", "text")))
            return True
    return False


def _other_models(model_id: int) -> list[Q]:
    """Return filters that together match the rows without this model's vector, as ranges that an index can serve."""
    return [Q(model=NO_MODEL), Q(model__gt=NO_MODEL, model__lt=model_id), Q(model__gt=model_id)]


def _embed(model: Model, passages: list[tuple[int, str]]) -> None:
    """Embed and save the passages, in batches as large as the encoder accepts. A refused one is retried later."""
    vectors: dict[int, Floats] = {}
    while batch := dict(passages[: model.batch_size.current]):
        try:
            vectors |= zip(batch, embedder.embed(model, list(batch.values())), strict=True)
            model.batch_size.record_accepted(len(batch))
        except EncoderFailed as error:
            # If the endpoint takes other texts, then the batch is too large, or one passage is at fault.
            if embedder.check().id != model.id:
                return
            model.batch_size.record_refused(len(batch))
            if len(batch) > 1:
                continue
            logger.warning("A passage has to wait for its vector, because %s.", error)
            _postpone(passages[0][0], model)
        passages = passages[len(batch) :]
    # An endpoint's model can be replaced without notice, and the new one's vectors must not be saved under this id.
    if vectors and not embedder.is_local and embedder.check().id != model.id:
        return
    # Each row gets its own transaction, so that this can't deadlock with the indexer.
    for passage_id, vector in vectors.items():
        queries.save_vector(passage_id, model, vector)


def _postpone(passage_id: int, model: Model) -> None:
    """Schedule the next try for a passage that the model refused. The delay doubles with each refusal."""
    row = Embedding.objects.filter(passage=passage_id)
    earlier = row.filter(refused_by=model.id).values_list("failures", flat=True).first() or 0
    retry_at = versions.now() + (_FIRST_RETRY_MS << earlier)
    row.update(refused_by=model.id, failures=min(earlier + 1, _MOST_DOUBLINGS), retry_at=retry_at)


def count_unembedded(view: View) -> int:
    """Count the passages that wait for a vector. A revision that is not indexed yet counts as one."""
    if not embedder.enabled:
        return 0
    return _waiting(view, embedder.likely_model_id()).count() + count_unindexed(view.ref, visibility=view.visibility)


def is_behind(view: View, model: Model) -> bool:
    """Return whether any passage that the caller can see waits for a vector from this model."""
    if view.visibility.restricted:
        return _waiting(view, model.id).exists()
    return queries.has_other_models(view.store, model)


def refused_passages(view: View) -> list[Problem]:
    """Return a problem for each memory that has, or had, a passage which the model refuses."""
    refused = Embedding.objects.filter(store=view.store, failures__gt=0)
    if not embedder.enabled or not refused.exists():
        return []
    refused = refused.filter(refused_by=embedder.likely_model_id() or NO_MODEL)
    occurrences = Occurrence.objects.filter(passage__in=refused.values("passage"))
    occurrences = occurrences.filter(valid_until=OPEN) if view.visibility.restricted else occurrences
    memories = replace(view, version=view.head).at_paths().filter(memory__in=occurrences.values("memory"))
    paths = memories.order_by("path").values_list("path", flat=True)[:MOST_PROBLEMS]
    detail = Message(
        "The embedding model refuses one of its passages. It is ranked by keywords only, and will be retried."
    )
    return [Problem(path, detail, "embedding") for path in paths]


def _waiting(view: View, model_id: int | None) -> QuerySet[Embedding]:
    waiting = Embedding.objects.filter(store=view.store)
    if model_id is not None:
        waiting = waiting.filter(Q(model__lt=model_id) | Q(model__gt=model_id))
    if view.visibility.restricted:
        visible = Occurrence.objects.filter(memory__in=view.at_paths().values("memory"))
        waiting = waiting.filter(passage__in=visible.values("passage"))
    return waiting
