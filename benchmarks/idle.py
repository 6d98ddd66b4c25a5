"""What a server with many small stores costs while nothing happens."""

import time
from collections import Counter
from contextlib import suppress

import psutil

from benchmarks.common import (
    add_against_option,
    add_reuse_option,
    argument_parser,
    duration,
    is_prepared,
    mark_prepared,
    print_table,
    progress,
    reusable_workplace,
)
from benchmarks.corpus import Corpus, paths_of
from benchmarks.servers import memory_of, processes_of, processor_seconds_of
from benchmarks.timing import milliseconds
from tests.support.api import ok
from tests.support.processes import eventually

_FILES_A_STORE, _SETTLE_SECONDS, _MOST_SECONDS_TO_PREPARE = 50, 10, 3600


def is_at_rest(api):
    """Return whether the store's first scan, keyword index and checks are all complete."""
    status = api.get("/status")
    # The status is 503 until the first scan has finished.
    if not status.is_success or status.json()["unindexed"]:
        return False
    findings = api.get("/findings", limit=1)
    # Release 0.1.0, which --against may name, has no checks.
    return findings.status_code == 404 or ok(findings)["caught_up"]


def count_connections(server):
    """Count the database's connections by their processes' titles, since a query would add to what is measured."""
    count = 0
    for process in processes_of(server)[1]:
        with suppress(psutil.NoSuchProcess):
            count += "[local]" in " ".join(process.cmdline())
    return count


def time_outside_edit(api, root):
    [path], text = paths_of(1), f"- edited at {time.time_ns()}\n"
    (root / path).write_text(text)
    return milliseconds(eventually, lambda: api.read(path) == text, 600, 0.02)


def measure(options, command):
    name = f"idle-{options.stores}{'-other' if command else ''}"
    with reusable_workplace(options, name, command) as (folder, home):
        roots = [folder / "stores" / f"store-{number}" for number in range(options.stores)]
        (folder / "stores").mkdir(exist_ok=True)
        home.env["PASTVIEW_STORE_ROOTS"] = str(folder / "stores")
        server = home.serve("--no-sample")
        apis = [server.api(root.name) for root in roots]
        if not is_prepared(folder):
            progress(f"Making {options.stores} stores for {command or 'this checkout'}")
            corpus = Corpus(options.data)
            for root, api in zip(roots, apis, strict=True):
                corpus.fill(root, _FILES_A_STORE)
                ok(api.server.post("/stores", name=root.name, root=str(root)))
        for api in apis:
            eventually(lambda api=api: is_at_rest(api), _MOST_SECONDS_TO_PREPARE, 1)
        mark_prepared(folder)
        watchers = Counter(api.status()["watcher"] for api in apis)
        time.sleep(_SETTLE_SECONDS)
        progress(f"Watching the idle server for {options.seconds} s")
        before, started, connections = processor_seconds_of(server), time.monotonic(), []
        for _ in range(options.seconds):
            time.sleep(1)
            connections.append(count_connections(server))
        after, elapsed = processor_seconds_of(server), time.monotonic() - started
        memory = memory_of(server)
        return {
            "Share of a core: the server": f"{(after.server - before.server) / elapsed:.1%}",
            "Share of a core: PostgreSQL": f"{(after.database - before.database) / elapsed:.1%}",
            "Share of a core: both": f"{(sum(after) - sum(before)) / elapsed:.1%}",
            "Database connections, at most": max(connections),
            "Memory: the server": f"{memory.server:,.0f} MB",
            "Memory: PostgreSQL": f"{memory.database:,.0f} MB",
            "States of the watchers": ", ".join(f"{count} {state}" for state, count in watchers.items()),
            "One outside edit afterwards, until it is readable": duration(time_outside_edit(apis[-1], roots[-1])),
        }


def main():
    parser = argument_parser(__doc__)
    add_against_option(parser)
    add_reuse_option(parser)
    parser.add_argument("--stores", type=int, default=200, help="how many stores (default: %(default)s)")
    parser.add_argument("--seconds", type=int, default=120, help="how long to watch (default: %(default)s)")
    options = parser.parse_args()
    if min(options.stores, options.seconds) < 1:
        parser.error("A run needs at least one store and one second.")
    columns = {"Pastview": measure(options, None)}
    if options.against:
        columns["The other command"] = measure(options, options.against)
    rows = [[row, *(column[row] for column in columns.values())] for row in columns["Pastview"]]
    print_table([f"{options.stores} idle stores of {_FILES_A_STORE} files", *columns], rows)


if __name__ == "__main__":
    main()
