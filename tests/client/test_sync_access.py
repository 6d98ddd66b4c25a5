"""What a restricted token can sync."""

from memory.access.models import Token
from tests.support.api import ok, put, rename


def test_a_prefix_token_gets_its_folder_and_nothing_else(bench, make_machine, network):
    bench.commit(put("users/ada/a.md", "a"), put("users/ada/b.md", "b"), put("users/bob/a.md", "bob's"))
    ada = make_machine("ada", prefix="users/ada/")
    ada.save("new.md", "new")
    ada.sync()
    assert bench.read("users/ada/new.md") == "new"
    bench.commit(rename("users/ada/b.md", "users/bob/b.md"), put("users/bob/c.md", "c"))
    ada.sync()
    assert ada.texts() == {"a.md": "a", "new.md": "new"}
    assert "add --start-over" in ada.failed_sync("--prefix", "users/bob")
    assert "can read nothing" in ada.failed_sync("--prefix", "users/bob", "--start-over")
    asked = ok(
        bench.as_role("agent", prefix="users/ada/").post(
            "/folder-sync", machine="m", prefix="", wanted=["users/bob/a.md"]
        )
    )
    assert {file["path"] for file in asked["files"] if file["sha256"]} == {"users/ada/a.md", "users/ada/new.md"}


def test_a_token_that_reads_one_folder_and_writes_another_syncs_both(bench, make_machine):
    bench.commit(put("shared/a.md", "a"), put("users/ada/b.md", "b"), put("users/bob/c.md", "c"))
    ada = make_machine("ada", read_prefixes=["shared/"], write_prefixes=["users/ada/"])
    ada.sync()
    assert ada.texts() == {"shared/a.md": "a", "users/ada/b.md": "b"}
    ada.save("shared/a.md", "changed")
    ada.save("users/ada/b.md", "changed")
    ada.sync()
    assert (bench.read("shared/a.md"), bench.read("users/ada/b.md")) == ("a", "changed")
    assert "Refused: shared/a.md" in ada.status()


def test_a_restricted_token_is_not_told_which_paths_are_excluded(bench):
    ok(bench.post("/settings", excludes=["node_modules", "users/bob/private"]))
    answers = [ok(api.post("/folder-sync", machine="m")) for api in (bench, bench.as_role("agent", prefix="users/ada"))]
    assert [answer["rules"]["excludes"] for answer in answers] == [
        ["node_modules", "users/bob/private"],
        ["node_modules"],
    ]


def test_a_viewer_receives_and_its_edits_are_refused(bench, make_machine):
    bench.put("d/a.md", "a")
    viewer = make_machine("viewer", "viewer")
    viewer.sync("--prefix", "d")
    viewer.save("a.md", "changed")
    assert "may not write" in viewer.sync()
    assert (viewer.texts(), bench.texts()) == ({"a.md": "changed"}, {"d/a.md": "a"})


def test_a_token_for_a_branch_syncs_that_branch(bench, make_machine):
    bench.put("a.md", "a\n")
    branch = bench.branch("mine")
    machine = make_machine("m", branch_id=bench.store.branches.get(name="mine").id)
    machine.sync()
    machine.append("a.md", "b\n")
    machine.sync(), machine.sync()
    assert (branch.texts(), bench.texts()) == ({"a.md": "a\nb\n"}, {"a.md": "a\n"})


def test_an_edit_does_not_follow_a_memory_out_of_the_tokens_folder(bench, make_machine):
    bench.commit(put("ada/a.md", "a\n"), put("ada/keep.md", "k"))
    ada = make_machine("ada", prefix="ada/")
    ada.sync()
    bench.commit(rename("ada/a.md", "bob/hidden.md"))
    bench.put("bob/hidden.md", "private\na\n")
    ada.append("a.md", "mine\n")
    output = ada.sync() + ada.sync()
    assert bench.read("bob/hidden.md") == "private\na\n"
    assert "hidden" not in output
    assert not ada.has_anywhere("private")
    assert ada.texts()["a.md"] == "a\nmine\n"


def test_a_folder_follows_a_change_in_what_its_token_may_read(bench, make_machine):
    bench.commit(put("ada/a.md", "a"), put("old/b.md", "b"), put("old/edited.md", "e"), put("new/c.md", "c"))
    ada = make_machine("ada", read_prefixes=["old/"], write_prefixes=["ada/"])
    ada.sync()
    ada.save("old/edited.md", "mine")
    Token.objects.filter(name="agent").update(read_prefixes=["new/"])
    ada.sync()
    assert ada.texts() == {"ada/a.md": "a", "old/edited.md": "mine", "new/c.md": "c"}
    assert bench.read("old/b.md") == "b"
