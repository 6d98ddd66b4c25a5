"""Blame, the history of a phrase, and the report."""

import csv
import io
import random

import pytest

from memory.history.phrase_history import phrase_history_of_store
from memory.ledger.models import Payload, WatchPeriod
from memory.ledger.read.views import open_view
from memory.text.encoding import sha256
from memory.text.phrases.finder import Phrase
from memory.text.phrases.sieve import Sieve
from memory.text.versions import to_iso
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.bench import OPERATOR
from tests.support.phrases import disguised, random_words
from tests.support.waiting import in_background


def blamed(api, path, version=None):
    runs = ok(api.get("/blame", path=path, data_version=version))["runs"]
    return [(line, run["revision"]["recorded_version"], run["or_earlier"]) for run in runs for line in run["lines"]]


def events(api, phrase, **query):
    traces = api.all("/phrase", q=phrase, **query)
    return [(t["path"], e["kind"], e["revision"]["recorded_version"]) for t in traces for e in reversed(t["events"])]


def test_blame_names_the_batch_that_wrote_each_line_at_every_version(bench):
    chance, lines, written, states = random.Random(3), [], {}, {}
    for step in range(40):
        start = chance.randint(0, len(lines))
        new = [f"第 {step}.{number} 行\n" for number in range(chance.randint(1, 2))]
        lines[start : start + chance.randint(0, 1)] = new
        version = bench.put("a.md", "".join(lines))
        written |= dict.fromkeys(new, version)
        states[version] = [(line, written[line], False) for line in lines]
    for earlier in list(states)[::7]:
        assert blamed(bench, "a.md", earlier) == states[earlier]
    bench.commit(rename("a.md", "b.md"))
    assert blamed(bench, "b.md") == states[version]


def test_blame_says_where_it_cannot_know(make_bench):
    bench = make_bench({"found.md": "old"}, mode="observe")
    scanned = bench.head()
    added = bench.put("found.md", "old\nnew\n")
    assert blamed(bench, "found.md") == [("old\n", scanned, True), ("new\n", added, False)]
    moved = bench.commit(rename("found.md", "p/found.md"))
    assert blamed(bench.as_role("viewer", prefix="p"), "p/found.md") == [("old\n", moved, True), ("new\n", moved, True)]
    last = bench.put("p/found.md", "old\nnew\nlast\n")
    ok(bench.post("/prune", keep=2, reason="why"))
    # The revision before the rename has the same text as a kept one, and so is kept too.
    assert blamed(bench, "p/found.md") == [("old\n", added, True), ("new\n", added, True), ("last\n", last, False)]


def test_a_phrase_is_traced_through_edits_renames_and_deletes(bench, monkeypatch):
    monkeypatch.setattr("memory.history.phrase_history.REVISIONS_IN_A_STEP", 2)
    bench.commit(put("a.md", "nothing"), put("quiet.md", "window, seat"), put("quieter.md", "x"))
    came = bench.commit(put("a.md", "x\nthe Window\n  seat (a*)"), put("z/中.md", "喜欢靠窗的座位"))
    bench.commit(rename("a.md", "b.md"))
    went = bench.put("b.md", "aisle")
    again = bench.put("b.md", "window seat")
    deleted = bench.commit(delete("b.md"))
    story = [
        ("b.md", "appeared", came),
        ("b.md", "vanished", went),
        ("b.md", "appeared", again),
        ("b.md", "vanished", deleted),
    ]
    assert events(bench, "WINDOW seat") == events(bench, "window seat", path="b.md") == story
    assert events(bench, "window seat", data_version=went) == story[:2]
    assert events(bench, "(a*)") == story[:2]
    assert events(bench, "靠窗", limit=1) == events(bench, "靠", prefix="z/") == [("z/中.md", "appeared", came)]
    assert events(bench.as_role("viewer", prefix="z"), "window") == []
    assert refusal(bench.get("/phrase", q=" ")) == (422, "invalid_input")


def test_a_trace_never_guesses_across_erased_or_damaged_versions(bench):
    versions = [bench.put("a.md", text) for text in ("no", "yes 1", "yes 2", "yes 3")]
    ok(bench.post("/tags", name="t", data_version=versions[0]))
    ok(bench.post("/prune", keep=2, reason="why"))
    assert events(bench, "yes") == [("a.md", "present", versions[2])]
    Payload.objects.filter(revision__data_version=versions[3]).update(reverse_diff=b"broken")
    assert events(bench, "yes") == [("a.md", "present", versions[3])]
    assert [trace["unread"] for trace in bench.all("/phrase", q="yes 1")] == [2]


def test_a_damaged_text_is_reported_even_if_it_lacks_the_phrase(bench):
    bench.commit(put("a.md", "yes"), put("b.md", "yes"), put("large.md", "filler\n" * 50_000 + "yes"))
    Payload.objects.filter(revision__path="a.md").update(full_text=b"yet")
    Payload.objects.filter(revision__path="b.md").delete()
    unread = {trace["path"]: trace["unread"] for trace in bench.all("/phrase", q="yes")}
    assert unread == {"a.md": 1, "b.md": 1, "large.md": 0}
    assert [memory["path"] for memory in ok(bench.get("/report", q="yes"))["memories"]] == list(unread)


@pytest.mark.parametrize("seed", range(2))
def test_ruling_out_texts_changes_no_trace_and_no_report(make_bench, monkeypatch, seed):
    chance = random.Random(seed)
    paths = [f"{folder}/{number}.md" for folder in "pq" for number in range(15)]
    bench = make_bench({path: disguised(chance, random_words(chance)) for path in paths}, mode="observe")
    for _ in range(3):
        for path in chance.sample(paths, 4):
            bench.save(path, disguised(chance, random_words(chance)))
        past = bench.scan()
    branch = bench.branch()
    for api in (bench, branch):
        edited, deleted, moved = chance.sample(paths, 3)
        api.commit(put(edited, random_words(chance)), delete(deleted), rename(moved, f"p/moved-{moved}"))
    readers = [
        (bench, {}),
        (bench, {"data_version": past}),
        (bench, {"prefix": "q/"}),
        (bench.as_role("viewer", prefix="p"), {}),
        (branch, {}),
    ]
    questions = [(api, query | {"q": q}) for api, query in readers for q in ("indo", "靠窗", random_words(chance)[:9])]

    def answers(limit):
        return [
            (api.all("/phrase", limit=limit, **query), ok(api.get("/report", **query))["memories"])
            for api, query in questions
        ]

    with monkeypatch.context() as exhaustive:
        exhaustive.setattr(Sieve, "passing", lambda _, texts: set(range(len(texts))))
        exhaustive.setattr(Sieve, "passes", lambda *_: True)
        expected = answers(1000)
    monkeypatch.setattr("memory.history.phrase_history.REVISIONS_IN_A_STEP", 7)
    monkeypatch.setattr("memory.history.knowledge_report.MEMORIES_IN_A_STEP", 7)
    assert answers(2) == expected
    assert sum(bool(traces and known) for traces, known in expected) > len(questions) / 3


def test_an_error_while_texts_are_streamed_frees_the_connection(bench, monkeypatch):
    def fail(*_):
        raise MemoryError

    def trace():
        with pytest.raises(MemoryError), open_view(bench.store.main, OPERATOR) as view:
            phrase_history_of_store(view, Phrase("zebra"), limit=10)
        return bench.head()

    version = bench.commit(put("a.md", "zebra"), put("b.md", "zebra"))
    monkeypatch.setattr("memory.history.phrase_candidates._TEXTS_AT_ONCE", 1)
    monkeypatch.setattr(Sieve, "passing", fail)
    assert in_background(trace).result(60) == version


def test_the_report_has_the_matches_of_that_moment_and_who_changed_them(bench, monkeypatch):
    monkeypatch.setattr("memory.history.knowledge_report._TEXTS_AT_ONCE", 1)
    monkeypatch.setattr("memory.history.knowledge_report.MEMORIES_IN_A_STEP", 2)
    text = "x\nRefund limit: 50\n=refund LIMIT"
    then = bench.commit(put("a.md", "no"), put("b.md", "no"), put("w/c.md", text), put("w/d.md", "refund limit"))
    later = bench.as_role("agent").commit(put("w/c.md", "none"), delete("w/d.md"), put("a.md", "refund limit"))
    WatchPeriod.objects.all().delete()
    WatchPeriod.objects.bulk_create(
        WatchPeriod(store=bench.store, start=s, until=u) for s, u in [(1, 5), (3, 9), (later, later)]
    )
    report = ok(bench.get("/report", q="refund limit", data_version=then))
    first, second = report["memories"]
    assert (first["path"], first["sha256"], second["path"]) == ("w/c.md", sha256(text.encode()), "w/d.md")
    assert first["matches"] == [{"line": 2, "text": "Refund limit: 50"}, {"line": 3, "text": "=refund LIMIT"}]
    assert [(c["actor"], c["op"], c["later"]) for c in second["changes"]] == [
        ("agent", "delete", True),
        ("tester", "create", False),
    ]
    assert [list(gap.values()) for gap in report["gaps"]] == [
        [None, to_iso(1)],
        [to_iso(9), to_iso(later)],
        [to_iso(later), None],
    ]
    assert (report["partial"], report["searched"]) == (True, 4)
    assert ok(bench.post("/audit/check", **report["audit_head"]))["sound"]
    assert [m["path"] for m in ok(bench.get("/report", prefix="w/"))["memories"]] == ["w/c.md"]
    assert ok(bench.as_role("viewer").get("/report", q="x"))["audit_head"] is None
    assert refusal(bench.get("/report")) == (422, "invalid_input")

    sheet = bench.get("/report", q="refund limit", data_version=then, format="csv").content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(sheet)))
    assert [row["text"] for row in rows if row["record"] == "match"] == [
        "Refund limit: 50",
        "'=refund LIMIT",
        "refund limit",
    ]
    assert {row["record"] for row in rows} == {"about", "gap", "memory", "match", "change", "later change"}
    assert len(bench.all("/audit", action="memory.report")) == 4
    assert "refund" not in str(bench.all("/audit")).lower()


def test_the_report_lists_what_it_could_not_read(make_bench):
    bench = make_bench({"legacy.md": "zebra"})
    then = bench.put("a.md", "zebra")
    bench.put("a.md", "horse")
    ok(bench.post("/prune", keep=1, reason="why"))
    pruned, legacy = ok(bench.get("/report", q="zebra", data_version=then))["memories"]
    assert ("was pruned" in pruned["unreadable"], legacy["op"]) == (True, "legacy")
    assert ok(bench.get("/report", q="zebra", data_version=5))["legacy_omitted"] == 1


def test_blame_starts_afresh_at_a_rewritten_path_but_not_at_an_undelete(bench):
    first = bench.put("a.md", "wire it\nold\n")
    bench.commit(delete("a.md"))
    bench.restore(first)
    assert {version for _, version, _ in blamed(bench, "a.md")} == {first}
    bench.commit(delete("a.md"))
    again = bench.put("a.md", "wire it\nnew\n")
    assert blamed(bench, "a.md") == [("wire it\n", again, False), ("new\n", again, False)]


def test_the_report_names_files_that_are_no_longer_followed(bench):
    bench.commit(put("big.md", "pin"), put("ex/a.md", "pin"), put("sound.md", "pin"))
    ok(bench.post("/settings", excludes=["ex/"]))
    bench.save("big.md", "x" * 5_000_000)
    bench.scan()
    report = ok(bench.get("/report", q="pin"))
    assert [bool(memory["unfollowed"]) for memory in report["memories"]] == [True, True, False]
    assert ([file["path"] for file in report["skipped"]], report["excludes"]) == (["big.md"], ["ex/"])
