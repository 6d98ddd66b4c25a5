"""What forgetting, pruning, retention policies and removing a store do to experiments."""

from datetime import timedelta

import pytest
from django.db.models import F

from memory.experiments.models import Experiment
from memory.operations.base import execute
from memory.retention.jobs import apply_next_policy
from memory.stores.removal import RemoveStore
from memory.tasks.models import Task, TaskWrite
from tests.support.api import ok, put
from tests.support.bench import OPERATOR
from tests.support.experiments import DIFFERENCE, ablation, bisect
from tests.support.pages import shown, url
from tests.support.traces import traces

SECRET = "quokkafjord"


@pytest.mark.parametrize("way", ["phrase", "memory", "version"])
def test_forgetting_reaches_causes_commands_and_mixtures(bench, owner, way):
    good, bad = bench.put("other.md", "other\n"), bench.put("a.md", f"one\n{SECRET}\n")
    finished, running = bisect(bench, good, bad, command=f"grep {SECRET}"), bisect(bench, good, bad)
    for run in (finished, running):
        task = run.trial({"a.md": f"{SECRET}\n"}, data_version=good)["task"]
        assert bench.found("one" if way == "version" else SECRET, task=task) == ([] if way == "version" else ["a.md"])
        bench.commit(put("a.md", f"{SECRET}\nmine\n"), task=task)
    ok(finished.found(("a.md", SECRET, "added")))
    bench.put("a.md", "one\n")
    route, request = {
        "phrase": ("/forget", {"phrase": SECRET}),
        "memory": ("/forget", {"paths": ["a.md"]}),
        "version": ("/redactions", {"path": "a.md", "data_version": bad}),
    }[way]
    ok(bench.post(route, reason="why", **request))
    assert traces(SECRET, bench.root) == set()
    assert finished.get()["result"]["causes"][0]["text"] is None
    assert "was forgotten" in shown(owner.get(url(bench, f"experiments/{finished.id}")))
    assert "was forgotten" in shown(owner.get(url(bench, f"experiments/{finished.id}/remove-lines")))


def test_pruning_keeps_the_causes_and_what_running_trials_see(bench, owner):
    versions = [bench.put("a.md", f"{number}\n") for number in range(5)]
    finished, running = bisect(bench, versions[0], versions[3]), bisect(bench, versions[0], versions[3])
    tasks = [finished.trial(data_version=version)["task"] for version in versions[:2]]
    for task in tasks:
        bench.read("a.md", task=task)
        bench.commit(put("a.md", "mine"), task=task)
    ok(finished.found(("a.md", "2", "added"), first_bad_version=versions[2]))
    bench.finish(running.trial({"b.md": "mixed"})["task"])

    def prune():
        ok(bench.post("/prune", keep=1, reason="why"))
        return [bench.read("a.md", version).strip() for version in versions]

    assert prune() == ["pruned", "pruned", "2", "3", "4"]
    assert finished.get()["result"]["causes"][0]["text"] == "2"
    for screen in (f"experiments/{finished.id}", f"tasks/{tasks[0]}"):
        shown(owner.get(url(bench, screen)))
    Task.objects.update(started_at=F("started_at") - timedelta(days=8))
    ok(bench.delete(finished.route))
    assert (prune(), TaskWrite.objects.count()) == (["pruned"] * 4 + ["4"], 0)


def test_the_rule_for_tasks_deletes_old_experiments_unless_they_are_needed(bench):
    good, head = bench.commit(put("a.md", "a\n"), put("held/b.md", "b\n")), bench.put("c.md", "c\n")
    branch = bench.branch()
    branch.put("d.md", "d\n")
    old, reading_held, idle = (bisect(bench, good, head) for _ in range(3))
    about_held, in_review = ablation(bench, path="held/b.md"), ablation(bench, proposal=branch.propose()["id"])
    for run, path in ((old, "a.md"), (reading_held, "held/b.md"), (idle, "a.md")):
        trial = run.trial()
        bench.read(path, task=trial["task"])
        ok(run.end(trial))
    for run in (old, reading_held, about_held, in_review):
        ok(run.finish("inconclusive"))
    ok(bench.post("/holds", prefix="held/", reason="why"))

    def apply_policy():
        preview = ok(bench.post("/retention", tasks={"older_than_days": 0}, reason="why"))
        assert apply_next_policy()
        return preview["experiments"], {item["id"] for item in bench.all("/experiments")}, Task.objects.count()

    needed = {reading_held.id, about_held.id, in_review.id}
    assert apply_policy() == (1, needed | {idle.id}, 2)
    Experiment.objects.update(active_at=F("active_at") - timedelta(days=8))
    assert apply_policy() == (1, needed, 1)
    assert len(bench.all("/audit", action="experiment.expire")) == 2
    deleted = [bench.delete(f"/experiments/{run.id}").status_code for run in (reading_held, about_held, in_review)]
    assert deleted == [409, 409, 200]


def test_a_store_is_removed_with_its_experiments(bench):
    bench.put("a.md", "a\n")
    run = ablation(bench, path="a.md", text="a")
    run.trial({"a.md": ""})
    ok(run.finish("hurts", **DIFFERENCE))
    execute(RemoveStore(bench.store, keep_files=True), by=OPERATOR)
    assert (Experiment.objects.count(), Task.objects.count()) == (0, 0)
