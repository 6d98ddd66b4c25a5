"""What lets a client keep a cache: the feed and ETags."""

from memory.ledger.read.subscriptions import Hub, hub
from tests.support.api import delete, ok, put, rename
from tests.support.jobs import running
from tests.support.processes import eventually
from tests.support.waiting import in_background


def changes(api, after, **query):
    return [
        [(c["op"], c["path"], c["former_path"]) for c in item["changes"]]
        for item in api.all("/feed", after=after, **query)
    ]


def test_the_feed_tells_each_batch_once_and_only_within_a_prefix(bench, monkeypatch):
    start = ok(bench.get("/feed"))["data_version"]
    first = bench.commit(put("p/a.md", "a"), put("q/b.md", "b"))
    bench.commit(rename("p/a.md", "q/a.md"), rename("q/b.md", "p/b.md"))
    bench.commit(delete("q/a.md"))
    bench.restore(first, paths=["q/b.md"])
    assert changes(bench, start, limit=1)[1:3] == [
        [("update", "q/a.md", "p/a.md"), ("update", "p/b.md", "q/b.md")],
        [("delete", "q/a.md", None)],
    ]
    inside = [
        [("create", "p/a.md", None)],
        [("delete", "p/a.md", None), ("create", "p/b.md", None)],
        [("delete", "p/b.md", None)],
    ]
    confined = bench.as_role("viewer", prefix="p")
    assert changes(confined, start) == changes(bench, start, prefix="p/") == inside
    assert changes(confined, start, prefix="q/") == []
    assert ok(bench.get("/feed", after=bench.head(), wait=0.05)) == {
        "items": [],
        "next": None,
        "data_version": bench.head(),
    }


def test_an_etag_holds_until_the_memory_changes_and_a_task_still_consumes(bench):
    first = bench.put("a.md", "good")
    bench.put("a.md", "bad")

    def ask(route, tag="", **query):
        query |= {} if route == "/memories" else {"path": "a.md"}
        return bench.http.get(bench.base + route, params=query, headers=bench.headers | {"If-None-Match": tag})

    tags = {route: ask(route).headers["ETag"] for route in ("/memory", "/raw", "/memories", "/history")}
    assert [ask(route, tag).status_code for route, tag in tags.items()] == [304] * 4
    bench.put("other.md", "x")
    task = bench.start()
    assert [ask(route, tags[route], task=task).status_code for route in ("/memory", "/raw")] == [304] * 2
    assert len(ok(bench.get(f"/tasks/{task}"))["consumed"]) == 1
    bench.restore(first)
    assert [ask(route, tag).status_code for route, tag in tags.items()] == [200] * 4


def test_long_polls_work_again_after_an_unexpected_error_in_the_poller(bench, monkeypatch, caplog):
    with running("feed"):
        with monkeypatch.context() as broken:
            broken.setattr(Hub, "_wake", lambda *arguments: 1 / 0)
            assert ok(in_background(lambda: bench.get("/feed", wait=60)).result(30))["items"] == []
        eventually(lambda: "The job feed failed" in caplog.text)
        poll = in_background(lambda: bench.get("/feed", wait=60))
        eventually(lambda: hub._subscriptions)
        version = bench.put("a.md", "news")
        assert [item["data_version"] for item in ok(poll.result(30))["items"]] == [version]
