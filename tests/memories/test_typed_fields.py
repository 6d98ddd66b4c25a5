import pytest

from memory.ledger.models import RecordEntry, Revision, Store
from memory.records.record import key_of
from memory.search.index.field_keys import keys_of
from memory.search.models import FieldKeys
from tests.support.api import ok

TYPED = {
    "start": "16:45",
    "country": "NO",
    "zip": "01234",
    "release": "2.10",
    "on": "call",
    "seen": "2031-04-09T08:15:00Z",
}


def with_front_matter(fields):
    return "---\n" + "".join(f"{name}: {value}\n" for name, value in fields.items()) + "---\nzebra\n"


def matching(bench, condition, **query):
    return [item["path"] for item in bench.all("/memories", field=condition, **query)]


def test_fields_are_served_and_filtered_as_typed(bench):
    bench.put("a.md", with_front_matter(TYPED))
    bench.put("b.md", with_front_matter({"start": 1005, "country": "false", "zip": 668, "release": 2.1}))
    assert ok(bench.get("/memory", path="a.md"))["fields"] == TYPED
    assert [matching(bench, f"{name}={value}") for name, value in TYPED.items()] == [["a.md"]] * len(TYPED)
    assert [matching(bench, c) for c in ("start=1005", "country=false", "zip=668", "release=2.1")] == [["b.md"]] * 4
    assert bench.found("zebra", field="zip=01234") == ["a.md"]


def test_another_spelling_of_the_same_value_matches_too(bench):
    fields = {"done": "yes", "ok": "True", "confidence": "0.90", "no": "~", "seen": TYPED["seen"], "see": "[[b]]"}
    bench.put("a.md", with_front_matter(fields) + '\n<!-- MEMORY_FIELDS {"price": 1.50} -->')
    conditions = [f"{name}={value}" for name, value in fields.items()]
    conditions += ["done=true", "ok=true", "confidence=0.9", "no=null", "seen=2031-04-09 08:15:00+00:00"]
    assert [c for c in [*conditions, "price=1.50", "price=1.5"] if not matching(bench, c)] == []


@pytest.mark.parametrize("branch", ["main", "try"])
def test_what_an_earlier_reading_derived_is_corrected(bench, branch):
    bench.branch("try")
    line = bench.on(branch)
    first = line.put("a.md", with_front_matter({"kind": "place", "zip": "01234"}))
    line.put("a.md", "No fields")
    line.put("b.md", with_front_matter({"kind": "rule", "description": "Rule: never"}))
    assert matching(line, "kind") == ["b.md"]
    FieldKeys.objects.filter(revision__path="a.md").update(keys=keys_of({"kind": "place", "zip": 668}))
    RecordEntry.objects.filter(revision__path="a.md").update(names=["zip"], keys=[key_of("zip", 668)])
    for table in (FieldKeys, RecordEntry):
        table.objects.filter(revision__path="b.md").delete()
    old_problem = "Its id is taken. The front matter gives no fields: bad. It does not fit schema v1: no."
    Revision.objects.filter(path="b.md").update(problem=old_problem)
    Store.objects.update(needs_rereading=True)

    assert matching(line, "zip=01234", data_version=first) == ["a.md"]
    assert matching(line, "zip=668", data_version=first) == []
    assert matching(line, "kind=rule") == ["b.md"]
    assert key_of("zip", "01234") in RecordEntry.objects.get(revision__path="a.md").keys
    assert RecordEntry.objects.get(revision__path="b.md").fields == {"kind": "rule"}
    assert line.problems()["b.md"] == (
        "Its id is taken. The front matter gives no field in line 3: a value that contains a colon and a space needs "
        "quotation marks. It does not fit schema v1: no."
    )
    assert not bench.store.needs_rereading


def test_another_programs_numbers_in_a_block_stay_as_typed(bench):
    bench.put("a.md", "one")
    score = b'"score": 0.1234567890123456789012,'
    bench.save("a.md", bench.on_disk("a.md").replace(b'"status"', score + b' "status"'))
    bench.put("a.md", "two")
    assert score in bench.on_disk("a.md")
