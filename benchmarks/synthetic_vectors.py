"""Loads synthetic vectors into a large store. The real model would need many hours."""

from contextlib import contextmanager

import psycopg
from pgvector.psycopg import register_vector

from console.database.embedded import EmbeddedServer, socket_folder

_PASSAGES_AT_ONCE = 5000


@contextmanager
def database(home):
    server = EmbeddedServer(home.path)
    server.ensure_running()
    try:
        with psycopg.connect(
            host=str(socket_folder(home.path)), user="pastview", dbname="postgres", autocommit=True
        ) as db:
            yield db
    finally:
        server.leave()


def load_vectors(db, encode):
    """Give each passage a vector. The home must have one store, and a stopped server that has used the model."""
    register_vector(db)
    [(model, store)] = db.execute("SELECT model.id, store.id FROM search_embeddingmodel model, ledger_store store")
    ids = [key for (key,) in db.execute("SELECT passage_id FROM search_embedding ORDER BY 1")]
    db.execute("TRUNCATE search_embedding")
    for start in range(0, len(ids), _PASSAGES_AT_ONCE):
        chunk = ids[start : start + _PASSAGES_AT_ONCE]
        passages = dict(db.execute("SELECT id, text FROM search_passage WHERE id = ANY(%s)", [chunk]).fetchall())
        with db.cursor().copy("COPY search_embedding (passage_id, store_id, model, vector) FROM STDIN BINARY") as rows:
            rows.set_types(["int8", "int8", "int4", "vector"])
            for passage_id, vector in zip(passages, encode(passages.values()), strict=True):
                rows.write_row((passage_id, store, model, vector))
    db.execute("VACUUM ANALYZE search_embedding")


def distinct_share(db):
    """Return the share of the current passages that are distinct, and the number of current passages."""
    held = "search_occurrence WHERE valid_until = 9223372036854775807 AND NOT is_label"
    [(distinct, total)] = db.execute(f"SELECT count(DISTINCT passage_id), count(*) FROM {held}")
    return distinct / total, total


def has_vector_index(db):
    listed = "SELECT FROM pg_index JOIN pg_class ON oid = indexrelid WHERE relname ^@ 'search_nearest_' AND indisvalid"
    return db.execute(listed).rowcount > 0
