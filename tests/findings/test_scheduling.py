"""Which stores the checks examine next, and how they slow down for busy ones."""

from itertools import count
from types import SimpleNamespace

import pytest

from memory.findings import jobs
from memory.findings.models import CheckCursor, Recheck
from memory.findings.runner import scheduling
from memory.findings.runner.follower import check_again, stores_behind
from memory.findings.runner.scheduling import Backlog, Pace
from memory.jobs.child import ChildProcess
from memory.ledger.models import OPEN, Memory
from memory.search.index.indexer import catch_up
from memory.sync.models import Machine
from memory.tasks.models import Task
from tests.support.api import ok, put
from tests.support.findings import check_all


def due(backlog):
    backlog.refresh()
    return [store.name for store in backlog.due]


@pytest.fixture
def backlog(bench):
    """A backlog that has seen the store without work."""
    bench.put("a.md", "a note")
    check_all()
    backlog = Backlog()
    assert due(backlog) == []
    return backlog


@pytest.fixture
def three_batches_are_many(monkeypatch):
    monkeypatch.setattr(scheduling, "_MANY_BATCHES", 3)
    monkeypatch.setattr(scheduling, "_RECENT_MS", 10**9)
    monkeypatch.setattr(scheduling, "_WAIT_FOR_WRITES_MS", 10**9)


def add_machine(bench):
    columns = {"read_prefixes": [], "proposals": [], "data_version": 0, "last_seen_at": bench.store.created_at}
    Machine.objects.create(store=bench.store, branch_id=bench.store.main_branch_id, agent="openclaw", **columns)


def add_event(bench):
    ok(bench.post("/tasks", name="t"))
    Task.objects.update(last_event_id=7)


@pytest.mark.parametrize(
    "change",
    [
        lambda bench: bench.put("b.md", "another"),
        lambda bench: check_again(bench.store),
        lambda bench: Recheck.objects.create(
            cursor=CheckCursor.objects.get(name="broken_link"), memory=Memory.objects.get()
        ),
        add_machine,
        add_event,
    ],
)
def test_whatever_gives_a_check_work_is_noticed_until_it_is_done(bench, backlog, change):
    change(bench)
    assert due(backlog) == due(backlog) == [bench.name]
    check_all()
    assert due(backlog) == []


def test_a_store_that_is_written_heavily_waits_but_not_for_ever(
    bench, backlog, make_bench, three_batches_are_many, monkeypatch
):
    for number in range(3):
        bench.put("a.md", str(number))
    quiet = make_bench({"a.md": "a note"})
    assert due(backlog) == [quiet.name]
    monkeypatch.setattr(scheduling, "_WAIT_FOR_WRITES_MS", 1)
    assert set(due(backlog)) == {bench.name, quiet.name}


def test_a_first_pass_waits_for_the_keyword_index_but_not_for_ever(make_bench, monkeypatch):
    monkeypatch.setattr(scheduling, "MANY_REVISIONS", 2)
    bench = make_bench({"a.md": "one", "b.md": "two"})
    assert due(Backlog()) == []
    with monkeypatch.context() as later:
        later.setattr(scheduling, "_WAIT_FOR_INDEX_MS", 1)
        assert due(Backlog()) == [bench.name]
    catch_up(bench.store.main, OPEN)
    assert due(Backlog()) == [bench.name]


def test_a_lone_write_does_not_wait_for_the_child_process(bench, make_bench, monkeypatch):
    monkeypatch.setattr(ChildProcess, "is_running", True)
    check_all()
    large = make_bench({"a.md": "left to the child"})
    jobs.follow_ledger()
    bench.put("a.md", "a note")
    jobs.follow_ledger()
    assert stores_behind([bench.store, large.store]) == [large.store]


def test_the_child_takes_small_steps_and_rests_only_in_a_busy_store(bench, three_batches_are_many, monkeypatch):
    rests, pace = [], Pace()
    monkeypatch.setattr(scheduling, "_FIRST_REVISIONS", 2)
    bench.commit(*(put(f"{number}.md", "a note") for number in range(3)))
    monkeypatch.setattr(scheduling.time, "sleep", rests.append)
    pace.check_some(bench.store)
    pace.rest()
    assert (stores_behind([bench.store]), rests) == ([bench.store], [0])
    bench.put("a.md", "one")
    bench.put("a.md", "two")
    pace.check_some(bench.store)
    pace.rest()
    assert rests[-1] > 0


def test_the_child_rests_longer_when_no_core_is_free(bench, three_batches_are_many, monkeypatch):
    for number in range(3):
        bench.put("a.md", str(number))
    rests, ticks = [], count(step=0.1)
    monkeypatch.setattr(scheduling, "time", SimpleNamespace(monotonic=lambda: next(ticks), sleep=rests.append))
    for percent in (50, 100):
        monkeypatch.setattr(scheduling.psutil, "cpu_percent", lambda percent=percent: percent)
        (pace := Pace()).check_some(bench.store)
        pace.rest()
    assert rests == pytest.approx([0.3, 1.9])
