import json

import pytest

from tests.support.api import delete, ok, put, rename

UNREADABLE = {
    "bad line": "---\nkind: rule\ndescription: Rule: never ask\n---\nBody",
    "bad type line": "---\nkind: rule: always\n---\nBody",
    "no space": "---\nkind:rule\n---\nBody",
    "alias": "---\na: &x rule\nkind: *x\n---\nBody",
    "not closed": "---\nkind: rule\nBody",
    "after a blank line": "\n---\nkind: rule\n---\nBody",
    "not closed, after a comment": "---\n# About this note\nkind: rule\nBody",
    "not closed, with a quoted key": '---\n"kind": rule\nBody',
    "after a blank line and a comment": "\n---\n# About this note\nkind: rule\n---\nBody",
    "too long": "---\nkind: rule\npad: " + "x" * 100_000 + "\n---\nBody",
    "given twice": "---\nkind: rule\nkind: note\n---\nBody",
    "overridden": '---\nkind: rule\n---\nBody\n\n<!-- MEMORY_FIELDS {"kind": "note"} -->',
    "bad JSON": 'Body\n\n<!-- MEMORY_FIELDS\n{"kind": "rule",}\n-->',
    "open comment": 'Body\n\n<!-- MEMORY_FIELDS\n{"kind": "rule"}\n',
}
BROKEN = UNREADABLE["bad type line"]


@pytest.fixture
def agent(bench):
    bench.put("broken.md", BROKEN)
    ok(bench.post("/settings", protected_types=["rule"]))
    return bench.as_role("agent")


def test_a_text_that_may_name_a_protected_type_is_held(agent):
    statuses = {name: agent.post("/batches", changes=[put("a.md", t)]).status_code for name, t in UNREADABLE.items()}
    assert statuses == dict.fromkeys(UNREADABLE, 202)


def test_the_writer_is_told_that_the_fields_are_the_cause(agent):
    assert "fields can't be read" in agent.post("/batches", changes=[put("a.md", BROKEN)]).text


def test_a_change_to_such_a_memory_is_held(agent):
    changes = [put("broken.md", "Plain"), delete("broken.md"), rename("broken.md", "b.md")]
    assert [agent.post("/batches", changes=[change]).status_code for change in changes] == [202] * 3


def test_a_task_does_not_get_such_a_text_past_review(bench, agent):
    task = agent.start()
    agent.post("/batches", changes=[put("a.md", BROKEN)], task=task)
    assert bench.get("/memory", path="a.md").status_code == 404
    assert bench.status()["proposals"] == 1


def test_such_a_text_on_disk_raises_an_alert(bench, agent):
    bench.save("a.md", BROKEN)
    bench.scan()
    assert [alert["kind"] for alert in bench.alerts()] == ["protected_edit"]


def test_readable_fields_of_another_type_are_not_held(agent):
    assert agent.read("a.md", agent.put("a.md", "---\nkind: note\n---\nBody")).endswith("Body")


def test_unreadable_fields_are_not_held_where_only_paths_are_protected(bench):
    ok(bench.post("/settings", protected_paths=["policies/"]))
    assert bench.read("a.md", bench.put("a.md", BROKEN)) == BROKEN


def test_a_models_merge_that_names_a_protected_type_is_held(bench, agent, chat):
    def of_kind(kind):
        return f"---\nkind: {kind}\n---\nBody\n"

    base = bench.put("a.md", of_kind("note"))
    bench.put("a.md", of_kind("fact"))
    chat.reply = lambda question: json.dumps({"decision": "merged", "text": of_kind("rule"), "reason": "Both hold."})
    held = agent.post("/batches", changes=[put("a.md", of_kind("hint"))], src_version=base)
    assert held.status_code == 202
    assert "would be a protected memory" in held.text
