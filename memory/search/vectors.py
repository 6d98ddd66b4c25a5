"""Embedding the head passages that wait for a vector."""

from memory.ledger.models import Store
from memory.ledger.views import View
from memory.search.embedder import embedder
from memory.search.indexing import unindexed
from memory.search.models import Embedding, Occurrence

_PASSAGES_AT_ONCE = 8


def embed_some(store: Store) -> bool:
    """Embed the next few, newest first, so that a backlog does not hide fresh changes. False if none wait."""
    waiting = Embedding.objects.filter(store=store, vector=None).order_by("-passage_id")
    texts = dict(waiting.values_list("passage_id", "passage__text")[:_PASSAGES_AT_ONCE])
    for passage_id, vector in zip(texts, embedder.embed(list(texts.values())), strict=True):
        Embedding.objects.filter(passage_id=passage_id).update(vector=vector, model=embedder.name)
    return bool(texts)


def count_unembedded(view: View) -> int:
    """Passages waiting. A revision that is not cut into passages yet counts as one."""
    if not embedder.enabled:
        return 0
    waiting = Embedding.objects.filter(store=view.store, vector=None)
    if view.scope:
        visible = Occurrence.objects.filter(memory__in=view.holders().values("memory"))
        waiting = waiting.filter(passage__in=visible.values("passage"))
    return waiting.count() + unindexed(view.store).filter(path__startswith=view.scope).count()
