"""The work that is timed on one store. Each method adds its figures, in milliseconds unless they say otherwise."""

import os
import shutil
import threading
import time
from contextlib import closing, contextmanager, suppress
from itertools import cycle, islice
from statistics import mean, median, quantiles

import psutil

from benchmarks import synthetic_vectors
from benchmarks.common import progress
from benchmarks.timing import Connection, Git, milliseconds, run
from tests.support.endpoint import Endpoint, WordVectors
from tests.support.processes import eventually

EDITED_FILES, EDITS_A_FILE, DEPTH = 30, 10, 5000
_READS, _SCANS, _OUTSIDE_EDITS, _SEARCHES, _EXACT_SEARCHES = 600, 7, 40, 200, 10
_A_TURN = 50
_HOURS = 3 * 3600


class Workloads:
    def __init__(self, corpus, folder, home, files):
        self.figures = {}
        self._corpus, self._folder, self._home, self._root = corpus, folder, home, folder / "store"
        self._paths = corpus.fill(self._root, files)
        self._edited = corpus.chance.sample(self._paths, EDITED_FILES)
        self._texts = {path: (self._root / path).read_text() for path in self._edited}
        self._past, self._git = [], None

    def add_git(self):
        """From here on, git does the same work on a copy, turn by turn."""
        self._git = Git(shutil.copytree(self._root, self._folder / "git"))
        os.sync()
        self.figures["git first commit"] = milliseconds(self._git.commit, ".")

    def first_scan(self):
        def start_and_search():
            self._start(self._root)
            assert self._api.get("/search", q=self._corpus.phrase(8), mode="words")["items"]

        assert self._home.token
        os.sync()
        self.figures["first scan"] = milliseconds(start_and_search)
        self._settle()

    def write(self):
        """In rounds, with a pause in which Pastview does what it puts off, so that git's time is not charged for it."""
        ours, theirs = [], []
        for _ in range(EDITS_A_FILE):
            self._texts = {path: self._corpus.edited(text) for path, text in self._texts.items()}
            ours += [milliseconds(self._api.put, *edit) for edit in self._texts.items()]
            time.sleep(2)
            for path, text in self._texts.items():
                commit = None
                if self._git:
                    theirs.append(milliseconds(self._git.put, path, text))
                    commit = self._git("rev-parse", "HEAD").strip()
                self._past.append((path, self._api.get("/memory", path=path)["data_version"], commit))
        self._note("write", ours, theirs)
        self._settle()

    def read(self):
        past = self._corpus.chance.choices(self._past, k=_READS)
        self._in_turns(
            "read",
            past,
            lambda path, version, commit: self._api.get("/memory", path=path, data_version=version),
            lambda path, version, commit: self._git("show", f"{commit}:{path}"),
        )
        self._in_turns(
            "timeline",
            past[: _READS // 2],
            lambda path, *_: self._api.get("/history", path=path),
            lambda path, *_: self._git("log", "--", path),
        )
        api = self._api
        pages = [api.get("/memories", prefix=path.partition("/")[0], limit=1)["next"] for path in self._edited]
        self._note("list", [milliseconds(api.get, "/memories", cursor=page) for page in islice(cycle(pages), _READS)])

    def read_deep(self):
        path = self._edited[0]
        versions = []
        for _ in range(DEPTH + 16):
            self._texts[path] = self._corpus.edited(self._texts[path])
            versions.append(self._api.put(path, self._texts[path]))
        self._settle()
        # Sixteen in a row, since the cost depends on the distance to the next full text.
        pairs = [
            [milliseconds(self._api.get, "/memory", path=path, data_version=v) for v in (version, None)]
            for version in islice(cycle(versions[:16]), _READS)
        ]
        self.figures["deep read"], self.figures["head read"] = map(median, zip(*pairs, strict=True))

    def scan(self):
        find = ["find", self._root, "-type", "f", "-printf", "%s %T@"]
        pairs = [(milliseconds(self._api.post, "/scan"), milliseconds(run, *find)) for _ in range(_SCANS)]
        self.figures["scan"], self.figures["find"] = map(median, zip(*pairs, strict=True))

    def edit_outside(self):
        def edit_and_wait(path, text):
            (self._root / path).write_text(text)
            eventually(lambda: self._api.get("/memory", path=path)["text"] == text, pause=0.01)

        waits = []
        for path in self._corpus.chance.sample(sorted({*self._paths} - {*self._edited}), _OUTSIDE_EDITS):
            waits.append(milliseconds(edit_and_wait, path, self._corpus.edited((self._root / path).read_text())))
            time.sleep(self._corpus.chance.random() / 2)
        self.figures["outside edit p95"] = quantiles(waits, n=20)[-1]

    def read_beside_word_backlog(self):
        """A copy of the store is added, and the first is read for as long as the copy is being indexed."""
        copy = shutil.copytree(self._root, self._folder / "copy")
        self._home.run("store", "add", copy)
        other, times = Connection(self._server, "copy"), []
        while other.get("/status")["unindexed"]:
            times += self._reads(100)
        self._note("read, word backlog", times)
        self._home.run("store", "remove", "copy", "--keep-files", "--yes")

    def rewrite_a_tenth(self):
        """So that the past which is searched differs from the head."""
        paths = self._paths[::10]
        for start in range(0, len(paths), 500):
            changes = [{"op": "put", "path": path, "text": self._corpus.text()} for path in paths[start : start + 500]]
            self._api.post("/batches", changes=changes)
        self._settle()

    def search(self):
        encode, queries = WordVectors(), [self._corpus.phrase(5) for _ in range(_SEARCHES)]
        with closing(Endpoint(encode)) as endpoint, synthetic_vectors.database(self._home) as db:
            self._restart(**endpoint.variables)
            self._server.stop()
            synthetic_vectors.load_vectors(db, encode)
            self.figures["distinct share"], self.figures["passages"] = synthetic_vectors.distinct_share(db)
            self._restart()
            progress("Building the vector index")
            self.figures["vector index"] = milliseconds(
                eventually, lambda: synthetic_vectors.has_vector_index(db), _HOURS, 1
            )
            db.execute("CHECKPOINT")
            self._api.reconnect()
            # Each version gets queries of its own, so that neither warms the cache for the other.
            pairs = [
                (self._search_time(query, None), self._search_time(self._corpus.phrase(5), self._past[0][1]))
                for query in queries
            ]
            self.figures["search"], self.figures["past search"] = map(median, zip(*pairs, strict=True))
            for mode in ("hybrid", "vector"):
                self._compare_with_exact(mode, queries[:_EXACT_SEARCHES])
            self._server.stop()

    def use_real_model(self):
        """It is another model than that of the stored vectors, so every passage waits."""
        self._restart(PASTVIEW_EMBEDDER="local")
        with self.watching_memory("memory with the model"):
            waiting = self._api.get("/status")["unembedded"]
            started = time.monotonic()
            self._note("read, vector backlog", self._reads(5 * _READS))
            self._api.post("/scan")
            for _ in range(_EXACT_SEARCHES):
                self._api.get("/search", q=self._corpus.phrase(5))
            time.sleep(30)
            self.figures["passages a second"] = (waiting - self._api.get("/status")["unembedded"]) / (
                time.monotonic() - started
            )

    @contextmanager
    def watching_memory(self, name):
        """The peak, in MB, of the server's resident set plus what its indexing process holds alone."""
        done, sizes = threading.Event(), [0]

        def watch():
            while not done.wait(0.25):
                with suppress(psutil.Error, IndexError):
                    server = psutil.Process(self._home.processes[-1].popen.pid)
                    ours = [p for p in server.children() if p.name() != "postgres"]
                    sizes.append((server.memory_info().rss + sum(p.memory_full_info().uss for p in ours)) / 1e6)

        threading.Thread(target=watch, daemon=True).start()
        yield
        done.set()
        self.figures[name] = max(self.figures.get(name, 0), *sizes)

    def _compare_with_exact(self, mode, queries):
        def top_ten(query, exact):
            return {hit["path"] for hit in self._api.get("/search", q=query, mode=mode, exact=exact)["items"]}

        started = time.perf_counter()
        truths = {query: top_ten(query, True) for query in queries}
        self.figures["exact search"] = (time.perf_counter() - started) * 1000 / len(queries)
        self.figures[f"{mode} recall"] = mean(
            len(top_ten(query, False) & true) / len(true) for query, true in truths.items()
        )

    def _start(self, *arguments):
        self._server = self._home.serve(*arguments)
        self._api = Connection(self._server, "store")

    def _restart(self, **variables):
        self._server.stop()
        self._home.env |= variables
        self._start()
        eventually(lambda: self._api.get("/status")["embedder"] == "ready", _HOURS, 1)

    def _settle(self):
        """Let the indexer, the watcher and the disk finish, so that one workload does not pay for another."""
        eventually(lambda: not self._api.get("/status")["unindexed"], _HOURS, 1)
        os.sync()
        time.sleep(3)

    def _reads(self, count):
        past = self._corpus.chance.choices(self._past, k=count)
        return [milliseconds(self._api.get, "/memory", path=path, data_version=version) for path, version, _ in past]

    def _search_time(self, query, version):
        def search():
            answer = self._api.get("/search", q=query, data_version=version, include_legacy=True)
            assert (answer["mode"], answer["behind"], len(answer["items"])) == ("hybrid", False, 10), answer["notes"]

        return milliseconds(search) - self._api.embedding_milliseconds

    def _in_turns(self, name, cases, ours, theirs):
        """So that a slow spell of the machine falls on both."""
        our_times, their_times = [], []
        for start in range(0, len(cases), _A_TURN):
            our_times += [milliseconds(ours, *case) for case in cases[start : start + _A_TURN]]
            their_times += [milliseconds(theirs, *case) for case in cases[start : start + _A_TURN] if self._git]
        self._note(name, our_times, their_times)

    def _note(self, name, ours, theirs=None):
        self.figures[name] = median(ours)
        if theirs:
            self.figures[f"git {name}"] = median(theirs)
