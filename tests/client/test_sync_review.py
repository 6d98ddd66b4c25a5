"""Synced edits that wait for review, and the decisions that come back."""

import pytest

from tests.support.api import ok, put
from tests.support.machines import open_proposals
from tests.support.suspicious import INSTRUCTION


def reject(bench, proposal):
    ok(bench.reviewer.post(f"/proposals/{proposal['id']}/reject", reason="no"))


@pytest.mark.parametrize(("decision", "expected"), [("merge", "- a\n- b\n- c\n"), ("reject", "- a\n")])
def test_a_held_write_is_one_proposal_and_its_decision_arrives(bench, laptop, decision, expected):
    bench.put("rules.md", "- a\n")
    ok(bench.post("/settings", protected_paths=["rules.md"]))
    laptop.sync()
    laptop.append("rules.md", "- b\n- c\n")
    laptop.save("free.md", "free")
    for _ in range(3):
        assert "Held for review: rules.md" in laptop.sync()
    [proposal] = open_proposals(bench)
    assert bench.texts() == {"rules.md": "- a\n", "free.md": "free"}
    assert laptop.texts()["rules.md"] == "- a\n- b\n- c\n"
    assert f"Held for review: rules.md (proposal {proposal['id']})" in laptop.status()
    ok(bench.resolve(proposal)) if decision == "merge" else reject(bench, proposal)
    assert f"Proposal {proposal['id']} for rules.md was" in laptop.sync()
    assert laptop.texts()["rules.md"] == expected
    assert open_proposals(bench) == []
    assert "Held" not in laptop.status()


def test_what_is_written_during_a_review_follows_without_the_rejected_line(bench, laptop):
    old = bench.put("a.md", "price 1\n\n- note\n")
    laptop.sync()
    bench.commit(put("a.md", "price 2\n\n- note\n"), src_version=old)
    laptop.save("a.md", "price 3\n\n- note\n")
    laptop.sync()
    laptop.append("a.md", "- later\n")
    laptop.sync()
    [proposal] = open_proposals(bench)
    reject(bench, proposal)
    laptop.sync()
    assert laptop.texts() == bench.texts() == {"a.md": "price 2\n\n- note\n- later\n"}


def test_a_line_appended_after_a_rejected_one_is_proposed_alone(bench, laptop):
    bench.put("a.md", "- a\n")
    ok(bench.post("/settings", protected_paths=["a.md"]))
    laptop.sync()
    laptop.append("a.md", "- rejected\n")
    laptop.sync()
    laptop.append("a.md", "- later\n")
    reject(bench, *open_proposals(bench))
    laptop.sync()
    ok(bench.resolve(*open_proposals(bench)))
    laptop.sync()
    assert laptop.texts() == {"a.md": "- a\n- later\n"}


def test_a_rejected_create_delete_and_rename_are_undone(bench, laptop):
    before = {"p/a.md": "a", "p/b.md": "b", "keep.md": "k"}
    bench.commit(*(put(path, text) for path, text in before.items()))
    ok(bench.post("/settings", protected_paths=["p/"]))
    laptop.sync()
    laptop.save("p/new.md", "new")
    (laptop.folder / "p/a.md").unlink()
    (laptop.folder / "p/b.md").rename(laptop.folder / "p/c.md")
    laptop.sync(), laptop.sync()
    proposals = open_proposals(bench)
    assert len(proposals) == 3
    for proposal in proposals:
        reject(bench, proposal)
    laptop.sync()
    assert laptop.texts() == before


def test_the_review_policy_holds_only_an_edit_that_needs_a_merge(bench, laptop):
    ok(bench.post("/settings", merge_policy="review"))
    laptop.save("a.md", "- a\n")
    laptop.sync()
    laptop.append("a.md", "- b\n")
    laptop.sync()
    bench.put("a.md", "- top\n- a\n- b\n")
    laptop.append("a.md", "- c\n")
    laptop.sync(), laptop.sync()
    ok(bench.resolve(*open_proposals(bench)))
    laptop.sync()
    assert laptop.texts() == bench.texts() == {"a.md": "- top\n- a\n- b\n- c\n"}


def test_an_edit_and_a_delete_of_one_file_lose_nothing(bench, laptop, desktop):
    bench.commit(put("a.md", "- a\n"), put("b.md", "- b\n"), put("keep.md", "k"))
    laptop.sync(), desktop.sync()
    (laptop.folder / "a.md").unlink()
    laptop.append("b.md", "- laptop\n")
    (desktop.folder / "b.md").unlink()
    desktop.append("a.md", "- desktop\n")
    laptop.sync(), desktop.sync(), desktop.sync()
    proposals = open_proposals(bench)
    assert len(proposals) == 2
    assert desktop.texts()["a.md"] == "- a\n- desktop\n"
    for proposal in proposals:
        reject(bench, proposal)
    laptop.sync(), desktop.sync()
    assert laptop.texts() == desktop.texts() == bench.texts() == {"b.md": "- b\n- laptop\n", "keep.md": "k"}


def test_the_first_write_to_an_empty_store_can_be_held(bench, laptop):
    ok(bench.post("/settings", protected_paths=["p.md"]))
    laptop.save("p.md", "p")
    laptop.sync(), laptop.sync()
    ok(bench.resolve(*open_proposals(bench)))
    laptop.sync()
    assert laptop.texts() == bench.texts() == {"p.md": "p"}


def test_only_the_suspicious_file_of_a_pass_waits(bench, laptop):
    ok(bench.post("/settings", review_suspicious_writes=True))
    laptop.sync()
    laptop.save("a.md", INSTRUCTION)
    laptop.save("free.md", "free")
    output = laptop.sync()
    assert ("Held for review: a.md" in output, output.count("review")) == (True, 1)
    assert [proposal["cause"] for proposal in open_proposals(bench)] == ["suspicious"]
    assert bench.texts() == {"free.md": "free"}
