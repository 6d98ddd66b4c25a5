"""Reading many texts at once, and grep."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.tasks.reads import bulk_reads
from memory.text.line_pattern import LinePattern
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.forgetting import forget


def texts(api, **query):
    return {item["path"]: item["text"] for item in api.all("/texts", **query)}


def grep(api, q, **query):
    return [(item["path"], item["line"], item["text"]) for item in api.all("/grep", q=q, **query)]


def consumed(bench, task):
    return [(step["kind"], [item["path"] for item in step["items"]]) for step in bench.all(f"/tasks/{task}/steps")]


@given(st.text("aAb.é \r\n", max_size=30), st.text("aAb.é", max_size=2), st.booleans(), st.integers(0, 3))
def test_a_pattern_finds_what_a_loop_over_the_lines_does(text, source, ignore_case, after):
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
    for regex, pattern in [(False, source), (True, source), (True, f"^{source}$"), (True, f"{source}\\s*$")]:
        expression = re.compile(pattern if regex else re.escape(pattern), re.IGNORECASE * ignore_case)
        expected = [(number, line) for number, line in enumerate(lines, 1) if expression.search(line)]
        found = LinePattern(pattern, ignore_case=ignore_case, regex=regex).lines_in(text, after=after)
        assert list(found) == [match for match in expected if match[0] > after]


def test_texts_by_path_and_by_prefix_at_any_version(bench):
    first = bench.commit(put("d/a.md", "---\nk: v\n---\none"), put("d/b.md", "two"), put("é.md", "three"))
    branch = bench.branch()
    branch.commit(put("d/c.md", "new"), delete("d/a.md"))
    bench.commit(put("d/a.md", "changed"), delete("d/b.md"))
    assert texts(bench, path=["d/b.md", "e\u0301.md", "none.md", "d/a.md"]) == {"d/a.md": "changed", "é.md": "three"}
    assert texts(bench, data_version=first, limit=1) == bench.texts(first)
    assert bench.all("/texts", prefix="d/", data_version=first)[0]["fields"] == {"k": "v"}
    assert texts(branch, prefix="d/", limit=1) == {"d/b.md": "two", "d/c.md": "new"}
    assert grep(bench, "one", data_version=first) == [("d/a.md", 4, "one")]
    assert (grep(bench, "w"), grep(branch, "w")) == ([], [("d/b.md", 1, "two"), ("d/c.md", 1, "new")])


@pytest.mark.parametrize("limit", [1, 3, 1000])
@pytest.mark.parametrize("bound", [{"PAGE_BYTES": 5}, {"GREP_BYTES": 20}, {"CHUNK_MEMORIES": 2, "GREP_CHUNKS": 2}])
def test_pages_lose_and_repeat_nothing(bench, monkeypatch, bound, limit):
    for name, value in bound.items():
        monkeypatch.setattr(bulk_reads, name, value)
    files = {f"{number}:x.md": "no\n" + "yes\n" * (number % 3) for number in range(9)}
    bench.commit(*(put(path, files[path]) for path in list(files)[::2]))
    task = bench.start(writes="private")
    bench.commit(*(put(path, files[path]) for path in list(files)[1::2]), task=task)
    assert list(texts(bench, limit=limit, task=task).items()) == list(files.items())
    expected = [(path, 2 + line, "yes") for path in files for line in range(files[path].count("yes"))]
    assert grep(bench, "yes", limit=limit, task=task) == expected
    assert ok(bench.get("/grep", q="yes", limit=limit, task=task))["next"]


def test_a_cursor_pins_the_version(bench):
    bench.commit(put("a.md", "x"), put("b.md", "x"))
    cursors = {route: ok(bench.get(route, limit=1, q=q))["next"] for route, q in [("/texts", None), ("/grep", "x")]}
    bench.put("b.md", "changed")
    assert ok(bench.get("/texts", cursor=cursors["/texts"]))["items"][0]["text"] == "x"
    assert ok(bench.get("/grep", q="x", cursor=cursors["/grep"]))["items"] == [{"path": "b.md", "line": 1, "text": "x"}]
    assert refusal(bench.get("/grep", q="x", cursor=cursors["/texts"])) == (422, "invalid_input")


def test_a_task_sees_its_own_writes_and_records_what_it_got(bench):
    bench.commit(*(put(f"{name}.md", f"zebra {name}") for name in "abc"), put("other.md", "lion"))
    task = bench.start(writes="private")
    bench.put("late.md", "zebra")
    bench.commit(delete("a.md"), rename("b.md", "z.md"), put("own.md", "zebra\nzebra"), task=task)
    assert list(texts(bench, path=["a.md", "b.md", "c.md", "late.md", "z.md"], task=task)) == ["c.md", "z.md"]
    assert [path for path, _, _ in grep(bench, "zebra", task=task)] == ["c.md", "own.md", "own.md", "z.md"]
    assert consumed(bench, task)[1:] == [("read", ["c.md", "z.md"]), ("grep", ["c.md", "own.md", "z.md"])]


def test_a_token_stays_inside_its_prefix(bench):
    bench.commit(put("d/a.md", "zebra"), put("e/a.md", "zebra"))
    confined = bench.as_role("agent", prefix="d")
    for view in ({}, {"task": confined.start()}, {"branch": bench.branch().branch_query["branch"]}):
        assert (list(texts(confined, **view)), grep(confined, "z", **view)) == (["d/a.md"], [("d/a.md", 1, "zebra")])
        assert (texts(confined, prefix="e/", **view), grep(confined, "z", prefix="e/", **view)) == ({}, [])
        assert refusal(confined.get("/texts", path=["d/a.md", "e/none.md"], **view)) == (403, "forbidden")


def test_erased_texts_are_named_and_never_served(bench):
    first = bench.commit(*(put(f"{name}.md", f"zebra {name}") for name in ("forgotten", "kept", "pruned")))
    bench.put("pruned.md", "lion")
    ok(bench.post("/prune", keep=1, reason="space"))
    task = bench.start()
    assert len(grep(bench, "zebra", task=task, limit=1)) == 2
    forget(bench, paths=["forgotten.md"])
    for page in (ok(bench.get("/texts", data_version=first)), ok(bench.get("/grep", q="zebra", data_version=first))):
        assert [item["path"] for item in page["items"]] == ["kept.md"]
        assert page["erased"] == ["forgotten.md", "pruned.md"]
    assert re.findall('zebra[^"]*', bench.get(f"/tasks/{task}/steps").text) == ["zebra kept"]


def test_grep_is_literal_unless_asked_and_reads_any_encoding(make_bench):
    bench = make_bench(
        {"a.md": "\ufeffA.c\r\nabc\r\n", "b.md": ("用户喜欢靠窗的座位，不喜欢过道。\n" * 3).encode("gb18030")}
    )
    assert (grep(bench, "a.c"), grep(bench, "a.c", ignore_case=True)) == ([], [("a.md", 1, "A.c")])
    assert grep(bench, "^a.c$", regex=True) == [("a.md", 2, "abc")]
    assert [line for _, line, _ in grep(bench, "靠窗")] == [1, 2, 3]


def test_no_pattern_keeps_the_server_busy(bench):
    bench.put("a.md", "a" * 500_000 + "!")
    assert grep(bench, "^(a+)+$", regex=True) == []
    assert refusal(bench.get("/grep", q="[ab]{900}c", regex=True)) == (413, "limit_exceeded")
    for pattern in ("(", r"(a)\1", "((a{999}){999}){999}", r"a\C*b", "a\nb", "\0"):
        assert refusal(bench.get("/grep", q=pattern, regex=True)) == (422, "invalid_input")


@pytest.mark.parametrize("query", [{"path": "../a.md"}, {"path": "a\0.md"}, {"path": "a.md", "prefix": "d/"}])
def test_bad_paths_are_refused(bench, query):
    assert refusal(bench.get("/texts", task=bench.start(), **query)) == (422, "invalid_input")
