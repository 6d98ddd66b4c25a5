import pytest

from memory.text import versions
from memory.text.encoding import sha256
from tests.support.api import delete, ok, put, rename

TEXT = '# 偏好\n\n<!-- MEMORY_FIELDS\n{"memory_type": "preferences"}\n-->'


def test_a_memory_has_text_body_and_fields(bench):
    version = bench.put("a.md", TEXT)
    found = ok(bench.get("/memory", path="a.md"))
    expected = {"path": "a.md", "data_version": version, "status": "active", "sha256": sha256(TEXT.encode())}
    expected |= {"text": TEXT, "body": "# 偏好", "fields": {"memory_type": "preferences"}}
    assert {key: found[key] for key in expected} == expected
    assert bench.raw("a.md") == TEXT.encode()


def test_a_time_or_a_number_above_the_head_becomes_a_committed_version(bench):
    first, second = bench.put("a.md", "one"), bench.put("a.md", "two")
    for query, version in [
        ({"at": versions.to_iso(second - 1)}, first),
        ({"at": versions.to_time(second).isoformat().replace("+", " ")}, second),
        ({"at": "2999-01-01"}, second),
        ({"data_version": 10**30}, second),
    ]:
        assert ok(bench.get("/memory", path="a.md", **query))["view"]["data_version"] == version
    assert bench.read("a.md", at="0001-01-01T00:00:00+08:00") == "not_found"


def test_a_cursor_pins_the_view(make_bench):
    bench = make_bench({"z-legacy.md": "x"})
    bench.commit(*(put(f"{name}.md", name) for name in "abc"))
    first = ok(bench.get("/memories", limit=2))
    bench.commit(delete("c.md"), put("d.md", "d"))
    rest = ok(bench.get("/memories", limit=2, cursor=first["next"]))
    assert ([item["path"] for item in rest["items"]], rest["next"]) == (["c.md", "z-legacy.md"], None)


def test_a_prefix_is_literal(bench):
    bench.commit(put("a_/1.md", ""), put("ab/1.md", ""), put("a%/1.md", ""))
    assert (list(bench.listing(prefix="a_")), list(bench.listing(prefix="a%"))) == (["a_/1.md"], ["a%/1.md"])


def test_a_timeline_pages_and_ends_at_the_view(bench):
    made = [bench.commit(put("a.md", str(number)), message=f"m{number}") for number in range(5)]
    items = bench.history("a.md", limit=2, data_version=made[3])
    assert [(item["data_version"], item["message"]) for item in items] == [(made[n], f"m{n}") for n in (3, 2, 1, 0)]


def test_batches_are_listed_with_their_parents_and_changes(bench):
    scan = bench.head()
    first = bench.commit(put("a.md", "1\n2\n"), put("b.md", "b"))
    second = bench.commit(rename("a.md", "c.md"))
    listed = [(b["data_version"], b["parent_version"], b["change_count"]) for b in bench.all("/batches", limit=2)]
    assert listed == [(second, first, 1), (first, scan, 2), (scan, None, 0)]
    assert [(i["path"], i["lines_added"]) for i in bench.all(f"/batches/{first}", limit=1)] == [
        ("a.md", 2),
        ("b.md", 1),
    ]


def test_any_two_versions_can_be_compared_across_a_rename(bench):
    old = bench.put("a.md", "same\nold\n")
    bench.commit(rename("a.md", "b.md"))
    new = bench.put("b.md", "same\nnew\n")
    [hunk] = ok(bench.get("/diff", path="b.md", old=old, new=new))["hunks"]
    assert [(row["kind"], row["text"]) for row in hunk] == [
        ("same", "same\n"),
        ("removed", "old\n"),
        ("added", "new\n"),
    ]


@pytest.mark.parametrize("name", ["记忆 一.md", "[a]+#%?：.md", "a~b.md", "cafe\u0301.md", "%2e%2e.md", "a&b=c.md"])
def test_unusual_names_work(bench, name):
    bench.commit(put(f"dir {name}/{name}", "one"), put(f"DIR {name}/{name}", "two"))
    assert bench.texts() == bench.live_texts_on_disk() == {f"dir {name}/{name}": "one", f"DIR {name}/{name}": "two"}


def test_the_api_documents_itself_without_a_cdn(bench):
    document = ok(bench.http.get("/api/v1/openapi.json"))
    routes = {route.removeprefix("/api/v1/stores/{store}") for route in document["paths"]}
    assert {
        "/status",
        "/scan",
        "/memories",
        "/memory",
        "/raw",
        "/history",
        "/search",
        "/batches",
        "/restores",
    } <= routes
    page = bench.http.get("/api/v1/docs")
    assert page.status_code == 200
    assert "https://" not in page.text
