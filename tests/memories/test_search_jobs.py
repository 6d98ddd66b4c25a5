"""A store on which a job of the search index keeps failing does not hold up the other stores."""

import runpy
import sys
from dataclasses import replace

import pytest
from django.conf import settings

from memory.jobs.models import MANY_FAILURES
from memory.jobs.registry import all_jobs
from memory.jobs.runner import Runner
from memory.ledger.models import Store
from memory.search import jobs
from memory.search.index import indexer
from memory.search.index.queries import count_unindexed
from memory.search.index.upgrade import is_upgrading
from memory.search.models import FormerTokenizer
from tests.support.processes import eventually


class Broken(Exception):
    pass


@pytest.fixture
def stores(make_bench):
    """Two stores with unindexed revisions, in the order in which the jobs take them."""
    return sorted((make_bench({"a.md": "zebra"}).store for _ in range(2)), key=lambda store: store.name)


def break_indexing(store, monkeypatch):
    take_steps = indexer.take_steps

    def fail_or_take_steps(ref, *tokenizer):
        if ref.store == store:
            raise Broken
        return take_steps(ref, *tokenizer)

    monkeypatch.setattr(indexer, "take_steps", fail_or_take_steps)


def test_the_other_stores_are_indexed(stores, monkeypatch):
    break_indexing(stores[0], monkeypatch)
    with pytest.raises(Broken):
        jobs.index_words()
    assert [count_unindexed(store.main) for store in stores] == [1, 0]


def test_the_other_stores_are_cleaned(stores, monkeypatch):
    def fail(store):
        raise Broken

    Store.objects.update(needs_rereading=True)
    monkeypatch.setattr(jobs, "drop_erased", fail)
    with pytest.raises(Broken):
        jobs.clean_index()
    assert not Store.objects.filter(needs_rereading=True).exists()


def test_the_child_process_upgrades_the_other_stores(stores, monkeypatch):
    FormerTokenizer.objects.bulk_create(FormerTokenizer(store=store, tokenizer=1) for store in stores)
    break_indexing(stores[0], monkeypatch)
    # The module runs in this process, so it must not set up Django again with fewer apps.
    monkeypatch.setattr("django.setup", lambda: None)
    monkeypatch.setattr(settings, "INSTALLED_APPS", settings.INSTALLED_APPS)
    monkeypatch.setattr(sys, "argv", ["process", "upgrade", *(str(store.id) for store in stores)])
    with pytest.raises(Broken):
        runpy.run_module("memory.search.index.process", run_name="__main__")
    assert list(map(is_upgrading, stores)) == [True, False]


def test_the_job_upgrades_the_other_stores_and_is_reported_as_failing(stores, monkeypatch):
    FormerTokenizer.objects.bulk_create(FormerTokenizer(store=store, tokenizer=1) for store in stores)
    break_indexing(stores[0], monkeypatch)
    # Each child process starts and fails.
    started = iter([True, False] * 10_000)
    monkeypatch.setattr(jobs._upgrade_process, "delegate", lambda *arguments: next(started))
    with Runner([]).running([replace(all_jobs()["reindexing"], every=0.01)]) as runner:
        [thread] = runner.threads()
        eventually(lambda: thread.status.get("failures", 0) >= MANY_FAILURES)
    assert list(map(is_upgrading, stores)) == [True, False]
