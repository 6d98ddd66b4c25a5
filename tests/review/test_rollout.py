import pytest

from tests.support.api import ok, put, refusal


@pytest.fixture
def proposal(bench):
    bench.put("a.md", "blue")
    branch = bench.as_role("agent").branch()
    branch.put("a.md", "green")
    return branch.propose()


def roll_out(bench, proposal, share):
    return bench.post(f"/proposals/{proposal['id']}/rollout", share=share)


def seen_by(bench, keys):
    tasks = {key: bench.start(sticky_key=key) for key in keys}
    return {key: (task, bench.read("a.md", task=task)) for key, task in tasks.items()}


@pytest.mark.slow
def test_a_sticky_share_reads_the_branch_and_the_outcomes_are_compared(bench, proposal):
    assert refusal(roll_out(bench, proposal, 0.5)) == (409, "conflict")
    ok(bench.reviewer.approve(proposal))
    ok(roll_out(bench, proposal, 0.5))
    first = seen_by(bench, map(str, range(30)))
    green = {key for key, (_, text) in first.items() if text == "green"}
    assert 0 < len(green) < 30
    for task, text in first.values():
        bench.finish(task, "success" if text == "green" else "failure")
    [rollout] = bench.all("/rollouts")
    assert [(rollout[side]["tasks"], rollout[side]["success_rate"]) for side in ("main", "branch")] == [
        (30 - len(green), 0),
        (len(green), 1),
    ]
    assert {key for key, (_, text) in seen_by(bench, first).items() if text == "green"} == green
    ok(bench.post(f"/proposals/{proposal['id']}/rollout/withdraw", reason="enough"))
    assert {text for _, text in seen_by(bench, green).values()} == {"blue"}
    assert bench.all("/rollouts")[0]["state"] == "withdrawn"


def test_routed_tasks_follow_the_main_line_and_stop_when_the_approval_lapses(bench, proposal):
    ok(bench.reviewer.approve(proposal))
    ok(roll_out(bench, proposal, 1))
    bench.commit(put("learned.md", "by a routed task"), task=bench.start())
    assert bench.read("learned.md") == "by a routed task"
    assert bench.texts(task=bench.start()) == {"a.md": "green", "learned.md": "by a routed task"}
    bench.on("try").put("a.md", "unreviewed")
    assert (bench.all("/rollouts")[0]["state"], bench.read("a.md", task=bench.start())) == ("paused", "blue")
    ok(bench.reviewer.approve(proposal))
    assert bench.read("a.md", task=bench.start()) == "unreviewed"
    ok(bench.merge(proposal))
    assert (bench.all("/rollouts")[0]["state"], bench.read("a.md")) == ("merged", "unreviewed")
