"""A merge or a sync sums up several writes, and a rollback still tells them apart."""

import pytest

from tests.support.api import delete, ok, put
from tests.support.history import derive, fates, merge, roll_back

ROOT = {"path": "root.md"}


@pytest.fixture
def branch(bench):
    bench.commit(put("root.md", "wrong"), put("e.md", "1\n2\n3\n"))
    return bench.as_role("agent").branch()


@pytest.mark.parametrize("root", [ROOT, {"source": "c-1"}])
def test_a_clean_edit_that_shared_a_merge_is_kept(bench, branch, root):
    branch.commit(put("e.md", "bad\n2\n3\n", derived_from=["root.md"], source={"conversation": "c-1"}))
    branch.put("e.md", "bad\n2\nclean\n")
    merge(bench, branch)
    derive(bench, "later.md", "l", "e.md")
    ok(roll_back(bench, root))
    assert (bench.read("e.md"), bench.read("later.md")) == ("1\n2\nclean\n", "deleted")


def test_edits_that_overlap_inside_a_merge_are_put_to_the_operator(bench, branch):
    derive(branch, "e.md", "bad\n2\n3\n", "root.md")
    branch.put("e.md", "bad, reworded\n2\n3\n")
    merge(bench, branch)
    assert fates(bench, ROOT) == {"root.md": "quarantine", "e.md": "conflict"}


def test_a_clean_memory_that_shared_a_sync_with_its_bad_edit_is_kept(bench, branch):
    bench.put("new.md", "clean\n")
    derive(bench, "new.md", "clean\nbad\n", "root.md")
    ok(bench.post("/syncs", branch="try"))
    ok(roll_back(bench.on("try"), ROOT))
    assert (branch.read("new.md"), bench.read("new.md")) == ("clean\n", "clean\nbad\n")


def test_a_chain_holds_through_what_was_deleted_before_the_merge(bench, branch):
    derive(branch, "middle.md", "m", "root.md")
    task = branch.start()
    derive(branch, "end.md", "e", "middle.md", task=task)
    branch.commit(delete("middle.md"))
    merge(bench, branch)
    assert fates(bench, ROOT) == {"root.md": "quarantine", "end.md": "quarantine"}
    assert fates(bench, {"actor": "agent"}) == fates(bench, {"task": task}) == {"end.md": "quarantine"}


def test_what_routed_tasks_derived_goes_with_the_merge(bench, branch):
    branch.put("new.md", "n")
    proposal = branch.propose()
    ok(bench.approve(proposal))
    ok(bench.post(f"/proposals/{proposal['id']}/rollout", share=1))
    task = bench.start()
    bench.read("new.md", task=task)
    derive(bench, "derived.md", "d", "new.md", task=task)
    root = {"data_version": ok(bench.merge(proposal))["data_version"]}
    assert fates(bench, root) == {"new.md": "quarantine", "derived.md": "quarantine"}
    assert ok(bench.get("/provenance", path="derived.md"))["edges"][0]["source"]["path"] == "new.md"
    assert [item["id"] for item in ok(roll_back(bench, root))["tasks"]] == [task]
