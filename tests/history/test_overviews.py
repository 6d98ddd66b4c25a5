"""Comparing versions, activity, listings, and progress."""

import random
from datetime import UTC, datetime

from memory.ledger import progress
from memory.ledger.read.listing import list_children
from memory.ledger.read.views import ViewRequest, open_view
from memory.text import versions
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.bench import OPERATOR


def test_a_comparison_turns_one_version_into_the_other_in_both_directions(bench):
    chance, known = random.Random(2), [bench.head()]
    for _ in range(12):
        live = bench.listing()
        first, second, third = chance.sample([f"{name}.md" for name in "abcde"], 3)
        moves = [] if first not in live else [delete(first)] if second in live else [rename(first, second)]
        known.append(bench.commit(*moves, put(third, chance.choice("xy"))))
    for old, new in (chance.choices(known, k=2) for _ in range(25)):
        items, state = bench.all("/compare", old=old, new=new, limit=2), bench.listing(old)
        for item in items:
            assert not item["old"] or state.pop(item["old"]["path"]) == item["old"]["sha256"]
            assert not (item["op"] == "update" and item["old"]["sha256"] == item["new"]["sha256"])
        assert state | {item["path"]: item["new"]["sha256"] for item in items if item["new"]} == bench.listing(new)
        assert sum(ok(bench.get("/compare", old=old, new=new))["counts"].values()) == len(items)


def test_a_comparison_shows_renames_keeps_to_a_prefix_and_says_what_is_not_known(make_bench):
    bench = make_bench({"found.md": "x"}, mode="observe")
    old = bench.put("hidden/a.md", "a")
    bench.commit(rename("hidden/a.md", "open/a.md"), put("found.md", "y"))

    def compared(api, **query):
        return [(item["op"], item["path"]) for item in api.all("/compare", **query)]

    assert compared(bench, old=old, prefix="hidden/") == [("rename", "open/a.md")]
    assert compared(bench, old="1970-01-02") == [("unknown", "found.md"), ("create", "open/a.md")]
    confined = bench.as_role("viewer", prefix="open")
    assert compared(confined, old=old) == [("create", "open/a.md")]
    assert compared(confined, old=old, prefix="hidden/") == []


def test_activity_is_counted_by_the_days_of_a_zone(make_bench, monkeypatch):
    def set_clock(day, hour):
        monkeypatch.setattr(versions, "now", lambda: versions.from_time(datetime(2026, 3, day, hour, tzinfo=UTC)))

    set_clock(1, 0)
    bench = make_bench()
    set_clock(8, 15)
    bench.commit(put("a.md", "1"), put("b.md", "1"))
    set_clock(8, 17)
    bench.commit(put("a.md", "2"), delete("b.md"))
    last = bench.as_role("agent").commit(rename("a.md", "d/c.md"))
    set_clock(9, 12)

    def counted(**query):
        periods = ok(bench.get("/activity", periods=2, **query))["periods"]
        return [(p["since"], p["batches"], p["creates"], p["updates"], p["deletes"]) for p in periods]

    assert counted() == [("2026-03-08T00:00:00Z", 3, 2, 2, 1), ("2026-03-09T00:00:00Z", 0, 0, 0, 0)]
    assert counted(zone="Asia/Shanghai") == [("2026-03-07T16:00:00Z", 1, 2, 0, 0), ("2026-03-08T16:00:00Z", 2, 0, 2, 1)]
    assert [row[0] for row in counted(zone="America/New_York")] == ["2026-03-08T05:00:00Z", "2026-03-09T04:00:00Z"]
    assert counted(period="week")[0][:2] == ("2026-03-02T00:00:00Z", 3)
    assert [(m["path"], m["changes"]) for m in ok(bench.get("/activity"))["most_changed"]] == [
        ("d/c.md", 2),
        ("b.md", 1),
    ]
    assert refusal(bench.get("/activity", zone="../etc")) == (422, "invalid_input")
    for wanted in ({"since_version": last}, {"actor": "agent"}, {"prefix": "d/"}):
        assert [batch["data_version"] for batch in bench.all("/batches", **wanted)] == [last]


def test_memories_are_listed_by_name_status_and_field_at_any_version(make_bench):
    bench = make_bench({"legacy.md": "x"})
    rule = "---\nkind: rule\n---\n"
    then = bench.commit(
        put("Équipe/Plan [1].md", rule), put("用户/计划.md", rule), put("bad.md", "<!-- MEMORY_FIELDS\n{\n-->")
    )
    bench.commit(delete("用户/计划.md"), put("Équipe/Plan [1].md", "---\nkind: note\n---\n"))

    def listed(version=None, **query):
        return list(bench.listing(version, **query))

    assert listed(name="plan éQ") == listed(name="[1]") == listed(field="kind=note") == ["Équipe/Plan [1].md"]
    assert listed(then, field="kind=rule") == ["Équipe/Plan [1].md", "用户/计划.md"]
    assert listed(field="kind=rule") == listed(name="计划") == listed(name=".*") == []
    assert listed(field="kind=rule", status="deleted") == listed(name="计划", deleted=True) == ["用户/计划.md"]
    assert (listed(status="legacy"), listed(status="problem")) == (["legacy.md"], ["bad.md"])


def test_a_folders_children_come_once_each_whatever_sorts_between_them(bench):
    folders = ["a b/", "a-b/", "a/", "a0/", "中/"]
    then = bench.commit(
        *(put(f"p/{name}", "x") for name in ["a.md", "z.md", "a/b/c.md", *(f"{f}x.md" for f in folders)])
    )
    bench.commit(put("p/later/x.md", "x"), put("q/x.md", "x"))
    with open_view(bench.store.main, OPERATOR, ViewRequest(then)) as view:
        for limit in (1, 2, 5, 9):
            found, start = [], ""
            while start is not None:
                page = list_children(view, "p/", start=start, limit=limit)
                found, start = found + page.items, page.next
            assert found == [f"p/{name}" for name in [*folders, "a.md", "z.md"]]


def test_long_work_shows_its_progress_in_the_status_and_the_console(bench, owner, monkeypatch):
    monkeypatch.setattr(progress, "PUBLISH_SECONDS", 0)
    with progress.published(bench.store, progress.Work.UPGRADE) as report:
        report(2000, 5000)
        assert bench.status()["underway"] == [{"work": "upgrade", "done": 2000, "total": 5000}]
        assert '<progress value="2000" max="5000"' in owner.get(f"/stores/{bench.name}/health").text
        assert bench.as_role("viewer", prefix="d").status()["underway"] == []
    assert bench.status()["underway"] == []


def test_a_put_can_insist_on_a_free_path(bench):
    bench.commit(put("a.md", "one", expected_absent=True))
    assert refusal(bench.post("/batches", changes=[put("a.md", "two", expected_absent=True)])) == (409, "conflict")
    bench.commit(delete("a.md"))
    bench.commit(put("a.md", "three", expected_absent=True))
    assert bench.read("a.md") == "three"
