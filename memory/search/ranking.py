"""Scoring passages in a view. Every filter is applied before anything is cut off."""

from dataclasses import dataclass
from typing import Any

from django.db import connection
from pgvector import Vector
from pgvector.django import CosineDistance

from memory.ledger.views import View
from memory.search.minilm import Floats
from memory.search.models import Embedding, Totals

# The usual BM25 constants.
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75

_LIVE_AT_VERSION = """
    JOIN ledger_revision revision ON revision.memory_id = occurrence.memory_id
     AND revision.line_id = %(line)s AND revision.op <> 'delete' AND revision.erasure = ''
     AND revision.data_version <= %(version)s AND revision.valid_until > %(version)s
"""
_HELD_AT_VERSION = "occurrence.valid_from <= %(version)s AND occurrence.valid_until > %(version)s"
_VISIBLE = "starts_with(path, %(scope)s) AND starts_with(path, %(prefix)s) AND (%(legacy)s OR NOT legacy)"
_BEST_OF_EACH_MEMORY = """
    SELECT revision_id, passage_id, score FROM (
        SELECT DISTINCT ON (revision_id) * FROM scored ORDER BY revision_id, score DESC, occurrence_id
    ) best ORDER BY score DESC, path LIMIT %(limit)s
"""

_BY_WORDS = f"""
    WITH hit AS MATERIALIZED (
        SELECT revision.id AS revision_id, revision.path, revision.legacy, passage.id AS passage_id,
               occurrence.id AS occurrence_id, passage.length, term,
               passage.counts[array_position(passage.terms, term)] AS times,
               count(*) OVER (PARTITION BY term) AS spread
        FROM unnest(%(terms)s::text[]) term
        JOIN search_passage passage ON passage.terms @> ARRAY[term] AND passage.store_id = %(store)s
        JOIN search_occurrence occurrence ON occurrence.passage_id = passage.id
         AND occurrence.line_id = %(line)s AND {_HELD_AT_VERSION}
        {_LIVE_AT_VERSION}
        WHERE starts_with(revision.path, %(scope)s)
    ), scored AS (
        SELECT revision_id, path, passage_id, occurrence_id, round(sum(
            ln(1 + (%(passages)s - spread + 0.5)::float / (spread + 0.5)) * times * {_SATURATION + 1}
            / (times + {_SATURATION} * ({1 - _LENGTH_WEIGHT} + {_LENGTH_WEIGHT} * length / %(mean_length)s::float))
        )::numeric, 9)::float AS score
        FROM hit WHERE {_VISIBLE}
        GROUP BY revision_id, path, passage_id, occurrence_id
    ) {_BEST_OF_EACH_MEMORY}
"""

_BY_VECTOR = f"""
    WITH scored AS (
        SELECT revision.id AS revision_id, path, occurrence.passage_id, occurrence.id AS occurrence_id,
               1 - (embedding.vector <=> %(vector)s::vector) AS score
        FROM search_embedding embedding
        JOIN search_occurrence occurrence ON occurrence.passage_id = embedding.passage_id
         AND occurrence.line_id = %(line)s
         AND occurrence.valid_from <= %(text_version)s AND occurrence.valid_until > %(text_version)s
        {_LIVE_AT_VERSION}
        WHERE embedding.store_id = %(store)s AND embedding.model = %(model)s AND {_VISIBLE}
    ) {_BEST_OF_EACH_MEMORY}
"""


@dataclass(frozen=True)
class Match:
    """A memory's best passage."""

    revision_id: int
    passage_id: int
    score: float


def rank_by_words(view: View, terms: list[str], *, prefix: str, limit: int) -> list[Match]:
    """BM25 over the texts and the statistics of the view's version."""
    totals = Totals.objects.filter(line_id=view.line_id, data_version__lte=view.version)
    then = totals.order_by("-data_version").first()
    if then is None or not then.terms or not terms:
        return []
    return _rank(
        _BY_WORDS, view, prefix, limit, terms=terms, passages=then.passages, mean_length=then.terms / then.passages
    )


def rank_by_vector(
    view: View, vector: Floats, *, model: str, text_version: int, prefix: str, limit: int
) -> list[Match]:
    """The memories that are live in the view, by the passages that they held at `text_version`."""
    return _rank(
        _BY_VECTOR, view, prefix, limit, vector=Vector(vector).to_text(), model=model, text_version=text_version
    )


def similarities(passage_ids: list[int], vector: Floats, *, model: str) -> dict[int, float]:
    """For those of the passages that have a vector."""
    embedded = Embedding.objects.filter(passage__in=passage_ids, model=model)
    distances = embedded.values_list("passage_id", CosineDistance("vector", vector))
    return {passage_id: 1 - distance for passage_id, distance in distances}


def _rank(query: str, view: View, prefix: str, limit: int, **more: Any) -> list[Match]:
    where = {"store": view.store.id, "line": view.line_id, "version": view.version, "legacy": view.include_legacy}
    with connection.cursor() as cursor:
        cursor.execute(query, {**where, "scope": view.scope, "prefix": prefix, "limit": limit, **more})
        return [Match(*row) for row in cursor]
