from dataclasses import replace
from types import SimpleNamespace

import pytest

from memory.ledger.models import Store
from memory.records.schema import Schema
from memory.records.sources import plain
from memory.records.traces import Trace
from memory.releases.answering import Side
from memory.releases.checks import static_checks
from memory.releases.definitions import Bundle, Case, Policy, Proposed
from memory.releases.generator import generate
from memory.releases.replay import Journal, evaluate
from memory.search.models import Embedding
from tests.support.releases import example

BUNDLE = example("split-project-note").bundle()
SCHEMA, RULES = plain(BUNDLE.release.schema), plain(BUNDLE.release.transform)["rules"]
FEW = {"billing-tests", "changed-version", "publish-wheel", "similar-task-other-repo", "both-flaky-jobs", "ci-memory"}


def changed(**parts):
    return replace(BUNDLE, proposed=Proposed.model_validate(plain(BUNDLE.proposed) | parts))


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
        (changed(change="add_field"), "concept"),
        (changed(schema=SCHEMA | {"skills": {}}), "concept"),
        (changed(schema=SCHEMA | {"parent": "v0"}), "parent"),
        (changed(transform={"rules": [RULES[0] | {"set": {"state": "active"}}]}), "time"),
        (changed(transform={"rules": [RULES[0] | {"delete": True}]}), "deletion"),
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
    overwriting = changed(transform={"rules": [RULES[0] | {"set": {"value": "x"}}, RULES[1]]})
    assert "a person had reviewed" in scores(overwriting)[0].reasons[0]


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
    monkeypatch.setattr("memory.releases.answering.time", SimpleNamespace(perf_counter=lambda: clock[0]))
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
