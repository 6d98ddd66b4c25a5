"""Writes with a src_version, without a model."""

import pytest
from diff_match_patch import diff_match_patch

from tests.support.api import delete, ok, put, refusal, rename


def patch(path, old, new, **more):
    library = diff_match_patch()
    return {"op": "put", "path": path, "patch": library.patch_toText(library.patch_make(old, new)), **more}


def test_an_unchanged_file_takes_a_text_or_a_patch_exactly(either_bench):
    bench, old, new = either_bench, "限额 500 USD 🅱\r\nb\n", "限额 50 USD 🅰\r\nb\n"
    ok(bench.post("/settings", merge_policy="review"))
    base = bench.commit(put("a.md", old), put("b.md", "b"))
    bench.put("other.md", "moves the head")
    answer = ok(
        bench.post(
            "/batches", changes=[patch("a.md", old, new), put("b.md", "B"), patch("c.md", "", "c")], src_version=base
        )
    )
    assert (answer["merges"], bench.all("/proposals", state="any")) == ([], [])
    assert bench.live_texts_on_disk() == {"a.md": new, "b.md": "B", "c.md": "c", "other.md": "moves the head"}


def test_a_patch_is_never_applied_to_another_text(bench):
    base = bench.put("a.md", "500 USD")
    head = bench.put("a.md", "900 USD")
    [change] = bench.held(patch("a.md", "500 USD", "50 USD"), src_version=base)["changes"]
    assert [change[side] for side in ("base", "head", "candidate")] == ["500 USD", "900 USD", "50 USD"]
    for bad in (
        {"changes": [patch("a.md", "500 USD", "50 USD")], "src_version": head},
        {"changes": [patch("a.md", "900 USD", "90 USD")]},
        {"changes": [patch("a.md", "900 USD", "90 USD") | {"text": "both"}], "src_version": head},
        {"changes": [{"op": "put", "path": "a.md", "patch": "nonsense"}], "src_version": head},
        {"changes": [put("a.md", "x")], "src_version": head + 10**9},
    ):
        assert refusal(bench.post("/batches", **bad)) == (422, "invalid_input")
    assert (bench.head(), bench.read("a.md")) == (head, "900 USD")


def test_a_diverged_write_is_merged_with_an_edit_that_is_only_on_disk(either_bench):
    bench = either_bench
    base = bench.commit(put("a.md", "one\ntwo\n"), put("b.md", "b\n"))
    later = bench.put("b.md", "b\nlater\n")
    bench.append("a.md", "outside\n")
    changes = [put("a.md", "ONE\ntwo\nmine\n"), put("b.md", "B\n", src_version=later), put("new.md", "n")]
    answer = ok(bench.post("/batches", changes=changes, src_version=base, headers={"Idempotency-Key": "k"}))
    assert bench.live_texts_on_disk() == {"a.md": "ONE\ntwo\noutside\nmine\n", "b.md": "B\n", "new.md": "n"}
    assert [(m["path"], m["decision"], m["decided_by"]) for m in answer["merges"]] == [("a.md", "merged", "lines")]
    assert ok(bench.post("/batches", changes=changes, src_version=base, headers={"Idempotency-Key": "k"})) == answer
    [record] = bench.all("/proposals", state="merged")
    assert (record["held"], record["data_version"]) == (False, answer["data_version"])
    assert bench.proposal(record["id"])["changes"][0]["candidate"] == "ONE\ntwo\nmine\n"
    assert "mine" not in str(bench.all("/audit"))


def test_a_write_that_changes_nothing_does_not_undo_later_work(bench):
    base = bench.commit(put("a.md", "a\n"), put("b.md", "b\n"), put("c.md", "c\n"))
    head = bench.commit(put("a.md", "later\n"), put("b.md", "same\n"), delete("c.md"))
    assert bench.commit(put("a.md", "a\n"), put("b.md", "same\n"), delete("c.md"), src_version=base) == head


def test_a_merge_follows_a_rename_and_a_rename_carries_later_edits(bench):
    base = bench.commit(put("a.md", "a\n"), put("b.md", "b\n"))
    bench.commit(rename("a.md", "moved.md"), put("b.md", "b\nlater\n"))
    bench.put("a.md", "a stranger\n")
    bench.commit(put("a.md", "a\nmine\n"), rename("b.md", "c.md"), src_version=base)
    assert bench.live_texts_on_disk() == {"a.md": "a stranger\n", "moved.md": "a\nmine\n", "c.md": "b\nlater\n"}


@pytest.mark.parametrize(
    ("meanwhile", "change", "cause", "if_taken"),
    [
        (put("a.md", "theirs\n"), put("a.md", "mine\n"), "same lines", {"a.md": "mine\n"}),
        (delete("a.md"), put("a.md", "a\nmine\n"), "was deleted", {"a.md": "a\nmine\n"}),
        (put("a.md", "a\ntheirs\n"), delete("a.md"), "was edited", {}),
        (put("n.md", "theirs\n"), put("n.md", "mine\n"), "was created", {"a.md": "a\n", "n.md": "mine\n"}),
        (delete("a.md"), rename("a.md", "n.md"), "was deleted", {"n.md": "a\n"}),
        (put("n.md", "theirs\n"), rename("a.md", "n.md"), "taken", {"n.md": "a\n"}),
        (rename("a.md", "x.md"), rename("a.md", "n.md"), "moved", {"n.md": "a\n"}),
    ],
)
@pytest.mark.slow
def test_one_conflict_holds_the_whole_batch_until_a_person_decides(bench, meanwhile, change, cause, if_taken):
    base = bench.put("a.md", "a\n")
    head = bench.commit(meanwhile)
    texts = bench.live_texts_on_disk()
    proposal = bench.as_role("agent").held(change, put("z.md", "clean"), src_version=base)
    assert (bench.head(), bench.live_texts_on_disk(), bench.status()["proposals"]) == (head, texts, 1)
    assert [cause in (item["conflict"] or "") for item in proposal["changes"]] == [True, False]
    assert refusal(bench.resolve(proposal)) == (409, "conflict")
    decided = ok(bench.as_role("reviewer").resolve(proposal, {"path": change["path"], "take": "candidate"}))
    assert bench.live_texts_on_disk() == bench.texts() == if_taken | {"z.md": "clean"}
    assert (decided["state"], decided["data_version"], decided["decider"]) == ("merged", bench.head(), "reviewer")
    assert refusal(bench.resolve(proposal)) == (409, "conflict")
    assert bench.findings() == []


def test_a_resolution_binds_to_the_heads_that_were_shown(bench):
    base = bench.commit(put("a.md", "a\n"), put("b.md", "b\n"))
    bench.put("a.md", "theirs\n")
    changes = [put("a.md", "mine\n", src_version=base), put("b.md", "b\nblind\n")]
    proposal = bench.held(*changes, headers={"Idempotency-Key": "k"})
    assert bench.held(*changes, headers={"Idempotency-Key": "k"})["id"] == proposal["id"]
    marked = proposal["changes"][0]["merged"]
    assert marked == "<<<<<<< head\ntheirs\n||||||| base\na\n=======\nmine\n>>>>>>> candidate\n"
    assert refusal(bench.resolve(proposal, {"path": "a.md", "take": "text", "text": marked})) == (422, "invalid_input")
    bench.append("b.md", "outside\n")
    both = {"path": "a.md", "take": "text", "text": "both\n"}
    assert refusal(bench.resolve(proposal, both)) == (409, "stale_head")
    ok(bench.resolve(bench.proposal(proposal["id"]), both))
    assert bench.texts() == {"a.md": "both\n", "b.md": "b\noutside\nblind\n"}


def test_review_holds_even_a_clean_merge_and_a_rejection_keeps_the_text(bench):
    base = bench.put("a.md", "a\n")
    head = bench.put("a.md", "a\ntheirs\n")
    for policy in ("review", "model"):
        ok(bench.post("/settings", merge_policy=policy))
        proposal = bench.held(put("a.md", "mine\na\n"), src_version=base)
        assert (proposal["changes"][0]["conflict"], proposal["changes"][0]["merged"]) == (None, "mine\na\ntheirs\n")
        rejected = ok(bench.post(f"/proposals/{proposal['id']}/reject", reason="no"))
        assert (rejected["state"], rejected["changes"][0]["candidate"], bench.head()) == ("rejected", "mine\na\n", head)
    assert [entry["action"] for entry in bench.all("/audit", action="proposal")][:2] == [
        "proposal.reject",
        "proposal.open",
    ]
    bench.put("a.md", "last")
    waiting = bench.held(put("a.md", "waits"), src_version=head)
    ok(bench.post("/prune", keep=1, reason="why"))
    assert bench.proposal(proposal["id"])["changes"][0]["erased"]
    assert bench.proposal(waiting["id"])["changes"][0]["base"] == "a\ntheirs\n"


def test_a_merge_never_follows_a_memory_out_of_a_prefix(bench):
    agent = bench.as_role("agent", prefix="mine")
    base = bench.put("mine/a.md", "a\n")
    bench.commit(rename("mine/a.md", "secret/a.md"))
    bench.put("secret/a.md", "a\nclassified\n")
    proposal = agent.held(put("mine/a.md", "x\na\n"), src_version=base)
    assert [word for word in ("secret", "classified") if word in str(proposal)] == []
    foreign = bench.held(put("secret/a.md", "clash"), put("mine/b.md", "b"), src_version=base)
    assert [item["id"] for item in agent.all("/proposals")] == [proposal["id"]]
    assert (refusal(agent.get(f"/proposals/{foreign['id']}")), agent.status()["proposals"]) == ((404, "not_found"), 1)
    ok(bench.resolve(bench.proposal(proposal["id"]), {"path": "mine/a.md", "take": "candidate"}))
    assert bench.texts() == {"mine/a.md": "x\na\n", "secret/a.md": "a\nclassified\n"}
