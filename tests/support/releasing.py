"""Taking a candidate through its stages, with the background work done in this process."""

import pytest

from memory.releases import runs
from memory.releases.jobs import tend_releases
from tests.support.api import ok

BILLING = {"team": "acme", "project": "billing"}
QUESTIONS = ["How do I run the tests?", "flaky jobs", "Tuesday deployments", "Which runtime?"]


def context(bench, question, **more):
    scope = None if "task" in more else [f"{level}={name}" for level, name in BILLING.items()]
    return [item["text"] for item in ok(bench.get("/context", q=question, scope=scope, **more))["items"]]


def reads(bench, **more):
    return [context(bench, question, **more) for question in QUESTIONS]


def state(bench, number):
    return ok(bench.get(f"/candidates/{number}"))


def act(bench, number, name, **body):
    return ok(bench.post(f"/candidates/{number}/{name}", **body))


def to_the_canary(bench, number):
    runs.work_off()
    run = state(bench, number)["run"]
    act(bench, number, "approve", run=run["id"], kinds=run["report"]["review_kinds"], reason="Sound")
    act(bench, number, "shadow")
    assert bench.post(f"/candidates/{number}/canary").status_code == 409
    reads(bench)
    tend_releases()
    act(bench, number, "canary")


def work(bench, number, until, job, **about):
    """Run tasks until the candidate is at the stage `until`. `job` gets a task, and returns whether it succeeded."""
    for key in range(60):
        task = bench.start(scope=BILLING, sticky_key=str(key), **about)
        bench.finish(task, "success" if job(task) else "failure")
        tend_releases()
        if state(bench, number)["stage"] == until:
            return
    pytest.fail(f"The candidate never reached the stage {until}")


def release(bench, number):
    to_the_canary(bench, number)
    work(bench, number, "ready", lambda task: True)
    return act(bench, number, "publish", reason="Clean")
