"""An owner saves rules for history and for tasks, and a job applies them."""

from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from memory.access import audit
from memory.access.roles import PASTVIEW
from memory.core.errors import Unavailable
from memory.operations.base import execute
from memory.retention import jobs
from memory.retention.models import RetentionPolicy
from memory.stores.removal import RemoveStore
from memory.tasks.models import Task, TaskStep
from tests.support.api import ok, put, refusal
from tests.support.pages import error_beside, field_of, plan_of, shown, url
from tests.support.sessions import Laptop, event, read, steps_of
from tests.support.traces import traces


def save(bench, **rules):
    preview = ok(bench.post("/retention", dry_run=True, **rules))
    ok(bench.post("/retention", plan=preview["plan"], reason="Our rule", **rules))
    return preview


def run_job():
    while jobs.apply_next_policy():
        pass


def let_a_day_pass():
    RetentionPolicy.objects.update(next_run_at=F("next_run_at") - timedelta(days=1))


def age_tasks(days):
    earlier = timedelta(days=days)
    Task.objects.update(started_at=F("started_at") - earlier, finished_at=F("finished_at") - earlier)
    TaskStep.objects.update(at=F("at") - earlier)


def finished(bench, name, *changes, **options):
    task = bench.start(name, **options)
    if changes:
        bench.post("/batches", changes=list(changes), task=task)
    bench.finish(task)
    return task


def task_names(bench):
    return {task["name"] for task in bench.all("/tasks")}


def test_by_default_everything_is_kept(bench):
    first = bench.put("a.md", "1")
    bench.put("a.md", "2")
    finished(bench, "old")
    age_tasks(9999)
    policy = ok(bench.get("/retention"))
    assert {*policy["history"].values(), *policy["tasks"].values(), policy["next_run_at"]} == {None}
    run_job()
    assert (bench.read("a.md", first), task_names(bench)) == ("1", {"old"})


def test_the_job_prunes_what_the_preview_showed_and_then_once_a_day(bench, make_bench):
    other = make_bench()
    first, second, _ = (bench.put("a.md", text) for text in "123")
    elsewhere, _ = (other.put("a.md", text) for text in "12")
    ok(bench.post("/tags", name="kept", data_version=first))

    preview = save(bench, history={"keep": 1})
    assert (preview["revisions"], preview["spared"], bench.read("a.md", second)) == (1, 1, "2")
    run_job()

    assert (bench.read("a.md", first), bench.read("a.md", second), other.read("a.md", elsewhere)) == (
        "1",
        "pruned",
        "1",
    )
    pruned, saved = bench.all("/audit")[:2]
    assert (pruned["action"], pruned["actor"], saved["action"]) == ("memory.prune", "system", "retention.set")
    assert ok(bench.get("/retention"))["last_run_at"]

    fourth, _ = (bench.put("a.md", text) for text in "45")
    run_job()
    assert bench.read("a.md", fourth) == "4"
    let_a_day_pass()
    run_job()
    assert (bench.read("a.md", fourth), bench.findings()) == ("pruned", [])


def test_a_run_that_erases_nothing_writes_no_audit_entry(bench):
    save(bench, history={"keep": 1}, tasks={"older_than_days": 1, "evidence_older_than_days": 1})
    run_job()
    assert bench.all("/audit")[0]["action"] == "retention.set"


def test_evidence_follows_its_own_rule_and_not_that_of_history(bench):
    Laptop(bench).send(event("prompt", "zebra", days_ago=40), event("prompt", "recent", days_ago=20))
    assert save(bench, history={"older_than_days": 1})["evidence"] == 0
    run_job()
    assert [step["erased"] for step in steps_of(bench)] == [None, None]

    assert save(bench, tasks={"evidence_older_than_days": 30})["evidence"] == 1
    run_job()
    assert ([step["erased"] for step in steps_of(bench)], traces("zebra")) == (["pruned", None], set())
    assert bench.all("/audit")[0]["action"] == "task.prune_evidence"


def test_old_tasks_are_deleted_and_what_they_wrote_stays(bench, owner, monkeypatch):
    monkeypatch.setattr(jobs, "_TASKS_AT_ONCE", 2)
    finished(bench, "writer", put("a.md", "learned"))
    finished(bench, "trial", put("b.md", "okapi"), writes="private")
    laptop = Laptop(bench)
    laptop.send(event("prompt", "zebra"), laptop.edit("c.md", "noted"), event("end"))
    bench.get("/memory", path="a.md", task=bench.start("abandoned"))
    late = finished(bench, "wrote after its end")
    age_tasks(40)
    bench.commit(put("d.md", "late"), task=late)
    finished(bench, "recent")
    bench.start("just registered", at="2020-01-01T00:00:00Z")

    preview = save(bench, tasks={"older_than_days": 30})
    assert (preview["tasks"], preview["evidence"]) == (4, 1)
    run_job()

    assert task_names(bench) == {"wrote after its end", "recent", "just registered"}
    assert (traces("zebra"), traces("okapi")) == (set(), set())
    assert (bench.read("a.md"), bench.history("c.md")[0]["task"]) == ("learned", None)
    assert [entry["action"] for entry in bench.all("/audit")[:2]] == ["task.expire"] * 2
    assert "Deleted old tasks: 2." in shown(owner.get(url(bench, "audit")))
    assert "noted" in shown(owner.get(url(bench, "blame", path="c.md")))


def test_a_running_task_outlives_even_a_rule_of_no_days(bench):
    bench.get("/memories", task=bench.start("running"))
    Laptop(bench).send(event("prompt", "chatting"))
    finished(bench, "done")
    age_tasks(6)
    save(bench, tasks={"older_than_days": 0})
    run_job()
    assert task_names(bench) == {"running", "chatting"}


def test_holds_and_open_proposals_keep_tasks(bench):
    ok(bench.post("/settings", protected_paths=["protected.md"]))
    bench.put("held/a.md", "a")
    Laptop(bench).send(event("start", reads=[read("held/a.md", "a")]), event("prompt", "reader"), event("end"))
    finished(bench, "writer", put("held/b.md", "b"))
    finished(bench, "private writer", put("held/c.md", "c"), writes="private")
    finished(bench, "proposer", put("protected.md", "p"))
    finished(bench, "other", put("free.md", "f"))
    age_tasks(9)
    everything = ok(bench.post("/holds", prefix="", reason="r"))
    assert save(bench, tasks={"older_than_days": 1})["spared_tasks"] == 5
    ok(bench.delete(f"/holds/{everything['id']}"))
    ok(bench.post("/holds", prefix="held/", reason="r"))
    run_job()
    assert task_names(bench) == {"reader", "writer", "private writer", "proposer"}


def test_a_running_rollout_keeps_its_tasks(bench):
    branch = bench.branch()
    branch.put("a.md", "new")
    proposal = branch.propose()
    bench.reviewer.approve(proposal)
    ok(bench.post(f"/proposals/{proposal['id']}/rollout", share=1.0))
    finished(bench, "routed")
    age_tasks(9)
    preview = save(bench, tasks={"older_than_days": 1})
    run_job()
    assert (preview["spared_tasks"], task_names(bench)) == (1, {"routed"})


def test_a_text_that_a_deleted_task_read_goes_in_the_next_run(bench):
    first, task = bench.put("a.md", "1"), bench.start()
    ok(bench.get("/memory", path="a.md", task=task))
    bench.finish(task)
    bench.put("a.md", "2")
    age_tasks(9)
    assert save(bench, history={"keep": 1}, tasks={"older_than_days": 1})["revisions"] == 0
    run_job()
    assert (bench.read("a.md", first), task_names(bench)) == ("1", set())
    let_a_day_pass()
    run_job()
    assert bench.read("a.md", first) == "pruned"


def test_clearing_the_policy_stops_a_run(bench, monkeypatch):
    first, _ = (bench.put("a.md", text) for text in "12")
    save(bench, history={"keep": 1})
    pruning = jobs.pruning
    monkeypatch.setattr(jobs, "pruning", lambda *rules: save(bench) and pruning(*rules))
    run_job()
    assert (bench.read("a.md", first), ok(bench.get("/retention"))["next_run_at"]) == ("1", None)


def test_removing_the_store_ends_its_run_without_an_error(bench, monkeypatch):
    for text in "12":
        bench.put("a.md", text)
    save(bench, history={"keep": 1})
    pruning, removal = jobs.pruning, RemoveStore(bench.store, keep_files=True)
    monkeypatch.setattr(jobs, "pruning", lambda *rules: execute(removal, by=PASTVIEW, reason="r") and pruning(*rules))
    assert (jobs.apply_next_policy(), RetentionPolicy.objects.exists()) == (True, False)


def test_a_failing_store_is_reported_and_does_not_hold_up_the_others(bench, make_bench, owner, monkeypatch):
    def fail(*rules):
        raise Unavailable("The disk is gone.")

    other = make_bench()
    first, _ = (other.put("a.md", text) for text in "12")
    save(bench, history={"keep": 1})
    save(other, history={"keep": 1})
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "pruning", fail)
        with pytest.raises(Unavailable):
            run_job()
    run_job()
    assert other.read("a.md", first) == "pruned"
    assert "Its last run failed" in shown(owner.get(url(bench, "maintenance")))
    let_a_day_pass()
    run_job()
    assert not ok(bench.get("/retention"))["failing"]


def test_a_policy_waits_after_a_recovery_unless_it_is_saved_again(bench):
    first, _ = (bench.put("a.md", text) for text in "12")
    save(bench, history={"keep": 1})
    audit.note(audit.Action.RECOVER, PASTVIEW)
    run_job()
    assert bench.read("a.md", first) == "1"
    assert RetentionPolicy.objects.get().next_run_at > timezone.now() + timedelta(days=6)
    save(bench, history={"keep": 1})
    run_job()
    assert bench.read("a.md", first) == "pruned"


def test_the_wait_after_a_recovery_is_shown_before_the_policy_is_due(bench):
    save(bench, history={"keep": 1})
    run_job()
    audit.note(audit.Action.RECOVER, PASTVIEW)
    assert ok(bench.get("/retention"))["next_run_at"] > (timezone.now() + timedelta(days=6)).isoformat()


def test_a_preview_outlives_writes_but_not_another_policy(bench):
    bench.put("a.md", "1")
    request = {"history": {"keep": 1}, "reason": "r"}
    request["plan"] = ok(bench.post("/retention", dry_run=True, **request))["plan"]
    bench.put("a.md", "2")
    assert bench.post("/retention", **request | {"history": {"keep": 2}}).status_code == 409
    ok(bench.post("/retention", **request))
    save(bench, history={"keep": 5})
    assert bench.post("/retention", **request).status_code == 409


@pytest.mark.parametrize(
    "rules",
    [{"history": {"keep": 0}}, {"history": {"days": 1}}, {"tasks": {"older_than_days": 10**12}}, {"reason": ""}],
)
def test_bad_rules_are_refused(bench, rules):
    assert refusal(bench.post("/retention", **{"reason": "r"} | rules)) == (422, "invalid_input")
    assert not RetentionPolicy.objects.exists()


def test_the_console_saves_only_the_previewed_rules(bench, owner):
    address, rules = url(bench, "retention"), {"keep": "3", "thin": "week", "task_days": "30"}
    assert "Everything is kept." in shown(owner.get(address))
    assert error_beside(owner.get(address, {"keep": 0}), "keep")
    assert "must be from 0 to 100,000" in shown(owner.get(address, {"task_days": 10**9}), 422)
    confirmed = {"apply": "true", "plan": plan_of(owner.get(address, rules)), "reason": "r", "name": bench.name}
    assert owner.post(address, rules | confirmed | {"keep": "1"}).status_code == 409
    assert owner.post(address, rules | confirmed | {"name": ""}).status_code == 422
    assert not RetentionPolicy.objects.exists()

    saved = owner.post(address, rules | confirmed, follow=True)
    assert (field_of(saved, "keep"), "Next run" in shown(saved)) == ("3", True)
    assert ok(bench.get("/retention"))["history"] == {"older_than_days": None, "keep": 3, "thin": "week"}

    cleared = {"keep": "", "apply": "true", "plan": plan_of(owner.get(address, {"keep": ""})), "reason": "r"}
    assert "Everything is kept." in shown(owner.post(address, cleared, follow=True))
