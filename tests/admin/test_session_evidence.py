"""The prompts and tool calls of sessions are subject to pruning, legal holds and forgetting."""

import pytest

from memory.forgetting.models import ForgetReceipt
from memory.tasks.sessions.recording import Sessions
from tests.support.api import ok, put, refusal
from tests.support.forgetting import forget
from tests.support.sessions import Laptop, event, read, session_of, steps_of
from tests.support.traces import traces


def fetch(words, **more):
    return event("tool", words, tool="WebFetch", urls=[f"https://example.org/{words}"], result=words, **more)


def erasures(bench, session="s1"):
    return [step["erased"] for step in steps_of(bench, session) if step["kind"] in ("prompt", "tool")]


def test_pruning_by_age_erases_older_evidence_and_the_name(bench):
    Laptop(bench).send(event("prompt", "zebra", days_ago=40), fetch("zebra", days_ago=40), fetch("recent"))
    assert ok(bench.post("/prune", keep=1, dry_run=True))["evidence"] == 0
    assert ok(bench.post("/prune", older_than_days=10**9, dry_run=True))["evidence"] == 0
    preview = ok(bench.post("/prune", older_than_days=30, dry_run=True))
    assert (preview["evidence"], erasures(bench)) == (2, [None, None, None])

    assert ok(bench.post("/prune", older_than_days=30, plan=preview["plan"], reason="r"))["evidence"] == 2

    assert (erasures(bench), session_of(bench)["name"]) == (["pruned", "pruned", None], "claude-code on laptop")
    assert steps_of(bench)[1]["options"]["tool"] == "WebFetch"
    assert traces("zebra") == set()
    assert bench.all("/audit")[0]["action"] == "task.prune_evidence"
    assert ok(bench.post("/prune", older_than_days=30, dry_run=True))["evidence"] == 0


def test_the_console_prunes_evidence_when_no_version_expires(bench, owner):
    Laptop(bench).send(event("prompt", "zebra", days_ago=40))
    address, rules = f"/stores/{bench.name}/prune", {"older_than_days": 30}
    assert "Erase this evidence" in owner.get(address, rules).text
    plan = ok(bench.post("/prune", dry_run=True, **rules))["plan"]
    confirmed = {"apply": "true", "plan": plan, "reason": "r", "name": bench.name}
    assert "Prompts and tool calls erased: 1." in owner.post(address, rules | confirmed, follow=True).text


def test_a_hold_keeps_the_evidence_of_sessions_that_touched_its_memories(bench):
    ok(bench.post("/settings", protected_paths=["held/protected.md"]))
    bench.put("held/a.md", "a")
    laptop, names = Laptop(bench), ("writer", "proposer", "reader", "other")
    laptop.send(
        *(event("prompt", "p", session=name, days_ago=9) for name in names),
        event("start", session="reader", reads=[read("held/a.md", "a")]),
        laptop.edit("held/b.md", "b", session="writer"),
        laptop.edit("held/protected.md", "p", session="proposer"),
        laptop.edit("free.md", "f", session="other"),
    )
    everything = ok(bench.post("/holds", prefix="", reason="r"))
    assert ok(bench.post("/prune", older_than_days=1, reason="r"))["evidence"] == 0
    ok(bench.delete(f"/holds/{everything['id']}"))
    ok(bench.post("/holds", prefix="held/", reason="r"))
    ok(bench.post("/prune", older_than_days=1, reason="r"))
    assert [erasures(bench, name) for name in names] == [[None], [None], [None], ["pruned"]]


def test_a_session_that_touched_a_held_memory_cannot_be_deleted(bench, owner):
    laptop, task = Laptop(bench), bench.start()
    laptop.send(laptop.edit("held/a.md", "a", session="writer"), laptop.edit("free.md", "f", session="other"))
    bench.commit(put("held/b.md", "b"), task=task)
    writer, other = (session_of(bench, name)["id"] for name in ("writer", "other"))
    hold = ok(bench.post("/holds", prefix="held/", reason="r"))
    assert refusal(bench.delete(f"/tasks/{writer}")) == (409, "conflict")
    assert "legal hold" in owner.post(f"/stores/{bench.name}/tasks/{writer}", {"act": "delete"}).text
    ok(bench.delete(f"/tasks/{other}"))
    ok(bench.delete(f"/tasks/{task}"))
    ok(bench.delete(f"/holds/{hold['id']}"))
    ok(bench.delete(f"/tasks/{writer}"))


def test_a_session_keeps_what_it_read_only_while_it_runs(bench):
    laptop = Laptop(bench)
    laptop.send(laptop.edit("a.md", "zebra"), event("start", reads=[read("a.md", "zebra")]))
    bench.put("a.md", "new")
    assert ok(bench.post("/prune", keep=1, reason="r"))["spared"] == 1
    laptop.send(event("end"))
    assert ok(bench.post("/prune", keep=1, reason="r"))["revisions"] == 1
    assert [item["text"] for step in steps_of(bench) for item in step["items"]] == [None, None]
    assert traces("zebra") == set()


def test_a_phrase_that_is_in_no_memory_leaves_all_evidence(bench):
    laptop = Laptop(bench)
    prompt = event("prompt", "x" * 110 + " zebra crossing", session="zebra crossing")
    laptop.send(prompt, tool := fetch("zebra%20crossing", session="zebra crossing"))

    forget(bench, phrase="zebra crossing")

    assert traces("zebra") == set()
    stale = laptop.send(event("prompt", "zebra crossing"))
    assert (stale["events_refusal"], len(bench.all("/tasks"))) == ("", 1)
    laptop.send(prompt, tool, event("end", session="zebra crossing"))
    assert [step["kind"] for step in steps_of(bench, "FORGOTTEN")] == ["prompt", "tool", "end"]
    assert traces("zebra") == set()


def test_events_do_not_slip_in_once_a_forgetting_has_begun(bench, monkeypatch):
    laptop, record = Laptop(bench), Sessions.record

    def after_a_receipt(self, events):
        ForgetReceipt.objects.create(store=bench.store, by_phrase=True, memories=0, revisions=0)
        record(self, events)

    monkeypatch.setattr(Sessions, "record", after_a_receipt)
    assert laptop.post(event("prompt", "zebra")).status_code == 503
    assert bench.all("/tasks") == []


def test_forgetting_a_memory_erases_the_evidence_of_its_writers_readers_and_quotations(bench):
    text = "---\ntype: user\n---\nAda keeps a tame zebra in the shed behind her house.\n密码是斑马\n"
    bench.commit(put("other.md", "other"))
    laptop = Laptop(bench)
    laptop.send(event("prompt", "Note my pet"), fetch("stripes"), laptop.edit("pet.md", text))
    laptop.send(
        event("prompt", "Is it true that she keeps a TAME zebra in the shed?", session="s2"),
        fetch("a shortened result", session="s2", reads=[read("pet.md", text)]),
        fetch("%E5%AF%86%E7%A0%81%E6%98%AF%E6%96%91%E9%A9%AC", session="s2"),
        fetch("type: user, in the house", session="s2", reads=[read("other.md", "other")]),
    )

    forget(bench, paths=["pet.md"])

    assert erasures(bench) == ["forgotten"] * 2
    assert erasures(bench, "s2") == ["forgotten"] * 3 + [None]
    assert {task["name"] for task in bench.all("/tasks")} == {"claude-code on laptop"}
    assert traces("zebra") | traces("stripes") | traces("斑马") == set()


def test_forgetting_a_proposed_memory_erases_the_evidence_of_its_session(bench):
    ok(bench.post("/settings", protected_paths=["pet.md"]))
    laptop = Laptop(bench)
    laptop.send(event("prompt", "zebra"), laptop.edit("pet.md", "zebra"))
    forget(bench, paths=["pet.md"])
    assert (traces("zebra"), steps_of(bench)[-1]["items"][0]["text"]) == (set(), None)


def test_a_queued_read_does_not_bring_back_a_forgotten_path(bench):
    bench.commit(put("zebra.md", "a"), put("kept.md", "k"))
    laptop = Laptop(bench)
    forget(bench, phrase="zebra")
    laptop.send()

    laptop.send(event("tool", tool="Read", withheld=True, reads=[read("zebra.md", "a"), read("kept.md", "edited")]))

    assert traces("zebra") == set()
    assert [item["path"] for item in steps_of(bench)[0]["items"]] == ["kept.md"]


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("zebra crossing", "Mind the zebra\ncrossing"),
        ("zebra\ncrossing", "Mind the ZEBRA  crossing"),
        ("斑马密码", "记住斑马密码 https://example.org/?q=%E6%96%91%E9%A9%AC%E5%AF%86%E7%A0%81"),
    ],
)
def test_a_phrase_leaves_every_field_of_a_session_however_it_is_written(bench, phrase, text):
    laptop = Laptop(bench)
    fetched = fetch(text, call=text, reads=[read(f"{' '.join(phrase.split())}.md", "a")])
    laptop.send(event("start", text), event("prompt", text), fetched, laptop.edit("a.md", "a", call=text), agent=text)
    forget(bench, phrase=phrase)
    assert traces("zebra") | traces("斑马") == set()
