"""Merging through a chat endpoint, which is a local server that speaks the protocol."""

import json
import threading
from contextlib import closing

import pytest
from django.db import connection

from tests.support.api import delete, ok, put

BASE, HEAD, MINE = "# Seat\nwindow\nquiet\n", "# Seat\naisle\nquiet\n", "# Seat\nwindow, in front\nquiet\n"
BOTH = "# Seat\naisle, in front\nquiet\n"


def says(text, reason="Both hold."):
    return {"decision": "merged", "text": text, "reason": reason}


@pytest.fixture
def base(bench):
    version = bench.put("a.md", BASE)
    bench.put("a.md", HEAD)
    return version


def test_only_an_overlap_goes_to_the_model_and_its_decision_is_recorded(bench, base, chat):
    bench.commit(put("a.md", BASE + "clean\n"), src_version=base)
    assert chat.requests == []
    chat.reply = lambda question: f"<think>hm</think>\n```json\n{json.dumps(says(BOTH + 'clean' + chr(10)))}\n```"
    answer = ok(bench.post("/batches", changes=[put("a.md", MINE)], src_version=base))
    assert bench.read("a.md") == BOTH + "clean\n"
    assert answer["merges"] == [{"path": "a.md", "decision": "merged", "decided_by": "model", "reason": "Both hold."}]
    [question] = chat.questions
    assert (
        question["candidate_diff"]
        == "--- base\n+++ candidate\n@@ -1,3 +1,3 @@\n # Seat\n-window\n+window, in front\n quiet\n"
    )
    assert ("+aisle\n" in question["head_diff"], question["base"], chat.requests[0]["model"]) == (True, BASE, "judge")
    assert b"+++" not in bench.on_disk("a.md")
    assert bench.all("/proposals", state="merged")[0]["model"] == "judge"


def test_the_model_policy_catches_a_contradiction_on_other_lines(bench, base, chat):
    ok(bench.post("/settings", merge_policy="model"))
    chat.reply = lambda question: {"decision": "keep_head", "reason": "They now sit at the aisle."}
    head = bench.head()
    answer = ok(bench.post("/batches", changes=[put("a.md", BASE + "never aisle\n")], src_version=base))
    assert (answer["data_version"], answer["merges"][0]["decision"], bench.read("a.md")) == (head, "kept_head", HEAD)
    [change] = bench.proposal(bench.all("/proposals", state="merged")[0]["id"])["changes"]
    assert (change["candidate"], change["reason"]) == (BASE + "never aisle\n", "They now sit at the aisle.")
    bench.held(delete("a.md"), src_version=base)
    assert len(chat.requests) == 1


def test_doubt_failure_and_nonsense_all_go_to_a_person(bench, base, chat, settings):
    cut_off = json.dumps({"choices": [{"finish_reason": "length", "message": {"content": json.dumps(says(BOTH))}}]})
    for reply, cause in [
        ({"decision": "unsure", "reason": "Who knows\0."}, "Who knows"),
        (500, "refused"),
        (b"<html>", "agreed form"),
        (b'{"choices": [{"message": {"content": null}}]}', "agreed form"),
        (cut_off.encode(), "cut off"),
        ("Sure! I merged it.", "agreed form"),
        ({"decision": ["merged"], "reason": "x"}, "agreed form"),
        ({"decision": "merged", "reason": "no text"}, "agreed form"),
        (says(""), "drops lines"),
        (says("# Seat\naisle, in front\n"), "drops lines"),
        (says("# Seat\nquiet\n"), "does not follow"),
        (says(BOTH + "x\ny\n"), "does not follow"),
        (says(BOTH * 9), "longer than"),
        (says("# Seat\n\ud800\nquiet\n"), "not UTF-8"),
        (says("# Seat\n<<<<<<< head\naisle\nquiet\n"), "conflict markers"),
    ]:
        chat.reply = lambda question, reply=reply: reply
        [change] = bench.held(put("a.md", MINE), src_version=base)["changes"]
        assert (cause in change["reason"], change["candidate"]) == (True, MINE), (reply, change["reason"])
    gate = threading.Event()
    settings.CHAT["timeout"], chat.reply = 0.2, lambda question: gate.wait() and says(BOTH)
    assert "in time" in bench.held(put("a.md", MINE), src_version=base)["changes"][0]["reason"]
    gate.set()
    chat.close()
    settings.CHAT["timeout"] = 30
    assert "reached" in bench.held(put("a.md", MINE), src_version=base)["changes"][0]["reason"]
    assert bench.read("a.md") == HEAD


def test_the_model_may_not_drop_what_merges_by_itself(bench, base, chat):
    chat.reply = lambda question: says(BOTH)
    [change] = bench.held(put("a.md", MINE + "a new lesson\n"), src_version=base)["changes"]
    assert "drops a change" in change["reason"]


def test_no_lock_is_held_while_it_thinks_and_a_moved_head_is_merged_again(bench, base, chat):
    def write_meanwhile(times):
        def reply(question):
            with closing(connection):
                tail = bench.read("a.md").partition("quiet\n")[2]
                if len(chat.requests) <= times:
                    bench.put("a.md", f"{HEAD}{tail}later {len(chat.requests)}\n")
            return says(BOTH + tail)

        return reply

    chat.reply = write_meanwhile(times=1)
    bench.commit(put("a.md", MINE), src_version=base)
    assert (bench.read("a.md"), len(chat.requests)) == (BOTH + "later 1\n", 2)
    chat.reply = write_meanwhile(times=99)
    assert "kept changing" in bench.held(put("a.md", MINE), src_version=base)["changes"][0]["reason"]
