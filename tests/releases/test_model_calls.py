"""A replay with a chat model that fails, talks nonsense, and costs money."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from memory.releases import runs
from memory.releases.llm import AnswerCache, remove_expired_answers
from memory.releases.models import ModelAnswer
from memory.releases.spec.definitions import Gate
from tests.support.api import ok
from tests.support.pages import shown, url
from tests.support.releasing import act, state

DRINKS = ["oolong", "cocoa", "cider"]
SCHEMA = {
    "version": "v1",
    "kinds": {"fact": {"fields": {"topic": {}}, "write": [{"events": ["review"], "extract": True}]}},
}


def sensible(asked):
    if "text" in asked:
        return {"fields": {"topic": asked["text"].split()[-1]}}
    return {"answer": " ".join(record["text"] for record in asked["records"]), "cited": [1]}


def unless(part, reply):
    """A model that is sensible, unless the question or the text has this part."""
    return lambda asked: reply if part in asked.get("question", asked.get("text")) else sensible(asked)


@pytest.fixture
def replay(bench, chat):
    """Replays one candidate, again at each call, and returns the run."""
    ok(bench.post("/schema", source=json.dumps(SCHEMA)))
    events = [{"type": "review", "text": f"We drink {drink}"} for drink in DRINKS]
    ok(bench.post("/traces", traces=[{"id": "t", "time": "2026-01-01", "events": events}]))
    cases = [
        {"id": drink, "ability": "static_state", "question": f"Is {drink} served?", "expect": {"phrases": [drink]}}
        for drink in DRINKS
    ] + [{"id": "gin", "ability": "false_premise", "question": "Why gin?", "forbid": {"phrases": ["juniper"]}}]
    ok(bench.post("/release-files/cases", source="\n".join(map(json.dumps, cases))))
    gate = dict.fromkeys(Gate.model_fields.keys() - {"latency_noise_ms"})
    ok(bench.post("/release-files/policy", source=json.dumps({"version": "p", "use_model": True, "gate": gate})))
    about = {"name": "n", "change": "change_policy", "rationale": "r", "evidence": ["t#0"]}
    source = json.dumps(about | {"schema": SCHEMA | {"version": "v2", "parent": "v1", "retrieval": {"limit": 1}}})
    number = ok(bench.as_role("evolver").post("/candidates", source=source))["id"]

    def replay(reply=sensible):
        chat.reply = reply
        chat.requests.clear()
        act(bench, number, "runs")
        runs.work_off()
        return state(bench, number)["run"]

    replay.candidate = number
    return replay


def failed_cases(run):
    return [name for group in run["report"]["failures"] for name in group["cases"]]


def test_a_busy_endpoint_fails_nothing(replay):
    statuses = iter([429, None, 503, 503, None, None, 429])
    run = replay(lambda asked: next(statuses, None) or sensible(asked))
    assert (run["state"], failed_cases(run)) == ("done", [])


def test_a_rerun_asks_only_what_was_not_answered(replay, chat, settings):
    assert "status 503" in replay(unless("Is cider", 503))["error"]
    assert failed_cases(replay()) == []
    assert [asked["question"] for asked in chat.questions] == ["Is cider served?", "Why gin?"]
    settings.CHAT["model"] = "another"
    replay()
    assert len(chat.requests) == 7


def test_an_unusable_answer_fails_one_case_and_is_asked_again(replay, bench, chat, owner):
    for reply in [
        "No idea.",
        b"<html>",
        {"other": 1},
        {"cited": "all"},
        (400, b'{"error": {"code": "content_filter"}}'),
    ]:
        run = replay(unless("Why gin", reply))
        assert failed_cases(run) == ["gin"], reply
    assert "Case gin fails under the candidate. The chat endpoint's content filter" in run["report"]["warnings"][1]
    assert "Case gin fails under the parent" in shown(owner.get(url(bench, f"releases/{replay.candidate}")))
    assert failed_cases(replay()) == []
    assert len(chat.requests) == 1


def test_an_unusable_extraction_loses_one_record_and_is_reported(replay):
    run = replay(unless("drink cocoa", '{"fields": {"topic": NaN}}'))
    assert failed_cases(run) == ["cocoa"]
    assert run["report"]["warnings"][0].startswith("No record was extracted from 1 of the traces' events.")


def test_a_model_that_answers_no_case_passes_no_candidate(replay, bench):
    replay(unless("?", "No idea."))
    assert "no usable answer to most cases" in state(bench, replay.candidate)["reason"]


def test_characters_that_the_database_refuses_fail_nothing(replay):
    run = replay(
        lambda asked: {"fields": {"topic": ["\0"], "\0": "\ud800"}} if "text" in asked else {"answer": "\0\ud800"}
    )
    assert run["state"] == "done"


@pytest.mark.parametrize("what", [{"phrase": "zorblatt"}, {"paths": ["a.md"]}], ids=["phrase", "path"])
def test_forgetting_empties_the_cache(bench, chat, make_bench, what):
    bench.put("a.md", "Something else")
    other = make_bench().store.id
    for store_id in (bench.store.id, None, other):
        AnswerCache(store_id).get_or_ask("prompt", lambda: {"answer": "It is zorblatt."})
    ok(bench.post("/forget", **what, reason="Asked"))
    assert list(ModelAnswer.objects.values_list("store", flat=True)) == [other]


def test_a_cached_answer_expires(bench, chat):
    cache = AnswerCache(bench.store.id)
    cache.get_or_ask("prompt", lambda: "old")
    ModelAnswer.objects.update(created_at=timezone.now() - timedelta(days=8))
    assert cache.get_or_ask("prompt", lambda: "new") == "new"
    remove_expired_answers()
    assert list(ModelAnswer.objects.values_list("answer", flat=True)) == ["new"]
