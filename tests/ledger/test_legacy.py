from unittest.mock import ANY

import pytest

from memory.core.errors import VersionUnknown
from memory.text.format.file_history import read_file_at
from tests.support import base_format
from tests.support.api import delete, ok, put, rename
from tests.support.files import tree


@pytest.fixture
def bench(make_bench):
    return make_bench({"old.md": "from before\n"})


def test_a_legacy_file_is_readable_at_once_and_left_as_it_is(bench):
    assert ok(bench.get("/memory", path="old.md"))["data_version"] is None
    assert bench.found("before") == ["old.md"]
    assert bench.scan() == bench.head()
    assert tree(bench.root) == {"old.md": b"from before\n"}


def test_it_has_no_part_in_past_views_unless_asked_for(bench):
    head = bench.head()
    assert bench.read("old.md", head) == bench.read("old.md", head - 1) == "version_unknown"
    assert bench.read("old.md", head, include_legacy=True) == "from before\n"
    assert bench.read("old.md", head - 1, include_legacy=True) == "version_unknown"
    listing = ok(bench.get("/memories", data_version=head))
    assert (listing["items"], listing["legacy_omitted"]) == ([], 1)
    assert (bench.found("before", head), bench.found("before", head, include_legacy=True)) == ([], ["old.md"])


@pytest.mark.parametrize("writer", ["api", "outside"])
def test_the_first_write_upgrades_it_and_keeps_the_text_from_before(bench, writer):
    seen = bench.head()
    if writer == "api":
        upgraded = bench.put("old.md", "new\n")
    else:
        bench.save("old.md", "new\n")
        upgraded = bench.scan()
    assert [(item["op"], item["data_version"]) for item in bench.history("old.md")] == [
        ("update", upgraded),
        ("legacy", None),
    ]
    assert (bench.read("old.md", seen), bench.read("old.md", upgraded)) == ("version_unknown", "new\n")
    file = bench.parsed("old.md")
    assert [entry.op for entry in file.block.entries] == ["update"]
    assert read_file_at(file, seen, include_legacy=True) == b"from before\n"
    with pytest.raises(VersionUnknown):
        read_file_at(file, seen)
    bench.restore(seen, paths=["old.md"])
    assert bench.read("old.md") == "from before\n"


@pytest.mark.parametrize("change", [put("old.md", "x"), delete("old.md"), rename("old.md", "new.md")], ids=str)
def test_the_legacy_text_travels_with_a_copy(bench, make_bench, change):
    seen = bench.head()
    bench.commit(change)
    copy = make_bench(tree(bench.root))
    assert copy.read("old.md", seen) == "version_unknown"
    assert copy.read("old.md", seen, include_legacy=True) == "from before\n"


def test_upgrade_gives_every_legacy_file_a_version(bench):
    assert ok(bench.post("/upgrade", dry_run=True))["paths"] == ["old.md"]
    assert bench.status()["legacy"] == 1
    version = ok(bench.post("/upgrade"))["data_version"]
    assert bench.read("old.md", version) == base_format.read_at(bench.on_disk("old.md").decode(), version)
    assert (bench.status()["legacy"], bench.read("old.md", version - 1)) == (0, "version_unknown")
    assert ok(bench.post("/upgrade")) == {"paths": [], "data_version": version, "plan": ANY}


def test_a_file_that_appears_later_is_a_create(bench):
    bench.save("later.md", "x")
    assert (bench.read("later.md", bench.scan()), bench.ops("later.md")) == ("x", ["create"])


def test_an_observed_store_has_no_legacy_files(make_bench):
    bench = make_bench({"old.md": "x"}, mode="observe")
    assert (bench.read("old.md", bench.head()), bench.ops("old.md")) == ("x", ["create"])


@pytest.mark.parametrize("mode", ["inline", "observe"])
def test_a_restore_never_deletes_a_file_for_lack_of_a_version(make_bench, mode):
    bench = make_bench({"old.md": "x"}, mode=mode)
    bench.put("new.md", "y")
    result = bench.restore(1)
    assert [(change["op"], change["path"]) for change in result["changes"]] == [("delete", "new.md")]
    assert [skipped["path"] for skipped in result["skipped"]] == ["old.md"]
