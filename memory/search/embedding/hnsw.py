"""Keeps an HNSW index for each store that has too many vectors to compare a query with all of them."""

from django.db.models import Exists, OuterRef, QuerySet

from memory.ledger.models import Store
from memory.search.embedding import queries
from memory.search.embedding.embedder import Model
from memory.search.models import Embedding

MANY_PASSAGES = 20_000
_MOST_DIMENSIONS = 4000
"""A limit of pgvector."""


def keep_indexes(model: Model) -> None:
    """Build the missing indexes, and drop those left over from other models, removed stores and interrupted builds."""
    existing = queries.list_indexes()
    wanted = [(store_id, model.id) for store_id in Store.objects.values_list("id", flat=True)]
    for key, valid in existing.items():
        # Keep another model's index while it has its vectors, in case the model was switched by mistake.
        if not valid or (key not in wanted and not _beyond_many(*key).exists()):
            queries.drop_index(*key)
    if model.dimensions <= _MOST_DIMENSIONS:
        unindexed = Store.objects.filter(id__in=[key[0] for key in wanted if not existing.get(key)])
        for store_id in unindexed.filter(Exists(_beyond_many(OuterRef("id"), model.id))).values_list("id", flat=True):
            queries.create_index(store_id, model)


def _beyond_many(store_id: int | OuterRef, model_id: int) -> QuerySet[Embedding]:
    """Return the store's vectors from this model, without the first `MANY_PASSAGES`."""
    return Embedding.objects.filter(store_id=store_id, model=model_id)[MANY_PASSAGES:]
