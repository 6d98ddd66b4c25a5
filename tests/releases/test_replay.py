from dataclasses import replace
from types import SimpleNamespace

import pytest

from memory.ledger.models import Store
from memory.records.schema import Schema
from memory.records.sources import plain
from memory.records.traces import Trace
from memory.releases.replay.cases import Side
from memory.releases.replay.execute import Journal, evaluate
from memory.releases.spec.definitions import Bundle, Case, Policy, Proposed
from memory.releases.spec.static_checks import static_checks
from memory.releases.suggest.generator import generate
from memory.search.models import Embedding
from tests.support.releases import example

BUNDLE = example("split-project-note").bundle()
SCHEMA, RULES = plain(BUNDLE.release.schema), plain(BUNDLE.release.transform)["rules"]
FEW = {"billing-tests", "changed-version", "publish-wheel", "similar-task-other-repo", "both-flaky-jobs", "ci-memory"}


def changed(**parts):
    return replace(BUNDLE, proposed=Proposed.model_validate(plain(BUNDLE.proposed) | parts))


def with_kinds(**kinds):
    return changed(schema=SCHEMA | {"kinds": SCHEMA["kinds"] | kinds})


def scores(bundle):
    report = evaluate(replace(bundle, cases=[case for case in bundle.cases if case.id in FEW]), Journal())
    return report, {score.name: score.candidate for score in report.scores}


@pytest.mark.parametrize(
    ("bundle", "check"),
    [
        (example("widens-scope").bundle(), "scope"),
        (example("drops-provenance").bundle(), "provenance"),
        (example("leaks-question").bundle(), "leak"),
        (changed(evidence=["t06#0"], guess="It seems better."), "evidence"),
        (replace(BUNDLE, traces=[], own_traces=BUNDLE.traces), "evidence"),
        (with_kinds(anything={"write": [{"events": ["user_statement"]}]}), "scope"),
        (changed(change="add_field"), "concept"),
        (changed(schema=SCHEMA | {"skills": {}}), "concept"),
        (changed(schema=SCHEMA | {"parent": "v0"}), "parent"),
        (changed(transform={"rules": [RULES[0] | {"set": {"state": "active"}}]}), "time"),
        (changed(transform={"rules": [RULES[0] | {"delete": True}]}), "deletion"),
        (changed(transform={"rules": [RULES[0] | {"drop": ["skill"]}]}), "scope"),
    ],
)
def test_each_static_check_stops_its_own_fault(bundle, check):
    assert [found.name for found in static_checks(bundle) if found.faults] == [check]


def test_each_metric_moves_with_the_data(transactional_db):
    report, before = scores(BUNDLE)
    assert (report.passed, report.regressions, Store.with_scratch.count()) == (True, [], 0)
    # The skill is now learned in another environment, one trace is wrong, and one lacks its project.
    traces = {trace.id: plain(trace) for trace in BUNDLE.traces}
    traces["t26"]["scope"] = {"team": "acme", "project": "billing", "environment": "ci"}
    traces["t10"]["outcome"], traces["t06"]["events"][2]["text"] = "failure", "Tests run with vitest, they said."
    traces["t11"]["scope"].pop("project")
    traces["t12"]["events"][0]["text"] = "Something else."
    report, after = scores(replace(BUNDLE, traces=list(map(Trace.model_validate, traces.values()))))
    moved = "migration_fidelity state_regression workflow_delta correction_uptake unsupported_generalisation"
    assert [name for name in [*moved.split(), "tokens", "rollback_recovery"] if after[name] == before[name]] == []
    assert (report.passed, {group.stage for group in report.failures}) == (False, {"not_written", "not_retrieved"})


def test_regressions_name_their_stage_and_no_data_is_no_pass(transactional_db):
    def policy(**retrieval):
        schema = SCHEMA | {"version": "v3", "parent": "v2", "retrieval": SCHEMA["retrieval"] | retrieval}
        return replace(changed(schema=schema, change="change_policy", transform={}), parent=BUNDLE.release.schema)

    for retrieval, stage in (
        ({"context_tokens": 2}, "dropped_from_context"),
        ({"min_confidence": 0.9}, "not_retrieved"),
    ):
        report, found = scores(policy(**retrieval))
        assert ("changed-version" in report.regressions, {group.stage for group in report.failures}) == (True, {stage})
    assert found["workflow_delta"] < 0
    assert "no data is not a pass" in evaluate(replace(BUNDLE, cases=[]), Journal()).reasons[0]
    for overwriting in ({"set": {"value": "x"}}, {"rename": {"topic": "value", "value": "topic"}}):
        bundle = replace(changed(transform={"rules": [RULES[0] | overwriting, RULES[1]]}), cases=[])
        assert "a person had reviewed" in scores(bundle)[0].reasons[0]


def test_a_lost_answer_of_any_ability_stops_it_and_a_prohibition_of_nothing_is_pointed_out(transactional_db):
    schema = plain(BUNDLE.release.schema) | {"version": "v3", "parent": "v2"}
    schema["kinds"]["failure_pattern"]["write"] = []
    bundle = replace(changed(schema=schema, change="change_policy", transform={}), parent=BUNDLE.release.schema)
    typo = Case(id="billing-tests", ability="workflow", question="q", forbid={"action": "pubish", "records": ["t99#0"]})
    report, _ = scores(replace(bundle, cases=[typo, *(case for case in bundle.cases if case.id == "ci-memory")]))
    assert report.reasons[0] == "cases_passed is 0.5, which is below the limit of 0.98."
    assert ["pubish" in report.warnings[0], "t99#0" in report.warnings[1]] == [True, True]


def test_a_retrieval_policy_affects_every_kind_whatever_else_changes():
    release = BUNDLE.release
    stricter = changed(schema=SCHEMA | {"retrieval": SCHEMA["retrieval"] | {"min_confidence": 0.6}}).release
    assert ["preference" in one.affected_kinds for one in (release, stricter)] == [False, True]


def test_a_wrong_transform_is_stopped_though_its_schema_is_right(transactional_db):
    def reasons(*rules):
        bundle = changed(transform={"rules": rules})
        [check] = [check for check in scores(bundle)[0].checks if check.name == "transform"]
        return " ".join(check.faults)

    swapped = [rule | {"to": other["to"]} for rule, other in zip(RULES, RULES[::-1], strict=True)]
    assert "makes t06#2 a task_episode, and the schema writes a repo_convention" in reasons(*swapped)
    assert "fails on migrated records: not_retrieved" in reasons(*(r | {"set": {"confidence": 0.1}} for r in RULES))


def test_a_model_extracts_and_answers_and_never_sees_what_is_expected(transactional_db, chat):
    parent = {
        "version": "v1",
        "kinds": {"fact": {"fields": {"topic": {}}, "write": [{"events": ["review"], "extract": True}]}},
    }
    proposed = {"name": "n", "change": "change_policy", "rationale": "r", "evidence": ["t#0"]}
    proposed["schema"] = parent | {"version": "v2", "parent": "v1", "retrieval": {"limit": 1}}
    trace = Trace(id="t", time="2026-01-01", events=[{"type": "review", "text": "We drink oolong."}])
    case = Case(
        id="c", ability="static_state", question="Which drink?", expect={"phrases": ["oolong"]}, answer="kept from it"
    )
    bundle = replace(
        BUNDLE,
        proposed=Proposed(**proposed),
        parent=Schema(**parent),
        traces=[trace],
        cases=[case],
        policy=Policy(use_model=True),
    )
    coverage = []
    for cited in ([1], []):
        chat.reply = lambda asked, cited=cited: (
            {"fields": {"topic": "tea"}} if "text" in asked else {"answer": "Oolong", "cited": cited}
        )
        found = {score.name: score.candidate for score in evaluate(bundle, Journal()).scores}
        coverage.append((found["cases_passed"], found["provenance_coverage"]))
    assert (coverage, "kept from it" in str(chat.requests)) == ([(1, 1), (1, 0)], False)
    assert not any("Which" in str(question) for question in chat.questions if "text" in question)


def test_cost_is_counted_from_the_run(transactional_db, chat, monkeypatch):
    """The model searches again for one side, whose searches also take longer on a clock that the test turns."""
    clock, retrieve = [0.0], Side.retrieve

    def slowly(side, *arguments):
        clock[0] += 0.5 if side.schema.version == "v2" else 0.001
        return retrieve(side, *arguments)

    monkeypatch.setattr(Side, "retrieve", slowly)
    monkeypatch.setattr("memory.releases.replay.cases.time", SimpleNamespace(perf_counter=lambda: clock[0]))
    chat.reply = lambda asked: {"answer": "x"} if "gotestsum" in str(asked) else {"answer": "x", "search": "gotestsum"}
    case = next(case for case in BUNDLE.cases if case.id == "billing-tests")
    report = evaluate(replace(BUNDLE, cases=[case], policy=Policy(use_model=True)), Journal())
    found = {
        score.name: (round(score.parent or 0), round(score.candidate or 0), score.verdict) for score in report.scores
    }
    assert (found["latency_p95_ms"], found["retrieval_calls"]) == ((1, 500, "fail"), (1, 3, "waived"))


def test_more_confidence_on_a_weaker_source_is_listed(transactional_db):
    write = [{"events": ["review"], "confidence": 0.6}, {"events": ["user_statement"], "confidence": 0.4}]
    parent = {"version": "v1", "kinds": {"fact": {"write": write}}, "retrieval": {"min_confidence": 0.5}}
    trusting = {"fact": {"write": [write[0] | {"confidence": 0.4}, write[1] | {"confidence": 0.9}]}}
    proposed = {"name": "n", "change": "change_policy", "rationale": "r", "evidence": ["t#0"]}
    proposed["schema"] = parent | {"version": "v2", "parent": "v1", "kinds": trusting}
    events = [{"type": kind, "text": "We drink oolong."} for kind in ("review", "user_statement")]
    case = Case(id="c", ability="static_state", question="Which drink?", expect={"phrases": ["oolong"]})
    bundle = Bundle(
        Proposed(**proposed), Schema(**parent), [Trace(id="t", time="2026-01-01", events=events)], [case], Policy()
    )
    report = evaluate(bundle, Journal())
    assert (report.overconfident, report.regressions) == (["c"], [])


def test_a_hybrid_replay_embeds_both_sides_and_keeps_nothing(transactional_db, endpoint):
    report, found = scores(replace(BUNDLE, policy=BUNDLE.policy.model_copy(update={"search_mode": "hybrid"})))
    assert (report.regressions, found["cases_passed"], Embedding.objects.count()) == ([], 1, 0)
    assert any("pytest" in text for text in endpoint.texts)


def test_the_generator_finds_a_skill_and_a_threshold_that_is_too_high(transactional_db):
    parent = Schema(**SCHEMA | {"retrieval": {"min_confidence": 0.7}})
    empty = {"type": "tool_result", "text": "Nothing", "ok": False, "data": {"empty_search": "deployments"}}
    traces = [*BUNDLE.traces, Trace(id="e", time="2026-01-01", events=[empty] * 3)]
    api = {"scope": {"team": "acme", "project": "api", "environment": "laptop"}, "given": {"vault": "sealed-secrets"}}
    cases = [
        Case(id="a", ability="workflow", question="Rotate a key", expect={"action": "rotate_the_signing_key"}, **api),
        Case(id="b", ability="static_state", question="deployments", expect={"phrases": ["Tuesday"]}),
    ]
    skill, threshold = generate(parent, traces, cases, Policy(), ["v3"], Journal(), lambda done, total: None)
    assert skill.new_schema.skills["rotate_the_signing_key"].steps == ["issue_key", "update_vault", "restart"]
    assert (threshold.new_schema.retrieval.min_confidence, threshold.new_schema.version) == (0.6, "v5")


def test_the_generator_scores_each_way_to_one_goal_apart(transactional_db):
    def deploying(number, tool):
        events = [{"type": "action", "text": step, "data": {"step": step}} for step in ("build", tool)]
        return Trace(id=f"{tool}{number}", time="2026-01-01", goal="Deploy", outcome="success", events=events)

    traces = [deploying(number, tool) for tool in ("helm", "ftp") for number in range(3)]
    case = Case(id="a", ability="workflow", question="Deploy", expect={"phrases": ["ftp"]})
    [found] = generate(Schema(version="v1"), traces, [case], Policy(), [], Journal(), lambda done, total: None)
    assert (found.name, found.new_schema.skills["deploy"].steps) == ("skill-deploy-2", ["build", "ftp"])
