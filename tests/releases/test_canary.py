from memory.records.sources import as_yaml, plain
from memory.releases import runs
from memory.releases.jobs import tend_releases
from memory.releases.models import Candidate
from memory.releases.spec.definitions import Proposed
from tests.support.api import delete, ok
from tests.support.pages import shown, url
from tests.support.releases import EXAMPLE, example, propose, record
from tests.support.releasing import BILLING, act, context, reads, state, to_the_canary, work


def on_the_copy(bench, **about):
    tasks = (ok(bench.post("/tasks", name="t", scope=BILLING, **about)) for _ in range(200))
    return next(task["id"] for task in tasks if task["branch"] != "main")


def with_policy(bench, old, new):
    policy = (EXAMPLE / "policy.yaml").read_text().replace("example-1", "other")
    ok(bench.post("/release-files/policy", source=policy.replace(old, new)))


def test_each_kind_of_fault_pauses_it(bench, evolver, monkeypatch):
    with_policy(bench, "min_tasks: 2", "min_tasks: 999")
    to_the_canary(bench, number := propose(evolver, "split-project-note")["id"])

    def reason_to_pause():
        tend_releases()
        paused = state(bench, number)
        assert paused["stage"] == "paused"
        act(bench, number, "canary")
        tend_releases()
        assert state(bench, number)["stage"] == "canary"
        return paused["reason"]

    refused = bench.post("/batches", changes=[delete("records/repo_convention/t06-2.md")], task=on_the_copy(bench))
    assert "made from: records/project_note/t06-2.md" in refused.json()["detail"]
    slow = on_the_copy(bench)
    bench.finish(on_the_copy(bench), labels=["wrong_state"])
    assert "reported wrong current state" in reason_to_pause()
    bench.finish(slow, labels=["scope_leak"])
    assert "reported a leak" in reason_to_pause()

    # Retrieval itself has to go wrong for these, and the canary judges what was served without it.
    bench.put("old.md", record("Quinces", kind="fact", valid_until="2020-01-01"))
    bench.put("other.md", record("Medlars", kind="fact", scope={"project": "web"}))
    for word, fault in (("quinces", "old.md: wrong current state"), ("medlars", "other.md: a leak across scopes")):
        with monkeypatch.context() as broken:
            broken.setattr("memory.records.rules.Rules.withheld", lambda *arguments: None)
            context(bench, word, task=on_the_copy(bench))
        assert fault in reason_to_pause()

    with monkeypatch.context() as broken:
        broken.setattr(
            "memory.releases.migrate.forward.with_fields",
            lambda document, fields: record(document.prose, **fields | {"provenance": {}}).encode(),
        )
        note = {"kind": "project_note", "scope": BILLING, "topic": "fruit", "value": "v", "about": "task_episode"}
        bench.put("sloes.md", record("Sloes", **note, provenance={"trace": "t06"}))
        context(bench, "sloes", task=on_the_copy(bench))
    assert "lost provenance" in reason_to_pause()

    for key in range(24):
        task = ok(bench.post("/tasks", name="t", sticky_key=str(key)))
        bench.finish(task["id"], "success" if task["branch"] == "main" else "failure")
    assert "clearly less often" in reason_to_pause()


def test_a_high_impact_kind_keeps_the_old_retrieval_policy_until_the_last_step(bench, evolver):
    with_policy(bench, "gate:", "gate:\n  state_regression: null")
    proposed = plain(example("raise-confidence").proposed())
    parent = plain(example("split-project-note").bundle().parent)
    proposed["schema"] = parent | {
        "version": "v2",
        "parent": "v1",
        "retrieval": parent["retrieval"] | {"min_confidence": 0.55},
    }
    bench.put("fact.md", record("Quinces are sour.", kind="fact", confidence=0.52))
    bench.put(
        "liking.md", record("Quinces, please.", kind="preference", scope={"user": "u"}, subject="s", confidence=0.52)
    )
    number = ok(evolver.post("/candidates", source=as_yaml(Proposed.model_validate(proposed))))["id"]
    to_the_canary(bench, number)
    copy = bench.on(Candidate.objects.get(id=number).preview.name)
    assert (len(bench.found("quinces")), copy.found("quinces")) == (2, ["liking.md"])
    work(bench, number, "ready", lambda task: True)
    assert copy.found("quinces") == []


def test_a_taken_path_shows_in_the_shadow_and_keeps_the_canary_from_starting(bench, evolver, owner):
    number = propose(evolver, "split-project-note")["id"]
    runs.work_off()
    act(bench, number, "approve", run=state(bench, number)["run"]["id"], reason="Sound")
    act(bench, number, "shadow")
    bench.put("records/repo_convention/t06-2.md", "Someone's own note")
    reads(bench)
    tend_releases()
    lost = {
        "path": "records/project_note/t06-2.md",
        "reason": "Its new path, records/repo_convention/t06-2.md, is taken.",
    }
    assert act(bench, number, "publish", dry_run=True)["lost"] == [lost]
    assert lost["reason"] in shown(owner.get(url(bench, f"releases/{number}")))
    assert lost["reason"] in bench.post(f"/candidates/{number}/canary").json()["detail"]
