import json
from pathlib import Path
from unittest.mock import Mock

import pytest
from django.db.backends.signals import connection_created

from memory.stores.importers import first_scan
from memory.text import versions
from tests.support import base_format
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.files import tree

DATA = Path(__file__).parents[1] / "data"


@pytest.mark.parametrize("mode", ["inline", "observe"])
def test_the_base_format_sample_is_imported_under_its_own_versions(make_bench, mode):
    files = {"a.md": (DATA / "base-format.md").read_bytes()}
    bench = make_bench(files, mode=mode)
    for case in json.loads((DATA / "base-format.expected.json").read_text()):
        assert bench.read("a.md", case["data_version"]) == case.get("text", case.get("error"))
    assert bench.ops("a.md") == ["update", "delete", "update", "create"]
    assert bench.scan() > 1770001800000
    assert tree(bench.root) == files
    assert ok(bench.get("/memories", data_version=1770000000000))["view"]["partial"]
    assert not ok(bench.get("/memories", data_version=bench.head()))["view"]["partial"]


def test_a_copied_directory_brings_its_past_along(bench, make_bench):
    made = [
        bench.commit(put("a.md", "a1"), put("b.md", "b1"), put("c.md", "c1")),
        bench.commit(rename("a.md", "sub/d.md"), put("b.md", "b2"), delete("c.md")),
        bench.put("a.md", "another a"),
        bench.commit(rename("b.md", "c.md")),
    ]
    made.append(bench.restore(made[0])["data_version"])
    bench.commit(put("new.md", "x"), delete("b.md"))
    copy = make_bench(tree(bench.root))
    for version in made:
        # The second a.md lost its file when the first one moved back.
        expected = {path: text for path, text in bench.texts(version).items() if text != "another a"}
        assert copy.texts(version) == expected
        paths = [item["path"] for item in copy.all("/memories", data_version=version, deleted=True)]
        assert len(paths) == len(set(paths))
    assert (copy.texts(), copy.problems()) == (bench.texts(), {})
    assert ok(copy.get("/memory", path="a.md"))["id"] == ok(bench.get("/memory", path="a.md"))["id"]


@pytest.mark.parametrize("limit", ["_FILES_AT_ONCE", "_BYTES_AT_ONCE"])
def test_a_scan_in_several_groups_imports_the_same_on_one_connection(bench, make_bench, monkeypatch, limit):
    made = [
        bench.commit(put("a.md", "a1"), put("b.md", "b1"), put("c.md", "c1")),
        bench.commit(rename("a.md", "z.md"), put("b.md", "b2"), delete("c.md")),
    ]
    monkeypatch.setattr(first_scan, limit, 1)
    opened = Mock()
    connection_created.connect(opened)
    try:
        copy = make_bench(tree(bench.root) | {"plain.md": "no history"})
    finally:
        connection_created.disconnect(opened)
    assert not opened.called
    assert [copy.texts(version) for version in made] == [bench.texts(version) for version in made]
    assert (copy.texts(), copy.problems()) == (bench.texts() | {"plain.md": "no history"}, {})


def test_a_range_that_the_block_no_longer_reaches_is_pruned(make_bench):
    bench = make_bench({"a.md": base_format.with_history(*map(str, range(102)))})
    assert refusal(bench.get("/memory", path="a.md", data_version=2999)) == (410, "pruned")
    assert bench.read("a.md", 3000) == "2"
    assert bench.restore(2999)["changes"] == []


def test_a_known_version_without_entries_is_visible_from_then_on(make_bench):
    bench = make_bench({"a.md": base_format.join("x", {"updated_at": "1970-01-01T00:00:05Z"})})
    assert (bench.read("a.md", 4999), bench.read("a.md", 5000)) == ("not_found", "x")


def test_of_two_files_with_one_id_the_first_keeps_it(bench, make_bench):
    version = bench.put("a.md", "x")
    copy = make_bench({"a.md": bench.on_disk("a.md"), "b.md": bench.on_disk("a.md")})
    assert (copy.texts(version), copy.texts(copy.head())) == ({"a.md": "x"}, {"a.md": "x", "b.md": "x"})
    assert "same id" in copy.problems()["b.md"]


def test_of_two_files_that_claim_one_former_path_the_first_keeps_it(bench, make_bench):
    version = bench.put("a.md", "moved")
    bench.commit(rename("a.md", "z.md"))
    copy = make_bench({"a.md": base_format.with_history("stayed"), "z.md": bench.on_disk("z.md")})
    assert (copy.texts(version), copy.read("z.md")) == ({"a.md": "stayed"}, "moved")
    assert list(copy.problems()) == ["z.md"]


def test_a_version_far_in_the_future_never_moves_the_clock(make_bench):
    soon, far = versions.now() + 3_600_000, versions.now() + 10 * 86_400_000
    bench = make_bench(
        {name: base_format.with_history("x", start=v) for name, v in [("soon.md", soon), ("far.md", far)]}
    )
    assert soon < bench.head() < bench.put("a.md", "a") < far
    assert (bench.read("far.md"), list(bench.problems())) == ("x", ["far.md"])


def test_history_is_imported_as_far_as_it_can_be_trusted(bench, make_bench):
    made = [bench.put("a.md", text) for text in ("one apple", "two pears", "three plums")]
    copy = make_bench({"a.md": bench.on_disk("a.md").replace(b"one appl", b"one mapl")})
    assert [copy.read("a.md", version) for version in made] == ["pruned", "two pears", "three plums"]
    assert "can't be rebuilt" in copy.problems()["a.md"]


def test_text_appended_to_a_copy_is_a_new_revision(bench, make_bench):
    version = bench.put("a.md", "one\n")
    copy = make_bench({"a.md": bench.on_disk("a.md") + b"two\n"})
    assert (copy.read("a.md", version), copy.read("a.md")) == ("one\n", "one\ntwo\n")
    copy.scan()
    assert copy.parsed("a.md").block_text == b"one\ntwo\n"


@pytest.mark.parametrize(("start", "line_end"), [(b"", b"\r\n"), (b"\xef\xbb\xbf", b"\n"), (b"", b"\r")])
def test_a_copy_with_other_line_ends_or_a_bom_keeps_its_past(bench, make_bench, start, line_end):
    text = '---\na: 1\n---\ntwo\n\n<!-- MEMORY_FIELDS\n{"b": 2}\n-->'
    made = [bench.put("a.md", "one\n"), bench.put("a.md", text)]
    copy = make_bench({"a.md": start + bench.on_disk("a.md").replace(b"\n", line_end)})
    assert [copy.read("a.md", version) for version in made] == ["one\n", text]
    assert copy.raw("a.md") == start + text.encode().replace(b"\n", line_end)
    assert ok(copy.get("/memory", path="a.md"))["fields"] == {"a": 1, "b": 2}


def test_unknown_keys_of_a_foreign_block_are_kept(make_bench):
    text, block = base_format.split(base_format.with_history("one"))
    block["versions"][0]["author"] = "planner"
    bench = make_bench({"a.md": base_format.join(text, {**block, "tenant": {"id": 7}})})
    bench.put("a.md", "two")
    written = base_format.split(bench.on_disk("a.md").decode())[1]
    assert (written["tenant"], written["versions"][1]["author"]) == ({"id": 7}, "planner")


def test_history_that_arrives_later_is_on_the_timeline_but_not_in_past_views(bench):
    before = bench.head()
    bench.save("a.md", base_format.with_history("one", "two", "three"))
    arrived = bench.scan()
    items = bench.history("a.md", limit=2)
    assert [(i["data_version"], i["carried"]) for i in items] == [
        (arrived, False),
        *((v, True) for v in (3000, 2000, 1000)),
    ]
    assert bench.read("a.md", 2000) == bench.read("a.md", before) == "not_found"
    assert bench.raw("a.md", carried=2000) == b"two"
    assert refusal(bench.get("/raw", path="a.md", carried=10**30))[0] == 422
    bench.put("a.md", "four")
    in_file = [base_format.read_at(bench.on_disk("a.md").decode(), version) for version in (999, 2000, arrived)]
    assert (in_file, bench.findings()) == (["not_found", "two", "three"], [])
