"""Each gets the documented error, and changes nothing."""

import os

import pytest

from memory.core.limits import LIMITS
from tests.support.api import delete, put, refusal, rename
from tests.support.files import tree

INVALID, LIMIT = (422, "invalid_input"), (413, "limit_exceeded")


@pytest.fixture
def bench(make_bench):
    bench = make_bench()
    bench.commit(put("a.md", "a"), put("dir.md/b.md", "b"))
    before = bench.head(), tree(bench.root), len(bench.all("/audit"))
    yield bench
    assert (bench.head(), tree(bench.root), len(bench.all("/audit"))) == before


def test_bad_paths(bench):
    invalid = ["", "../x.md", "a/../x.md", "/etc/x.md", "a//x.md", "./x.md", "x.md/", "a\\x.md", "x\0.md", "x\n.md"]
    too_large = ["a/" * 33 + "x.md", ("b" * 200 + "/") * 6 + "x.md"]
    for expected, paths in [(INVALID, [*invalid, "x" * 300 + ".md"]), (LIMIT, too_large)]:
        for path in paths:
            for change in (put(path, "x"), delete(path), rename("a.md", path)):
                assert refusal(bench.post("/batches", changes=[put("fine.md", "x"), change])) == expected, change
            for route in ("/memory", "/raw", "/history"):
                assert refusal(bench.get(route, path=path)) == expected, path
            assert refusal(bench.post("/restores", data_version=1, reason="r", paths=[path])) == expected, path


def test_bad_batches(bench):
    for changes, expected in [
        ([put("x.md", "1"), put("x.md", "2")], INVALID),
        ([rename("a.md", "x.md"), put("a.md", "2")], INVALID),
        ([{"op": "put", "path": "x.md"}], INVALID),
        ([{"op": "append", "path": "x.md", "text": ""}], INVALID),
        ([put("x.md", 7)], INVALID),
        ([put("a.md", "x", expected_sha="misspelt")], INVALID),
        ([put("x.md", "1"), delete("missing.md")], (404, "not_found")),
        ([rename("missing.md", "x.md")], (404, "not_found")),
        ([put("a.md/x.md", "x")], (409, "conflict")),
        ([put("dir.md", "x")], (409, "conflict")),
        ([put("x.md", "x"), put("x.md/y.md", "y")], (409, "conflict")),
        ([put("x.md", "x" * (LIMITS.text_bytes + 1))], LIMIT),
        ([put(f"{number}.md", "") for number in range(LIMITS.changes + 1)], LIMIT),
    ]:
        assert refusal(bench.post("/batches", changes=changes)) == expected, changes[0]["path"]
    assert refusal(bench.post("/batches", changes=[put("x.md", "x")], message="\0")) == INVALID


def test_bad_bodies(bench, settings):
    def send(route, body):
        headers = bench.headers | {"Content-Type": "application/json"}
        return refusal(bench.http.post(bench.base + route, content=body, headers=headers))

    surrogate = b'{"changes": [{"op": "put", "path": "x.md", "text": "\\ud800"}]}'
    for body in (b"", b"{", b"[]", b"null", b"\xff", b"[" * 100_000, surrogate):
        assert send("/batches", body) == send("/restores", body) == INVALID, body[:20]
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 100
    assert send("/batches", b" " * 101) == LIMIT


def test_bad_parameters(bench):
    for query in [
        {"data_version": "abc"},
        {"data_version": -1},
        {"data_version": 1.5},
        {"at": "yesterday"},
        {"at": "2026-01-01", "data_version": 1},
        {"limit": 0},
        {"limit": 1001},
        {"cursor": "nonsense"},
        {"prefix": "\0"},
        {"include_legacy": "maybe"},
    ]:
        assert refusal(bench.get("/memories", **query)) == refusal(bench.get("/search", q="a", **query)) == INVALID, (
            query
        )
    for query in [{}, {"q": " "}, {"q": "\0"}, {"q": "a", "mode": "magic"}]:
        assert refusal(bench.get("/search", **query)) == INVALID, query
    assert refusal(bench.get("/search", q="a" * 4001)) == LIMIT


def test_bad_restores(bench):
    for body in [
        {"reason": " "},
        {"paths": []},
        {"paths": ["a.md"], "prefix": "a"},
        {"data_version": "1"},
        {"prefix": "../"},
    ]:
        assert refusal(bench.post("/restores", **{"data_version": 1, "reason": "r", **body})) == INVALID, body
    assert refusal(bench.post("/restores", data_version=1, reason="r", paths=["no.md"])) == (404, "not_found")


def test_unknown_stores_routes_and_methods(bench):
    for route in ("stores/nope/status", "stores/%00/status", "nope", f"stores/{bench.name}/batches/5"):
        assert refusal(bench.http.get(f"/api/v1/{route}", headers=bench.headers)) == (404, "not_found")
    assert refusal(bench.get("/scan")) == (405, "method_not_allowed")


def test_links_and_pipes_are_never_followed(make_bench, tmp_path):
    bench = make_bench()
    (tmp_path / "secret.md").write_text("secret")
    (bench.root / "out").symlink_to(tmp_path)
    (bench.root / "link.md").symlink_to(tmp_path / "secret.md")
    os.mkfifo(bench.root / "pipe.md")
    bench.scan()
    assert (bench.listing(), set(bench.problems())) == ({}, {"out/", "link.md", "pipe.md"})
    for path in ("out/secret.md", "out/new/x.md", "link.md", "pipe.md"):
        assert refusal(bench.post("/batches", changes=[put(path, "x")])) == INVALID
    assert tree(tmp_path) == {"secret.md": b"secret"}
    (bench.root / "pipe.md").unlink()
    bench.scan()
    assert set(bench.problems()) == {"out/", "link.md"}


def test_a_misplaced_or_misspelt_query_parameter_is_refused(bench):
    def post(address, **body):
        return bench.http.post(bench.base + address, json=body, headers=bench.headers)

    for response, name in (
        (post("/forget?dry_run=true", paths=["a.md"], reason="r"), "dry_run"),
        (post("/batches?brnach=try", changes=[put("a.md", "three")]), "brnach"),
        (bench.get("/memory", path="a.md", version=1), "version"),
    ):
        assert (response.status_code, f"no query parameter '{name}'" in response.json()["detail"]) == (422, True)
