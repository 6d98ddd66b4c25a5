"""Moving a folder of more files than one batch takes."""

import shutil
import threading
from collections import Counter
from contextlib import closing

import pytest

from memory.disk.directory import Directory
from memory.ledger.progress import no_progress
from memory.ledger.worktree import scan, writeback
from memory.watcher.events import EventSource
from memory.watcher.session import WatchSession
from tests.support.api import ok, put

FILES = 12


@pytest.fixture
def moved(either_bench, monkeypatch):
    bench = either_bench
    bench.commit(*(put(f"people/{number:02}.md", f"person {number}") for number in range(FILES)))
    monkeypatch.setattr(scan, "PATHS_AT_ONCE", 5)
    monkeypatch.setattr(writeback, "_FILES_AT_ONCE", 2)
    (bench.root / "people").rename(bench.root / "staff")
    return bench


def count_calls(monkeypatch, method):
    """Count, by path, the calls of a method of Directory."""
    calls, real = Counter(), getattr(Directory, method)

    def counted(directory, path):
        calls[path] += 1
        return real(directory, path)

    monkeypatch.setattr(Directory, method, counted)
    return calls


def test_each_path_is_read_once(moved, monkeypatch):
    reads = count_calls(monkeypatch, "read")
    moved.scan()
    assert (len(reads), set(reads.values())) == (2 * FILES, {1})


def test_equal_files_are_not_compared_each_with_each(make_bench, monkeypatch):
    bench = make_bench({f"people/{number:02}.md": "same" for number in range(40)}, mode="observe")
    shutil.copytree(bench.root / "people", bench.root / "staff")
    shutil.rmtree(bench.root / "people")
    looks = count_calls(monkeypatch, "status")
    bench.scan()
    assert looks["people/00.md"] <= 5
    assert [item["path"] for item in bench.history("staff/39.md")] == ["staff/39.md", "people/39.md"]


@pytest.mark.parametrize("parts", [0, 1])
@pytest.mark.slow
def test_an_interrupted_move_is_finished_by_the_next_scan(moved, parts):
    allowed = iter(range(parts))

    def checkpoint():
        if next(allowed, None) is None:
            raise scan.Interrupted

    with pytest.raises(scan.Interrupted):
        scan.scan(moved.store, checkpoint=checkpoint)
    assert 0 < len(moved.listing(prefix="staff/")) < FILES
    moved.scan()
    assert {tuple(moved.ops(path)) for path in moved.listing(prefix="staff/")} == {("update", "create")}
    assert moved.texts() == moved.live_texts_on_disk()
    assert (moved.findings(), moved.alerts(closed=True)) == ([], [])


def test_a_watcher_that_is_told_to_stop_leaves_the_rest_and_claims_no_coverage(moved):
    stopping = threading.Event()
    stopping.set()
    session = WatchSession(moved.store, stopping, lambda: None)
    with closing(EventSource()) as events, closing(session), pytest.raises(scan.Interrupted):
        session.start(events, no_progress)
    assert 0 < len(moved.listing(prefix="staff/")) < FILES
    assert ok(moved.get("/memories"))["view"]["partial"]
