import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory.core.errors import Damaged, PastviewError
from memory.text.encoding import sha256
from memory.text.format.file_history import read_file_at
from memory.text.format.history_block import Block, HistoryEntry, NewerFormat, Op
from memory.text.format.memory_file import parse_file, render_file
from tests.support import base_format

DATA = Path(__file__).parents[1] / "data"
FOREIGN_BLOCK = base_format.with_history("").lstrip()
FIELDS = '<!-- MEMORY_FIELDS\n{"k": 1}\n-->'


def rendered(text, **block):
    return render_file(text, Block(5, False, [HistoryEntry(5, Op.CREATE, None, sha256(text))], **block))


def read(content, version):
    try:
        return read_file_at(parse_file(content.encode()), version).decode()
    except PastviewError as error:
        return error.code


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_the_past_of_a_base_format_file_survives_other_line_ends(line_end):
    content = (DATA / "base-format.md").read_text()
    assert read(content.replace("\n", line_end), 1770000000000) == read(content, 1770000000000) != "damaged"


@pytest.mark.parametrize("case", json.loads((DATA / "base-format.expected.json").read_text()))
def test_the_base_format_sample_reads_as_expected(case):
    assert read((DATA / "base-format.md").read_text(), case["data_version"]) == case.get("text", case.get("error"))


PIECES = [
    "text",
    "\n",
    "\r\n",
    "\r",
    "\ufeff",
    "```\n",
    "~~~\n",
    "-->",
    FOREIGN_BLOCK,
    FIELDS,
    "<!-- VERSION_HISTORY\n{",
    "忆",
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_comes_back_exactly(text):
    file = parse_file(rendered(text.encode()))
    assert (file.text, file.block_text, file.block.data_version) == (text.encode(), text.encode(), 5)


@pytest.mark.parametrize(
    "text",
    [
        f"Example:\n```\n{FOREIGN_BLOCK}```\n",
        f"~~~~md\n```\n{FOREIGN_BLOCK}~~~~\n",
        "a\n\n<!-- VERSION_HISTORY -->\n",
        "<!-- VERSION_HISTORY_START -->\n{}\n<!-- VERSION_HISTORY_END -->\n",
        "<!-- VERSION_HISTORY\nv1: first draft\n-->\n",
    ],
)
def test_lookalikes_are_text(text):
    assert parse_file(text.encode()).text == text.encode()
    assert parse_file(base_format.with_history(text).encode()).text == text.encode()


def test_an_unclosed_fence_does_not_hide_the_block():
    assert read(base_format.with_history("old", "```python\nprint()"), 1000) == "old"


@pytest.mark.parametrize(("text", "expected"), [(b"a\n", b"a\n- more\n"), (b"a", b"a\n- more\n"), (b"", b"- more\n")])
def test_text_after_the_block_continues_the_text(text, expected):
    file = parse_file(rendered(text) + b"- more\n")
    assert (file.text, file.block_text) == (expected, text)


def test_a_doubled_block_is_removed():
    once = rendered(b"a\n")
    assert parse_file(once + once[2:]).text == b"a\n"


def test_a_block_moved_before_the_fields_leaves_the_text_as_it_was():
    text = f"body\n\n{FIELDS}".encode()
    block = rendered(text)[len(text) :].strip()
    assert parse_file(b"body\n\n\n" + block + b"\n\n\n" + FIELDS.encode()).text == text


def test_a_block_that_is_cut_off_leaves_the_text():
    whole = rendered(b"a\n")
    for cut in range(whole.index(b"{") + 1, len(whole) - 1):
        file = parse_file(whole[:cut])
        assert (file.text, bool(file.damage)) == (b"a\n", True)
        assert parse_file(whole[:cut] + b"- call at 5\n").text.endswith(b"- call at 5\n")


def test_words_inside_a_damaged_block_are_kept():
    file = parse_file(rendered(b"a\n").replace(b'  "status"', b'remember the milk\n  "status"') + b"after\n")
    assert file.text == b"a\nremember the milk\nafter\n"
    with pytest.raises(Damaged):
        read_file_at(file, 5)


def test_unknown_keys_are_written_back_and_cannot_close_the_comment():
    keys = {"note": "queue --> worker", "id": 7}
    data = rendered(b"a", unknown_keys=keys)
    assert data.count(b"-->") == 1
    assert parse_file(data).block.unknown_keys == keys


def test_a_newer_format_is_not_interpreted():
    with pytest.raises(NewerFormat):
        parse_file(rendered(b"a").replace(b'"pastview_format": 1', b'"pastview_format": 2'))


def test_entries_are_sorted_when_read():
    text, block = base_format.split(base_format.with_history("one", "two", "three"))
    assert read(base_format.join(text, {**block, "versions": block["versions"][::-1]}), 2500) == "two"


@pytest.mark.parametrize(
    ("block", "version", "expected"),
    [
        ({"data_version": 2000}, 2000, "text"),
        ({"data_version": 2000}, 1999, "not_found"),
        ({"updated_at": "1970-01-01T00:00:02Z"}, 2000, "text"),
        ({"updated_at": "1970-01-01T00:00:02Z"}, 1999, "not_found"),
        ({"data_version": 2000, "status": "deleted"}, None, "deleted"),
        ({"status": "active"}, 2000, "version_unknown"),
        ({"status": "active"}, None, "text"),
    ],
)
def test_the_version_of_a_block_without_entries(block, version, expected):
    assert read(base_format.join("text", block), version) == expected


def test_too_old_for_the_file_is_not_taken_for_absent():
    content = base_format.with_history(*map(str, range(102)))
    assert (read(content, 3000), read(content, 2999)) == ("2", "pruned")
