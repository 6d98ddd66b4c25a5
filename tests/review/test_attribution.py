import pytest

from console.sample import store
from memory.tasks.outcomes.attribution import Standing
from memory.tasks.outcomes.rates import Rate
from tests.support.api import delete, ok, refusal, rename


def standings(api, path, **query):
    """By the names of the tasks."""
    groups = {standing: api.all("/attribution/tasks", path=path, standing=standing, **query) for standing in Standing}
    counted = ok(api.get("/attribution", path=path, **query))
    assert [group["tasks"] for group in counted["groups"]] == list(map(len, groups.values()))
    return {task["name"]: standing for standing, tasks in groups.items() for task in tasks}


def test_tasks_fall_into_groups_for_a_memory_a_revision_and_a_line(bench):
    def run(name, reads=None, **options):
        task = bench.start(name, **options)
        assert reads is None or bench.raw(reads, task=task)

    run("before")
    bench.put("a.md", "intro\n")
    run("read the first", "a.md")
    lesson = bench.put("a.md", "intro\ndodge\n")
    run("ignored")
    run("elsewhere", reads_recorded=False)
    bench.commit(rename("a.md", "b.md"))
    run("read the lesson", "b.md")
    bench.put("b.md", "dodge\nother\n")
    run("read it moved", "b.md")
    bench.put("b.md", "other\n")
    run("read it without", "b.md")
    bench.commit(delete("b.md"))
    run("after")
    bench.restore(lesson)
    run("restored")

    yet, removed, missed, used, unknown = Standing
    common = {
        "before": yet,
        "ignored": missed,
        "elsewhere": unknown,
        "read the lesson": used,
        "after": removed,
        "restored": missed,
    }
    assert standings(bench, "a.md") == common | {"read the first": used, "read it moved": used, "read it without": used}
    revision = {"read the first": yet, "read it moved": removed, "read it without": removed}
    assert standings(bench, "a.md", revision=True, data_version=lesson) == common | revision
    assert standings(bench, "a.md", line=2) == common | revision | {"read it moved": used}
    assert refusal(bench.get("/attribution", path="a.md", line=3)) == (422, "invalid_input")


def test_what_is_not_known_is_left_out_and_never_called_ignored(make_bench):
    bench = make_bench({"found.md": "there all along"})
    bench.start("before the first scan", at="2020-01-01")
    bench.start("without legacy files", data_version=bench.head())
    bench.as_role("agent", prefix="other").start("confined")
    bench.start("present")
    reporter = bench.start("reported another text")
    ok(bench.post(f"/tasks/{reporter}/reads", reads=[{"path": "found.md", "sha256": "0" * 64}]))
    assert standings(bench, "found.md") == {"present": "not_retrieved", "reported another text": "consumed"}
    assert standings(bench, "found.md", line=1)["reported another text"] == "reads_not_recorded"
    assert ok(bench.get("/attribution", path="found.md"))["left_out"] == 3


def test_the_sample_tells_the_story(bench):
    store.write_history(bench.store)
    story = standings(bench, "game/dodge.md")
    assert [story[f"Fight the Ember Warden, try {n}"] for n in (1, 3, 6)] == [
        "did_not_exist_yet",
        "consumed",
        "not_retrieved",
    ]
    answer = ok(bench.get("/attribution", path="game/dodge.md", group="ember-warden"))
    rates = {group["standing"]: group["success_rate"] for group in answer["groups"] if group["tasks"]}
    assert (rates, "correlation" in answer["note"]) == (
        {"did_not_exist_yet": 0, "not_retrieved": 0, "consumed": 1},
        True,
    )
    assert bench.status()["proposals"] == 2


@pytest.mark.parametrize(
    ("successes", "failures", "expected"), [(8, 2, (0.490, 0.943)), (0, 20, (0, 0.161)), (1, 0, (0.207, 1))]
)
def test_intervals_are_wilsons(successes, failures, expected):
    assert Rate(99, successes, failures, None).interval == pytest.approx(expected, abs=0.001)
