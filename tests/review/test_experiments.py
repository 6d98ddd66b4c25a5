import pytest

from memory.access.models import AuditEntry
from memory.tasks.models import Task, TaskWrite
from tests.support.api import StoreApi, delete, ok, put, refusal, rename
from tests.support.experiments import DIFFERENCE, ablation, bisect, request_to_start

INVALID, FORBIDDEN, CONFLICT = (422, "invalid_input"), (403, "forbidden"), (409, "conflict")
MISSING = (404, "not_found")


@pytest.fixture
def run(bench):
    good = bench.commit(put("a.md", "horse\n"), put("b.md", "camel\n"))
    return bisect(bench.as_role("agent"), good, bench.put("a.md", "horse\nzebra\n"))


def actions(since):
    return list(AuditEntry.objects.filter(id__gt=since).order_by("id").values_list("action", flat=True))


def test_every_read_of_a_trial_sees_its_mixture_and_the_store_is_untouched(make_bench):
    bench = make_bench({"legacy.md": "old\n"})
    good = bench.commit(put("r/a.md", "horse\n"), put("r/b.md", "zebra\n"))
    ok(bench.post("/settings", protected_paths=["r/a.md"]))
    head, reader = bench.put("r/c.md", "later\n"), bench.as_role("agent", read_prefixes=["/"])
    run = bisect(reader, good, head)
    files = {"r/a.md": "horse\nzebra\n", "r/b.md": None, "r/new.md": "zebra foal\n", "r/never.md": None}
    trial = run.trial(files, data_version=good, changes=3, headers={"Idempotency-Key": "k"})
    assert run.trial(files, data_version=good, changes=3, headers={"Idempotency-Key": "k"}) == trial
    task, expected = trial["task"], {"legacy.md": "old\n", "r/a.md": "horse\nzebra\n", "r/new.md": "zebra foal\n"}
    assert reader.texts(task=task) == expected
    assert {item["path"]: item["text"] for item in reader.all("/texts", task=task)} == expected
    assert sorted(reader.found("zebra", task=task)) == ["r/a.md", "r/new.md"]
    assert [match["path"] for match in reader.all("/grep", q="zebra", task=task)] == ["r/a.md", "r/new.md"]
    assert (bench.head(), bench.read("r/a.md"), bench.all("/proposals")) == (head, "horse\n", [])


def test_a_trial_is_no_ordinary_task_and_leaves_no_audit_entries(bench, run):
    agent, last_entry = run.api, AuditEntry.objects.latest("id").id
    trial = run.trial({"a.md": "zebra\n", "unread.md": "x"})
    task = trial["task"]
    assert (agent.read("a.md", task=task), agent.read("b.md", task=task)) == ("zebra\n", "camel\n")
    agent.commit(put("a.md", "zebra\nnote\n"), task=task)
    assert (agent.read("a.md", task=task), bench.head()) == ("zebra\nnote\n", run.version)
    agent.finish(task, "failure")
    assert agent.read("a.md", task=task) == "zebra\nnote\n"
    for refused in (
        agent.post(f"/tasks/{task}/merge"),
        agent.post(f"/tasks/{task}/trace"),
        bench.delete(f"/tasks/{task}"),
    ):
        assert refusal(refused) == CONFLICT
    ended = ok(run.end(trial, "bad", score=0.5))
    assert ended == ok(run.end(trial, "bad", score=0.5)) == agent.all(f"{run.route}/trials")[0]
    assert (refusal(run.end(trial, "good")), run.get()["runs"], actions(last_entry)) == (CONFLICT, 1, [])

    assert (bench.all("/tasks"), bench.get("/tasks/export").content) == ([], b"")
    assert bench.all("/attribution/tasks", path="b.md", standing="consumed") == []
    assert [bytes(row.text) for row in TaskWrite.objects.exclude(text=None)] == [b"zebra\nnote\n"]
    steps = bench.all(f"/tasks/{task}/steps")
    assert [(step["kind"], [item["text"] for item in step["items"]]) for step in steps[:3]] == [
        ("mixture", []),
        ("read", [None]),
        ("read", ["camel\n"]),
    ]
    assert agent.read("b.md", task=task) == "conflict"
    assert refusal(agent.post("/batches", changes=[put("c.md", "c")], task=task)) == CONFLICT


def test_a_trial_is_neither_routed_by_a_rollout_nor_affected_by_a_rollback(bench, run):
    branch = run.api.branch()
    branch.put("b.md", "llama\n")
    ok(bench.reviewer.approve(proposal := branch.propose()))
    ordinary = bench.start()
    ok(bench.post(f"/proposals/{proposal['id']}/rollout", share=1))
    trial = run.trial()["task"]
    assert (bench.read("b.md", task=bench.start()), bench.read("b.md", task=trial)) == ("llama\n", "camel\n")
    assert bench.read("a.md", task=trial) == bench.read("a.md", task=ordinary)
    preview = ok(bench.post("/rollbacks", roots=[{"data_version": run.version}], dry_run=True))
    assert [task["id"] for task in preview["tasks"]] == [ordinary]


def test_an_experiment_is_resumed_by_its_key_until_it_finishes(bench, run):
    agent, last_entry = run.api, AuditEntry.objects.latest("id").id
    trial, again = run.trial({"a.md": "x"}), run.request | {"data_version": bench.put("c.md", "c")}
    assert ok(agent.post("/experiments", **again)) == run.get()
    assert ok(bench.post("/experiments", **again))["id"] != run.id
    fresh = ok(agent.post("/experiments", **again, start_over=True))
    assert (fresh["data_version"], run.get()["state"]) == (again["data_version"], "abandoned")
    assert not TaskWrite.objects.exists()
    assert {refusal(r) for r in (run.end(trial), run.post_trial(), run.finish("inconclusive"))} == {CONFLICT}
    ok(bench.delete(run.route))
    assert (refusal(agent.get(run.route)), Task.objects.count()) == (MISSING, 0)
    assert actions(last_entry)[1:] == [f"experiment.{act}" for act in ("start", "finish", "start", "delete")]


def test_causes_are_traced_to_the_batches_that_made_them(bench):
    good = bench.commit(put("a.md", "one\r\ntwo\r\n"), put("b.md", "keep\n"), put("c.md", "moved\n"))
    added = bench.put("a.md", "one\r\ntwo\r\nbad\r\n")
    removed = bench.put("a.md", "two\r\nbad\r\n")
    moved = bench.commit(rename("a.md", "z.md"), rename("c.md", "y.md"))
    last = bench.commit(delete("b.md"), put("new.md", "fresh"), put("empty.md", ""), put("y.md", "moved\nmore\n"))
    expected = [
        ("z.md", "bad", "added", added),
        ("a.md", "one", "removed", removed),
        ("b.md", "keep", "removed", last),
        ("new.md", "fresh", "added", last),
        ("empty.md", "", "added", last),
        ("y.md", "moved", "added", moved),
    ]
    run = bisect(bench, good, last)
    finished = ok(run.found(*(cause[:3] for cause in expected), confidence=0.97))
    assert finished == ok(run.found(*(cause[:3] for cause in expected), confidence=0.97)) == run.get()
    assert [tuple(cause.values()) for cause in finished["result"]["causes"]] == expected
    assert (finished["state"], finished["result"]["confidence"]) == ("found", 0.97)


def test_bad_input_is_refused(bench, run):
    head, good = run.version, run.request["good_version"]
    for request in [
        request_to_start("bisect", head),
        request_to_start("bisect", head, good_version=head),
        request_to_start("bisect", head, good_version=good, key="short"),
        request_to_start("bisect", head, good_version=good, command="\0"),
        request_to_start("ablation", head),
        request_to_start("ablation", head, subject={}),
        request_to_start("ablation", head, subject={"path": "a.md", "proposal": 1}),
        request_to_start("ablation", head, subject={"path": "a.md", "text": "no such line"}),
    ]:
        assert refusal(bench.post("/experiments", **request)) == INVALID, request
    assert (
        refusal(bench.post("/experiments", **request_to_start("ablation", head, subject={"path": "x.md"}))) == MISSING
    )
    for response in [
        run.post_trial(stage="with"),
        run.post_trial(digest="x"),
        run.post_trial(data_version=head + 1),
        run.post_trial({"../a.md": "x"}),
        run.api.post(
            f"{run.route}/trials",
            stage="ends",
            digest="d" * 64,
            data_version=1,
            files=[{"path": "a.md", "text": "x"}] * 2,
        ),
        run.finish("helps"),
        run.finish("found"),
        run.found(),
        run.finish("unconfirmed"),
        run.finish("inconclusive", pairs=3),
        run.found(("a.md", "zebra", "added"), first_bad_version=good),
        run.found(("a.md", "no such line", "added")),
        run.found(("a.md", "zebra", "removed")),
        run.found(confidence=2),
        ablation(bench, path="a.md").finish("hurts", pairs=3),
    ]:
        assert refusal(response) == INVALID, response.request.content
    assert (refusal(run.end({"id": 0})), run.get()["state"]) == (MISSING, "running")


def test_experiments_stay_within_the_folders_and_the_caller_that_started_them(bench):
    good, head = bench.put("d/a.md", "a\n"), bench.put("e/secret.md", "secret\n")
    confined, whole = bench.as_role("agent", prefix="d"), bisect(bench, good, head)
    run = bisect(confined, good, head)
    assert [item["id"] for item in confined.all("/experiments")] == [run.id]
    assert (refusal(confined.get(whole.route)), len(bench.all("/experiments", kind="bisect"))) == (MISSING, 2)
    assert confined.read("d/a.md", task=whole.trial({"d/a.md": "secret"})["task"]) == "not_found"
    assert list(bench.listing(task=run.trial()["task"])) == ["d/a.md"]
    assert refusal(run.post_trial({"e/secret.md": None})) == FORBIDDEN
    assert refusal(run.found(("e/secret.md", "secret", "added"))) == FORBIDDEN
    assert refusal(bench.post(f"{run.route}/finish", conclusion="inconclusive")) == FORBIDDEN
    bench.branch("b")
    on_branch = StoreApi(bench.http, bench.name, ok(bench.post("/tokens", name="b", role="agent", branch="b"))["token"])
    assert refusal(on_branch.post("/experiments", **run.request)) == FORBIDDEN


def test_an_ablation_of_a_proposal_is_outdated_once_the_proposal_changes(bench):
    bench.put("a.md", "a\n")
    branch = bench.as_role("agent").branch()
    branch.put("a.md", "a\nb\n")
    proposal = branch.propose()
    first = ablation(bench, proposal=proposal["id"])
    assert ok(first.finish("hurts", **DIFFERENCE))["result"].items() >= DIFFERENCE.items()
    bench.put("other.md", "unrelated")
    assert first.get()["subject"]["outdated"] is False
    branch.put("a.md", "a\nc\n")
    ablation(bench, proposal=proposal["id"])
    ablation(bench, path="a.md")

    def outdated():
        return [item["subject"]["outdated"] for item in bench.reviewer.all("/experiments", proposal=proposal["id"])]

    assert outdated() == [False, True]
    ok(bench.reviewer.approve(proposal))
    ok(bench.merge(proposal))
    assert outdated() == [False, True]
    assert refusal(bench.post("/experiments", **first.request)) == CONFLICT
