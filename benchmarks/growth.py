"""Runs each operation that could outgrow its job at one size and at ten times that. It needs Linux.

It fails if the time or the memory grows more than 15 times, or if input past a limit is not refused quickly.
"""

import argparse
import random
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import print_table, progress, workplace
from benchmarks.servers import processes_of
from memory.core.limits import LIMITS, MIB
from memory.db.locks import LockSpace
from tests.support.api import ok, put
from tests.support.processes import eventually
from tests.support.receiver import Receiver
from tests.support.waiting import connect_to

MOST_GROWTH = 15
SLOWEST_REFUSAL_SECONDS = 2
# Below this, a rise in a process's memory says more about its allocator than about the work.
SMALLEST_RISE = 8 * MIB


@dataclass
class Cost:
    seconds: float
    memory: int
    note: str = ""


class Run:
    """A server of its own with one store, and what was measured on it."""

    def __init__(self, folder, home, mode, files):
        self.root, self.home, self.costs = folder / "s", home, {}
        self.root.mkdir()
        for path, text in files.items():
            (self.root / path).parent.mkdir(exist_ok=True)
            (self.root / path).write_text(text)
        self.server = home.serve(self.root, "--mode", mode)
        self.api = self.server.api("s")

    @contextmanager
    def measuring(self, name):
        """Measures a block, once the indexer is idle: its time, and how far the server's peak memory rises."""
        eventually(lambda: self.api.status()["unindexed"] == 0, 1800, pause=0.5)
        processes = [Path(f"/proc/{process.pid}") for process in processes_of(self.server)[0]]
        before, started = _peak_memories(processes, reset=True), time.monotonic()
        yield
        seconds, after = time.monotonic() - started, _peak_memories(processes)
        self.costs[name] = Cost(seconds, sum(after[process] - before[process] for process in after))


def _peak_memories(processes, reset=False):
    """Return the peak resident set of each process that still runs, by its folder in /proc."""
    peaks = {}
    for process in processes:
        with suppress(FileNotFoundError, ProcessLookupError):
            if reset:
                (process / "clear_refs").write_text("5")
            if peak := re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text()):
                peaks[process] = 1024 * int(peak[1])
    return peaks


@contextmanager
def running(mode="observe", files=None):
    with workplace(keep=False, PASTVIEW_WEBHOOK_NETWORKS="127.0.0.1") as (folder, home):
        yield Run(folder, home, mode, files or {})


def searches_behind_a_lock(searches):
    with running() as run, connect_to(run.home) as database, ThreadPoolExecutor(searches) as pool:
        run.api.put("a.md", "one")
        with run.measuring("A write, 20 reads and 20 health checks beside searches that wait"), database.transaction():
            database.execute(
                "SELECT pg_advisory_xact_lock(%s::int, id::int) FROM ledger_store", [LockSpace.WORD_INDEX.value]
            )
            run.api.put("b.md", "zebra")
            for _ in range(searches):
                pool.submit(run.api.get, "/search", q="zebra")
            for _ in range(20):
                assert run.api.read("a.md") == "one"
                assert run.server.http.get("/healthz").status_code == 200
    return run.costs


def rollback_by_time(versions):
    with running() as run:
        lines = ["# Log\n"]
        first = run.api.put("log.md", lines[0])
        since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(first // 1000 + 1))
        eventually(lambda: time.time() > first // 1000 + 1)
        for number in range(versions):
            lines.append(f"- Fact number {number} was learned today.\n")
            run.api.put("log.md", "".join(lines))
        with run.measuring("Planning a rollback by time over one file"):
            assert len(ok(run.api.post("/rollbacks", roots=[{"since": since}], dry_run=True))["changes"]) == 1
    return run.costs


def folder_move(files):
    costs = {}
    for mode in ("observe", "inline"):
        with running(mode) as run:
            run.api.commit(*(put(f"old/{number}.md", f"Note {number}.\n") for number in range(files)))
            eventually(lambda run=run: not any(run.root.parent.rglob(".pastview-*")), pause=1)
            with run.measuring(f"Moving a folder on disk, {mode}"):
                (run.root / "old").rename(run.root / "new")
                eventually(lambda run=run: not ok(run.api.get("/memories", prefix="old/", limit=1))["items"], 600)
                # It returns when the watcher has rewritten the files too.
                run.api.scan()
            assert len(run.api.listing(prefix="new/")) == files
        costs |= run.costs
    return costs


def chinese_rewrites(kilobytes):
    chance, name = random.Random(1), "Rewriting a Chinese text 12 times, inline"
    texts = [
        "".join(f"{''.join(chr(chance.randrange(0x4E00, 0x9000)) for _ in range(33))}\n" for _ in range(kilobytes * 10))
        for _ in range(13)
    ]
    with running("inline") as run:
        run.api.put("a.md", texts[0])
        with run.measuring(name):
            for text in texts[1:]:
                run.api.put("a.md", text)
        run.costs[name].note = f"a file of {(run.root / 'a.md').stat().st_size / 1e6:.1f} MB"
    return run.costs


def appends_to_a_large_file(appends):
    chance, name = random.Random(1), "Appending to a 1 MB file"
    text = "".join(f"{chance.randbytes(24).hex()}\n" for _ in range(1_000_000 // 49))
    with running() as run:
        first = run.api.put("a.md", text)
        with run.measuring(name):
            for number in range(appends):
                run.api.put("a.md", text := f"{text}Line {number}.\n")
        with run.measuring("Reading its first version"):
            run.api.raw("a.md", first)
        with run.measuring("Its first blame"):
            ok(run.api.get("/blame", path="a.md"))
        run.api.put("a.md", f"{text}One more.\n")
        with run.measuring("Its blame after one more append"):
            ok(run.api.get("/blame", path="a.md"))
        with connect_to(run.home) as database:
            database.execute("VACUUM FULL ledger_payload")
            [stored] = database.execute("SELECT pg_total_relation_size('ledger_payload')").fetchone()
        run.costs[name].note = f"a table of {stored / 1e6:.1f} MB"
    return run.costs


def merge_of_repeated_lines(kilobytes):
    chance = random.Random(1)
    base, head, stale = ("".join(f"{chance.choice('abcdefgh')}\n" for _ in range(kilobytes * 500)) for _ in range(3))
    with running() as run:
        version = run.api.put("a.md", base)
        run.api.put("a.md", head)
        with run.measuring("Merging texts of eight distinct lines, and reading the proposal"):
            run.api.held(put("a.md", stale), src_version=version)
    return run.costs


def webhooks_beside_a_slow_one(webhooks):
    with running() as run, ExitStack() as stack:
        slow, *others = (stack.enter_context(closing(Receiver())) for _ in range(webhooks + 1))
        slow.may_answer.clear()
        stack.callback(slow.may_answer.set)
        for receiver in (slow, *others):
            ok(run.api.post("/webhooks", url=receiver.url))
        with run.measuring("Delivering five events to each webhook, beside one that hangs"):
            for number in range(5):
                run.api.put("a.md", str(number))
            eventually(lambda: all(len(receiver.requests) >= 5 for receiver in others), pause=0.01)
    return run.costs


OPERATIONS = {
    searches_behind_a_lock: (12, "searches"),
    rollback_by_time: (200, "versions"),
    folder_move: (200, "files"),
    chinese_rewrites: (50, "KB"),
    appends_to_a_large_file: (13, "appends"),
    merge_of_repeated_lines: (10, "KB"),
    webhooks_beside_a_slow_one: (1, "webhooks"),
}


def measure_growth(operations):
    """Prints the table, and returns the names of the rows that grew too much."""
    rows, failed = [], []
    for operation in operations:
        size, unit = OPERATIONS[operation]
        progress(operation.__name__)
        small, large = operation(size), operation(10 * size)
        for name, (one, ten) in ((name, (small[name], large[name])) for name in small):
            growths = ten.seconds / one.seconds, max(ten.memory, SMALLEST_RISE) / max(one.memory, SMALLEST_RISE)
            seconds = f"{one.seconds:.2f} s, {ten.seconds:.2f} s ({growths[0]:.1f} ×)"
            memory = f"{one.memory / MIB:.0f} MB, {ten.memory / MIB:.0f} MB ({growths[1]:.1f} ×)"
            rows.append([name, f"{size:,} and {10 * size:,} {unit}", seconds, memory, ten.note])
            failed += [name] if max(growths) > MOST_GROWTH else []
    print_table(["Work", "Sizes", "Time", "Rise in memory", "At the larger size"], rows)
    return failed


def measure_refusals():
    """Prints the table, and returns the names of the rows that were slow or did not name their limit."""
    too_much = {
        "A text": (LIMITS.text_bytes, [put("a.md", "x\n" * (LIMITS.text_bytes // 2 + 1))]),
        "A batch": (LIMITS.changes, [put(f"{number}.md", "x") for number in range(LIMITS.changes + 1)]),
        "A request": (LIMITS.request_bytes, [put("a.md", "x" * LIMITS.request_bytes)]),
    }
    rows, failed = [], []
    with running() as run:
        for name, (limit, changes) in too_much.items():
            with run.measuring(name):
                answer = run.api.post("/batches", changes=changes)
            seconds = run.costs[name].seconds
            rows.append([name, f"{seconds:.2f} s", answer.json()["detail"]])
            named = answer.is_client_error and f"{limit:,}" in answer.text
            failed += [] if named and seconds <= SLOWEST_REFUSAL_SECONDS else [name]
    print_table(["Past its limit", "Refused in", "With"], rows)
    return failed


def main():
    by_name = {operation.__name__: operation for operation in OPERATIONS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=by_name, default=list(by_name), help="the operations to run")
    failed = measure_growth([by_name[name] for name in parser.parse_args().only]) + measure_refusals()
    if failed:
        sys.exit(f"Beyond the bounds: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
