import pytest

from memory.core.errors import Unavailable
from memory.records.sources import as_yaml, plain
from memory.releases import runs
from memory.releases.jobs import tend_releases
from memory.releases.models import Candidate, RunNote, ShadowRead
from memory.releases.spec.definitions import Proposed
from tests.support.api import delete, ok, put, refusal
from tests.support.experiments import ablation
from tests.support.pages import field_of, plan_of, shown, url
from tests.support.releases import EXAMPLE, example, propose, record
from tests.support.releasing import BILLING, QUESTIONS, act, context, reads, release, state, to_the_canary, work


def test_the_split_is_found_and_released_and_a_failing_canary_is_rolled_back(bench, evolver, owner):
    leaky, agent, past = reads(bench), bench.as_role("agent"), bench.head()
    assert "gotestsum" in str(leaky[0])
    bad = [propose(evolver, name)["id"] for name in ("widens-scope", "drops-provenance", "leaks-question")]
    search = ok(evolver.post("/generator"))["id"]
    runs.work_off()
    for number, reason in zip(bad, ("widens a scope", "drops provenance", "has leaked"), strict=True):
        assert (state(bench, number)["status"], reason in state(bench, number)["reason"]) == ("rejected", True)
        assert reason in shown(owner.get(url(bench, f"releases/{number}")))
    leak = f"/candidates/{bad[-1]}"
    assert ["trace rehearsal" in str(ok(api.get(leak))) for api in (bench, evolver)] == [True, False]
    [split] = ok(evolver.get(f"/runs/{search}"))["found"]
    found = Candidate.objects.get(id=split).proposed
    assert found.new_schema.kinds == example("split-project-note").proposed().new_schema.kinds
    assert (state(bench, split)["status"], reads(bench), bench.head()) == ("review_required", leaky, past)

    page = owner.get(url(bench, f"releases/{split}"))
    owner.post(url(bench, f"releases/{split}"), {"act": "approve", "run": field_of(page, "run"), "reason": "Sound"})
    act(bench, split, "shadow")
    note = {"kind": "project_note", "scope": BILLING, "topic": "linter", "value": "mypy", "about": "repo_convention"}
    agent.put("live.md", record("Types are checked with mypy.", **note))
    trial = ablation(agent, path="live.md").trial()["task"]
    for question in QUESTIONS:
        ok(agent.get("/context", q=question, scope="team=acme", task=trial))
    assert not ShadowRead.objects.exists()
    assert reads(bench)[0] == leaky[0]
    tend_releases()
    assert any(read["differs"] for read in bench.all(f"/candidates/{split}/shadow"))
    copy = Candidate.objects.get(id=split).preview.name
    assert bench.on(copy).found("mypy") == ["live.repo_convention.md"]
    assert (agent.on(copy).get("/memories").status_code, agent.all("/proposals"), agent.all("/branches")) == (
        404,
        [],
        [],
    )
    assert bench.on(copy).post("/batches", changes=[put("x.md", "x")]).status_code == 409
    act(bench, split, "canary")
    assert bench.post(f"/candidates/{split}/publish", reason="Early").status_code == 409
    work(bench, split, "ready", lambda task: "pytest" in str(context(bench, QUESTIONS[0], task=task)))
    assert "Answered differently" in shown(owner.get(url(bench, f"releases/{split}")))
    done = act(bench, split, "publish", reason="Clean")
    assert ([window["share"] for window in done["windows"]], done["mapping"]["live.repo_convention.md"]) == (
        [0.5, 1],
        "live.md",
    )
    stable = reads(bench)
    assert ("pytest" in str(stable[0]), "gotestsum" in str(stable[0]), reads(bench, data_version=past)) == (
        True,
        False,
        leaky,
    )
    assert "retired" in agent.post("/batches", changes=[put("x.md", record("x", **note))]).json()["detail"]
    migrated = shown(owner.get(url(bench, "memory", path="records/repo_convention/t06-2.md")))
    assert "From the trace t06#2 Made by the transform split-project-note" in migrated

    file = example("raise-confidence").proposed()
    schema = plain(file.new_schema) | {"version": "v9", "parent": found.new_schema.version}
    risky = ok(evolver.post("/candidates", source=as_yaml(Proposed.model_validate(plain(file) | {"schema": schema}))))[
        "id"
    ]
    to_the_canary(bench, risky)
    agent.commit(put("meanwhile.md", "Learned in the canary."), task=agent.start())
    work(bench, risky, "paused", lambda task: "Tuesday" in str(context(bench, QUESTIONS[2], task=task)), group="deploy")
    assert "key workflow failed" in state(bench, risky)["reason"]
    assert {ok(bench.post("/tasks", name="t"))["branch"] for _ in range(8)} == {"main"}
    address = url(bench, f"releases/{risky}")
    owner.post(address, {"act": "roll_back", "plan": plan_of(owner.get(address)), "reason": "It broke deployments"})
    assert state(bench, risky)["stage"] == "rolled_back"
    assert [found[:1] for found in reads(bench, task=bench.start(scope=BILLING))] == [found[:1] for found in stable]
    assert (bench.read("meanwhile.md"), bench.findings()) == ("Learned in the canary.", [])


def test_a_published_transform_is_undone_alone_and_later_writes_survive(bench, evolver):
    before, split = reads(bench), propose(evolver, "split-project-note")["id"]
    release(bench, split)
    later = plain(example("raise-confidence").proposed())
    later["schema"]["retrieval"] |= {"min_confidence": 0.4}
    release(bench, ok(evolver.post("/candidates", source=as_yaml(Proposed.model_validate(later))))["id"])
    edited = "records/repo_convention/t16-0.md"
    new = record("Types are checked with mypy.", kind="repo_convention", scope=BILLING, topic="linter", value="mypy")
    bench.commit(
        put("new.md", new),
        put(edited, bench.read(edited).replace("Pull requests", "Patches")),
        delete("records/task_episode/t27-0.md"),
    )
    template = bench.read("records/repo_convention/t32-0.md")
    bench.put("copy.md", template.replace("formatter", "ci").replace("gofumpt", "jenkins"))
    act(bench, split, "rollback", reason="Not after all")
    assert (bench.found("jenkins"), "gofumpt" in bench.read("records/project_note/t32-0.md")) == (["copy.md"], True)
    schema = ok(bench.get("/schema"))["source"]
    assert ("project_note" in schema, "0.4" in schema) == (True, True)
    assert [found[:1] for found in reads(bench)] == [found[:1] for found in before]
    assert bench.listing(prefix="records/repo_convention/") == bench.listing(prefix="records/task_episode/") == {}
    assert [bench.found(word) for word in ("mypy", "patches", "gateway")] == [
        ["new.md"],
        ["records/project_note/t16-0.md"],
        [],
    ]
    assert (edited in state(bench, split)["mapping"], bench.findings()) == (True, [])


def test_a_field_is_added_in_place_and_a_high_impact_kind_moves_last(bench, evolver):
    policy = (EXAMPLE / "policy.yaml").read_text().replace("example-1", "lenient")
    ok(bench.post("/release-files/policy", source=policy.replace("gate:", "gate:\n  state_regression: null")))
    parent = example("split-project-note").bundle().parent
    schema = plain(parent) | {"version": "v2", "parent": "v1"}
    schema["kinds"]["preference"]["fields"]["strength"] = {"required": False}
    rules = [{"from": "preference", "to": "preference", "default": {"strength": "mild"}}]
    proposed = {"name": "strength", "change": "add_field", "rationale": "r", "evidence": ["t23#0"], "schema": schema}
    source, path = (
        as_yaml(Proposed.model_validate(proposed | {"transform": {"rules": rules}})),
        "records/preference/t23-0.md",
    )
    number, original = ok(evolver.post("/candidates", source=source))["id"], bench.read(path)
    runs.work_off()
    unconfirmed = bench.post(f"/candidates/{number}/approve", run=state(bench, number)["run"]["id"], reason="r")
    assert "preference records" in unconfirmed.json()["detail"]
    to_the_canary(bench, number)
    copy = bench.on(Candidate.objects.get(id=number).preview.name)
    assert "strength" not in copy.read(path)
    early = act(bench, number, "publish", dry_run=True)["changes"]
    work(bench, number, "ready", lambda task: True)
    assert "mild" in copy.read(path)
    assert act(bench, number, "publish", dry_run=True)["changes"] == early
    bench.put(path, original.replace("short", "brief").replace('"subject"', '"strength": "firm",\n  "subject"'))
    preview = act(bench, number, "publish", dry_run=True)
    stale = bench.post(f"/candidates/{number}/publish", reason="r", expected_head=preview["data_version"] - 1)
    assert (refusal(stale)[0], "mild" in bench.read("records/preference/t24-0.md")) == (409, False)
    done = act(bench, number, "publish", reason="r", expected_head=preview["data_version"])
    assert done["changes"] == preview["changes"] != []
    assert all(bench.listing()[change["path"]] == change["sha256"] for change in done["changes"])
    assert [
        "brief" in bench.read(path),
        "firm" in bench.read(path),
        "mild" in bench.read("records/preference/t24-0.md"),
    ] == [True] * 3
    preview = act(bench, number, "rollback", dry_run=True)
    assert (preview["stage"], preview["schema_version"]) == ("full", "v1")
    assert act(bench, number, "rollback", reason="r")["changes"] == preview["changes"] != []
    assert ("brief" in bench.read(path), "mild" in bench.read("records/preference/t24-0.md")) == (True, False)


def test_a_run_goes_on_after_a_crash_and_its_author_cannot_approve(bench, evolver, monkeypatch):
    candidate, keep = propose(bench, "split-project-note"), runs._SavedJournal.keep

    def crashing(journal, key, value):
        keep(journal, key, value)
        if len(journal.notes) == 5:
            raise SystemExit

    monkeypatch.setattr(runs._SavedJournal, "keep", crashing)
    with pytest.raises(SystemExit):
        runs.work_off()
    assert state(bench, candidate["id"])["run"]["done"] == 4
    runs.work_off()
    package = ok(bench.as_role("runner").get(f"/runs/{candidate['run']['id']}/package"))
    assert [log["case"]["id"] for log in package["cases"]] == [case["id"] for case in package["inputs"]["cases"]]
    assert (package["report"]["passed"], RunNote.objects.filter(key__startswith="case").count()) == (True, 21)
    approval = bench.post(f"/candidates/{candidate['id']}/approve", run=candidate["run"]["id"], reason="Mine")
    assert refusal(approval) == (403, "forbidden")


def test_the_check_command_exits_by_its_verdict(home):
    def check(name, status):
        return home.run("release", "check", EXAMPLE / f"candidates/{name}.yaml", status=status)

    assert "PASSED" in check("split-project-note", 0).stdout
    assert "has leaked into trace rehearsal" in check("leaks-question", 1).stdout
    assert "can't be read" in check("absent", 2).stderr


def test_a_run_that_fails_says_why_and_blocks_no_later_one(bench, evolver, monkeypatch):
    faults, evaluate = [Unavailable("The model is away."), KeyError("a secret")], runs.evaluate

    def failing_twice(*arguments):
        if faults:
            raise faults.pop(0)
        return evaluate(*arguments)

    monkeypatch.setattr(runs, "evaluate", failing_twice)
    numbers = [propose(evolver, name)["id"] for name in ("widens-scope", "drops-provenance", "leaks-question")]
    runs.work_off()
    assert [(found["status"], found["run"]["error"]) for found in (state(bench, n) for n in numbers)] == [
        ("proposed", "The model is away."),
        ("proposed", "Something went wrong in Pastview. Its log has the cause."),
        ("rejected", ""),
    ]
