"""Answers questions with memsearch. This script runs in memsearch's own virtual environment.

Its arguments are a folder of files, a path for the index and the address of an embeddings endpoint. Each line of its
input names the files that have changed and the questions to ask. It replies with a line of ranked paths.
"""

import asyncio
import json
import sys
from pathlib import Path

from memsearch import MemSearch
from memsearch.chunker import chunk_markdown, clean_content_for_embedding, compute_chunk_id
from memsearch.embeddings import get_provider
from memsearch.io import read_utf8_text_replace
from memsearch.store import MilvusStore

# memsearch returns chunks, and several can come from one file.
_CHUNKS = 30
_MODEL, _KEY, _ROWS_AT_ONCE = "default", "unused", 1000
_COLUMNS = ("content", "source", "heading", "heading_level", "start_line", "end_line")


async def ranked_paths(memory, folder, text, prefix):
    chunks = await memory.search(text, top_k=_CHUNKS, source_prefix=folder / prefix if prefix else None)
    return list(dict.fromkeys(str(Path(chunk["source"]).relative_to(folder)) for chunk in chunks))


async def rows_of(file, embedder):
    chunks = chunk_markdown(read_utf8_text_replace(file), source=str(file)) if file.exists() else []
    vectors = await embedder.embed([clean_content_for_embedding(chunk.content) for chunk in chunks]) if chunks else []
    return [
        {
            "chunk_hash": compute_chunk_id(chunk.source, chunk.start_line, chunk.end_line, chunk.content_hash, _MODEL),
            "embedding": vector,
            **{column: getattr(chunk, column) for column in _COLUMNS},
        }
        for chunk, vector in zip(chunks, vectors, strict=True)
    ]


async def update_index(index, embedder, files, hashes):
    """Store the rows that `MemSearch.index_file` would, and note each file's in `hashes`.

    That method scans the whole index for each file, which would take an hour here.
    """
    stale, rows = [key for file in files for key in hashes.pop(file, [])], []
    for file in files:
        rows += (file_rows := await rows_of(file, embedder))
        hashes[file] = [row["chunk_hash"] for row in file_rows]
    with MilvusStore(index, dimension=embedder.dimension) as store:
        store.delete_by_hashes(stale)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            store.upsert(rows[start : start + _ROWS_AT_ONCE])


async def main(folder, index, url):
    embedder, hashes = get_provider("openai", model=_MODEL, base_url=url, api_key=_KEY), {}
    endpoint = {"embedding_base_url": url, "embedding_api_key": _KEY, "embedding_model": _MODEL}
    for request in map(json.loads, sys.stdin):
        await update_index(index, embedder, [folder / path for path in request["changed"]], hashes)
        with MemSearch([folder], milvus_uri=index, embedding_provider="openai", **endpoint) as memory:
            rankings = [await ranked_paths(memory, folder, *question) for question in request["questions"]]
        print(json.dumps(rankings), flush=True)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), *sys.argv[2:]))
