"""How often a search talks to the database, and what it waits for while the index is behind."""

import threading
import time

from django.db import connection
from django.test import Client

from console.http.middleware import QUEUED_AT
from memory.db.locks import LockSpace, locked
from memory.search import jobs
from memory.search.embedding.embedder import embedder
from memory.search.index import indexer
from memory.search.index.queries import count_unindexed
from memory.search.query.modes import SearchMode
from memory.search.query.search import search
from tests.support.api import put
from tests.support.bench import OPERATOR, embed_all
from tests.support.forgetting import forget
from tests.support.processes import eventually
from tests.support.round_trips import round_trips
from tests.support.waiting import count_lock_waits, in_background


def paths(results):
    return [hit.revision.path for hit in results.hits]


def test_the_round_trips_of_a_search(bench, endpoint):
    main = bench.store.main

    def of_a_search(mode):
        return round_trips(lambda: search(main, "zebra grass", by=OPERATOR, mode=mode))

    bench.commit(*(put(f"{number}.md", f"zebra {number}") for number in range(30)))
    embedder.load()
    embed_all(bench)
    assert (of_a_search(SearchMode.WORDS), of_a_search(SearchMode.HYBRID)) == (7, 11)
    for writes in (1, 5):
        for number in range(writes):
            bench.put(f"{number}.md", f"zebra grass {writes}")
        assert of_a_search(SearchMode.WORDS) == 24


def test_ties_are_ordered_by_path_across_pages(bench):
    names = [f"{number:02}.md" for number in range(30)]
    for half in (names[1::2], names[::2]):
        bench.commit(*(put(name, "zebra") for name in reversed(half)))
    assert [hit["path"] for hit in bench.all("/search", q="zebra", mode="words", limit=7)] == names


def test_a_page_is_filled_though_one_memory_has_the_best_passages(bench):
    sections = "".join(f"# zebra zebra {number}\n\nzebra\n\n" for number in range(40))
    bench.commit(put("a.md", sections), put("b.md", "a zebra among other words"), put("c.md", "a zebra"))
    assert paths(search(bench.store.main, "zebra", by=OPERATOR, mode=SearchMode.WORDS)) == ["a.md", "c.md", "b.md"]


def test_waiting_searches_resume_without_indexing_later_writes(bench):
    main = bench.store.main
    bench.put("a.md", "zebra")
    with locked(LockSpace.WORD_INDEX, main.store.id):
        searches = [in_background(lambda: search(main, "zebra", by=OPERATOR, mode=SearchMode.WORDS)) for _ in range(3)]
        eventually(lambda: count_lock_waits(connection.connection) == 3)
        indexer.index_some(main)
        bench.put("b.md", "zebra")
    assert [paths(waiting.result(30)) for waiting in searches] == [["a.md"]] * 3
    assert count_unindexed(main) == 1


def test_a_waiting_search_does_not_queue_behind_one_that_needs_later_writes(bench, monkeypatch):
    main, may_index, take_steps = bench.store.main, threading.Event(), indexer.take_steps

    def start(waiting):
        started = in_background(lambda: search(main, "zebra", by=OPERATOR, mode=SearchMode.WORDS))
        eventually(lambda: count_lock_waits(connection.connection) == waiting)
        return started

    bench.put("a.md", "zebra")
    with locked(LockSpace.WORD_INDEX, main.store.id):
        earlier = start(1)
        indexer.index_some(main)
        bench.put("b.md", "zebra")
        later = start(2)
        monkeypatch.setattr(indexer, "take_steps", lambda *index: may_index.wait(30) and take_steps(*index))
    assert paths(earlier.result(20)) == ["a.md"]
    may_index.set()
    assert paths(later.result(30)) == ["a.md", "b.md"]


def test_searches_that_queued_together_share_a_version_that_has_every_earlier_write(bench):
    client = Client(headers=bench.headers)

    def answer(arrived_at, **query):
        query = {"q": "zebra", "mode": "words", **query}
        body = client.get(f"{bench.base}/search", query, **{QUEUED_AT: arrived_at}).json()
        return body["view"]["data_version"], [hit["path"] for hit in body["items"]]

    first = bench.put("a.md", "zebra")
    together = time.monotonic()
    assert answer(together) == (first, ["a.md"])
    second = bench.put("b.md", "zebra")
    after_the_write = time.monotonic()
    assert (answer(together), count_unindexed(bench.store.main)) == ((first, ["a.md"]), 1)
    newest = (second, ["a.md", "b.md"])
    assert answer(together, data_version=second) == answer(together, mode="hybrid") == newest
    assert answer(after_the_write) == newest


def test_an_exact_search_does_not_share_a_version_that_has_lost_a_text(bench):
    def exactly(arrived_at):
        main = bench.store.main
        return paths(search(main, "zebra", by=OPERATOR, mode=SearchMode.WORDS, exact=True, arrived_at=arrived_at))

    bench.put("a.md", "a zebra called Bartholomew")
    together = time.monotonic()
    assert exactly(together) == ["a.md"]
    forget(bench, phrase="Bartholomew")
    assert exactly(together) == ["a.md"]


def test_a_search_queues_for_the_lock_after_two_waits_that_brought_nothing(bench):
    main, has_lock, may_finish = bench.store.main, threading.Semaphore(0), threading.Semaphore(0)

    def other_work():
        with locked(LockSpace.WORD_INDEX, main.store.id):
            has_lock.release()
            may_finish.acquire(timeout=30)

    def await_waits(*modes):
        statement = "SELECT mode FROM pg_locks WHERE NOT granted ORDER BY waitstart"
        eventually(lambda: tuple(mode for (mode,) in connection.connection.execute(statement)) == modes)

    bench.put("a.md", "zebra")
    others = [in_background(other_work)]
    assert has_lock.acquire(timeout=30)
    waiting = in_background(lambda: search(main, "zebra", by=OPERATOR, mode=SearchMode.WORDS))
    for _ in range(2):
        await_waits("ShareLock")
        others.append(in_background(other_work))
        await_waits("ShareLock", "ExclusiveLock")
        may_finish.release()
        assert has_lock.acquire(timeout=30)
    await_waits("ExclusiveLock")
    may_finish.release()
    assert (paths(waiting.result(30)), [other.result(30) for other in others]) == (["a.md"], [None] * 3)


def test_the_job_lets_a_burst_of_writes_gather(bench, monkeypatch):
    monkeypatch.setattr(jobs, "_BURST_REVISIONS", 3)
    monkeypatch.setattr(jobs, "_ENOUGH_REVISIONS", 7)
    names = (f"{number}.md" for number in range(100))

    def backlog_after(writes):
        if writes:
            bench.commit(*(put(next(names), "zebra") for _ in range(writes)))
        jobs.index_words()
        return count_unindexed(bench.store.main)

    # A trickle is indexed at once, and a burst when it is large enough or has ended.
    assert [backlog_after(writes) for writes in (2, 3, 3, 3, 3, 0)] == [0, 3, 6, 0, 3, 0]
