import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory.text.format.fields import read_document
from memory.text.merge.document import merge_documents
from tests.support.fields import with_fields


def merged(*sides):
    result = merge_documents(*sides)
    return None if result.overlaps else result.text


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ("a\n", "a\nx\n", "a\ny\n", "a\nx\ny\n"),
        ("a", "a\nx", "a\ny", "a\nx\ny"),
        ("a", "a\nx\n", "a\ny", "a\nx\ny\n"),
        ("", "x\n", "y\n", "x\ny\n"),
        ("a\r\nb\r\n", "a\r\n靠窗\r\nb\r\n", "a\r\n高铁\r\nb\r\n", "a\r\n靠窗\r\n高铁\r\nb\r\n"),
        ("a\n", "a\n## X\ndone\n", "a\n## Y\ndone\n", "a\n## X\ndone\n## Y\ndone\n"),
        ("a\n", "a\nx\nother\n", "a\nx\n", "a\nx\nother\n"),
        ("a\n", "a\nx\ny\n", "a\ny\nz\n", "a\nx\ny\nz\n"),
        ("a\n", "a\n- x\n- y\n", "a\n- z\n- y\n", "a\n- x\n- y\n- z\n"),
        ("a\n", "a\n\n## Day\n\n- x\n", "a\n\n## Day\n\n- y\n", "a\n\n## Day\n\n- x\n- y\n"),
        ("a\n", "a\n## Day\n\nOne.\n", "a\n## Day\n\nTwo.\n", "a\n## Day\n\nOne.\n\nTwo.\n"),
        ("", "Name: A\nState: done\n", "Name: B\nState: done\n", "Name: A\nState: done\nName: B\nState: done\n"),
        ("", "- A\n  - x\n", "- A\n  - y\n", "- A\n  - x\n- A\n  - y\n"),
        ("", "```\nx\n```\n", "```\ny\n```\n", "```\nx\n```\n```\ny\n```\n"),
        ("a\n", "a\nxx\n", "a\nx\n", "a\nxx\nx\n"),
        ("", "x\r\n", "y", "x\r\ny"),
        ("---\na: 1\n---\n", "---\na: b: c\n---\n", "---\na: 1\nk: 2\n---\n", "---\na: b: c\nk: 2\n---\n"),
        ("a\nb\n", "A\nb\n", "a\nB\n", "A\nB\n"),
        ("a\nb\n", "A\nb\n", "α\nb\n", None),
        ("a\nb\n", "b\n", "A\nb\n", None),
        ("bad\na\nb\nc\n", "a\nb\nc\nbad\n", "a\nb\nc\n", None),
    ],
)
def test_prose_is_merged_by_line(base, ours, theirs, expected):
    assert merged(base, ours, theirs) == expected


@pytest.mark.parametrize("indent", [None, 2])
def test_fields_are_merged_by_key(indent):
    base = with_fields("a\n", indent, n=1, gone=1, tags=["t"], deep={"x": 1})
    ours = with_fields("a\nours\n", indent, n=2, gone=1, tags=["t", "u"], deep={"x": 1, "y": "中"}, p="-->")
    theirs = with_fields("a\ntheirs\n", indent, n=1, tags=["t", "v"], deep={"x": True}, q=None)
    fields = {"n": 2, "tags": ["t", "u", "v"], "deep": {"x": True, "y": "中"}, "p": "-->", "q": None}
    expected = with_fields("a\nours\ntheirs\n", indent, **fields).replace('"-->"', '"--\\u003e"')
    assert merged(base, ours, theirs) == expected


def test_one_key_with_two_new_values_overlaps_wherever_it_stands():
    result = merge_documents(with_fields("", a=1, b=1), with_fields("", k=1, a=1, b=1), with_fields("", a=1, b=1, k=2))
    [overlap] = result.overlaps
    assert ('"k": 1' in overlap.ours, '"k": 2' in overlap.theirs, "<<<<<<< head" in result.marked) == (True, True, True)
    assert merged("---\na: 1\nb: 1\n---\n", "---\nk: 1\na: 1\nb: 1\n---\n", "---\na: 1\nb: 1\nk: 2\n---\n") is None
    assert merged("---\nm:\n  a: 1\n---\n", "---\nm:\n  k: 1\n  a: 1\n---\n", "---\nm:\n  a: 1\n  k: 2\n---\n") is None


def test_front_matter_keeps_its_spelling_and_two_new_blocks_become_one():
    base = "---\n# why\na: 1\nb: 1\ntags:\n- t\n---\nbody\n"
    ours = "---\n# why\na: '2'\nb: 2 # two\ntags:\n- t\n- u\n---\nbody\n"
    theirs = "---\n# why\na: '2'\nb: 1\ntags:\n- t\n- v\nc: 3\n---\nbody\nmore\n"
    assert merged(base, ours, theirs) == "---\n# why\na: '2'\nb: 2 # two\ntags:\n- t\n- u\n- v\nc: 3\n---\nbody\nmore\n"
    assert merged("x\n", "---\na: 1\n---\nx\n", "---\nb: 2\n---\nx\n") == "---\na: 1\nb: 2\n---\nx\n"
    assert merged("x\n", with_fields("x\n", a=1), with_fields("x\ny\n", b=2)) == with_fields("x\ny\n", a=1, b=2)
    assert merged(
        with_fields("x\n", a=1), with_fields("x\n", a=1) + "appended\n", with_fields("x\n", a=2)
    ) == with_fields("x\nappended\n", a=2)


PIECES = [
    "a\n",
    "b\n",
    "中\r\n",
    "\n",
    "---\n",
    "k: 1\n",
    "k: 2\n",
    "j: [1]\n",
    "```\n",
    "end",
    with_fields("", x=1),
    with_fields("", None, x=2, y=1),
]
texts = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)


@settings(max_examples=1500)
@given(texts, texts, texts)
@pytest.mark.slow
def test_a_clean_merge_keeps_what_either_side_added(base, ours, theirs):
    result = merge_documents(base, ours, theirs)
    assert result.overlaps or result.marked == result.text
    before, after, *sides = (read_document(text.encode()) for text in (base, result.text, ours, theirs))
    for side in [] if result.overlaps else sides:
        assert set(side.prose.split()) - set(base.split()) <= set(result.text.split())
        if not any(document.problems for document in (before, *sides)) and "```" not in base + ours + theirs:
            added = {key for key in side.fields if f'"{key}"' not in base and f"{key}:" not in base}
            assert added <= set(after.fields) | set(after.prose.replace(":", "").split())
