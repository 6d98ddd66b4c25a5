import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory.records.record import Record, with_fields
from memory.records.rules import Rules, differs
from memory.records.schema import Schema
from memory.text.comparison import compare
from memory.text.format.fields import read_document
from memory.text.format.links import linked_paths
from memory.text.format.values import to_json
from memory.text.merge.document import merge_documents

LONG_NUMBERS = ["0.1234567890123456789012", "12345678901234567890.5", "2.10", "1E5", "1e999", "-0", "9" * 5000]
each_number = pytest.mark.parametrize("number", LONG_NUMBERS, ids=lambda number: number[:24])


def front(lines, prose="Body\n"):
    return read_document(f"---\n{lines}\n---\n{prose}".encode())


def comment(members):
    return f"Body\n\n<!-- MEMORY_FIELDS\n{{{members}}}\n-->\n"


@pytest.mark.parametrize(
    "typed",
    [
        *("16:45", "1:30:00", "NO", "yes", "Off", "01234", "0x1F", "1_000", "+4930123", "2.10", ".5", ".inf", "="),
        *("2031-04-09T08:15:00Z", "2031-04-09", "2031-02-30", "0.1234567890123456789012", "1:" * 600 + "1.5"),
    ],
    ids=lambda typed: typed[:24],
)
def test_a_value_that_yaml_would_change_stays_as_typed(typed):
    fields = front(f"a: {typed}\nb:\n  c:\n  - {typed}").fields
    assert json.loads(json.dumps(fields)) == {"a": typed, "b": {"c": [typed]}}


def test_plain_values_keep_their_json_types():
    fields = front("a: 0.9\nb: 3\nc: true\nd: False\ne: [1, x]\nf: null\ng:\nh: '3'\nconfidence: 0.90").fields
    assert json.dumps(list(fields.values())) == '[0.9, 3, true, false, [1, "x"], null, null, "3", 0.9]'


def test_keys_stay_as_typed():
    assert list(front("on: call\nnull: 1\n010: 2\n2.10: 3\nTrue: 4").fields) == ["on", "null", "010", "2.10", "True"]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "bad",
    ["description: Rule: never on Friday", 'title: "open', "tags: [a, b", "owner: @ada", "note: *bold*", "no colon"],
)
def test_a_bad_line_is_reported_and_the_other_fields_count(bad, newline):
    found = read_document(f"---\nname: x\n{bad}\ntype: feedback\n---\nBody".replace("\n", newline).encode())
    assert found.fields == {"name": "x", "type": "feedback"}
    assert [problem.partition(":")[0] for problem in found.problems] == ["The front matter gives no field in line 3"]
    assert found.prose == "Body"


def test_a_bad_nested_line_spares_its_siblings():
    found = front("metadata:\n  note: a: b\n  originSessionId: s1\ntype: user")
    assert found.fields == {"metadata": {"originSessionId": "s1"}, "type": "user"}
    assert "line 3" in found.problems[0]


def test_a_tab_is_named_as_the_cause():
    assert (
        front("a: 1\nmetadata:\n\ttype: user").problems[0].endswith("line 4: YAML is indented with spaces, not tabs.")
    )


def test_a_no_break_space_is_no_part_of_a_key():
    assert front("kind\u00a0: rule").fields == {"kind": "rule"}


@given(st.text("ab:-#[]{}\"'*&!|>?%@ \t\r\n\x85\u2028\0", max_size=40))
@settings(derandomize=True, max_examples=300, deadline=None)
def test_any_front_matter_can_be_read_and_rewritten(lines):
    document = front(f"kind: old\n{lines}")
    assert read_document(with_fields(document, document.fields | {"kind": "new"})).fields["kind"] == "new"


def test_markdown_between_two_rules_is_prose():
    found = front("A title")
    assert (found.prose, found.problems) == (found.text, [])


@pytest.mark.parametrize("text", ["---\nkind: rule\nBody", "\n---\nkind: rule\n---\nBody"])
def test_front_matter_that_is_open_or_misplaced_is_reported(text):
    assert "must start on the first line" in read_document(text.encode()).problems[0]


def test_a_schema_takes_typed_text_for_the_type_that_it_expects():
    fields = {
        "price": {"type": "number"},
        "done": {"type": "boolean"},
        "zip": {"type": "string"},
        "country": {"one_of": ["NO", "SE"]},
    }
    rules = Rules(Schema.model_validate({"version": "v1", "kinds": {"order": {"fields": fields}}}))
    assert list(rules.faults(front("kind: order\nprice: 1.50\ndone: yes\nzip: 01234\ncountry: NO").fields)) == []


def test_a_condition_of_a_transform_meets_typed_text():
    assert differs({"done": True, "price": 1.5}, front("done: yes\nprice: 1.50").fields, ["done", "price"]) is None


def test_a_confidence_with_a_trailing_zero_counts():
    assert Record(front("confidence: 0.20").fields).confidence == 0.2


@each_number
def test_a_merge_keeps_numbers_as_typed(number):
    base, ours, theirs = (comment(f'"n": [{number}], "a": {a}, "b": {b}') for a, b in ((1, 1), (2, 1), (1, 2)))
    assert merge_documents(base, ours, theirs).text == comment(f'"n": [{number}], "a": 2, "b": 2')


def test_a_merge_sees_a_change_beyond_the_precision_of_a_double():
    old, new = "0.1234567890123456789012", "0.1234567890123456789013"
    base, ours, theirs = (comment(f'"n": {n}, "a": {a}') for n, a in ((old, 1), (old, 2), (new, 1)))
    assert merge_documents(base, ours, theirs).text == comment(f'"n": {new}, "a": 2')


def test_a_comparison_shows_numbers_as_typed():
    [change] = compare(comment('"n": 2.1').encode(), comment('"n": 2.10').encode()).fields
    assert (change.old, change.new) == ("2.1", "2.10")


@each_number
def test_a_rewrite_of_fields_keeps_numbers_as_typed(number):
    document = read_document(comment(f'"n": {number}, "a": 1').encode())
    assert f'"n": {number},' in with_fields(document, document.fields | {"a": 2}).decode()


def test_a_rewrite_of_front_matter_keeps_typed_text_and_bad_lines():
    document = front("kind: old\nrelease: 2.10\ndescription: a: b\ncount: 3")
    rewritten = read_document(with_fields(document, document.fields | {"kind": "new"}))
    assert rewritten.body == "---\nrelease: 2.10\ndescription: a: b\n---\nBody"
    assert rewritten.fields == {"kind": "new", "release": "2.10", "count": 3}


@pytest.mark.parametrize("indent", [None, 2])
def test_json_is_laid_out_as_the_standard_library_does(indent):
    value = {"a": [1, {"b": [], "c": {}}, [None, 0.5]], "字": 'line\n"two"', "d": True}
    assert to_json(value, indent=indent) == json.dumps(value, indent=indent, ensure_ascii=False)


def test_wiki_links_in_fields_are_links_with_or_without_quotation_marks():
    assert linked_paths(front("a: [[b]]\nc: '[[d#Part|label]]'").fields, "x.md") == ["b.md", "d.md"]
