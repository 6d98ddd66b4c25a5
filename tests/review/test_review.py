import pytest

from tests.support.api import delete, ok, put, refusal, rename

TYPED = 'rule\n\n<!-- MEMORY_FIELDS\n{"memory_type": "policy"}\n-->'


@pytest.fixture
def offered(bench):
    bench.commit(put("a.md", "1\n2\n3\n4\n5\n"), put("b.md", "window seat"), put("c.md", "c"))
    branch = bench.as_role("agent").branch()
    changes = [put("a.md", "one\n2\n3\n4\n5\n", derived_from=["c.md"], source={"tool": "editor"})]
    branch.commit(*changes, delete("b.md"), put("new.md", "aisle seat"), rename("c.md", "d.md"))
    return branch, branch.propose()


def test_an_approval_lapses_when_the_merged_result_changes(bench, offered):
    branch, proposal = offered
    assert refusal(branch.merge(proposal)) == (409, "conflict")
    ok(bench.reviewer.approve(proposal))
    bench.put("unrelated.md", "u")
    assert bench.proposal(proposal["id"])["approved"]
    for change in (lambda: bench.put("a.md", "1\n2\n3\n4\nfive\n"), lambda: branch.put("new.md", "slipped in")):
        seen = bench.proposal(proposal["id"])["result"]
        change()
        assert refusal(branch.merge(proposal)) == (409, "conflict")
        assert bench.reviewer.post(f"/proposals/{proposal['id']}/approve", result=seen).status_code == 409
        ok(bench.reviewer.approve(proposal))
    before = bench.head()
    merged = ok(branch.merge(proposal))
    assert [approval["outdated"] for approval in merged["approvals"]] == [True, True, False]
    assert bench.live_texts_on_disk() == {
        "a.md": "one\n2\n3\n4\nfive\n",
        "new.md": "slipped in",
        "d.md": "c",
        "unrelated.md": "u",
    }
    assert [batch["data_version"] for batch in bench.all("/batches")[:2]] == [merged["data_version"], before]
    assert ok(bench.get("/provenance", path="a.md"))["revisions"][0]["source"] == {"tool": "editor"}
    branch.put("new.md", "second round")
    assert [change["path"] for change in branch.propose()["changes"]] == ["new.md"]
    assert bench.findings() == []


def test_a_conflict_blocks_approval_until_it_is_resolved(bench, offered):
    bench.put("a.md", "uno\n2\n3\n4\n5\n")
    proposal = bench.proposal(offered[1]["id"])
    assert ([c["path"] for c in proposal["changes"] if c["conflict"]], proposal["result"]) == (["a.md"], None)
    assert proposal["changes"][0]["provenance"]["derived_from"] == ["c.md"]
    assert bench.resolve(proposal).status_code == 409
    ok(bench.resolve(proposal, {"path": "a.md", "take": "text", "text": "both"}))
    assert bench.texts() == {"a.md": "both", "d.md": "c", "new.md": "aisle seat"}


def test_authors_cannot_approve_their_own_but_a_sole_owner_may_override(bench):
    branch = bench.as_role("agent").branch()
    bench.on("try").put("a.md", "by the owner")
    proposal = branch.propose()
    assert "sole owner" in bench.approve(proposal).json()["detail"]
    assert ok(bench.approve(proposal, override=True))["override"]
    assert bench.all("/audit")[0]["action"] == "proposal.override"
    assert bench.reviewer
    assert refusal(bench.approve(proposal, override=True)) == (403, "forbidden")


def test_comments_on_lines_and_a_search_of_both_sides(bench, offered):
    branch, proposal = offered
    route = f"/proposals/{proposal['id']}"
    ok(bench.reviewer.post(f"{route}/comments", text="Why?", path="a.md", line=1))
    ok(branch.post(f"{route}/comments", text="Because"))
    assert bench.post(f"{route}/comments", text="?", path="a.md", line=99).status_code == 422
    bench.put("later.md", "a seat at dinner")
    sides = ok(bench.reviewer.get(f"{route}/search", q="seat"))
    found = [{hit["path"] for hit in sides[side]["items"]} for side in ("before", "after")]
    assert found == [{"b.md", "later.md"}, {"new.md", "later.md"}]
    branch.put("a.md", "other\n")
    assert [(c["line"], c["outdated"]) for c in bench.proposal(proposal["id"])["comments"]] == [
        (1, True),
        (None, False),
    ]
    assert bench.delete("/branches/try").status_code == 409


@pytest.mark.parametrize(
    "change",
    [
        put("rules/a.md", "edited"),
        put("rules/new.md", "new"),
        delete("rules/a.md"),
        rename("rules/a.md", "out.md"),
        rename("free.md", "rules/in.md"),
        put("typed.md", "the type is dropped"),
        put("free.md", TYPED),
        delete("typed.md"),
    ],
)
@pytest.mark.slow
def test_a_change_to_what_is_protected_becomes_a_proposal(bench, change):
    bench.commit(put("rules/a.md", "a"), put("typed.md", TYPED), put("free.md", "f"))
    ok(bench.post("/settings", protected_paths=["rules/"], protected_types=["policy"]))
    bench.put("other.md", "goes through")
    before = bench.texts()
    proposal = bench.held(change, put("beside.md", "b"))
    assert (proposal["cause"], bench.texts()) == ("protected", before)
    assert bench.resolve(proposal, {"path": "beside.md", "take": "text", "text": "unreviewed"}).status_code == 422
    ok(bench.reviewer.approve(proposal))
    ok(bench.merge(proposal))
    assert bench.read("beside.md") == "b"
    assert bench.read(change["path"]) != before.get(change["path"], "not_found")


def test_tasks_do_not_get_round_protection(bench):
    ok(bench.post("/settings", protected_paths=["rules/"]))
    bench.held(put("rules/a.md", "a"), task=bench.start())
    task = bench.start(writes="private")
    bench.commit(put("rules/b.md", "b"), task=task)
    assert (bench.post(f"/tasks/{task}/merge").status_code, bench.texts()) == (202, {})


def test_an_outside_edit_to_a_protected_file_is_recorded_and_raises_an_alert(bench):
    bench.put("rules/a.md", "a\n")
    ok(bench.post("/settings", protected_paths=["rules/"]))
    bench.save("rules/a.md", "tampered\n")
    bench.save("free.md", "f")
    bench.scan()
    [alert] = bench.alerts()
    assert (alert["kind"], bench.read("rules/a.md")) == ("protected_edit", "tampered\n")
    ok(bench.post(f"/alerts/{alert['id']}/restore", reason="undo"))
    assert bench.texts() == {"rules/a.md": "a\n", "free.md": "f"}
