"""The watcher's leader locks, pool and statuses, with several stores in this process."""

import threading
from contextlib import ExitStack, contextmanager

import psycopg
import pytest
from django.db import connection

from memory.db import sql
from memory.db.locks import LockSpace, release_leadership, try_acquire_leadership
from memory.disk.directory import Directory
from memory.jobs.models import JobStatus
from memory.ledger import coverage
from memory.ledger.models import Store, WatchPeriod
from memory.operations.base import execute
from memory.stores.removal import RemoveStore
from memory.watcher import pool
from memory.watcher.jobs import caught_up
from tests.support.bench import OPERATOR
from tests.support.jobs import running
from tests.support.processes import eventually
from tests.support.waiting import in_background

LOCKS = f"""
    FROM pg_locks WHERE locktype = 'advisory' AND classid = {LockSpace.WATCHER:d} AND objsubid = 2
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


@pytest.fixture(autouse=True)
def _quick_heartbeats(monkeypatch):
    monkeypatch.setattr(coverage, "HEARTBEAT_SECONDS", 0.5)


@contextmanager
def watching(*other_jobs):
    with running("watcher", *other_jobs) as runner:
        eventually(lambda: caught_up(runner))
        yield runner


def locked_stores():
    return {store_id for (store_id,) in sql.rows(f"SELECT objid::bigint {LOCKS}")}


def heartbeat(bench):
    return WatchPeriod.objects.get(store=bench.store, running=True).until


def test_stores_whose_volume_hangs_delay_no_other_and_claim_no_coverage(make_bench, monkeypatch):
    healthy, *hanging = (make_bench() for _ in range(pool._MOST_THREADS + 2))
    real, roots, entered, repaired = Directory.identity, {bench.root for bench in hanging}, set(), threading.Event()

    def identity(directory):
        if directory.root in roots:
            entered.add(directory.root)
            repaired.wait()
        return real(directory)

    with watching(), ExitStack() as stack:
        stack.callback(repaired.set)
        monkeypatch.setattr(Directory, "identity", identity)
        eventually(lambda: entered == roots)
        stuck_at = coverage.versions.now()
        healthy.save("a.md", "seen")
        eventually(lambda: healthy.read("a.md") == "seen" and heartbeat(healthy) > stuck_at)
        assert max(map(heartbeat, hanging)) <= stuck_at
        repaired.set()
        eventually(lambda: min(map(heartbeat, hanging)) > stuck_at)


def test_a_store_that_another_server_leads_is_left_to_it_until_it_lets_go(make_bench):
    ours, theirs = make_bench(), make_bench()
    assert try_acquire_leadership(LockSpace.WATCHER, theirs.store.id)
    with watching():
        assert (ours.status()["watcher"], theirs.status()["watcher"]) == ("watching", "stopped")
        assert not try_acquire_leadership(LockSpace.WATCHER, ours.store.id)
        theirs.save("a.md", "meanwhile")
        release_leadership(LockSpace.WATCHER, theirs.store.id)
        eventually(lambda: theirs.status()["watcher"] == "watching")
        assert theirs.read("a.md") == "meanwhile"
    eventually(lambda: not locked_stores())


def test_a_watcher_that_loses_its_locks_stops_watching_until_it_has_them_again(bench):
    with watching(), psycopg.connect(**connection.get_connection_params(), autocommit=True) as rival:
        [[pid]] = sql.rows(f"SELECT pid {LOCKS}")
        # The rival queues first, so that the watcher can't take the lock back before it.
        lock = "SELECT pg_advisory_lock(%s::int, %s::int)", [LockSpace.WATCHER.value, bench.store.id]
        taking_over = in_background(lambda: rival.execute(*lock))
        eventually(lambda: sql.rows(f"SELECT pid {LOCKS} AND NOT granted"))
        sql.value(f"SELECT pg_terminate_backend({pid})")
        taking_over.result(60)
        eventually(lambda: bench.status()["watcher"] == "stopped")
        bench.save("a.md", "meanwhile")
        rival.close()
        eventually(lambda: bench.status()["watcher"] == "watching")
        assert bench.read("a.md") == "meanwhile"


def test_a_failing_store_has_its_own_status_and_is_offered_to_other_servers(make_bench):
    healthy, failing = make_bench(), make_bench({"a.md": "a"})
    failing.root.rename(failing.root.with_name(f"{failing.root.name}-moved"))
    statuses = JobStatus.objects.filter(name="watcher", last_run_at__isnull=False)
    with watching("status"):
        eventually(lambda: try_acquire_leadership(LockSpace.WATCHER, failing.store.id))
        eventually(statuses.filter(store_id=failing.store.id, failures__gt=0).exists)
        eventually(statuses.filter(store_id=healthy.store.id, failures=0).exists)


def test_each_store_is_watched_for_as_long_as_it_exists(make_bench):
    before = set(threading.enumerate())
    first = make_bench()
    with watching() as runner:
        second = make_bench()
        execute(RemoveStore(first.store), by=OPERATOR, reason="Unused")
        eventually(lambda: locked_stores() == {Store.objects.get().id} and second.status()["watcher"] == "watching")
        assert [state.store_id for state in runner.threads("watcher")[0].store_states] == [second.store.id]
    eventually(lambda: set(threading.enumerate()) <= before)
