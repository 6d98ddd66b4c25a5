from unittest.mock import ANY

import pytest

from tests.support.api import delete, ok, put, refusal, rename
from tests.support.files import tree


@pytest.fixture
def story(either_bench):
    bench = either_bench
    then = bench.commit(
        put("n/edit.md", "old"), put("n/gone.md", "gone"), put("move.md", "move"), put("same.md", "same")
    )
    bench.commit(put("n/edit.md", "new"), delete("n/gone.md"), rename("move.md", "moved.md"), put("n/new.md", "new"))
    return bench, then


def test_a_dry_run_shows_the_plan_that_then_runs(story):
    bench, then = story
    head, files, present = bench.head(), tree(bench.root), bench.texts()
    preview = bench.restore(then, dry_run=True)
    assert [(change["op"], change["path"], change["to"]) for change in preview["changes"]] == [
        ("rename", "moved.md", "move.md"),
        ("put", "n/edit.md", None),
        ("put", "n/gone.md", None),
        ("delete", "n/new.md", None),
    ]
    assert (preview["data_version"], bench.head(), tree(bench.root)) == (head, head, files)
    done = bench.restore(then, expected_head=head)
    assert done["changes"] == preview["changes"]
    assert bench.texts() == bench.texts(then) == bench.live_texts_on_disk()
    assert bench.restore(then) == done | {"changes": [], "skipped": [], "warnings": [], "plan": ANY}
    bench.restore(head)
    assert bench.texts() == present == bench.live_texts_on_disk()


def test_a_restore_keeps_to_its_paths_or_prefix(story):
    bench, then = story
    bench.restore(then, paths=["move.md"])
    assert bench.texts() == {"move.md": "move", "n/edit.md": "new", "n/new.md": "new", "same.md": "same"}
    bench.put("same.md", "later")
    bench.restore(then, prefix="n/")
    assert bench.texts() == {"move.md": "move", "n/edit.md": "old", "n/gone.md": "gone", "same.md": "later"}


def test_a_stale_preview_changes_nothing(story):
    bench, then = story
    previewed = bench.restore(then, dry_run=True)["data_version"]
    bench.save("n/edit.md", "not yet recorded")
    stale = bench.post("/restores", data_version=then, reason="r", expected_head=previewed)
    assert (refusal(stale), bench.read("n/edit.md")) == ((409, "stale_head"), "not yet recorded")


def test_a_memory_moves_back_only_to_a_free_path(story):
    bench, then = story
    bench.put("move.md", "newcomer")
    assert refusal(bench.post("/restores", data_version=then, reason="r", paths=["moved.md"])) == (409, "conflict")
    head = bench.head()
    bench.restore(then, paths=["move.md"])
    assert (bench.read("move.md"), bench.read("moved.md")) == ("move", "not_found")
    bench.restore(head)
    assert (bench.read("move.md"), bench.read("moved.md")) == ("newcomer", "move")
    assert bench.texts() == bench.live_texts_on_disk()


def test_the_reason_is_kept(story):
    bench, then = story
    ok(bench.post("/restores", data_version=then, reason="误删", paths=["n/gone.md"]))
    assert [bench.history("n/gone.md")[0][key] for key in ("actor", "message")] == ["tester", "误删"]
