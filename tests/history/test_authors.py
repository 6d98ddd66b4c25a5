"""A line keeps its author through review, merge, sync, restore, undelete and release."""

import csv
import io
import random
import shutil

import pytest
from django.core.cache import cache

from memory.text.format import delta_chain
from tests.support.api import delete, ok, put, rename
from tests.support.history import blamed, fates, merge, roll_back, writer
from tests.support.pages import shown, url


@pytest.fixture
def ann(bench):
    return writer(bench, "ann")


@pytest.fixture
def bob(bench):
    return writer(bench, "bob")


def append(api, line, path="a.md"):
    return api.put(path, f"{api.read(path)}{line}\n")


@pytest.mark.parametrize("way", ["resolve", "approve and merge"])
def test_a_held_write_is_its_agents_and_names_the_reviewer(bench, ann, owner, way):
    bench.put("a.md", "old\n")
    ok(bench.post("/settings", protected_paths=["a.md"]))
    proposal = ann.held(put("a.md", "old\nnew\n"))
    if way == "resolve":
        ok(bench.resolve(proposal))
    else:
        ok(bench.reviewer.approve(proposal))
        ok(bench.merge(proposal))
    assert blamed(bench) == {"old": "tester", "new": "ann"}
    assert blamed(bench, key="approved_by") == {"old": None, "new": "reviewer"}
    [memory] = ok(bench.get("/report", q="new"))["memories"]
    rows = csv.DictReader(io.StringIO(bench.get("/report", q="new", format="csv").text.lstrip("\ufeff")))
    exported = next(row for row in rows if row["record"] == "memory")
    for item in (bench.history("a.md")[0], *bench.all("/batches", actor="ann"), memory, exported):
        assert (item["actor"], item["approved_by"]) == ("ann", "reviewer")
    for screen in ("blame", "history", "memory", "changes", "report"):
        page = shown(owner.get(url(bench, screen, path="a.md", q="new")))
        assert "ann approved by reviewer" in page.replace(",", ""), screen
    assert fates(bench, {"actor": "ann"}) == {"a.md": "revert"}
    assert fates(bench, {"actor": "reviewer"}) == {}


def test_what_a_reviewer_types_is_the_reviewers(bench, ann):
    base = bench.put("a.md", "price 1\n")
    bench.put("a.md", "price 2\n")
    proposal = ann.held(put("a.md", "price 3\nnote\n"), src_version=base)
    ok(bench.resolve(proposal, {"path": "a.md", "take": "text", "text": "price 2 or 3\nnote\n"}))
    assert blamed(bench) == {"price 2 or 3": "reviewer", "note": "ann"}
    assert fates(bench, {"actor": "reviewer"}) == {"a.md": "revert"}


@pytest.mark.parametrize("afterwards", ["nothing", "the branch is deleted"])
def test_each_writer_of_a_merged_branch_keeps_their_lines(bench, ann, bob, afterwards):
    bench.put("a.md", "old\n")
    branch = bench.branch()
    append(ann.on("try"), "ann's")
    append(bob.on("try"), "bob's")
    ann.on("try").put("b.md", "b\n")
    merged = merge(bench, branch)
    if afterwards != "nothing":
        ok(bench.delete("/branches/try"))
    assert blamed(bench) == {"old": "tester", "ann's": "ann", "bob's": "bob"}
    assert blamed(bench, key="approved_by") == {"old": None, "ann's": "reviewer", "bob's": "reviewer"}
    assert bench.history("b.md")[0]["actor"] == "ann"
    assert [batch["data_version"] for batch in bench.all("/batches", actor="ann")] == [merged]


def test_equal_lines_of_a_merged_branch_keep_their_own_authors(bench, ann, bob):
    bench.put("a.md", "- done\n")
    branch = bench.branch()
    append(ann.on("try"), "\n## A\n- done")
    append(bob.on("try"), "\n## B\n- done")
    merge(bench, branch)
    runs = ok(bench.get("/blame", path="a.md"))["runs"]
    assert [(run["revision"]["actor"], len(run["lines"])) for run in runs] == [("tester", 1), ("ann", 3), ("bob", 3)]


def test_a_rollback_by_actor_leaves_another_writers_lines_of_the_same_merge(bench, ann, bob):
    bench.put("a.md", "old\n")
    branch = bench.branch()
    append(ann.on("try"), "ann's")
    append(bob.on("try"), "bob's")
    merge(bench, branch)
    ok(roll_back(bench, {"actor": "bob"}))
    assert bench.read("a.md") == "old\nann's\n"


def test_a_folder_that_leaves_the_store_and_returns_keeps_its_authors(either_bench, tmp_path):
    bench = either_bench
    writer(bench, "ann").put("d/a.md", "ann's\n")
    shutil.move(bench.root / "d", tmp_path / "d")
    bench.scan()
    shutil.move(tmp_path / "d", bench.root / "d")
    bench.scan()
    assert "delete" in bench.ops("d/a.md")
    assert blamed(bench, "d/a.md") == {"ann's": "ann"}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_a_line_keeps_its_author_through_a_random_history(bench, ann, bob, seed):
    chance, writers, authors, versions = random.Random(seed), {"ann": ann, "bob": bob}, {"first": "ann"}, []
    ann.put("a.md", "first\n")

    def with_a_new_line(api, name):
        authors[line := f"line {len(authors)}"] = name
        return put("a.md", f"{api.read('a.md')}{line}\n")

    def write(branch="main"):
        name, api = chance.choice(list(writers.items()))
        return api.on(branch).commit(with_a_new_line(api.on(branch), name))

    def review():
        ok(bench.post("/settings", protected_paths=["a.md"]))
        ok(bench.resolve(ann.held(with_a_new_line(ann, "ann"))))
        ok(bench.post("/settings", protected_paths=[]))

    def branch_sync_and_merge():
        branch = bench.branch(name := f"b{len(authors)}")
        for line in (name, "main", "main", name):
            write(line)
        ok(bench.post("/syncs", branch=name))
        check(branch)
        merge(bench, branch)
        if chance.random() < 0.5:
            ok(bench.delete(f"/branches/{name}"))

    def shuffle_and_drop():
        lines = bench.read("a.md").splitlines(keepends=True)
        return bench.put("a.md", "".join(chance.sample(lines, max(1, len(lines) - 1))))

    def drop_and_undo():
        dropped = shuffle_and_drop()
        write()
        route, request = chance.choice([("/reverts", {}), ("/rollbacks", {"roots": [{"data_version": dropped}]})])
        request = (request or {"data_version": dropped}) | {"reason": "why"}
        force = [item["path"] for item in ok(bench.post(route, dry_run=True, **request))["conflicts"]]
        ok(bench.post(route, force=force, **request))

    def delete_and_undelete():
        before = bench.head()
        bench.commit(delete("a.md"))
        bench.restore(before)

    def rename_and_back():
        bench.commit(rename("a.md", "b.md"))
        bench.commit(rename("b.md", "a.md"))

    def restore():
        bench.restore(chance.choice(versions))

    def check(api):
        found = blamed(api)
        assert found == {line: authors[line] for line in found}

    steps = [write, review, branch_sync_and_merge, shuffle_and_drop, drop_and_undo, delete_and_undelete, restore]
    for step in [write, *chance.sample([*steps, *steps, rename_and_back], 15)]:
        step()
        versions.append(bench.head())
        check(bench)
    cache.clear()
    check(bench)


def test_a_field_that_did_not_change_claims_nothing(make_bench):
    bench = make_bench(mode="observe")
    for session, body in [("a", "a's\n"), ("a", "a's\na shell's\n"), ("b", "a's\na shell's\nb's\n")]:
        bench.save("m.md", f"---\noriginSessionId: {session}\n---\n{body}")
        bench.scan()
    assert [item["claimed_source"] for item in bench.history("m.md")] == ["b", None, "a"]
    ok(roll_back(bench, {"source": "a"}))
    assert bench.read("m.md") == "a shell's\nb's\n"


def test_two_lines_of_seventy_thousand_are_blamed_and_merged_as_two(bench):
    api, lines = bench.branch(), [f"line {number}\n" for number in range(70_000)]
    base = api.put("a.md", "".join(lines))
    edit = api.put("a.md", "".join(["first\n", *lines[1:], "last\n"]))
    runs = ok(api.get("/blame", path="a.md"))["runs"]
    assert [run["lines"] for run in runs if run["revision"]["data_version"] == edit] == [["first\n"], ["last\n"]]
    api.commit(put("a.md", "".join([*lines[:500], "middle\n", *lines[501:]])), src_version=base)
    assert api.read("a.md") == "".join(["first\n", *lines[1:500], "middle\n", *lines[501:], "last\n"])


@pytest.mark.slow
def test_where_an_alignment_gives_up_the_answers_say_so(bench):
    api, chance = bench.branch(), random.Random(1)
    old, new = ("".join(chance.choices(["a\n", "b\n", "c\n", "d\n"], k=120_000)) for _ in range(2))
    base, head = api.put("a.md", old), api.put("a.md", new)
    assert ok(api.get("/diff", path="a.md", old=base, new=head))["approximate"]
    assert any(run["approximate"] for run in ok(api.get("/blame", path="a.md"))["runs"])
    [change] = api.held(put("a.md", f"{old[:9000]}x\n{old[9000:]}"), src_version=base)["changes"]
    assert "too many lines to tell" in change["conflict"]


def test_blame_reads_back_only_to_the_text_that_it_last_traced(bench, monkeypatch):
    for number in range(30):
        bench.put("a.md", "".join(f"line {line}\n" for line in range(number + 1)))
    before = blamed(bench, key="data_version")
    last, applied, apply_patch = append(bench, "last"), [], delta_chain.apply_patch
    monkeypatch.setattr(delta_chain, "apply_patch", lambda *arguments: applied.append(1) or apply_patch(*arguments))
    assert blamed(bench, key="data_version") == before | {"last": last}
    assert len(applied) == 1
