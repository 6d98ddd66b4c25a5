import random

from tests.support.api import delete, ok, put, refusal, rename


def revert(bench, version, **more):
    return ok(bench.post("/reverts", data_version=version, reason="why", **more))


def test_a_revert_takes_back_one_batch_and_keeps_later_work(either_bench):
    bench = either_bench
    bench.commit(put("edited.md", "a\nb\nc\n"), put("gone.md", "g"), put("old.md", "r\n"), put("moved.md", "1\n"))
    bad = bench.commit(
        put("edited.md", "a\nBAD\nc\n"),
        delete("gone.md"),
        rename("old.md", "new.md"),
        put("made.md", "m"),
        put("moved.md", "2\n"),
    )
    bench.commit(put("new.md", "r\nlater\n"), put("other.md", "o"), rename("moved.md", "elsewhere.md"))
    bench.save("edited.md", "a\nBAD\nc\nlater\n")
    preview = revert(bench, bad, dry_run=True)
    before = bench.texts()
    done = revert(bench, bad, expected_head=preview["data_version"])
    expected = {
        "edited.md": "a\nb\nc\nlater\n",
        "gone.md": "g",
        "old.md": "r\nlater\n",
        "other.md": "o",
        "elsewhere.md": "1\n",
    }
    assert bench.texts() == bench.live_texts_on_disk() == expected
    assert done["changes"] == preview["changes"]
    assert bench.all("/audit", action="memory.revert")[0]["details"]["reverted_version"] == bad
    assert revert(bench, bad)["changes"] == []
    revert(bench, done["data_version"])
    assert (bench.texts(), bench.findings()) == (before, [])


def test_a_conflict_stops_the_revert_until_it_is_forced_or_skipped(bench):
    bench.commit(put("same.md", "a\nb\nc\n"), put("deleted.md", "1"), put("back.md", "1"), put("clean.md", "1"))
    bad = bench.commit(
        put("same.md", "a\nbad\nc\n"),
        put("deleted.md", "2"),
        delete("back.md"),
        put("made.md", "1"),
        put("clean.md", "2"),
    )
    head = bench.commit(
        put("same.md", "a\nlater\nc\nd\n"), delete("deleted.md"), put("back.md", "3"), put("made.md", "3")
    )
    conflicts = {item["path"]: item["overlaps"] for item in revert(bench, bad, dry_run=True)["conflicts"]}
    overlap = {"line": 2, "before": "b\n", "batch": "bad\n", "now": "later\n"}
    assert conflicts == {"same.md": [overlap], "deleted.md": [], "back.md": [], "made.md": []}
    assert refusal(bench.post("/reverts", data_version=bad, reason="why")) == (409, "conflict")
    assert refusal(bench.post("/reverts", data_version=bad, reason="why", force=["clean.md"])) == (422, "invalid_input")
    assert refusal(bench.post("/reverts", data_version=bad, reason="why", expected_head=bad)) == (409, "stale_head")
    assert refusal(bench.post("/reverts", data_version=bad, skip_conflicts=True)) == (422, "invalid_input")
    assert bench.head() == head
    revert(bench, bad, force=["same.md"], skip_conflicts=True)
    assert bench.texts() == {"same.md": "a\nb\nc\nd\n", "back.md": "3", "made.md": "3", "clean.md": "1"}
    revert(bench, bad, force=["deleted.md", "back.md", "made.md"])
    assert bench.texts() == {"same.md": "a\nb\nc\nd\n", "deleted.md": "1", "back.md": "1", "clean.md": "1"}


def test_what_cannot_be_reverted_is_left_alone_and_named(make_bench):
    bench = make_bench({"found.md": "x"}, mode="observe")
    scanned = bench.head()
    bench.commit(put("a.md", "a"), put("p/in.md", "1"), put("pruned.md", "1"))
    bad = bench.commit(rename("a.md", "b.md"), put("pruned.md", "2"))
    crossing = bench.commit(put("a.md", "another memory"), rename("p/in.md", "q/in.md"))
    ok(bench.post("/prune", keep=1, reason="why"))
    before = bench.texts()
    assert [item["path"] for item in revert(bench, scanned)["skipped"]] == ["found.md"]
    assert "into or out of the folders" in revert(bench.as_role("owner", prefix="q"), crossing)["skipped"][0]["detail"]
    assert {item["path"] for item in revert(bench, bad)["skipped"]} == {"b.md", "pruned.md"}
    assert bench.texts() == before


def test_a_path_that_another_memory_holds_is_never_overwritten(bench):
    bench.put("a.md", "a")
    moved = bench.commit(rename("a.md", "b.md"))
    bench.put("a.md", "another memory")
    assert "where another memory is" in revert(bench, moved)["skipped"][0]["detail"]
    assert bench.texts() == {"a.md": "another memory", "b.md": "a"}


def test_reverting_every_batch_from_the_newest_walks_back_through_every_state(bench):
    chance, states = random.Random(5), [(0, {})]
    for step in range(14):
        live, changes = states[-1][1], []
        first, second, third = chance.sample([f"{name}.md" for name in "abcd"], 3)
        if first in live and second not in live and step % 2:
            changes.append(rename(first, second))
        elif first in live:
            changes.append(delete(first))
        changes.append(put(third, f"{live.get(third, '')}line {step}\n"))
        states.append((bench.commit(*changes), bench.texts()))
    for (version, _), (_, earlier) in zip(states[:0:-1], states[-2::-1], strict=True):
        assert revert(bench, version)["skipped"] == []
        assert bench.texts() == earlier


def test_a_line_that_was_moved_since_is_a_conflict(bench):
    bench.put("a.md", "a\nb\nc\n")
    bad = bench.put("a.md", "a\npoison\nb\nc\n")
    bench.put("a.md", "a\nb\nc\npoison\nd\n")
    assert refusal(bench.post("/reverts", data_version=bad, reason="why")) == (409, "conflict")
    ok(bench.post("/reverts", data_version=bad, reason="why", force=["a.md"]))
    assert bench.read("a.md") == "a\nb\nc\nd\n"
