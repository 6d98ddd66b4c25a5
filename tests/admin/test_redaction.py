"""Redacting one version of a memory."""

from memory.access.models import AuditEntry
from memory.merging.models import ProposedChange
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.findings import check_all, random_token
from tests.support.pages import link_to, plan_of, shown, url
from tests.support.sessions import Laptop, event
from tests.support.traces import traces

SECRET = "zq7secret"
BEFORE, LEAK, AFTER = "Ada drinks tea.\n", f"Ada drinks tea.\nHer door code is {SECRET}.\n", "Ada drinks tea.\nDaily.\n"


def redact(api, version, path="a.md", **more):
    return api.post("/redactions", path=path, data_version=version, reason="A leak", **more)


def left(bench):
    return traces(SECRET, bench.root, bench.store.lock_folder)


def test_the_text_leaves_every_column_and_file_and_the_other_versions_stay(either_bench):
    bench = either_bench
    first = bench.commit(put("a.md", BEFORE), message="Tea")
    task = bench.start()
    leaked = bench.commit(put("a.md", LEAK + random_token(), tags=[SECRET]), task=task, message=f"Add {SECRET}")
    assert bench.found(SECRET) == ["a.md"]
    check_all()
    last = bench.commit(put("a.md", AFTER), message=f"Remove {SECRET}")
    assert bench.all("/findings", kind="secret")

    preview = ok(redact(bench, leaked, dry_run=True))
    assert (preview["memories"], bool(left(bench))) == ([{"path": "a.md", "whole": False, "revisions": 1}], True)
    done = ok(redact(bench, leaked, plan=preview["plan"]))
    assert (left(bench), done["elsewhere"], done["data_version"]) == (set(), [], last)
    assert [bench.read("a.md", version) for version in (first, leaked, last)] == [BEFORE, "forgotten", AFTER]
    assert (bench.found(SECRET, leaked), bench.found("tea", first), bench.found("tea")) == ([], ["a.md"], ["a.md"])
    assert (bench.all("/findings", kind="secret"), bench.findings()) == ([], [])
    assert (bench.history("a.md")[-1]["message"], bench.live_texts_on_disk()) == ("Tea", {"a.md": AFTER})
    facts = AuditEntry.objects.get(action="memory.forget").detail.facts
    assert (facts["path"], facts["redacted_version"], facts["message"]) == ("a.md", leaked, "A leak")
    assert (ok(redact(bench, leaked))["found"], len(bench.all("/forget/receipts"))) == (False, 1)


def test_a_delete_loses_the_text_that_it_kept(either_bench):
    bench = either_bench
    first, leaked = bench.put("a.md", BEFORE), bench.put("a.md", LEAK)
    bench.commit(delete("a.md"))
    bench.branch("idle")
    assert ok(redact(bench, leaked))["receipt"]["revisions"] == 2
    assert (left(bench), bench.findings(), bench.on("idle").read("a.md")) == (set(), [], "deleted")
    bench.restore(first)
    assert bench.live_texts_on_disk() == {"a.md": BEFORE}


def test_what_blocks_a_redaction(bench):
    leaked = bench.put("a.md", LEAK)
    assert "on main" in redact(bench, leaked).json()["detail"]
    bench.branch("try")
    bench.put("a.md", AFTER)
    assert "on try" in redact(bench, leaked).json()["detail"]
    ok(bench.delete("/branches/try"))
    assert refusal(redact(bench, leaked + 10**9)) == refusal(redact(bench, leaked, "b.md")) == (404, "not_found")
    ok(bench.post("/holds", prefix="a", reason="r"))
    assert (ok(redact(bench, leaked, dry_run=True))["held"], redact(bench, leaked).status_code) == (["a.md"], 409)
    assert (bench.read("a.md", leaked), bench.all("/forget/receipts")) == (LEAK, [])


def test_a_version_with_the_same_text_stays_and_is_named(bench):
    leaked = bench.put("a.md", LEAK)
    moved = bench.commit(rename("a.md", "b.md"))
    bench.put("b.md", AFTER)
    assert [place["path"] for place in ok(redact(bench, leaked))["elsewhere"]] == ["b.md"]
    assert bench.read("b.md", moved) == LEAK
    ok(redact(bench, moved, "b.md"))
    assert (left(bench), bench.findings()) == (set(), [])


def test_the_preview_says_when_the_text_is_current_again_or_in_a_block_from_elsewhere(bench, make_bench):
    leaked, other = bench.put("a.md", LEAK), make_bench()
    for text in (LEAK, AFTER):
        other.put("a.md", text)
    bench.save("a.md", other.on_disk("a.md"))
    bench.scan()
    bench.restore(leaked)
    current, block = (place["detail"] for place in ok(redact(bench, leaked, dry_run=True))["elsewhere"])
    assert ("current version on main" in current, "history block" in block) == (True, True)


def test_copies_on_branches_and_in_proposals_are_erased(bench):
    bench.put("a.md", BEFORE)
    branch = bench.as_role("agent").branch("try")
    branch.put("a.md", LEAK)
    ok(bench.approve(offer := branch.propose()))
    ok(bench.merge(offer))
    leaked = bench.head()
    bench.delete("/branches/try")
    bench.put("a.md", AFTER)
    waiting = bench.held(put("a.md", "Ada drinks tea.\nNever.\n"), src_version=leaked)
    ok(redact(bench, leaked))
    assert (left(bench), bench.findings()) == (set(), [])
    ok(bench.resolve(bench.proposal(waiting["id"]), {"path": "a.md", "take": "candidate"}))
    assert bench.read("a.md") == "Ada drinks tea.\nNever.\n"


def test_a_task_that_merged_the_version_deletes_nothing_when_it_merges_again(bench):
    first, task = bench.put("a.md", BEFORE), bench.start(writes="private")
    bench.commit(put("a.md", LEAK), task=task)
    leaked = ok(bench.post(f"/tasks/{task}/merge"))["data_version"]
    bench.restore(first)
    ok(redact(bench, leaked))
    bench.commit(put("b.md", "b"), task=task)
    ok(bench.post(f"/tasks/{task}/merge"))
    assert (left(bench), bench.texts()) == (set(), {"a.md": BEFORE, "b.md": "b"})


def test_sessions_lose_the_evidence_that_wrote_or_quotes_the_version(bench):
    laptop = Laptop(bench.as_role("agent"))
    laptop.send(event("prompt", f"Remember {SECRET}"), laptop.edit("a.md", LEAK))
    leaked = bench.head()
    laptop.send(event("prompt", f"Her door code is {SECRET}", session="s2"), event("prompt", BEFORE, session="s3"))
    bench.put("a.md", BEFORE)
    ok(redact(bench, leaked))
    assert left(bench) == set()
    assert "tasks_taskstep.query" in traces("Ada drinks tea")


def test_an_owner_previews_and_redacts_from_the_history_page(bench, owner, log_in):
    bench.put("a.md", LEAK)
    bench.put("a.md", AFTER)
    history = url(bench, "history", path="a.md")
    assert "Redact…" not in shown(log_in("agent").get(history))
    page = owner.get(address := link_to(owner.get(history), "Redact…"))
    assert SECRET in shown(page)
    form = {"plan": plan_of(page), "reason": "A leak", "apply": "true"}
    owner.post(address, form | {"name": "wrong"})
    assert left(bench)
    assert "The version is redacted" in shown(owner.post(address, form | {"name": bench.name}, follow=True))
    assert (left(bench), "Redact…" in shown(owner.get(history))) == (set(), False)
    assert "Redacted the version of" in shown(owner.get(url(bench, "audit")))
    assert "no text left" in shown(owner.get(address))


def test_the_drafts_of_a_merged_private_task_are_erased_and_counted(bench, owner):
    bench.put("a.md", "one\n\ntwo\n\nthree\n")
    task = bench.start(writes="private")
    for last in ("three", "three\n\nfour"):
        ok(bench.post("/batches", changes=[put("a.md", f"one\n\n{SECRET}\n\ntwo\n\n{last}\n")], task=task))
    bench.put("a.md", "zero\none\n\ntwo\n\nthree\n")
    leaked = ok(bench.post(f"/tasks/{task}/merge"))["data_version"]
    bench.put("a.md", AFTER)
    assert "are erased too: 3." in shown(owner.get(url(bench, "redact", path="a.md", version=leaked)))
    assert (ok(redact(bench, leaked))["elsewhere"], left(bench)) == ([], set())


def test_the_preview_names_the_tasks_and_proposals_that_keep_a_line(bench):
    leaked, task = bench.put("a.md", LEAK), bench.start(writes="private")
    ok(bench.post("/batches", changes=[rename("a.md", "b.md")], task=task))
    bench.put("a.md", AFTER)
    ok(bench.post("/settings", protected_paths=["a.md"]))
    waiting = bench.as_role("agent").held(put("a.md", LEAK + "More.\n"), src_version=leaked)
    preview = ok(redact(bench, leaked, dry_run=True))
    named = [place["detail"].split()[:2] for place in preview["elsewhere"]]
    assert (named, preview["records"]) == ([["Task", str(task)], ["Proposal", str(waiting["id"])]], 0)
    ok(redact(bench, leaked))
    assert left(bench) == {"tasks_taskwrite.text", "merging_proposedchange.text"}


def test_a_waiting_rename_or_delete_of_the_version_keeps_its_meaning(bench):
    leaked, agent = bench.put("a.md", LEAK), bench.as_role("agent")
    ok(bench.post("/settings", protected_paths=["a.md"]))
    moving, deleting, fixing = map(agent.held, (rename("a.md", "b.md"), delete("a.md"), put("a.md", AFTER)))
    ok(bench.approve(fixing))
    ok(bench.merge(fixing))
    assert (ok(redact(bench, leaked))["records"], left(bench)) == (1, set())
    assert "deletes a memory that was edited" in bench.proposal(deleting["id"])["changes"][0]["conflict"]
    ok(bench.approve(moving))
    ok(bench.merge(moving))
    assert bench.texts() == {"b.md": AFTER}


def test_a_waiting_edit_of_the_version_says_that_its_base_was_erased(bench):
    leaked = bench.put("a.md", LEAK)
    bench.put("a.md", AFTER)
    waiting = bench.held(put("a.md", "Ada drinks tea.\nNever.\n"), src_version=leaked)
    ok(redact(bench, leaked))
    assert "started from was erased" in bench.proposal(waiting["id"])["changes"][0]["conflict"]
    # A synced folder can edit and rename a file in one change.
    ProposedChange.objects.filter(proposal=waiting["id"]).update(to="b.md")
    bench.put("b.md", "Another.\n")
    assert "taken the new path" in bench.proposal(waiting["id"])["changes"][0]["conflict"]


def test_the_message_of_a_change_that_replaced_the_version_on_a_branch_is_erased(bench):
    leaked = bench.put("a.md", LEAK)
    bench.branch("try").commit(put("a.md", BEFORE), message=f"Remove {SECRET}")
    bench.put("a.md", AFTER)
    ok(redact(bench, leaked))
    assert left(bench) == set()
