"""The watcher, with real events, in a real server."""

import shutil
import time

import pytest

from memory.text import versions
from tests.support.api import ok, put
from tests.support.files import write_file
from tests.support.processes import eventually


@pytest.mark.parametrize(("mode", "watch"), [("inline", "events"), ("observe", "events"), ("inline", "poll")])
def test_creates_edits_appends_moves_and_removals_are_recorded(make_home, tmp_path, mode, watch):
    write_file(tmp_path, "old.md", "legacy\n")
    api = make_home(PASTVIEW_WATCH=watch).serve(tmp_path, "--store", "s", "--mode", mode).api("s")
    assert api.status()["watcher"] == {"events": "watching", "poll": "polling"}[watch]
    write_file(tmp_path, "new/a.md", "one\n")
    eventually(lambda: api.read("new/a.md") == "one\n")
    write_file(tmp_path, "new/a.md", "two\n")
    eventually(lambda: api.read("new/a.md") == "two\n")
    with (tmp_path / "new/a.md").open("a") as file:
        file.write("three\n")
    eventually(lambda: api.read("new/a.md") == "two\nthree\n")
    (tmp_path / "new/a.md").rename(tmp_path / "b.md")
    eventually(lambda: api.read("b.md") == "two\nthree\n")
    (tmp_path / "b.md").unlink()
    eventually(lambda: api.read("b.md") == "deleted")
    assert api.ops("b.md") == ["delete", "update", "update", "update", "create"]
    write_file(tmp_path, "old.md", "upgraded\n")
    eventually(lambda: api.read("old.md") == "upgraded\n")
    assert api.past_texts("old.md") == ["legacy\n", "upgraded\n"]
    head = api.put("c.md", "through the API")
    assert api.scan() == head
    assert (b"VERSION_HISTORY" in (tmp_path / "old.md").read_bytes()) == (mode == "inline")


def test_the_ways_in_which_editors_save_are_one_update_each(home, tmp_path):
    api = home.serve(tmp_path, "--store", "s").api("s")
    api.commit(put("backup.md", "old"), put("atomic.md", "old"), put("slow.md", "old"))
    (tmp_path / "backup.md").rename(tmp_path / "backup.md~")
    write_file(tmp_path, "backup.md", "new")
    (tmp_path / "backup.md~").unlink()
    write_file(tmp_path, "atomic.md.tmp.1", "new")
    (tmp_path / "atomic.md.tmp.1").replace(tmp_path / "atomic.md")
    with (tmp_path / "slow.md").open("w") as file:
        time.sleep(0.1)
        file.write("new")
    eventually(lambda: set(api.texts().values()) == {"new"})
    assert [api.ops(path) for path in api.listing()] == [["update", "create"]] * 3


def test_folders_that_move_out_and_in(home, tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    api = home.serve(root).api("root")
    api.commit(*(put(f"out/{name}.md", name) for name in "abc"))
    shutil.move(root / "out", tmp_path / "out")
    eventually(lambda: api.listing() == {})
    write_file(tmp_path, "in/deep/d.md", "one")
    shutil.move(tmp_path / "in", root / "in")
    eventually(lambda: api.read("in/deep/d.md") == "one")
    write_file(root, "in/deep/d.md", "two")
    eventually(lambda: api.read("in/deep/d.md") == "two")
    assert (api.ops("out/a.md"), api.ops("in/deep/d.md")) == (["delete", "create"], ["update", "create"])


def test_what_happened_while_the_server_was_down_is_recorded_and_the_gap_is_marked(home, tmp_path):
    server = home.serve(tmp_path, "--store", "s")
    watched = server.api("s").commit(put("edited.md", "old"), put("removed.md", "old"))
    server.stop()
    write_file(tmp_path, "edited.md", "new")
    write_file(tmp_path, "added.md", "new")
    (tmp_path / "removed.md").unlink()
    gap = versions.to_iso(versions.now())
    api = home.serve().api("s")
    assert api.texts() == {"added.md": "new", "edited.md": "new"}
    queries = ({"data_version": watched}, {"at": gap}, {"data_version": api.head()}, {})
    assert [ok(api.get("/memories", **query))["view"]["partial"] for query in queries] == [False, True, False, False]


def test_a_running_watcher_follows_new_protection_and_lets_a_removed_store_go(home, tmp_path):
    server = home.serve(tmp_path, "--store", "s")
    api, process = server.api("s"), server.background()
    ok(api.post("/settings", protected_paths=["rules.md"]))

    def raises_an_alert():
        (tmp_path / "rules.md").write_text(str(time.time_ns()))
        return api.alerts()

    assert eventually(raises_an_alert, pause=0.5)[0]["kind"] == "protected_edit"
    threads = process.num_threads()
    home.run("store", "remove", "s", "--keep-files", "--yes")
    # The store's observer and its emitter.
    eventually(lambda: process.num_threads() <= threads - 2)
