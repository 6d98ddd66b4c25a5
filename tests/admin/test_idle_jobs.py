"""What the jobs cost while nothing happens does not grow with the number of stores."""

import threading
from collections import defaultdict
from contextlib import contextmanager

import pytest
from django.db.backends.signals import connection_created

from memory.jobs.registry import all_jobs
from memory.ledger import coverage
from memory.ledger.models import OPEN, WatchPeriod
from memory.search.embedding.embedder import embedder
from memory.search.index.indexer import catch_up
from memory.stores.sharing import DirectoryMarks
from memory.text import versions
from memory.watcher import pool, session
from memory.watcher.jobs import caught_up
from memory.webhooks.models import Topic, Webhook
from tests.support.bench import embed_all
from tests.support.findings import check_all
from tests.support.jobs import running
from tests.support.processes import eventually
from tests.support.round_trips import count_statements

STATEMENTS = {
    "words": 1,
    "cleaning": 1,
    "reindexing": 1,
    "embedding": 1,
    "vector-indexes": 3,
    "replays": 1,
    "retention": 1,
    "releases": 1,
    "webhooks": 1,
    "findings": 1,
    "findings-cleaning": 1,
    "mcp-sessions": 1,
}


@contextmanager
def statements_by_thread():
    """Yield the statements of each thread that connects during the block."""
    statements = defaultdict(list)

    def note(execute, text, *rest):
        statements[threading.current_thread()].append(text)
        return execute(text, *rest)

    def wrap(connection, **signal):
        connection.execute_wrappers[:] = [note]

    connection_created.connect(wrap)
    yield statements
    connection_created.disconnect(wrap)


@pytest.mark.parametrize("stores", [1, 4])
def test_a_job_without_work_runs_a_fixed_number_of_statements(make_bench, endpoint, stores):
    embedder.load()
    for _ in range(stores):
        bench = make_bench({"a.md": "a note"}, mode="inline")
        catch_up(bench.store.main, OPEN)
        embed_all(bench)
        Webhook.objects.create(store=bench.store, url="https://example.com", topics=[Topic.FINDINGS], sequence=OPEN)
    check_all()
    all_jobs()["findings"].function()
    assert {name: count_statements(all_jobs()[name].function) for name in STATEMENTS} == STATEMENTS
    assert count_statements(DirectoryMarks().renew) == 2


@pytest.mark.parametrize("stores", [1, 12])
def test_an_idle_watcher_has_two_connections_and_four_statements(make_bench, monkeypatch, stores):
    monkeypatch.setattr(coverage, "HEARTBEAT_SECONDS", 0.5)
    monkeypatch.setattr(session, "_RESCAN_SECONDS", 10**6)
    monkeypatch.setattr(pool, "_SPARE_SECONDS", 0)
    for _ in range(stores):
        make_bench({"a.md": "a note"})

    def wait_for_heartbeats():
        later = WatchPeriod.objects.filter(running=True, until__gt=versions.now())
        eventually(lambda: later.count() == stores)

    with statements_by_thread() as statements, running("watcher") as runner:
        eventually(lambda: caught_up(runner))
        eventually(lambda: sum(thread.is_alive() for thread in list(statements)) <= 2)
        statements.clear()
        wait_for_heartbeats()
        wait_for_heartbeats()
        [(thread, texts)] = list(statements.items())
        assert [thread] == runner.threads("watcher")
    rounds = texts.count("SELECT id, name FROM ledger_store WHERE NOT scratch")
    assert len(set(texts)) == 4
    assert len(texts) <= 4 * (rounds + 1)
