"""The work that is timed on one store. Each method adds its figures, in milliseconds unless they say otherwise."""

import os
import shutil
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from itertools import cycle, islice
from statistics import mean, median, quantiles
from urllib.parse import urlencode

from benchmarks import synthetic_vectors
from benchmarks.common import is_prepared, mark_prepared, prevent_reuse, progress, repeating
from benchmarks.corpus import paths_of
from benchmarks.pages import fetch_all_steps, log_in
from benchmarks.servers import memory_of
from benchmarks.timing import Connection, Git, milliseconds, run
from tests.support.api import put
from tests.support.browser import PASSWORD
from tests.support.endpoint import Endpoint, WordVectors
from tests.support.processes import eventually

EDITED_FILES, EDITS_A_FILE, READ_ROUNDS, DEPTH = 30, 10, 12, 5000
_READS, _SCANS, _OUTSIDE_EDITS, _SEARCHES, _EXACT_SEARCHES = 600, 7, 40, 200, 10
_BRANCH_PAGES, _PAUSE_SECONDS, _MEMORY_SAMPLE_SECONDS = 50, 2, 1
# A search waits for the keyword index, but not for as long as that of a larger store takes.
_MOST_FILES_TO_INDEX_IN_A_SEARCH = 10_000
_ABSENT_PHRASE = "no such phrase"
_HOURS = 3 * 3600


class Workloads:
    def __init__(self, corpus, folder, home, files, mode="inline"):
        """Make the files, unless an earlier run has left the store in the folder."""
        self.figures, self.is_reused = {}, is_prepared(folder)
        self._corpus, self._folder, self._home, self._root = corpus, folder, home, folder / "store"
        self._mode, self._past, self._git = mode, [], None
        if self.is_reused:
            # Other files get other edits than in the earlier run.
            corpus.chance.seed()
            self._paths = paths_of(files)
        else:
            progress(f"Making {files:,} files")
            self._paths = corpus.fill(self._root, files)
        self._edited = corpus.chance.sample(self._paths, EDITED_FILES)

    def add_git(self):
        """Commit a copy of the files to git. Later writes and reads are then timed in git too."""
        self._git = Git(shutil.copytree(self._root, self._folder / "git"))
        os.sync()
        self.figures["git first commit"] = milliseconds(self._git.commit, ".")

    def start(self):
        """Start the server, and wait for the keyword index. On a new store, that is timed as the first scan."""

        def start_and_search():
            self._start(self._root, "--mode", self._mode)
            if len(self._paths) > _MOST_FILES_TO_INDEX_IN_A_SEARCH:
                self._wait_for_index(pause=len(self._paths) / 100_000)
            assert self._api.get("/search", q=self._corpus.phrase(8), mode="words")["items"]

        assert self._home.token
        os.sync()
        elapsed = milliseconds(start_and_search)
        if not self.is_reused:
            self.figures["first scan"] = elapsed
        mark_prepared(self._folder)
        self._texts = {path: self._text_of(path) for path in self._edited}
        self._settle()

    def write(self):
        """Time writes on the kept connection and on new ones, and the same edits in git."""
        self.figures |= medians(self.write_round() for _ in range(EDITS_A_FILE))
        self._settle()

    def write_round(self):
        """Edit each file once, and return the times by name.

        A pause lets Pastview do what it puts off, so that git's time is not charged for that.
        """
        times, connections = defaultdict(list), cycle(self._connections("write").items())
        self._texts = {path: self._corpus.edited(text) for path, text in self._texts.items()}
        for edit, (name, api) in zip(self._texts.items(), connections, strict=False):
            times[name].append(milliseconds(api.put, *edit))
        time.sleep(_PAUSE_SECONDS)
        for path, text in self._texts.items():
            commit = None
            if self._git:
                times["git write"].append(milliseconds(self._git.put, path, text))
                commit = self._git("rev-parse", "HEAD").strip()
            self._past.append((path, self._api.get("/memory", path=path)["data_version"], commit))
        return times

    def read_round(self):
        """Return the times of some reads at a version and some timelines, by name."""
        past, times = self._corpus.chance.choices(self._past, k=_READS // READ_ROUNDS), {}
        for name, api in self._connections("read").items():
            times[name] = [milliseconds(api.get, "/memory", path=path, data_version=v) for path, v, _ in past]
        if self._git:
            times["git read"] = [milliseconds(self._git, "show", f"{commit}:{path}") for path, _, commit in past]
        paths = [path for path, *_ in past[::2]]
        for name, api in self._connections("timeline").items():
            times[name] = [milliseconds(api.get, "/history", path=path) for path in paths]
        if self._git:
            times["git timeline"] = [milliseconds(self._git, "log", "--", path) for path in paths]
        return times

    def read(self):
        """Time reads, timelines and list pages. Pastview and git take turns, so a busy machine slows both."""
        self.figures |= medians(self.read_round() for _ in range(READ_ROUNDS))
        api = self._api
        pages = [api.get("/memories", prefix=path.partition("/")[0], limit=1)["next"] for path in self._edited]
        self._note("list", [milliseconds(api.get, "/memories", cursor=page) for page in islice(cycle(pages), _READS)])

    def read_deep(self):
        """Time reads of a version that is `DEPTH` edits old, and of the same file's head."""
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
            waits.append(milliseconds(edit_and_wait, path, self._corpus.edited(self._text_of(path))))
            time.sleep(self._corpus.chance.random() / 2)
        self.figures["outside edit p95"] = quantiles(waits, n=20)[-1]

    def read_beside_word_backlog(self):
        """Add a copy of the store, and time reads of the original while the copy is being indexed."""
        copy = shutil.copytree(self._root, self._folder / "copy")
        self._home.run("store", "add", copy)
        other, times = Connection(self.server, "copy"), []
        while other.get("/status")["unindexed"]:
            times += self._reads(100)
        self._note("read, word backlog", times)
        self._home.run("store", "remove", "copy", "--keep-files", "--yes")

    def rewrite_a_tenth(self):
        """Rewrite a tenth of the files, so that the past version that is searched differs from the head."""
        paths = self._paths[::10]
        for start in range(0, len(paths), 500):
            changes = [{"op": "put", "path": path, "text": self._corpus.text()} for path in paths[start : start + 500]]
            self._api.post("/batches", changes=changes)
        self._settle()

    def search(self):
        """Load synthetic vectors, time the vector index and hybrid searches, and compare those with exact ones."""
        # The store is left with vectors and models, which a later run would not expect.
        prevent_reuse(self._folder)
        encode, queries = WordVectors(), [self._corpus.phrase(5) for _ in range(_SEARCHES)]
        with closing(Endpoint(encode)) as endpoint, synthetic_vectors.database(self._home) as db:
            self._restart(**endpoint.variables)
            self.server.stop()
            synthetic_vectors.load_vectors(db, encode)
            self.figures["distinct share"], self.figures["passages"] = synthetic_vectors.distinct_share(db)
            self._restart()
            progress("Building the vector index")
            self.figures["vector index"] = milliseconds(
                eventually, lambda: synthetic_vectors.has_vector_index(db), _HOURS, 1
            )
            db.execute("CHECKPOINT")
            # Each version gets queries of its own, so that neither warms the cache for the other.
            pairs = [
                (self._search_time(query, None), self._search_time(self._corpus.phrase(5), self._past[0][1]))
                for query in queries
            ]
            self.figures["search"], self.figures["past search"] = map(median, zip(*pairs, strict=True))
            for mode in ("hybrid", "vector"):
                self._compare_with_exact(mode, queries[:_EXACT_SEARCHES])
            self.server.stop()

    def use_real_model(self):
        """Switch to the real model, which must embed every passage again, and measure the server meanwhile."""
        prevent_reuse(self._folder)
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

    def list_on_branch(self):
        """Time the first page of all memories, on main and on a branch that has written some files."""
        branch = self._api.post("/branches", name=f"bench-{time.time_ns()}")["name"]
        changes = [put(path, self._corpus.text()) for path in self._corpus.chance.sample(self._paths, EDITED_FILES)]
        self._api.post(f"/batches?branch={branch}", changes=changes)
        self._settle()
        pairs = [
            [milliseconds(self._api.get, "/memories", branch=name) for name in ("main", branch)]
            for _ in range(_BRANCH_PAGES)
        ]
        self.figures["main's list"], self.figures["branch's list"] = map(median, zip(*pairs, strict=True))

    def phrase_round(self):
        """Trace phrases through the whole store, and return the times by name."""
        path = self._paths[len(self._paths) // 2]
        line = next(line for line in self._text_of(path).splitlines() if line.startswith("- "))
        phrase = " ".join(line.split()[2:7])

        def trace(phrase):
            pages = [self._api.get("/phrase", q=phrase)]
            while pages[-1]["next"]:
                pages.append(self._api.get("/phrase", q=phrase, cursor=pages[-1]["next"]))
            return [item["path"] for page in pages for item in page["items"]]

        def trace_present():
            assert path in trace(phrase)

        def trace_in_console():
            last_step = fetch_all_steps(self.server.http, f"/stores/store/phrase?{urlencode({'q': _ABSENT_PHRASE})}")
            # The last step says that nothing was found. Its wording differs between releases.
            assert 'class="card empty' in last_step, last_step

        return {
            "present phrase": [milliseconds(trace_present)],
            "absent phrase": [milliseconds(trace, _ABSENT_PHRASE)],
            "console phrase": [milliseconds(trace_in_console)],
        }

    def log_in(self):
        name = f"bench-{time.time_ns()}"
        self._home.run("user", "create", name, "--role", "owner", typed=PASSWORD)
        log_in(self.server.http, name)

    @contextmanager
    def watching_memory(self, name):
        """Note the peak memory of the server's processes, and that of PostgreSQL's, in MB."""
        samples = [(0, 0)]

        def sample():
            if servers := [process for process in self._home.processes if process.popen.returncode is None]:
                samples.append(memory_of(servers[-1]))

        with repeating(sample, _MEMORY_SAMPLE_SECONDS):
            yield
        for key, sizes in zip((name, f"database {name}"), zip(*samples, strict=True), strict=True):
            self.figures[key] = max(self.figures.get(key, 0), *sizes)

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
        self.server = server = self._home.serve(*arguments, wait=False)
        # The first scan of a very large store takes longer than `ready` waits.
        eventually(lambda: "ready at" in server.output or server.popen.poll() is not None, _HOURS)
        server.ready()
        self._api = Connection(self.server, "store")

    def _restart(self, **variables):
        self.server.stop()
        self._home.env |= variables
        self._start()
        eventually(lambda: self._api.get("/status")["embedder"] == "ready", _HOURS, 1)

    def _settle(self):
        """Let the indexer, the watcher and the disk finish, so that one workload does not pay for another."""
        self._wait_for_index(pause=1)
        os.sync()
        time.sleep(3)

    def _wait_for_index(self, pause):
        eventually(lambda: not self._api.get("/status")["unindexed"], _HOURS, pause)

    def _reads(self, count):
        past = self._corpus.chance.choices(self._past, k=count)
        return [milliseconds(self._api.get, "/memory", path=path, data_version=version) for path, version, _ in past]

    def _search_time(self, query, version):
        def search():
            answer = self._api.get("/search", q=query, data_version=version, include_legacy=True)
            assert (answer["mode"], answer["behind"], len(answer["items"])) == ("hybrid", False, 10), answer["notes"]

        return milliseconds(search) - self._api.embedding_milliseconds

    def _text_of(self, path):
        return self._api.get("/memory", path=path)["text"]

    def _connections(self, name):
        """Return the two ways to connect, by the name of their figure."""
        return {name: self._api, f"{name}, new connection": Connection(self.server, "store", keep_alive=False)}

    def _note(self, name, times):
        self.figures[name] = median(times)


def medians(rounds):
    """Return the median time of each name, over all the rounds."""
    times = defaultdict(list)
    for one_round in rounds:
        for name, more in one_round.items():
            times[name] += more
    return {name: median(samples) for name, samples in times.items()}
