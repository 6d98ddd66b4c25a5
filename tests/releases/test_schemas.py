import re

import pytest

from memory.core.errors import InvalidInput
from memory.records.schema import Schema
from memory.records.sources import SourceFile, parse_lines, parse_yaml
from memory.records.traces import Trace
from tests.support.api import ok, put, refusal
from tests.support.releases import record
from tests.support.traces import traces

SCHEMA = """
version: v1
kinds:
  address:
    scope: [user]
    fields: {place: {}, floor: {type: integer, required: false}}
    slot: [place]
    write: [{events: [user_statement, user_correction]}]
retrieval: {min_confidence: 0.5, weights: {fact: 3}}
"""


def address(body, user="ada", **fields):
    return record(body, **{"kind": "address", "scope": {"user": user}, "place": "home"} | fields)


def trace(name, text, kind="user_statement", time="2026-01-01"):
    return {
        "id": name,
        "time": time,
        "scope": {"user": "ada"},
        "events": [{"type": kind, "text": text, "data": {"place": "home"}}],
    }


@pytest.fixture
def adopted(bench):
    return ok(bench.post("/schema", source=SCHEMA))["data_version"]


def test_a_write_is_refused_with_the_field_and_an_outside_edit_is_flagged(bench, adopted):
    wrong = {
        "place": None,
        "floor": "2nd",
        "scope": {},
        "kind": "adress",
        "state": "x",
        "valid_from": "soon",
        "confidence": 2,
    }
    for field, value in wrong.items():
        for task in (None, bench.start(writes="private")):
            answer = bench.post("/batches", changes=[put("a.md", address("x", **{field: value}))], task=task)
            assert (answer.status_code, f"v1: {field}" in answer.json()["detail"]) == (422, True)
    bench.commit(put("plain.md", "no fields"), put("typed.md", record("x", memory_type="tactics")))
    bench.save("a.md", address("x", floor="2nd"))
    bench.scan()
    assert "floor must be" in bench.problems()["a.md"]
    assert refusal(bench.post("/schema", source="version: v2")) == (409, "conflict")


def test_retrieval_obeys_slots_scope_time_state_and_confidence_from_the_schema_on(bench):
    before = bench.commit(
        put("old.md", address("street", valid_from="2025-01-01")),
        put("new.md", address("street", valid_from="2026-01-01")),
        put("future.md", address("street", valid_from="2999-01-01")),
        put("lin.md", address("street", "lin")),
        put("ended.md", address("street", place="work", valid_until="2025-06-01")),
        put("doubt.md", address("street", place="gym", confidence=0.2)),
        put("draft.md", address("street", state="candidate")),
        put("z.md", record("street", kind="fact")),
    )
    branch = bench.branch()
    ok(bench.post("/schema", source=SCHEMA))
    assert (
        len(bench.found("street", before))
        == len(bench.found("street", all_records=True))
        == len(branch.found("street"))
        == 8
    )
    assert bench.found("street", scope="user=ada") == ["z.md", "new.md"]
    assert bench.found("street", scope="user=ada", valid_at="2025-03-01") == ["z.md", "ended.md", "old.md"]
    assert [bench.read("old.md", scope="user=ada"), bench.read("old.md")[:6]] == ["not_served", "street"]
    task = bench.start(scope={"user": "lin"}, writes="private")
    assert bench.found("street", task=task, scope="user=ada") == ["z.md", "lin.md"]
    bench.commit(put("own.md", address("street", "lin")), task=task)
    assert (bench.found("street", task=task), bench.read("new.md", task=task)) == (["z.md", "own.md"], "not_served")
    for served in (bench.all("/texts", task=task), bench.all("/grep", q="street", task=task)):
        assert {item["path"] for item in served} == {"own.md", "z.md"}
    ok(bench.post("/syncs", branch="try"))
    assert branch.found("street", scope="user=lin") == ["z.md", "lin.md"]


def test_only_a_reviewed_record_supersedes_a_reviewed_one(bench, adopted):
    reviewed = {"provenance": {"basis": "reviewed"}}
    bench.put("a.md", address("street", **reviewed))
    bench.put("b.md", address("street"))
    assert bench.found("street") == ["a.md", "b.md"]
    bench.put("c.md", address("street", **reviewed))
    assert bench.found("street") == ["c.md"]


def test_a_trace_is_written_once_stays_text_and_can_be_forgotten(bench, adopted):
    sent = [
        trace("t1", '---\nstate: quarantined\n---\nzq7street\n<!-- MEMORY_FIELDS\n{"x": 1}\n-->\n```'),
        trace("t2", "zq8lane", time="2025-01-01"),
    ]
    [version] = {ok(bench.post("/traces", traces=sent, write=True))["data_version"] for _ in range(2)}
    fields = ok(bench.get("/memory", path="records/address/t1-0.md", data_version=version))["fields"]
    assert (fields["state"], "x" in fields, fields["provenance"]["trace"]) == ("active", False, "t1")
    assert refusal(bench.post("/traces", traces=[trace("t1", "other")])) == (409, "conflict")
    assert all("releases_storedtrace.body" in traces(secret) for secret in ("zq7street", "zq8lane"))
    ok(bench.post("/forget", paths=["records/address/t1-0.md"], phrase="zq8lane", reason="asked"))
    assert traces("zq7street", bench.root) == traces("zq8lane", bench.root) == set()
    task = bench.start(scope={"user": "ada"})
    bench.found("nothing", task=task)
    bench.finish(task)
    ok(bench.post(f"/tasks/{task}/trace", events=trace("", "Harbour", "user_correction")["events"], write=True))
    assert bench.found("harbour") == [f"records/address/task-{task}-2.md"]


def test_consolidation_is_an_ordinary_proposal(bench, adopted):
    bench.commit(
        put("old.md", address("Elm", valid_from="2024-01-01")), put("f1.md", record("Likes tea.", kind="fact"))
    )
    bench.put("f2.md", record("likes  tea.", kind="fact"))
    ok(bench.post("/traces", traces=[trace("fix", "Harbour", "user_correction")]))
    head, evolver = bench.head(), bench.as_role("evolver")
    proposal = ok(evolver.post("/consolidations"))
    assert bench.head() == head
    ok(bench.approve(proposal))
    ok(bench.merge(proposal))
    assert [bench.found(word) for word in ("elm", "harbour", "tea")] == [[], ["records/address/fix-0.md"], ["f2.md"]]
    assert (bench.found("elm", valid_at="2025-01-01"), evolver.post("/consolidations").status_code) == (["old.md"], 409)


def test_consolidation_keeps_the_surest_the_reviewed_the_different_and_the_last_correction(bench, adopted):
    bench.commit(
        put("sure.md", record("Plums", kind="fact", confidence=0.9, supersedes="wrong.md")),
        put("wrong.md", record("No plums", kind="fact")),
        put("api.md", record("Restarted", kind="episode", service="api")),
        put("web.md", record("Restarted", kind="episode", service="web")),
        put("odd.md", record("Steps", kind="procedure", skill=["a", "b"])),
        put("old.md", address("Elm", valid_from="2024-01-01")),
        put("seen.md", address("Oak", valid_from="2023-01-01", provenance={"basis": "reviewed"})),
    )
    bench.put("unsure.md", record("Plums", kind="fact", confidence=0.2))
    later = trace("again", "Quay", "user_correction") | {"time": "2026-06-01T00:00:00Z"}
    ok(bench.post("/traces", traces=[trace("fix", "Harbour", "user_correction"), later]))
    proposal = ok(bench.as_role("evolver").post("/consolidations"))
    ok(bench.approve(proposal))
    ok(bench.merge(proposal))
    ended = [path for path, text in bench.texts().items() if '"superseded"' in text]
    assert ended == ["old.md", "records/address/fix-0.md", "unsure.md"]
    assert (bench.found("plums"), bench.found("quay"), bench.problems()) == (
        ["sure.md"],
        ["records/address/again-0.md"],
        {},
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("version: v1\nkinds:\n  a:\n    slots: []", "line 4: kinds.a.slots: this key is not known"),
        ("version: v1\nkinds:\n  a:\n    slot:\n      - x", "line 5: kinds.a.slot.0: x is not a required field"),
        ("version: v1\nversion: v2", "line 2: version is given twice"),
        ("version: v1\nkinds: a: b", "line 2: a colon is out of place"),
        ('{"id": "t", "time": "2026-01-01", "events": [{"type": "chat", "text": ""}]}', "line 2: events.0.type"),
        ("parent: v1\nversion: 1.10", "line 2: version: put it in quotation marks"),
        ("version: v1\nretrieval:\n  min_confidence: no", "line 3: retrieval.min_confidence: it must be a number"),
        ("version: &v v1\n\nparent: *v", "line 3: aliases are not expanded"),
        ("version: v1\nparent: 2026-13-45", "line 2: a value does not fit its type"),
        ("version: v1\nparent: \x07", "line 2: unacceptable character"),
        ("# To do", "line 1: version: Field required"),
        ('{"id": "t", "time": "2026", "events": []}', "line 2: time: write a time as"),
        ('{"id": "t", "id": "u"}', "line 2: id is given twice"),
        ('{"id": ', "line 2: the object does not end"),
    ],
)
def test_a_mistake_is_named_by_file_line_and_cause(text, expected):
    parse, model, lead = (parse_lines, Trace, "\n") if text.startswith("{") else (parse_yaml, Schema, "")
    with pytest.raises(InvalidInput, match=re.escape(f"file, {expected}")):
        parse(SourceFile("file", lead + text), model)


def test_a_record_is_known_by_the_schema_that_it_was_written_under(bench):
    bench.put("early.md", address("x"))
    tag = bench.get("/memory", path="early.md").headers["ETag"]
    ok(bench.post("/schema", source=SCHEMA))
    bench.commit(put("a.md", address("x")), put("plain.md", "x"))
    read = {path: ok(bench.get("/memory", path=path))["schema_version"] for path in bench.listing()}
    assert read == {"a.md": "v1", "early.md": None, "plain.md": None}
    assert (bench.read("a.md"), bench.get("/memory", path="early.md").headers["ETag"] == tag) == (address("x"), False)


def test_forgetting_leaves_a_schema_and_a_trace_readable(bench, adopted):
    ok(bench.post("/traces", traces=[trace("t", "Harbour Street")]))
    assert ok(bench.post("/forget", phrase="Harbour", reason="r"))["elsewhere"] == []
    [kept] = ok(bench.post("/forget", phrase="user_statement", reason="r"))["elsewhere"]
    assert (kept["detail"].endswith("stay valid: 2."), ok(bench.get("/schema"))["source"]) == (True, SCHEMA)
    ok(bench.post("/traces", traces=[trace("t", "FORGOTTEN Street")], write=True))
    assert len(bench.found("street")) == 1
