import shutil
import subprocess

import pytest

from memory.ledger.stores import configure_store
from memory.ledger.worktree.scan import scan
from memory.operations.base import execute
from memory.stores.lost_directory import RewriteDirectory
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.bench import OPERATOR
from tests.support.files import tree

LONG = "A fact worth keeping.\n" * 20


def kinds(bench):
    return [(alert["kind"], alert["count"]) for alert in bench.alerts()]


def restore(bench, **more):
    [alert] = bench.alerts()
    return ok(bench.post(f"/alerts/{alert['id']}/restore", reason="undo", **more))


def test_a_slow_clean_up_is_one_alert_whose_restore_spares_later_work(either_bench):
    bench = either_bench
    bench.commit(*(put(f"{number}.md", "old") for number in range(60)))
    for first, last in [(0, 4), (4, 12), (12, 23)]:
        assert len(bench.alerts()) == (first >= 10)
        bench.put(f"{first}.md", "edited just before")
        for number in range(first, last):
            (bench.root / f"{number}.md").unlink()
        bench.scan()
    expected = {"0.md": "edited just before", "12.md": "edited just before", "1.md": "written again", "30.md": "later"}
    bench.commit(put("1.md", "written again"), put("30.md", "later"))
    assert (kinds(bench), bench.status()["alerts"]) == ([("mass_delete", 23)], 1)
    assert len(restore(bench, dry_run=True)["changes"]) == len(restore(bench)["changes"]) == 22
    assert (len(bench.live_texts_on_disk()), {path: bench.read(path) for path in expected}) == (60, expected)
    assert (bench.alerts(), len(bench.alerts(closed=True))) == ([], 1)
    assert bench.all("/audit")[0]["action"] == "alert.close"


def test_a_memory_that_was_deleted_twice_comes_back_with_its_last_text(bench):
    bench.commit(*(put(f"{name}.md", "old") for name in "abc"))
    bench.commit(*(delete(f"{name}.md") for name in "abc"))
    bench.put("a.md", "new")
    bench.commit(delete("a.md"))
    assert [(alert["count"], alert["paths"]) for alert in bench.alerts()] == [(3, ["a.md", "b.md", "c.md"])]
    restore(bench)
    assert bench.texts() == {"a.md": "new", "b.md": "old", "c.md": "old"}


def test_a_few_deletes_are_an_alert_only_in_a_small_store(make_bench):
    for files, expected in [(20, []), (5, [("mass_delete", 3)])]:
        bench = make_bench()
        bench.commit(*(put(f"{number}.md", "x") for number in range(files)))
        bench.commit(*(delete(f"{number}.md") for number in range(3)))
        assert kinds(bench) == expected


def test_a_path_that_was_taken_meanwhile_does_not_stop_the_rest(bench):
    bench.commit(*(put(f"{name}.md", name) for name in "abcd"))
    bench.commit(*(delete(f"{name}.md") for name in "abc"))
    bench.commit(rename("d.md", "a.md"))
    assert [skipped["path"] for skipped in restore(bench)["skipped"]] == ["a.md"]
    assert bench.texts() == {"a.md": "d", "b.md": "b", "c.md": "c"}


def test_losing_most_of_a_text(either_bench):
    bench = either_bench
    bench.commit(put("a.md", LONG), put("trimmed.md", LONG), put("short.md", "a short note"))
    for path, text in [("a.md", "summary"), ("trimmed.md", LONG[:300]), ("short.md", "")]:
        bench.save(path, text)
    bench.scan()
    assert [(alert["kind"], alert["paths"]) for alert in bench.alerts()] == [("text_loss", ["a.md"])]
    restore(bench)
    assert (bench.read("a.md"), bench.read("short.md"), bench.alerts()) == (LONG, "", [])


def test_overwriting_a_newer_version(bench):
    bench.put("a.md", "one")
    old_copy = bench.on_disk("a.md")
    bench.put("a.md", "two")
    bench.save("a.md", old_copy)
    bench.scan()
    assert kinds(bench) == [("overwritten", 1)]
    restore(bench)
    assert bench.past_texts("a.md") == ["one", "two", "one", "two"]


def test_sed_over_the_directory_revives_nothing_and_raises_an_alert(bench):
    bench.commit(put("a.md", "colour"), put("b.md", "colour"))
    bench.commit(delete("a.md"))
    subprocess.run(["sed", "-i.bak", "s/colour/color/", "a.md", "b.md"], cwd=bench.root, check=True)
    bench.scan()
    assert (bench.texts(), kinds(bench)) == ({"b.md": "color"}, [("edited_while_deleted", 1)])
    [alert] = bench.alerts()
    assert refusal(bench.post(f"/alerts/{alert['id']}/restore", reason="r"))[0] == 409
    ok(bench.post(f"/alerts/{alert['id']}/dismiss"))
    assert (bench.alerts(), refusal(bench.post("/alerts/99999/dismiss"))[0]) == ([], 404)


def test_a_confined_token_sees_and_restores_only_its_part(bench):
    bench.commit(put("mine/a.md", LONG), put("theirs/a.md", LONG), put("theirs/b.md", LONG))
    bench.commit(put("mine/a.md", ""), put("theirs/a.md", ""))
    bench.put("theirs/b.md", "")
    confined = bench.as_role("owner", prefix="mine")
    assert [(alert["count"], alert["paths"]) for alert in confined.alerts()] == [(1, ["mine/a.md"])]
    assert refusal(confined.post(f"/alerts/{confined.alerts()[0]['id']}/dismiss"))[0] == 403
    assert "theirs" not in str(restore(confined))
    assert (bench.read("mine/a.md"), bench.read("theirs/a.md"), len(bench.alerts())) == (LONG, "", 2)


@pytest.fixture(params=["missing", "replaced"])
def lost(request, either_bench):
    bench = either_bench
    bench.commit(put("a.md", "a"), put("sub/b.md", "b"), put("gone.md", "gone"))
    head = bench.commit(delete("gone.md"))
    files = tree(bench.root)
    shutil.rmtree(bench.root)
    if request.param == "replaced":
        bench.root.mkdir()
    assert (
        refusal(bench.post("/scan"))
        == refusal(bench.post("/batches", changes=[put("c.md", "c")]))
        == (503, "unavailable")
    )
    assert (bench.status()["watcher"], bench.head(), kinds(bench)) == ("root_missing", head, [("root_missing", 0)])
    assert bench.texts() == {"a.md": "a", "sub/b.md": "b"}
    return bench, head, files


def test_a_lost_directory_is_written_again_byte_for_byte(lost):
    bench, head, files = lost
    assert ok(bench.post("/directory", action="rewrite", dry_run=True))["paths"] == sorted(files)
    ok(bench.post("/directory", action="rewrite"))
    assert (tree(bench.root), bench.scan(), bench.alerts(), bench.findings()) == (files, head, [], [])


def test_deletes_are_recorded_only_when_an_owner_confirms_the_loss(lost):
    bench, head, _ = lost
    ok(bench.post("/directory", action="confirm_loss"))
    assert (bench.texts(), bench.read("a.md", head), kinds(bench)) == ({}, "a", [("mass_delete", 3)])
    assert refusal(bench.post("/directory", action="confirm_loss"))[0] == 409


def test_fresh_files_in_the_new_directory_confirm_nothing(make_bench):
    bench = make_bench({f"{name}.md": "old" for name in "abc"}, mode="observe")
    shutil.rmtree(bench.root)
    for path in ("a.md", "b.md"):
        bench.save(path, "fresh")
    assert (bench.post("/scan").status_code, kinds(bench)) == (503, [("root_missing", 0)])
    ok(bench.post("/directory", action="rewrite"))
    bench.scan()
    assert bench.texts() == bench.live_texts_on_disk() == {"a.md": "fresh", "b.md": "fresh", "c.md": "old"}


def test_a_process_that_has_not_heard_of_a_move_does_not_record_the_old_directory(bench, tmp_path):
    bench.put("a.md", "a")
    unaware = bench.store
    scan(unaware)
    execute(RewriteDirectory(configure_store(bench.store, by=OPERATOR, root=tmp_path)), by=OPERATOR)
    head = bench.put("new.md", "only in the new one")
    bench.save("a.md", "only in the old one")
    assert (scan(unaware), bench.findings()) == (head, [])


def test_a_directory_that_comes_back_ends_the_alert(lost):
    bench, head, files = lost
    for path, content in files.items():
        bench.save(path, content)
    assert (bench.scan(), bench.alerts()) == (head, [])
