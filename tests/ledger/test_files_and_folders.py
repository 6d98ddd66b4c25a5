"""Undoing a change by which a file and a folder have traded a name."""

import shutil

import pytest

from memory.ledger.worktree import lock
from tests.support.api import delete, ok, put, refusal, rename

FILE, FOLDER = {"f/a.md": "the file"}, {"f/a.md/x.md": "first inside", "f/a.md/deep/y.md": "second inside"}
both_ways = pytest.mark.parametrize(("before", "after"), [(FILE, FOLDER), (FOLDER, FILE)], ids=["file", "folder"])


def replace_on_disk(bench, before, after):
    """Returns the versions from before and after."""
    first = bench.commit(*(put(path, text) for path, text in before.items()))
    shutil.rmtree(bench.root / "f")
    for path, text in after.items():
        bench.save(path, text)
    return first, bench.scan()


def assert_holds(bench, texts):
    assert bench.texts() == texts
    assert bench.live_texts_on_disk() == texts
    assert bench.findings() == []


@both_ways
def test_a_restore_brings_it_back_and_can_be_undone(either_bench, before, after):
    first, second = replace_on_disk(either_bench, before, after)
    either_bench.restore(first)
    assert_holds(either_bench, before)
    either_bench.restore(second)
    assert_holds(either_bench, after)


@both_ways
def test_a_revert_brings_it_back(either_bench, before, after):
    _, second = replace_on_disk(either_bench, before, after)
    ok(either_bench.post("/reverts", data_version=second, reason="why"))
    assert_holds(either_bench, before)


@both_ways
def test_a_rollback_brings_it_back(either_bench, before, after):
    _, second = replace_on_disk(either_bench, before, after)
    ok(either_bench.post("/rollbacks", roots=[{"data_version": second}], reason="why"))
    assert_holds(either_bench, before)


@both_ways
def test_an_undelete_waits_until_nothing_live_is_in_the_way(either_bench, before, after):
    bench = either_bench
    replace_on_disk(bench, before, after)
    refused = bench.post("/restores", undelete=True, paths=list(before), dry_run=True)
    assert refusal(refused) == (409, "conflict")
    assert "a file and a folder" in refused.json()["detail"]
    bench.commit(*map(delete, after))
    ok(bench.post("/restores", undelete=True, paths=list(before), reason="why"))
    assert_holds(bench, before)


def test_a_memory_that_was_moved_into_a_folder_of_its_own_name_moves_back(either_bench):
    first = either_bench.put("a.md", "text")
    either_bench.commit(rename("a.md", "a.md/a.md"))
    assert_holds(either_bench, {"a.md/a.md": "text"})
    either_bench.restore(first)
    assert_holds(either_bench, {"a.md": "text"})


@pytest.mark.parametrize(("before", "stranger"), [(FILE, "f/a.md/photo.png"), ({"f/d/a.md": "a"}, "f/d")], ids=str)
def test_a_file_that_is_no_memory_stays_and_the_rest_is_restored(either_bench, before, stranger):
    bench = either_bench
    bench.put("other.md", "old")
    first, second = replace_on_disk(bench, before, {stranger: "not recorded"})
    bench.put("other.md", "new")
    [skipped] = bench.restore(first)["skipped"]
    assert stranger in skipped["detail"]
    assert bench.texts() == {"other.md": "old"}
    assert bench.on_disk(stranger) == b"not recorded"
    assert ok(bench.post("/reverts", data_version=second, reason="why"))["skipped"] == [skipped]
    assert stranger in bench.post("/rollbacks", roots=[{"data_version": second}], dry_run=True).text


@both_ways
def test_a_branch_is_not_given_both(bench, before, after):
    replace_on_disk(bench, before, after)
    answer = ok(bench.branch().post("/restores", undelete=True, reason="why"))
    assert {skipped["path"] for skipped in answer["skipped"]} == set(before)


@both_ways
def test_a_write_does_not_replace_a_live_memory_of_the_other_kind(either_bench, before, after):
    either_bench.commit(*(put(path, text) for path, text in before.items()))
    refused = either_bench.post("/batches", changes=[put(path, text) for path, text in after.items()])
    assert refusal(refused) == (409, "conflict")
    assert_holds(either_bench, before)


@both_ways
def test_a_restore_that_stopped_before_writing_the_files_is_finished_by_a_scan(
    either_bench, before, after, monkeypatch
):
    first, _ = replace_on_disk(either_bench, before, after)
    with monkeypatch.context() as stopped:
        stopped.setattr(lock, "write_pending", lambda *arguments: None)
        either_bench.restore(first)
    assert either_bench.live_texts_on_disk() == after
    either_bench.scan()
    assert_holds(either_bench, before)
