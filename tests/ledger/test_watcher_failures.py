"""The watcher's threads, in this process, so that they can be made to fail."""

import errno
import sys
import threading
from contextlib import ExitStack

import pytest
from watchdog.events import EventsLostEvent
from watchdog.observers.api import BaseObserver

from memory.watcher import events, session
from memory.watcher.jobs import caught_up
from tests.support.jobs import running
from tests.support.processes import eventually


@pytest.fixture
def start_watcher(bench):
    def start():
        runner = stack.enter_context(running("watcher"))
        eventually(lambda: caught_up(runner))

    with ExitStack() as stack:
        yield start


def test_a_watcher_that_dies_is_not_reported_healthy_and_its_successor_records_all(bench, start_watcher, monkeypatch):
    assert bench.status()["watcher"] == "stopped"
    start_watcher()
    assert bench.status()["watcher"] == "watching"
    with monkeypatch.context() as broken:
        for name in ("sync_paths", "scan"):
            broken.setattr(session, name, lambda *arguments, **options: 1 / 0)
        bench.save("a.md", "fatal")
        eventually(lambda: bench.status()["watcher"] == "stopped")
        bench.save("a.md", "meanwhile")
    eventually(lambda: bench.status()["watcher"] == "watching")
    assert bench.read("a.md") == "meanwhile"


def test_an_observer_that_dies_is_replaced(bench, start_watcher):
    start_watcher()
    [observer] = [thread for thread in threading.enumerate() if isinstance(thread, BaseObserver)]
    observer.stop()
    observer.join()
    bench.save("a.md", "unheard")
    eventually(lambda: bench.read("a.md") == "unheard", seconds=30)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has inotify")
def test_the_stores_share_one_inotify_instance_which_is_replaced_when_it_dies(bench, make_bench, start_watcher):
    other = make_bench()
    start_watcher()
    [inotify] = [thread for thread in threading.enumerate() if type(thread).__name__ == "SharedInotify"]
    inotify.stop()
    inotify.join()
    for each in (bench, other):
        each.save("a.md", "unheard")
    eventually(lambda: bench.read("a.md") == other.read("a.md") == "unheard", seconds=30)
    assert bench.status()["watcher"] != "polling"


def test_lost_events_bring_a_scan(bench, start_watcher, monkeypatch):
    real = events.Hints.dispatch
    monkeypatch.setattr(events.Hints, "dispatch", lambda hints, event: real(hints, EventsLostEvent(str(bench.root))))
    start_watcher()
    bench.save("a.md", "overflowed")
    eventually(lambda: bench.read("a.md") == "overflowed", seconds=30)


def test_at_the_systems_limit_of_watches_it_polls(bench, start_watcher, monkeypatch):
    def refuse(observer):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(BaseObserver, "start", refuse)
    start_watcher()
    bench.save("a.md", "polled")
    eventually(lambda: bench.read("a.md") == "polled", seconds=30)
    assert bench.status()["watcher"] == "polling"


def test_a_store_that_is_removed_while_its_watch_starts_is_no_failure(bench, monkeypatch, caplog):
    begin_period, tried = session.coverage.begin_period, threading.Event()

    def remove_first(store, *arguments, **options):
        type(store).objects.filter(id=store.id).delete()
        tried.set()
        return begin_period(store, *arguments, **options)

    monkeypatch.setattr(session.coverage, "begin_period", remove_first)
    with running("watcher") as runner:
        eventually(lambda: tried.is_set() and not runner.threads("watcher")[0].store_states)
    assert "failed" not in caplog.text
