"""Replays histories into stores for the benchmarks of search quality, and checks what their searches show."""

import json
import re
from contextlib import closing, contextmanager
from pathlib import Path

import platformdirs
from django.conf import settings

from benchmarks.cached_model import CachedModel
from benchmarks.common import add_reuse_option, data_folder, progress
from benchmarks.in_process import start_pastview
from memory.search.embedding import local_model
from tests.support.api import StoreApi, ok
from tests.support.endpoint import Endpoint
from tests.support.processes import eventually

_WAIT_SECONDS = 3 * 3600


def add_store_options(parser):
    cache = platformdirs.user_cache_path("pastview")
    parser.add_argument("data", type=data_folder, help="the folder that holds engineering-notes.jsonl.xz")
    parser.add_argument("--cache", type=Path, default=cache, help="the folder for vectors (default: %(default)s)")
    add_reuse_option(parser)


class _ForgetfulEndpoint(Endpoint):
    """An embeddings endpoint that keeps no list of its requests."""

    def answer(self, request):
        self.requests.clear()
        return super().answer(request)


@contextmanager
def open_stores(options, *, with_vectors=True, **variables):
    """Start Pastview in this process, with the cached model behind an endpoint, and yield its `Stores`."""
    folder = options.reuse and options.reuse.absolute() / "search"
    with closing(_ForgetfulEndpoint(None)) as endpoint:
        if with_vectors:
            endpoint.encode = model = CachedModel(local_model.load(), options.cache)
            # Under another name, a reused store drops the vectors of another implementation.
            variables |= endpoint.variables | {"PASTVIEW_EMBEDDING_MODEL": model.fingerprint}
        folder = start_pastview(folder, **variables)
        yield Stores(folder, endpoint)


class Stores:
    """The stores in one folder. Of the background jobs only those of search run, and only while they are awaited."""

    def __init__(self, folder, endpoint):
        self._folder, self.endpoint = folder, endpoint

    def replay(self, name, batches):
        """Return the API of a store with these batches, and each batch's version. An earlier run's store is reused."""
        # These modules can be imported only once Django is set up.
        from tests.support.bench import Bench, in_process_http

        record = self._folder / f"{name}.json"
        if not record.exists():
            progress(f"Filling {name}")
            # The number keeps this store apart from one that an interrupted run left half filled.
            root = self._folder / f"{name}-{len(list(self._folder.iterdir()))}"
            root.mkdir()
            bench = Bench(root, mode="observe")
            versions = [bench.commit(*batch["changes"]) for batch in batches]
            record.write_text(json.dumps([bench.name, bench.headers["Authorization"].split()[-1], versions]))
        store, token, versions = json.loads(record.read_text())
        return StoreApi(in_process_http(), store, token), versions


def run_search_jobs_until(condition, seconds=_WAIT_SECONDS):
    from memory.jobs.registry import all_jobs
    from tests.support.jobs import running

    jobs = [job for job in all_jobs().values() if job.function.__module__.startswith("memory.search.")]
    with running(*(job.name for job in jobs if job.enabled())):
        eventually(condition, seconds, pause=0.5)


def build_index(api, *, history_vectors=False):
    """Turn history vectors on or off, and wait until every passage is indexed and embedded."""

    def is_complete():
        status = api.status()
        has_loaded = settings.EMBEDDER == "none" or status["embedder"] == "ready"
        return has_loaded and not status["unindexed"] and not status["unembedded"]

    ok(api.post("/search/settings", history_vectors=history_vectors))
    run_search_jobs_until(is_complete)


def checked_hits(api, query, texts, version=None, *, mode="hybrid", limit=5, rerank=None, prefix=None):
    """Return a search's hits. Fail if it fell back to another ranking, or shows anything that `texts` lacks."""
    answer = ok(api.get("/search", q=query, data_version=version, mode=mode, limit=limit, rerank=rerank, prefix=prefix))
    assert answer["mode"] == mode, answer["notes"]
    assert not answer["behind"], answer["notes"]
    assert not rerank or answer["reranked"] is True, answer["notes"]
    for hit in answer["items"]:
        assert not (keys := keys_with_other_text(hit, texts[hit["path"]])), (keys, query, version, hit)
    return answer["items"]


def top_five(api, query, texts, version=None, **parameters):
    return [hit["path"] for hit in checked_hits(api, query, texts, version, **parameters)]


def keys_with_other_text(hit, text):
    """Return the keys of a hit that show something which does not come from `text`."""
    shown = text.replace("\0", "\ufffd")
    passage, headings = hit["passage"], hit["headings"]
    is_right = {
        "text": hit["text"] == text,
        "passage": all(line in shown for line in passage.splitlines()),
        "headings": all(any(_is_excerpt(heading, line) for line in shown.splitlines()) for heading in headings),
        "snippet": _is_excerpt(hit["snippet"], "\n".join([*headings, passage])),
    }
    return [key for key, right in is_right.items() if not right]


def _is_excerpt(readable, source):
    """Return whether the letters and digits of `readable` occur in order in `source`, which may have markup too."""
    remaining = iter(source)
    return all(character in remaining for character in re.findall(r"[^\W_]", readable))
