"""What a write sends to the database and syncs, in order, and what a power cut can leave of its unsynced steps."""

import os
import stat
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from django.db import connection, transaction

from memory.db import sql
from memory.disk import kernel
from memory.ledger.batch import write_batch
from memory.ledger.models import Swap
from memory.ledger.worktree import queries, swaps
from memory.ledger.worktree.scan import scan, unfinished_paths, without_own_writes
from memory.ledger.write.requests import ChangeRequest
from memory.tasks.writes.submit import submit_batch
from tests.support.bench import OPERATOR

REPLACING = ["sync file", "rename", "exchange", "sync folder", "rename"]
COMMITTING = ["BEGIN", "write", "write", "write", "COMMIT"]


@contextmanager
def traced():
    """Yield the list of round trips and file operations. A write outside BEGIN and COMMIT is a commit too."""
    steps = []

    def statement(execute, text, *rest):
        if connection.in_atomic_block and connection.connection.info.transaction_status.name == "IDLE":
            steps.append("BEGIN")
        writes = any(word in text for word in ("INSERT", "UPDATE", "DELETE"))
        steps.append("unsynced write" if sql.ASYNC_COMMIT in text else "write" if writes else "read")
        return execute(text, *rest)

    def synced(descriptor):
        steps.append("sync folder" if stat.S_ISDIR(os.fstat(descriptor).st_mode) else "sync file")

    def noting(name, real):
        return lambda *arguments, **options: steps.append(name) or real(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch, connection.execute_wrapper(statement):
        patch.setattr(os, "fsync", synced)
        patch.setattr(psycopg.Connection, "commit", noting("COMMIT", psycopg.Connection.commit))
        for module, name in [(os, "rename"), (os, "unlink"), (kernel, "exchange")]:
            patch.setattr(module, name, noting(name, getattr(module, name)))
        yield steps


def steps_of(bench, text, *, src_version=None, **options):
    ref, change = bench.store.main, ChangeRequest("put", "sub/a.md", text, src_version=src_version)
    with traced() as steps:
        submit_batch(ref, [change], by=OPERATOR, **options)
    return steps


def test_a_write_takes_nine_round_trips_and_five_syncs(bench, monkeypatch):
    monkeypatch.setattr(swaps, "GRACE_MS", 10**9)
    bench.put("sub/other.md", "other")
    before, after = ["read", *COMMITTING, "read", "write"], ["write"]
    assert steps_of(bench, b"one") == [*before, "sync file", "sync folder", *after]
    assert steps_of(bench, b"two") == [*before, *REPLACING, *after]
    assert steps_of(bench, b"three") == [*before, *REPLACING, *after]

    def round_trips(text, **options):
        return len(steps_of(bench, text, **options)) - len(REPLACING)

    assert round_trips(b"four", idempotency_key="key") == 11
    assert round_trips(b"five", src_version=bench.head()) <= 15
    assert round_trips(b"six", task_id=bench.start()) <= 19


def test_a_displaced_file_is_gone_for_good_before_its_row_is_deleted(bench, monkeypatch):
    bench.put("sub/a.md", "one")
    bench.put("sub/a.md", "two")
    monkeypatch.setattr(swaps, "GRACE_MS", 0)
    draining = ["unlink", *["sync folder"] * 3, "unsynced write"]
    assert steps_of(bench, b"three")[:7] == ["read", *draining, "BEGIN"]
    with transaction.atomic():
        queries.delete_drained_swaps(Swap.objects.all())
        assert sql.value("SHOW synchronous_commit") == "on"


@pytest.mark.parametrize("later", ["nothing", "append", "overwrite", "delete"])
def test_a_drained_swap_whose_row_comes_back_changes_nothing(either_bench, monkeypatch, later):
    bench = either_bench
    monkeypatch.setattr(swaps, "GRACE_MS", 0)
    monkeypatch.setattr("memory.ledger.worktree.scan.SETTLE_SECONDS", 0)
    bench.put("a.md", "one\n")
    bench.put("a.md", "one\ntwo\n")
    [swap] = Swap.objects.all()
    scan(bench.store)
    swap.save(force_insert=True)
    if later == "delete":
        (bench.root / "a.md").unlink()
    elif later != "nothing":
        (bench.append if later == "append" else bench.save)("a.md", "mine\n")
    scan(bench.store)
    scan(bench.store)
    expected = {"nothing": "one\ntwo\n", "append": "one\ntwo\nmine\n", "overwrite": "mine\n"}.get(later)
    assert bench.texts().get("a.md") == bench.live_texts_on_disk().get("a.md") == expected
    assert (Swap.objects.count(), bench.leftovers(), bench.findings(), bench.alerts()) == (0, [], [], [])


@pytest.mark.parametrize("linked", [False, True], ids=["undone", "in both places"])
def test_a_late_write_is_found_if_moving_the_displaced_file_is_undone(either_bench, monkeypatch, linked):
    bench = either_bench
    monkeypatch.setattr(swaps, "GRACE_MS", 0)
    bench.put("sub/a.md", "one\n")
    bench.put("sub/a.md", "two\n")
    [parked] = Path(bench.store.lock_folder).glob("*.old")
    (os.link if linked else os.rename)(parked, bench.root / "sub" / parked.name)
    bench.append(f"sub/{parked.name}", "late\n")
    for _ in range(3):
        scan(bench.store)
    assert bench.texts() == bench.live_texts_on_disk() == {"sub/a.md": "two\nlate\n"}
    assert (bench.leftovers(), bench.findings()) == ([], [])


def test_the_watcher_skips_only_an_unchanged_file_that_it_will_come_back_to(bench, monkeypatch):
    monkeypatch.setattr("memory.ledger.worktree.scan.GRACE_MS", 10**9)
    store, replaced = bench.store, {"same.md", "edited.md", "removed.md", "pending.md"}

    def write(paths, text):
        write_batch(store.main, [ChangeRequest("put", path, text) for path in paths], by=OPERATOR)

    write(replaced, b"one")
    write({*replaced, "new.md"}, b"two")
    bench.save("edited.md", bench.on_disk("edited.md").replace(b"two", b"owt", 1))
    (bench.root / "removed.md").unlink()
    queries.mark_pending(store.main, ["pending.md"])
    paths = {*replaced, "new.md", "unknown.md"}
    assert paths - without_own_writes(store, paths) == {"same.md"}
    assert "same.md" in unfinished_paths(store)
    monkeypatch.setattr("memory.ledger.worktree.scan.GRACE_MS", 0)
    assert without_own_writes(store, paths) == paths
