import random
from datetime import UTC, datetime

import pytest
from django.db import connection

from tests.support.api import delete, ok, put, refusal, rename
from tests.support.history import derive, fates, roll_back


def test_a_bad_edit_goes_with_all_that_grew_from_it_and_can_be_brought_back(bench):
    bench.commit(put("office.md", "Opens at 9.\n\nIn Leeds.\n\nHas a lift.\n"), put("plan.md", "Monday\n"))
    derive(bench, "clean.md", "Near Leeds station.", "office.md")
    bad = bench.put("office.md", "Opens at 9.\n\nIn York.\n\nHas a lift.\n")
    bench.put("office.md", "Opens at 8.\n\nIn York.\n\nHas a lift.\n")
    misled, unaware = bench.start(), bench.start()
    bench.read("office.md", task=misled)
    bench.read("plan.md", task=unaware)
    derive(bench, "route.md", "Train to York.", "office.md")
    derive(bench, "plan.md", "Monday\nTake the York train\n", "route.md")
    bench.put("plan.md", "Week 3\nMonday\nTake the York train\n")
    bench.commit(rename("route.md", "travel/route.md"))
    before, head, root = bench.texts(), bench.head(), {"path": "office.md", "data_version": bad}

    assert fates(bench, root) == {"office.md": "revert", "travel/route.md": "quarantine", "plan.md": "revert"}
    assert (bench.head(), roll_back(bench, root, expected_head=bad).status_code) == (head, 409)
    done = ok(roll_back(bench, root, expected_head=head, correction={"path": "note.md", "text": "Never York."}))
    assert bench.live_texts_on_disk() == {
        "office.md": "Opens at 8.\n\nIn Leeds.\n\nHas a lift.\n",
        "plan.md": "Week 3\nMonday\n",
        "clean.md": "Near Leeds station.",
        "note.md": "Never York.",
    }
    assert [task["id"] for task in done["tasks"]] == [misled]
    assert [batch["data_version"] for batch in bench.all("/batches")[:2]] == [done["data_version"], head]
    assert (bench.texts(head), bench.history("travel/route.md")[0]["message"]) == (before, "wrong")
    assert fates(bench, root) == {}
    ok(bench.post("/reverts", data_version=done["data_version"], reason="it was right"))
    assert (bench.texts(), bench.findings()) == (before, [])


def test_what_was_derived_after_the_fact_was_put_right_is_left_alone(bench):
    bench.put("a.md", "first\n")
    bad = bench.put("a.md", "first\nwrong\n")
    derive(bench, "tainted.md", "t", "a.md")
    bench.put("a.md", "first\n")
    derive(bench, "clean.md", "c", "a.md")
    assert fates(bench, {"path": "a.md", "data_version": bad}) == {"tainted.md": "quarantine"}


def test_cycles_end_and_deleted_memories_still_pass_it_on(bench):
    bench.put("a.md", "a\n")
    derive(bench, "b.md", "b\n", "a.md")
    derive(bench, "c.md", "c\n", "b.md")
    derive(bench, "a.md", "a\nagain\n", "c.md")
    bench.commit(delete("b.md"))
    assert fates(bench, {"path": "a.md"}) == {"a.md": "quarantine", "c.md": "quarantine"}
    assert fates(bench, {"path": "b.md"}) == {"a.md": "revert", "c.md": "quarantine"}


@pytest.mark.parametrize(
    ("choice", "left"), [("force", "price 1\n"), ("quarantine", "deleted"), ("exclude", "price 2, or so\n")]
)
def test_an_overlap_is_put_to_the_operator(bench, choice, left):
    bench.put("a.md", "price 1\n")
    root = {"data_version": bench.put("a.md", "price 2\n")}
    bench.put("a.md", "price 2, or so\n")
    assert (fates(bench, root), refusal(roll_back(bench, root))) == ({"a.md": "conflict"}, (409, "conflict"))
    ok(roll_back(bench, root, **{choice: ["a.md"]}))
    assert bench.read("a.md") == left


def test_roots_by_source_actor_task_and_time(bench):
    bench.put("good.md", "g")
    bench.commit(put("source.md", "s", source={"conversation": "c-7"}))
    bench.as_role("agent").put("actor.md", "a")
    task = bench.start()
    bench.commit(put("task.md", "t"), task=task)
    versions = [bench.put(path, "w") for path in ("window.md", "after.md")]
    since, until = (
        datetime.fromtimestamp(version / 1000, UTC).isoformat(timespec="milliseconds") for version in versions
    )
    roots = {"source": {"source": "c-7"}, "actor": {"actor": "agent"}, "task": {"task": task}}
    for name, root in (roots | {"window": {"since": since, "until": until}}).items():
        assert fates(bench, root) == {f"{name}.md": "quarantine"}
    assert [roll_back(bench, root).status_code for root in ({}, {"path": "absent.md"})] == [422, 404]


def test_weaker_edges_and_similar_text_are_only_suggested(bench):
    bench.commit(put("bad.md", "The warehouse closes on Tuesday afternoons."), put("other.md", "Likes green tea."))
    task = bench.start()
    bench.read("bad.md", task=task)
    bench.commit(put("consumer.md", "Ship early."), task=task)
    bench.put("linking.md", "---\nsee: bad.md\n---\nx")
    bench.put("alike.md", "Note that the warehouse closes on Tuesday.")
    plan = ok(roll_back(bench, {"path": "bad.md"}, dry_run=True))
    suggested = {edge["kind"]: edge["derived"] for edge in plan["suggestions"]}
    assert {kind: root["path"] for kind, root in suggested.items()} == {
        "consumed": "consumer.md",
        "link": "linking.md",
        "similar": "alike.md",
    }
    ok(roll_back(bench, {"path": "bad.md"}, suggested["consumed"]))
    assert set(bench.listing()) == {"other.md", "linking.md", "alike.md"}


@pytest.mark.slow
def test_a_planted_graph_of_ten_thousand_memories_gives_exactly_the_tainted_set(bench):
    """On a branch, which has no files to write."""
    # The connection's plans were made for the tiny tables of other tests.
    connection.close()
    branch, chance = bench.branch(), random.Random(7)
    earlier = [f"0/{number}.md" for number in range(1000)]
    branch.commit(*(put(path, "clean\n") for path in earlier))
    tainted = {}
    for layer in range(1, 10):
        if layer == 2:
            roots = earlier[:20]
            bad = branch.commit(*(put(path, "clean\nwrong\n") for path in roots))
            tainted = dict.fromkeys(roots, "revert")
        sources = {f"{layer}/{number}.md": chance.sample(earlier, 2) for number in range(1000)}
        branch.commit(*(put(path, "derived\n", derived_from=named) for path, named in sources.items()))
        tainted |= {path: "quarantine" for path, named in sources.items() if tainted.keys() & named}
        earlier += sources
    # Edits of clean memories of the first layer close cycles.
    edited = dict(zip(earlier[20:30], sorted(tainted)[-10:], strict=True))
    branch.commit(*(put(path, "clean\necho\n", derived_from=[source]) for path, source in edited.items()))
    assert (len(earlier), 100 < len(tainted) < 2000) == (10_000, True)
    assert fates(branch, {"data_version": bad}, suggest=False) == tainted | dict.fromkeys(edited, "revert")
