"""Folder sync after a version was redacted, and while the store is archived."""

from tests.support.api import ok
from tests.support.machines import Machine


def test_a_folder_that_has_the_redacted_version_gets_the_current_text(bench, network, tmp_path):
    machine, leaked = Machine(tmp_path, bench), bench.put("a.md", "The door code is zq7secret.\n")
    machine.sync()
    bench.put("a.md", "Ask Ada.\n")
    ok(bench.post("/redactions", path="a.md", data_version=leaked, reason="A leak"))
    machine.sync()
    assert machine.texts() == bench.texts() == {"a.md": "Ask Ada.\n"}
    assert not machine.has_anywhere("zq7secret")


def test_an_edit_stays_on_its_machine_until_the_store_is_unarchived(bench, network, tmp_path):
    machine = Machine(tmp_path, bench)
    bench.put("a.md", "old")
    machine.sync()
    ok(bench.post("/archive", archived=True))
    machine.save("a.md", "new")
    assert "is archived" in str(machine.run("sync", machine.folder))
    assert (bench.read("a.md"), machine.texts()) == ("old", {"a.md": "new"})
    ok(bench.post("/archive", archived=False))
    machine.sync()
    assert bench.read("a.md") == "new"
