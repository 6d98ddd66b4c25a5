import json

import pytest

from memory.text.format.fields import read_document


def document(text):
    return read_document(text.encode())


@pytest.mark.parametrize(
    ("text", "body"),
    [
        ('body\n\n<!-- MEMORY_FIELDS\n{"k": 1}\n-->', "body"),
        ('body\n<!-- MEMORY_FIELDS {"k": 1} -->\n', "body\n"),
        ('body\r\n\r\n<!-- MEMORY_FIELDS\r\n{"k": 1}\r\n-->\r\n', "body"),
        ('body\n\n<!-- MEMORY_FIELDS\n{"k": 1}\n-->\n- more\n', "body\n- more\n"),
        ("---\nk: 1\n---\nbody", "---\nk: 1\n---\nbody"),
    ],
)
def test_fields_are_found_however_they_are_laid_out(text, body):
    found = document(text)
    assert (found.body, found.fields, found.problems) == (body, {"k": 1}, [])


def test_the_block_wins_over_front_matter():
    found = document('---\na: 1\nb: 2026-01-02\n---\nbody\n\n<!-- MEMORY_FIELDS\n{"a": 2}\n-->')
    assert (found.fields, found.prose) == ({"a": 2, "b": "2026-01-02"}, "body")


def test_a_field_may_hold_the_end_of_a_comment():
    fields = {"flow": "queue --> worker", "html": "</style>"}
    found = document(f"body\n\n<!-- MEMORY_FIELDS\n{json.dumps(fields)}\n-->")
    assert (found.body, found.fields) == ("body", fields)


def test_quoted_fields_are_body():
    text = '```\n<!-- MEMORY_FIELDS\n{"k": 1}\n-->\n```\n'
    assert (document(text).body, document(text).fields) == (text, {})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("b\n\n<!-- MEMORY_FIELDS\n{'k': 1}\n-->", "not valid JSON"),
        ('b\n\n<!-- MEMORY_FIELDS\n{"k": ' + "[" * 70 + "]" * 70 + "}\n-->", "64 levels"),
        ('b\n\n<!-- MEMORY_FIELDS\n{"k": ' + "[" * 50_000 + "]" * 50_000 + "}\n-->", "64 levels"),
        # Which of its two faults the parser meets first depends on the version of Python.
        ('b\n\n<!-- MEMORY_FIELDS\n{"k": ' + "[" * 50_000 + "\n-->", "not valid JSON"),
        ("---\na: [&x [1], *x, *x]\n---\nb", "aliases"),
        ("---\na: " + "[" * 70 + "]" * 70 + "\n---\nb", "64 levels"),
        ("---\na: b: c\n---\nb", "front matter"),
        ("---\na: " + "x" * 100_000 + "\n---\nb", "100,000 characters"),
    ],
    ids=range(8),
)
def test_bad_fields_are_reported_and_the_text_is_kept(text, cause):
    found = document(text)
    assert (found.text, found.fields) == (text, {})
    assert cause in found.problems[0]


def test_fields_can_always_be_sent_as_json():
    found = document('---\n1: .nan\nb: !!binary aGk=\n---\n\n<!-- MEMORY_FIELDS\n{"s": "\\ud800", "n": 1e999}\n-->')
    assert set(json.loads(json.dumps(found.fields, allow_nan=False, ensure_ascii=False).encode())) == {
        "1",
        "b",
        "s",
        "n",
    }
