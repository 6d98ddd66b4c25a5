"""Answers questions with memsearch. This script runs in memsearch's own virtual environment.

Its arguments are a folder of files, a path for the index and the address of an embeddings endpoint. Each line of its
input names the files that have changed and the questions to ask. It replies with a line of ranked paths.
"""

import asyncio
import json
import sys
from pathlib import Path

from memsearch import MemSearch

# memsearch returns chunks, and several can come from one file.
_CHUNKS = 30


async def ranked_paths(memory, folder, text, prefix):
    chunks = await memory.search(text, top_k=_CHUNKS, source_prefix=folder / prefix if prefix else None)
    return list(dict.fromkeys(str(Path(chunk["source"]).relative_to(folder)) for chunk in chunks))


async def main(folder, index, url):
    endpoint = {"embedding_base_url": url, "embedding_api_key": "unused", "embedding_model": "default"}
    with MemSearch([folder], milvus_uri=index, embedding_provider="openai", **endpoint) as memory:
        for request in map(json.loads, sys.stdin):
            # These are the calls that memsearch's own watcher makes.
            for file in (folder / path for path in request["changed"]):
                if file.exists():
                    await memory.index_file(file)
                else:
                    memory.store.delete_by_source(str(file))
            rankings = [await ranked_paths(memory, folder, *question) for question in request["questions"]]
            print(json.dumps(rankings), flush=True)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), *sys.argv[2:]))
