"""Many clients read, search and write as fast as they can, while another program edits the files."""

import json
import random
import resource
import sys
import time
from collections import Counter, defaultdict, deque
from contextlib import ExitStack, closing, contextmanager, nullcontext
from itertools import chain, cycle, repeat
from statistics import median, quantiles

from benchmarks.bare import bare_server
from benchmarks.clients import Clients, Requests, sent_json
from benchmarks.common import (
    add_against_option,
    add_reuse_option,
    argument_parser,
    is_prepared,
    mark_prepared,
    print_table,
    progress,
    repeating,
    reusable_workplace,
)
from benchmarks.corpus import Corpus, paths_of
from benchmarks.servers import memory_of, paused, processor_seconds_of, resumed
from benchmarks.timing import Connection
from tests.support.api import put
from tests.support.processes import eventually

CLIENTS, POLLS, POLL_SECONDS, OUTSIDE_EDITS_A_SECOND = 32, 500, 30, 5
_MIX = {"read": 70, "search": 15, "write": 15}
LOADS = {"reads": {"read": 100}, "mix": _MIX, "polls": _MIX, "writes": {"write": 100}}
_TITLES = {
    "reads": "Reads only",
    "mix": "70% reads, 15% searches, 15% writes",
    "polls": f"The same mix, with {POLLS} long polls",
    "writes": "Writes only",
}
OURS, OTHER, BARE = "Pastview", "The other command", "A bare endpoint"
_RATE = "Requests a second"
_WRITTEN_FILES, _EDITED_FILES = 500, 20
# A turn's searches and writes are prepared before it, for a server that answers at most this many of each a second.
_MOST_A_SECOND = 1000
_WARM_UP_SECONDS = 1


class Target:
    """A server that takes turns under load. It gets only reads."""

    def __init__(self, server, paths):
        self.server, self._requests = server, Requests(server, "store")
        reads = [self._requests.get("read", "/memory", path=path) for path in paths]
        random.Random(1).shuffle(reads)
        self._next = {"read": cycle(reads).__next__}
        self.failures = Counter()
        """How often each answer other than 200 came."""

    def take_turn(self, load, seconds):
        """Return the figures of one turn, by name."""
        kinds = random.Random(1).sample(list(Counter(LOADS[load]).elements()) * 10, 1000)
        requests = (self._next[kind]() for kind in cycle(kinds))
        with closing(Clients(self.server.url)) as clients, self._side_load(load, seconds, clients):
            before, own_before = processor_seconds_of(self.server), time.process_time()
            end = time.perf_counter() + seconds
            busy = [clients.add(requests) for _ in range(CLIENTS)]
            answers = [answer for answer in clients.run_until(end) if answer.request.kind != "poll"]
            rate = len(answers) / seconds
            answers += clients.finish(busy)
            own, after = time.process_time() - own_before, processor_seconds_of(self.server)
            memory = memory_of(self.server)
        self.failures.update(f"{answer.status} {answer.body[:300].decode()}" for answer in clients.failures)
        assert answers, self.failures
        self._remember(answers)
        return {
            _RATE: rate,
            **_latencies(answers),
            "Processor time a request: the server, ms": (after.server - before.server) * 1000 / len(answers),
            "Processor time a request: PostgreSQL, ms": (after.database - before.database) * 1000 / len(answers),
            "Processor time a request: the clients, ms": own * 1000 / len(answers),
            "Memory: the server, MB": memory.server,
            "Memory: PostgreSQL, MB": memory.database,
        }

    def _side_load(self, load, seconds, clients):
        """Return a context manager that runs what goes on beside the clients during a turn."""
        return nullcontext()

    def _remember(self, answers):
        pass


class PastviewTarget(Target):
    """A Pastview server, which also gets searches, writes, long polls and outside edits."""

    def __init__(self, server, paths, root, corpus):
        super().__init__(server, paths)
        self._root, self._corpus = root, corpus
        # A file's history makes its writes slower, so each run on a reused store writes other files.
        self._chance = random.Random(self._connect().get("/status")["head"])
        chosen = self._chance.sample(paths, min(len(paths), _WRITTEN_FILES + _EDITED_FILES))
        self._edited, self._written = chosen[:_EDITED_FILES], chosen[_EDITED_FILES:]
        self._prepared = {"search": deque(), "write": deque()}
        self._next |= {kind: requests.popleft for kind, requests in self._prepared.items()}
        self._acknowledged, self._appended = [], []

    def check(self):
        """Fail if a write or an appended line is lost or recorded twice, or if the server logged a problem.

        Return a summary to print.
        """
        api = self._connect()

        def recorded():
            return Counter(line for path in self._edited for line in api.get("/memory", path=path)["text"].splitlines())

        eventually(lambda: recorded().keys() >= set(self._appended), pause=0.5)
        lines = recorded()
        assert all(lines[line] == 1 for line in self._appended)
        changes = {
            json.loads(answer.body)["data_version"]: sent_json(answer.request)["changes"][0]
            for answer in self._acknowledged
        }
        assert len(changes) == len(self._acknowledged)
        for version, change in changes.items():
            assert api.get("/memory", path=change["path"], data_version=version)["text"] == change["text"]
        assert api.post("/verify")["findings"] == []
        problems = [line for line in self.server.output.splitlines() if "WARNING" in line or "ERROR" in line]
        # The caller reports failed requests, which the server logs too.
        assert self.failures or not problems, problems
        return f"{len(changes):,} writes and {len(self._appended):,} outside edits were all recorded once."

    def checks_caught_up(self):
        return self._connect().get("/findings", limit=1)["caught_up"]

    @contextmanager
    def _side_load(self, load, seconds, clients):
        self._prepare(LOADS[load], seconds)
        with (
            self._polling(clients) if load == "polls" else nullcontext(),
            repeating(self._edit_outside, 1 / OUTSIDE_EDITS_A_SECOND) if "write" in LOADS[load] else nullcontext(),
        ):
            yield
        _wait_for_index(self.server)

    def _remember(self, answers):
        self._acknowledged += [answer for answer in answers if answer.request.kind == "write"]

    def _prepare(self, shares, seconds):
        searches, writes = self._prepared.values()
        while "search" in shares and len(searches) < _MOST_A_SECOND * seconds:
            searches.append(self._requests.get("search", "/search", q=self._corpus.phrase(5), mode="words"))
        while "write" in shares and len(writes) < _MOST_A_SECOND * seconds:
            change = put(self._chance.choice(self._written), self._corpus.text())
            writes.append(self._requests.post("write", "/batches", changes=[change]))

    @contextmanager
    def _polling(self, clients):
        """Keep long polls waiting on the other store. At the end, a write to that store ends them."""
        requests, head = Requests(self.server, "other"), self._connect("other").get("/status")["head"]

        def poll(seconds):
            return requests.get("poll", "/feed", after=head, wait=seconds)

        # The first waits differ, so that the polls are renewed at an even rate, as those of a real fleet are.
        waits = [POLL_SECONDS * (POLLS - number) / POLLS for number in range(POLLS)]
        polls = [clients.add(chain([poll(wait)], repeat(poll(POLL_SECONDS)))) for wait in waits]
        # This request queues behind the polls, so they are waiting when it has its answer.
        clients.finish([clients.add(repeat(poll(0)))])
        clients.run_until(time.perf_counter() + 1)
        yield
        self._connect("other").put("note.md", f"{time.time_ns()}\n")
        pages = [json.loads(answer.body) for answer in clients.finish(polls)]
        assert any(page["items"] for page in pages), "The write reached no poll."
        # Some waits end by themselves just before the write.
        assert all(page["items"] or page["data_version"] == head for page in pages), "A poll missed the write."

    def _edit_outside(self):
        self._appended.append(line := f"- outside {time.time_ns()}")
        with (self._root / self._edited[len(self._appended) % len(self._edited)]).open("a") as file:
            file.write(f"{line}\n")

    def _connect(self, store="store"):
        return Connection(self.server, store)


def _wait_for_index(server):
    eventually(lambda: not Connection(server, "store").get("/status")["unindexed"], 3600, 0.5)


def _latencies(answers):
    times, figures = defaultdict(list), {}
    for answer in answers:
        times[answer.request.kind].append(answer.milliseconds)
    for kind in (kind for kind in _MIX if len(times[kind]) > 1):
        figures[f"A {kind}: median, ms"] = median(times[kind])
        figures[f"A {kind}: p99, ms"] = quantiles(times[kind], n=100, method="inclusive")[-1]
    return figures


@contextmanager
def pastview_target(options, corpus, command=None):
    name = f"load-{options.files}{'-other' if command else ''}"
    with reusable_workplace(options, name, command) as (folder, home):
        if not is_prepared(folder):
            progress(f"Making a store of {options.files:,} files for {command or 'this checkout'}")
            corpus.chance.seed(1)
            corpus.fill(folder / "store", options.files)
            (folder / "other").mkdir()
        server = home.serve(folder / "store")
        if not is_prepared(folder):
            home.run("store", "add", folder / "other")
        _wait_for_index(server)
        mark_prepared(folder)
        yield PastviewTarget(server, paths_of(options.files), folder / "store", corpus)


def start_targets(options, stack):
    """Start the servers one after another, and return them paused, by name."""
    corpus, paths = Corpus(options.data), paths_of(options.files)

    @contextmanager
    def bare_target():
        with bare_server({path: corpus.text() for path in paths}) as server:
            yield Target(server, paths)

    starts = {OURS: pastview_target(options, corpus)}
    if options.against:
        starts[OTHER] = pastview_target(options, corpus, options.against)
    if "bare" in options.loads:
        starts[BARE] = bare_target()
    targets = {}
    for name, start in starts.items():
        targets[name] = target = stack.enter_context(start)
        # A store that is used again must not get the texts that it already has.
        corpus.chance.seed()
        target.take_turn("reads", _WARM_UP_SECONDS)
        if name != BARE and {*options.loads} - {"reads", "bare"}:
            # The first search of a process loads more than the others do.
            Connection(target.server, "store").get("/search", q=corpus.phrase(5), mode="words")
            target.take_turn("mix", _WARM_UP_SECONDS)
        stack.enter_context(paused(target.server))
    return targets


def measure_load(options):
    # Each long poll needs a socket.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    turns = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        targets = start_targets(options, stack)
        pastviews = [name for name in targets if name != BARE]
        schedule = [(load, name) for load in LOADS if load in options.loads for name in pastviews]
        # The polls are compared with the same server's mix.
        schedule = [turn for turn in schedule if turn != ("polls", OTHER)]
        if BARE in targets:
            schedule.insert(0, ("reads", BARE))
        for turn in range(1, options.turns + 1):
            for load, name in schedule:
                with resumed(targets[name].server):
                    figures = targets[name].take_turn(load, options.seconds)
                turns[load][name].append(figures)
                progress(f"Turn {turn}, {load}, {name}: {figures[_RATE]:,.0f} requests a second")
        report(options, turns)
        with resumed(targets[OURS].server):
            print(f"The checks {'had caught up' if targets[OURS].checks_caught_up() else 'were still behind'}.")
        for name, target in targets.items():
            print(f"{name}: {_failures(target)}", flush=True)
            if name in pastviews:
                with resumed(target.server):
                    print(f"{name}: {target.check()}", flush=True)
    if targets[OURS].failures:
        sys.exit("Pastview gave answers other than 200.")


def _failures(target):
    counts = [f"{count} requests got {answer}" for answer, count in target.failures.items()]
    return "; ".join(counts) or "every answer was 200."


def report(options, turns):
    print(
        f"{CLIENTS} clients on {options.files:,} files. Each figure is the median of {options.turns} turns of "
        f"{options.seconds:g} s.\nThe checks run as they do by default, and their first pass may not have ended.\n"
    )
    medians = {load: {name: _medians(figures) for name, figures in turns[load].items()} for load in turns}
    for load in (load for load in LOADS if load in medians):
        columns = {name: medians[load][name] for name in (OURS, OTHER, BARE) if name in medians[load]}
        rows = [
            [row, *(_number(column.get(row)) for column in columns.values())] for row in next(iter(columns.values()))
        ]
        headings = [_TITLES[load], *columns]
        if OTHER in columns:
            headings.append("Pastview ÷ the other")
            for row in rows:
                ours, other = columns[OURS][row[0]], columns[OTHER].get(row[0])
                row.append(f"{ours / other:.2f} ×" if other else "")
        print_table(headings, rows)
    if {"mix", "polls"} <= medians.keys():
        ratio = medians["polls"][OURS][_RATE] / medians["mix"][OURS][_RATE]
        print(f"{OURS}: the rate with long polls is {ratio:.2f} × the mix's.")


def _medians(turns):
    return {name: median(turn[name] for turn in turns if name in turn) for name in turns[0]}


def _number(figure):
    return "" if figure is None else f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"


def main():
    parser = argument_parser(__doc__)
    add_against_option(parser)
    add_reuse_option(parser)
    loads = [*LOADS, "bare"]
    parser.add_argument("--loads", nargs="+", choices=loads, default=loads, help="the loads to run (default: all)")
    parser.add_argument("--files", type=int, default=10_000, help="the size of the store (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=10, help="the length of a turn (default: %(default)s)")
    parser.add_argument("--turns", type=int, default=3, help="the turns of each load (default: %(default)s)")
    options = parser.parse_args()
    if options.files < 100 or options.turns < 1 or options.seconds < 1:
        parser.error("A run needs at least 100 files, and one turn of one second.")
    measure_load(options)


if __name__ == "__main__":
    main()
