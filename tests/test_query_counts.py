"""No request's number of SQL statements grows with the rows that it shows or writes."""

import re

from console.sample import release
from memory.releases.jobs import tend_releases
from memory.search.embedding.embedder import embedder
from tests.support.api import ok, put
from tests.support.bench import embed_all
from tests.support.findings import check_all
from tests.support.releases import propose
from tests.support.releasing import BILLING, to_the_canary
from tests.support.round_trips import round_trips, statements
from tests.support.sessions import Laptop, event, read, session_of


def counts(bench, browser, rows):
    """With `rows` files, folders, revisions of one file, batches, hits and alerts."""
    paths = ["a.md", *(f"{folder}{number}.md" for number in range(rows) for folder in ("", f"{number}/"))]
    first = bench.commit(*(put(path, "zebra " * 99) for path in paths))
    for path in paths[1 : rows + 1]:
        bench.commit(put(path, "zebra"), put("a.md", f"zebra {path} " * 50))
    last = bench.commit(*(put(path, "zebra " * 98, derived_from=["a.md"], tags=["t"]) for path in paths))
    laptop = Laptop(bench)
    for number, path in enumerate(paths):
        called = event("tool", "zebra", call=path, reads=[read("session/0.md", "a")])
        laptop.send(called, laptop.edit(f"session/{number}.md", "a", call=path))
    bench.commit(*(put(f"hidden/{number}.md", "a \u202eb") for number in range(rows)))
    check_all()
    embed_all(bench)
    for number in range(rows):
        ok(bench.post("/tags", name=f"tag{number}"))
        ok(bench.post("/tokens", name="t", role="viewer"))
        task = bench.start(data_version=first, writes="private")
        for _ in range(rows):
            bench.found("zebra", task=task)
            bench.commit(put(f"own{number}.md", "zebra"), task=task)
        proposal = bench.held(*(put(path, "clash") for path in paths), src_version=first)["id"]
        branch = bench.branch(f"branch{number}")
    branch.commit(*(put(path, "offered", derived_from=["a.md"]) for path in paths))
    offer = branch.propose()["id"]
    for _ in range(rows):
        ok(bench.post(f"/proposals/{offer}/comments", text="Why?", path="a.md", line=1))
    texts = (f"zebra {number} " * 70 for number in range(9))
    both = {
        "memory": {"path": "a.md", "data_version": first},
        "history": {"path": "a.md"},
        "diff": {"path": "a.md", "old": first, "new": last},
        "search": {"q": "zebra", "data_version": first, "compare": "true"},
        "alerts": {},
        "blame": {"path": "a.md"},
        "phrase": {"q": "zebra"},
        "report": {"q": "zebra"},
        "compare": {"old": first},
        "audit": {"path": "a.md"},
        "tags": {},
        "tokens": {},
        "tasks": {},
        "branches": {},
        "provenance": {"path": "a.md"},
        f"tasks/{task}": {},
        "attribution": {"path": "a.md", "line": 1, "standing": "consumed"},
    }
    api = both | {"status": {}, "memories": {}, "batches": {}, f"batches/{last}": {}, "activity": {}}
    api |= {"search": {"q": "zebra", "data_version": first}, "attribution": {"path": "a.md", "line": 1}}
    api |= {"findings": {}, "texts": {"data_version": first}, "grep": {"q": "zebra", "data_version": first}}
    api |= {"feed": {"after": 0}, "proposals": {}, f"proposals/{proposal}": {}, f"tasks/{task}/steps": {}}
    api |= {f"tasks/{session_of(bench)['id']}/steps?session": {}, "tasks/export": {"external_id": "s1"}}
    screens = both | {"": {}, "files": {}, "changes": {}, f"changes/{last}": {}, "restore": {"prefix": "", "to": first}}
    screens |= {f"changes/{last}/revert": {}, "jump": {"name": "md"}, "travel": {}}
    screens |= {"reviews": {}, f"reviews/{proposal}": {}, f"reviews/{offer}?offer": {}, "branch": branch.branch_query}
    screens |= {"rollback": {"version": last, "actor": "tester"}}

    def named(route):
        return re.sub(r"\d+", "N", route)

    found = {f"/{named(r)}": statements(lambda r=r, q=q: bench.get(f"/{r}", **q)) for r, q in api.items()}
    for screen, query in screens.items():
        found[named(screen)] = statements(lambda s=screen, q=query: browser.get(f"/stores/{bench.name}/{s}", q))
    ok(bench.post("/scan"))
    found["write"] = statements(
        lambda: bench.post("/batches", changes=[put(p, t) for t in [next(texts)] for p in paths])
    )
    return found


def test_statements_are_few_and_do_not_grow_with_the_rows(make_bench, log_in, endpoint, monkeypatch):
    # Otherwise it would depend on the clock whether a write finds a displaced file to remove.
    monkeypatch.setattr("memory.ledger.worktree.swaps.GRACE_MS", 0)
    embedder.load()
    browser = log_in("owner")
    few, many = counts(make_bench(), browser, 2), counts(make_bench(), browser, 9)
    assert few == many
    # Its suggestions take several searches.
    assert few.pop("rollback") <= 70
    assert max(few.values()) <= 50
    assert max(few[route] for route in ("/memory", "/history", "/memories")) <= 8


def test_the_round_trips_of_a_read(bench):
    first = bench.put("a.md", "one")
    bench.put("a.md", "two")

    def trips(route, **query):
        return round_trips(lambda: bench.get(route, path="a.md", **query).raise_for_status())

    assert [trips("/memory"), trips("/memory", data_version=first), trips("/raw")] == [2, 2, 2]
    assert trips("/history") == 7


def test_the_release_pages_do_not_grow_with_candidates_traces_or_records(bench, owner):
    release.load_material(bench.store)
    number = propose(bench.as_role("evolver"), "split-project-note")["id"]
    to_the_canary(bench, number)

    def of_the_pages():
        screens = ["releases", "trace", f"releases/{number}", f"releases/{number}/publish"]
        found = [statements(lambda s=s: owner.get(f"/stores/{bench.name}/{s}")) for s in screens]
        routes = {"/candidates": None, "/traces": None, "/context": "tests"}
        return found + [statements(lambda r=route, q=query: bench.get(r, q=q)) for route, query in routes.items()]

    few = of_the_pages()
    event = {"type": "review", "text": "tests", "data": {"topic": "t", "value": "v", "about": "task_episode"}}
    for copy in range(5):
        propose(bench, "drops-provenance")
        trace = {"id": f"more{copy}", "time": "2026-01-01", "scope": BILLING, "events": [event]}
        ok(bench.post("/traces", traces=[trace], write=True))
    tend_releases()
    assert of_the_pages() == few
