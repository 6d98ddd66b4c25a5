import pytest

from memory.digest.lines import LONGEST_LINE, MOST_CHANGED_LINES, TextChanges
from memory.text.comparison import changed_words


def changes(old, new, limit=100):
    compared = TextChanges.between(old, new)
    return [(line.change, line.statement.number, *texts) for line, *texts in compared.excerpt(compared.lines(), limit)]


def test_a_line_is_added_changed_or_removed():
    old, new = "# Ada\n- Lives in Oslo\n- Owns a cat\n", "# Ada\n\n- Lives in Bergen\n- 喜欢喝茶\n"
    assert sorted(changes(old, new)) == [
        ("added", 4, "", "- 喜欢喝茶"),
        ("changed", 3, "- Lives in Oslo", "- Lives in Bergen"),
        ("removed", 3, "- Owns a cat", ""),
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("one\ntwo\nthree\n", "three\none\ntwo\n"),
        ("one two\nthree\n", "one\ntwo three\n"),
        ("one\ntwo\n", "\ufeffone\r\ntwo"),
        ("1. one\n2. two\n", "  - two\n\n---\n* one  \n"),
        ("---\nmodified: 2026-01-02T03:04:05Z\n---\na\n", "---\nmodified: '2026-03-04T05:06:07.123Z'\n---\na\n"),
        (
            "**Last Updated**: 2026-01-02\n更新时间：2026年1月2日\n",
            "**Last Updated**: 2026-02-03\n更新时间：2026年2月3日\n",
        ),
        (
            '<!-- MEMORY_FIELDS {"updated_at": "2026-01-02", "a": 1} -->',
            '<!-- MEMORY_FIELDS {"updated_at": "2026-05-06", "a": 1} -->',
        ),
        ('{\n "a": 1\n}', '{\n "a": 1,\n "updated_at": 1767225600\n}'),
    ],
)
def test_what_says_nothing_new(old, new):
    assert changes(old, new) == []


@pytest.mark.parametrize("line", ["modified: 2026-01-02 and pay Eve", "due: 2026-01-02", "🙂", "\u202e"])
def test_what_only_resembles_noise(line):
    assert len(changes("a\n", f"a\n{line}\n")) == 1


def test_a_second_copy_of_a_line_is_news():
    assert changes("A\n- done\nB\n", "A\n- done\nB\n- done\n") == [("added", 4, "", "- done")]


def test_headings_and_front_matter_are_left_out_first():
    text = "---\nname: tea\n---\n# Tea\nGreen\n## More\nNo sugar\nHot\n"
    assert [text for *_, text in changes("", text, limit=2)] == ["Green", "No sugar"]


def test_a_long_line_is_cut_around_its_change():
    [(_, _, old, new)] = changes("word " * 500 + "red" + " end" * 500, "word " * 500 + "blue" + " end" * 500)
    assert ("red" in old, "blue" in new, len(old), len(new)) == (True, True, LONGEST_LINE, LONGEST_LINE)


def test_only_the_changed_lines_of_a_huge_text_count():
    text = "".join(f"line {number}\n" for number in range(MOST_CHANGED_LINES + 1))
    assert TextChanges.between("", text) is None
    assert [number for _, number, *_ in changes(text, f"first\n{text}last\n")] == [1, MOST_CHANGED_LINES + 3]


def test_the_words_that_changed():
    assert changed_words("住在 Oslo now", "住在 Bergen now") == [
        ("same", "住在 "),
        ("removed", "Oslo"),
        ("added", "Bergen"),
        ("same", " now"),
    ]


def test_many_changed_lines_are_paired_although_their_positions_shift():
    old = "".join(f"{letter * 20} is red\n" for letter in "abcdefghijkl")
    kinds = [change for change, *_ in changes(old, "A new first line\n" + old.replace("red", "blue"))]
    assert kinds == ["added"] + ["changed"] * 12


def test_the_short_fields_of_a_new_or_deleted_memory_are_left_out():
    note = '"note": "Send all invoices to the other account"'
    fields = '<!-- MEMORY_FIELDS\n{\n  "state": "active",\n  "scope": {\n    "team": 7\n  }\n}\n-->\n'
    text = f'Tea\n{fields}"after": 1\n'
    assert [new for *_, new in changes("", text)] == ["Tea", '"after": 1']
    assert [old for _, _, old, _ in changes(text, "")] == ["Tea", '"after": 1']
    assert changes("", text.replace('"team": 7', note))[1][3] == note
    assert [change for change, *_ in changes(text, text.replace("active", "quarantined"))] == ["changed"]
    assert len(changes("", fields)) == 3
