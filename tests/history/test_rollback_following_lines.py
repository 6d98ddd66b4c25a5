"""A rollback takes out the bad lines and no others, and says what else it touches."""

import pytest

from tests.support.api import ok, put, refusal, rename
from tests.support.history import derive, fates, merge, roll_back
from tests.support.pages import plan_of, shown, url

REWORDED = ["one\n", "one\ntwo\n"]


def write_a_reworded_fact(api):
    bad = api.put("a.md", "start\nThe office is in York.\n")
    for clean in REWORDED:
        api.put("a.md", f"start\nThe office is in York.\n{clean}")
    api.put("a.md", "start\nThey sit in York these days.\none\ntwo\n")
    api.put("a.md", "start\nThey sit in York these days.\none\ntwo\nthree\n")
    return bad


def test_a_forced_rollback_takes_only_the_reworded_line(bench):
    bench.put("a.md", "start\n")
    root = {"data_version": write_a_reworded_fact(bench)}
    [conflict] = ok(roll_back(bench, root, dry_run=True))["conflicts"]
    assert conflict["overlaps"] == [
        {"line": 2, "bad": "The office is in York.\n", "now": "They sit in York these days.\n", "before": ""}
    ]
    ok(roll_back(bench, root, force=["a.md"]))
    assert bench.read("a.md") == "start\none\ntwo\nthree\n"


def test_a_forced_revert_takes_only_the_reworded_line(bench):
    bench.put("a.md", "start\n")
    ok(bench.post("/reverts", data_version=write_a_reworded_fact(bench), reason="wrong", force=["a.md"]))
    assert bench.read("a.md") == "start\none\ntwo\nthree\n"


def test_a_line_is_followed_through_a_merged_branch(bench):
    bench.commit(put("root.md", "wrong"), put("a.md", "start\n"))
    branch = bench.as_role("agent").branch()
    derive(branch, "a.md", "start\nThe office is in York.\n", "root.md")
    branch.put("a.md", "start\nThey sit in York these days.\none\n")
    merge(bench, branch)
    ok(roll_back(bench, {"path": "root.md"}, force=["a.md"]))
    assert bench.read("a.md") == "start\none\n"


def test_a_line_is_followed_past_pruned_versions(bench):
    bench.put("a.md", "start\n")
    ok(bench.post("/tags", name="before"))
    bad = write_a_reworded_fact(bench)
    ok(bench.post("/tags", name="bad", data_version=bad))
    ok(bench.post("/prune", keep=1, reason="space"))
    ok(roll_back(bench, {"data_version": bad}, force=["a.md"]))
    assert bench.read("a.md") == "start\none\ntwo\nthree\n"


def test_a_memory_that_the_bad_fact_created_keeps_what_others_added(bench):
    root = {"data_version": bench.commit(put("a.md", "# York\nThe office is in York.\n"), put("b.md", "In York.\n"))}
    bench.commit(put("a.md", "# York\nThe office is in York now.\nIt has a lift.\n"), put("b.md", "It is in York.\n"))
    assert fates(bench, root) == {"a.md": "revert", "b.md": "quarantine"}
    assert fates(bench, root, quarantine=["a.md"]) == {"a.md": "quarantine", "b.md": "quarantine"}
    ok(roll_back(bench, root))
    assert bench.texts() == {"a.md": "It has a lift.\n"}
    derive(bench, "later.md", "Take the lift.", "a.md")
    assert fates(bench, root) == {}


def test_a_reworded_bad_memory_is_still_found_after_another_rollback_edited_it(bench):
    root = {"data_version": bench.put("a.md", "Lives in York.\n")}
    bench.put("a.md", "Lives in York now.\n")
    ok(roll_back(bench, {"data_version": bench.put("a.md", "Lives in York now.\njunk\n")}))
    assert fates(bench, root) == {"a.md": "quarantine"}


def test_a_correction_is_not_taken_for_a_rewording_by_a_second_rollback(bench):
    root = {"data_version": bench.put("a.md", "Lives in York.\n")}
    ok(roll_back(bench, root, correction={"path": "a.md", "text": "Lives in Leeds.\n"}))
    assert fates(bench, root) == {}


def test_the_preview_says_when_a_copy_of_a_bad_line_stays(bench, owner):
    bench.put("a.md", "start\n")
    bad = bench.put("a.md", "start\nLives in York.\n")
    bench.put("a.md", "start\nLives in York.\n## Summary\nLives in York.\n")
    [change] = ok(roll_back(bench, {"data_version": bad}, dry_run=True))["changes"]
    assert "That copy stays." in change["detail"]
    assert "That copy stays." in shown(owner.get(url(bench, "rollback", version=bad)))


def test_a_memory_moves_back_to_a_path_that_the_same_rollback_frees(either_bench):
    bench = either_bench
    bench.put("a.md", "old\n")
    roots = [{"data_version": bench.commit(change)} for change in (rename("a.md", "b.md"), put("a.md", "bad\n"))]
    ok(roll_back(bench, *roots))
    assert bench.live_texts_on_disk() == {"a.md": "old\n"}
    assert bench.findings() == []


def test_a_correction_that_replaces_a_memory_is_previewed_first(bench, owner):
    bench.put("pets.md", "A dog.\n")
    address = url(bench, "rollback", version=bench.put("pets.md", "A dog.\nA dragon.\n"))
    form = {"apply": "true", "reason": "wrong", "correction_path": "pets.md", "correction": "No dragon."}
    preview = owner.post(address, form | {"plan": plan_of(owner.get(address))})
    assert "The correction replaces its whole text." in shown(preview, 409)
    assert "Its other edits stay" not in shown(preview, 409)
    assert bench.read("pets.md") == "A dog.\nA dragon.\n"
    assert owner.post(address, form | {"plan": plan_of(preview)}).status_code == 302
    assert bench.read("pets.md") == "No dragon."


@pytest.mark.parametrize("dry_run", [True, False])
@pytest.mark.parametrize("path", ["other.md", "old.md"])
def test_a_correction_at_a_taken_path_is_refused_by_the_preview_too(bench, path, dry_run):
    bench.commit(put("other.md", "o"), put("old.md", "x"))
    root = {"data_version": bench.commit(rename("old.md", "new.md"))}
    answer = roll_back(bench, root, correction={"path": path, "text": "t"}, dry_run=dry_run)
    assert refusal(answer) == (409, "conflict")


@pytest.mark.parametrize("kind", ["held", "branch"])
def test_an_open_proposal_from_a_bad_revision_is_listed_and_then_flagged(bench, owner, kind):
    ok(bench.post("/settings", protected_paths=["rules/"]))
    bench.put("office.md", "Leeds\n")
    bad, agent = bench.put("office.md", "York\n"), bench.as_role("agent")
    agent.held(put("rules/clean.md", "Be brief."))
    change = put("rules/travel.md", "Go to York.", derived_from=["office.md"])
    if kind == "held":
        number = agent.held(change)["id"]
    else:
        (branch := agent.branch()).commit(change)
        number = branch.propose()["id"]
    assert ok(roll_back(bench, {"data_version": bad}, dry_run=True))["proposals"] == [number]
    assert f"Proposal {number}" in shown(owner.get(url(bench, "rollback", version=bad)))
    assert bench.proposal(number)["rolled_back_sources"] == []

    rollback = ok(roll_back(bench, {"data_version": bad}))["data_version"]
    assert bench.proposal(number)["rolled_back_sources"] == [{"path": "office.md", "data_version": bad}]
    assert "which was rolled back as bad" in shown(owner.get(url(bench, f"reviews/{number}")))
    ok(bench.post("/reverts", data_version=rollback, reason="it was right"))
    assert bench.proposal(number)["rolled_back_sources"] == []
