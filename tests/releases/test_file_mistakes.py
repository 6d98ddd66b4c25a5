"""A file in the wrong format is refused with the cause, and not with the parser's jargon."""

import json

import pytest

from memory.core.errors import InvalidInput
from memory.records.schema import Schema
from memory.records.sources import SourceFile, parse_lines, parse_yaml
from memory.releases.spec.definitions import Case

CASE = {"id": "c", "ability": "workflow", "question": "How?", "expect": {"phrases": ["so"]}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps([CASE]), "line 1: this is a JSON array"),
        ("\ufeff\n" + json.dumps([CASE], indent=2), "line 2: this is a JSON array"),
        (json.dumps(CASE, indent=2), "does not end on this line"),
        (json.dumps(CASE, indent=2).replace("\n", "\r\n"), "does not end on this line"),
        (json.dumps(CASE) + ",\n", "no commas between"),
        (repr(CASE), "double quotation marks, at column 2"),
        ("- id: c\n", "must be JSON Lines"),
        ("id,ability\nc,workflow\n", "must be JSON Lines"),
        ("7\n", "must be a mapping"),
    ],
)
def test_json_lines(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse_lines(SourceFile("cases.jsonl", text), Case)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version: v1\nkinds:\n\tfact: {}\n", "line 3: it is indented with a tab"),
        ("version: v1\r\nkinds:\r\n  \tfact: {}\r\n", "line 3: it is indented with a tab"),
        ("kinds:\n  fact:\n    description: a\n\tscope: []\n", "line 4: it is indented with a tab"),
        ("version:\tv1\n", "line 1: it has a tab"),
        ("version: @v1\n", "starts with @ must be in quotation marks"),
        ("version: v1\nkinds:\n  fact:\n    description: Rule: never\n", "line 4: a colon is out of place"),
        ("version: v1\n---\nversion: v2\n", "line 2: a second document"),
        ("- version: v1\n", "must be a mapping"),
    ],
)
def test_yaml(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse_yaml(SourceFile("v1.yaml", text), Schema)
