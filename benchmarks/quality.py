"""How closely a search of the past agrees with the same search then, with the real model."""

import json
import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from statistics import mean

import numpy as np
import platformdirs

from benchmarks.common import (
    HISTORIES,
    argument_parser,
    batches_of,
    chat_batches,
    print_table,
    progress,
    states_of,
    workplace,
)
from benchmarks.queries import general_queries, overwritten_fragments, past_batches
from memory.search.embedding import local_model
from tests.support.api import ok, put
from tests.support.endpoint import Endpoint
from tests.support.processes import eventually

_HOURS = 3 * 3600


class CachedModel:
    """The default model. Its vectors are kept between runs, because making them takes half an hour."""

    def __init__(self, file):
        file.parent.mkdir(parents=True, exist_ok=True)
        self._model, self._lock = local_model.load(), threading.Lock()
        self._cache = sqlite3.connect(file, check_same_thread=False, isolation_level=None)
        self._cache.execute("CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)")

    def __call__(self, texts):
        with self._lock:
            return [self._vector(text) for text in texts]

    def _vector(self, text):
        if row := self._cache.execute("SELECT vector FROM vectors WHERE text = ?", [text]).fetchone():
            return np.frombuffer(row[0], np.float32)
        [vector] = self._model.encode([text])
        self._cache.execute("INSERT INTO vectors VALUES (?, ?)", [text, vector.tobytes()])
        return vector


class Stores:
    def __init__(self, folder, home):
        self._folder, self._home, self._server = folder, home, home.serve()

    def add(self, name, batches):
        """The store's API once all is embedded, and the version of each batch."""
        progress(f"Filling {name}")
        (self._folder / name).mkdir()
        self._home.run("store", "add", self._folder / name, "--mode", "observe")
        api = self._server.api(name)
        versions = [api.commit(*batch["changes"]) for batch in batches]
        wait_for_vectors(api)
        return api, versions


def wait_for_vectors(api):
    eventually(lambda: (status := api.status())["embedder"] == "ready" and not status["unembedded"], _HOURS, pause=1)


def top_five(api, query, texts, version=None, **more):
    """Fails if a hit shows anything but what `texts` held."""
    answer = ok(api.get("/search", q=query, data_version=version, limit=5, **more))
    assert answer["mode"] == more.get("mode", "hybrid"), answer["notes"]
    for hit in answer["items"]:
        then = texts[hit["path"]]
        assert hit["text"] == then, hit["path"]
        assert all(line in then.replace("\0", "\ufffd") for line in hit["passage"].splitlines()), hit["path"]
    return [hit["path"] for hit in answer["items"]]


def measure_history(stores, data, name):
    """Rows for the table of overlaps, and for that of fragments."""
    batches = batches_of(data, name)
    states = states_of(batches)
    queries, fragments = general_queries(states), overwritten_fragments(states)
    truth = {}
    for batch in past_batches(states):
        fresh, _ = stores.add(f"{name}-{batch}", [{"changes": [put(*item) for item in states[batch].items()]}])
        truth |= {query: top_five(fresh, query.text, states[batch]) for query in queries if query.batch == batch}
    changed = [q for q in queries if any(states[-1].get(path) != states[q.batch][path] for path in truth[q])]
    api, versions = stores.add(name, batches)
    overlaps, finds = [], []
    for setting in ("default", "history vectors"):
        progress(f"Searching {name}: {setting}")
        ok(api.post("/search/settings", history_vectors=setting != "default"))
        wait_for_vectors(api)
        found = {q: top_five(api, q.text, states[q.batch], versions[q.batch]) for q in queries}
        shared = {q: len({*found[q]} & {*truth[q]}) / len(truth[q]) if truth[q] else not found[q] for q in queries}
        same_first = mean(found[q][:1] == truth[q][:1] for q in queries)
        parts = [f"{mean(shared[q] for q in group):.3f} ({len(group)})" for group in (queries, changed)]
        overlaps.append([name, setting, *parts, f"{same_first:.1%}"])
        for mode in ("hybrid", "words", "vector"):
            tops = [(q.path, top_five(api, q.text, states[q.batch], versions[q.batch], mode=mode)) for q in fragments]
            shares = [f"{mean(path in top[:depth] for path, top in tops):.1%}" for depth in (1, 5)]
            finds.append([name, setting, mode, len(tops), *shares])
    return overlaps, finds


def measure_chinese(stores, data):
    batches = chat_batches(data)
    texts = states_of(batches)[-1]
    api, _ = stores.add("chats-zh", batches)
    answers = json.loads(Path(__file__).with_name("chats-zh.answers.json").read_bytes())
    questions = [
        (user, question, {f"{user}/{day}.md" for day in right_days})
        for line in (data / "chats-zh.questions.jsonl").read_bytes().splitlines()
        for user, asked in json.loads(line).items()
        for question, right_days in zip(asked, answers[user], strict=True)
    ]
    rows = []
    for within_user in (True, False):
        for mode in ("hybrid", "words", "vector"):
            tops = [
                (right, top_five(api, question, texts, mode=mode, prefix=f"{user}/" if within_user else None))
                for user, question, right in questions
            ]
            shares = [f"{mean(bool(right & {*top[:depth]}) for right, top in tops):.0%}" for depth in (1, 3, 5)]
            rows.append(["The user's folder" if within_user else "The whole store", mode, len(tops), *shares])
    return rows


def main():
    parser = argument_parser(__doc__)
    cache = platformdirs.user_cache_path("pastview") / "benchmark-vectors.sqlite"
    parser.add_argument("--cache", type=Path, default=cache, help="of the model's vectors (default: %(default)s)")
    options = parser.parse_args()
    with (
        closing(Endpoint(CachedModel(options.cache))) as endpoint,
        workplace(options.keep, **endpoint.variables) as (folder, home),
    ):
        stores = Stores(folder, home)
        overlaps, finds = zip(*(measure_history(stores, options.data, name) for name in HISTORIES), strict=True)
        chinese = measure_chinese(stores, options.data)
    headings = ["History", "Setting", "Top-five overlap (queries)", "Where a file changed since", "Same first hit"]
    print_table(headings, [row for rows in overlaps for row in rows])
    print_table(
        ["History", "Setting", "Mode", "Fragments", "First", "Top five"], [row for rows in finds for row in rows]
    )
    print_table(["Searched", "Mode", "Questions", "First", "Top three", "Top five"], chinese)


if __name__ == "__main__":
    main()
