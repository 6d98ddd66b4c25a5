"""32 clients read, search and write for a minute on 10,000 files, while another program edits them."""

import random
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import median, quantiles
from urllib.parse import quote

import psutil

from benchmarks.common import argument_parser, print_table, progress, workplace
from benchmarks.corpus import Corpus
from benchmarks.timing import Connection, milliseconds
from console.database.embedded import socket_folder
from tests.support.processes import Home, eventually

CLIENTS, FILES, SECONDS, OUTSIDE_EDITS_A_SECOND = 32, 10_000, 60, 5
MIX = {"read": 70, "search": 15, "write": 15}
_SHARED_FILES = 500
_ONE_KEY = {"PASTVIEW_SECRET_KEY": "the same for both"}


class Run:
    """Any answer but 200 ends it, and so does a write that is lost or a line that is recorded twice."""

    def __init__(self, corpus, root, paths, servers):
        self._corpus, self._root, self._servers = corpus, root, servers
        self._paths, self._written, self._edited = paths, paths[:_SHARED_FILES], paths[-20:]
        self._times, self._acknowledged, self._appended, self._memory = defaultdict(list), [], [], []

    def measure(self):
        self._end = time.monotonic() + SECONDS
        with ThreadPoolExecutor(CLIENTS + 2) as pool:
            clients = [pool.submit(self._client, number) for number in range(CLIENTS)]
            for future in [*clients, pool.submit(self._edit_outside), pool.submit(self._watch_memory)]:
                future.result()
        self._check()
        quarter = len(self._memory) // 4
        return {
            "Requests a second": f"{sum(map(len, self._times.values())) / SECONDS:.0f}",
            **{
                f"A {kind}: median, p99": f"{median(times):,.0f} ms, {quantiles(times, n=100)[-1]:,.0f} ms"
                for kind in MIX
                for times in [self._times[kind]]
            },
            "Writes and outside edits, all found again": f"{len(self._acknowledged):,} and {len(self._appended):,}",
            "Memory in the second quarter, and in the last": ", ".join(
                f"{max(part):.0f} MB" for part in (self._memory[quarter : 2 * quarter], self._memory[-quarter:])
            ),
        }

    def _client(self, number):
        api, chance = Connection(self._servers[number % len(self._servers)], "store"), random.Random(number)

        def write():
            path = chance.choice(self._written)
            self._acknowledged.append((path, text, api.put(path, text)))

        acts = {
            "read": lambda: api.get("/memory", path=chance.choice(self._paths)),
            "search": lambda: api.get("/search", q=query, mode="words"),
            "write": write,
        }
        while time.monotonic() < self._end:
            [kind] = chance.choices(list(MIX), MIX.values())
            query, text = self._corpus.phrase(5), self._corpus.text() if kind == "write" else ""
            self._times[kind].append(milliseconds(acts[kind]))

    def _edit_outside(self):
        while time.monotonic() < self._end:
            self._appended.append(line := f"- outside {time.time_ns()}")
            with (self._root / self._edited[len(self._appended) % len(self._edited)]).open("a") as file:
                file.write(f"{line}\n")
            time.sleep(1 / OUTSIDE_EDITS_A_SECOND)

    def _watch_memory(self):
        while time.monotonic() < self._end:
            self._memory.append(sum(psutil.Process(s.popen.pid).memory_info().rss for s in self._servers) / 1e6)
            time.sleep(0.5)

    def _check(self):
        api = Connection(self._servers[-1], "store")

        def recorded():
            return Counter(line for path in self._edited for line in api.get("/memory", path=path)["text"].splitlines())

        eventually(lambda: recorded().keys() >= set(self._appended), pause=0.5)
        lines = recorded()
        assert {lines[line] for line in self._appended} == {1}
        assert len({version for *_, version in self._acknowledged}) == len(self._acknowledged)
        for path, text, version in self._acknowledged:
            assert api.get("/memory", path=path, data_version=version)["text"] == text
        assert api.post("/verify")["findings"] == []
        assert [
            server.output for server in self._servers if "WARNING" in server.output or "ERROR" in server.output
        ] == []


def measure_load(options):
    with workplace(options.keep, **_ONE_KEY) as (folder, home):
        corpus = Corpus(options.data)
        paths, first = corpus.fill(folder / "store", FILES), home.serve(folder / "store")
        eventually(lambda: not first.api("store").status()["unindexed"], 3600, 1)
        progress("Load on one server")
        one = Run(corpus, folder / "store", paths, [first]).measure()
        database = f"postgresql://pastview@{quote(str(socket_folder(home.path)), safe='')}/postgres"
        with closing(Home(folder / "second", PASTVIEW_DATABASE_URL=database, **_ONE_KEY)) as other:
            progress("Load on two servers")
            two = Run(corpus, folder / "store", paths, [first, other.serve()]).measure()
    print_table(["Under load", "One server", "Two servers"], [[name, one[name], two[name]] for name in one])


if __name__ == "__main__":
    measure_load(argument_parser(__doc__).parse_args())
