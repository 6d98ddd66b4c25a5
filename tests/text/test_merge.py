import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.text.merge.lines import Overlap, merge
from memory.text.textarea import apply_typing, as_typed

texts = st.text("ab\n\r\0好", max_size=12)


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        ("a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n", "A\nb\nC\n"),
        ("a\nb\n", "A\nb\n", "a\nB\n", "A\nB\n"),
        ("a\nb\n", "a\nb\nc\n", "a\n", "a\nc\n"),
        ("a\nb\n", "a\nX\n", "z\na\nX\n", "z\na\nX\n"),
        ("a\nb", "a\nb\nc", "A\nb", "A\nb\nc"),
        ("a\r\nb", "a\r\nb\r\nc\r\n", "A\r\nb", "A\r\nb\r\nc\r\n"),
    ],
)
def test_changes_to_different_lines_are_both_kept(base, ours, theirs, merged):
    for result in (merge(base, ours, theirs), merge(base, theirs, ours)):
        assert (result.text, result.overlaps) == (merged, [])


def test_an_overlap_is_reported_and_the_rest_still_merges():
    result = merge("a\nb\nc\nd\n", "0\na\nours\nc\nd\n", "a\ntheirs\nc\nD\n")
    assert result.overlaps == [Overlap(3, "b\n", "ours\n", "theirs\n")]
    assert result.text == "0\na\ntheirs\nc\nD\n"
    assert merge("a\n", "a\nx\n", "a\ny\n").overlaps == [Overlap(2, "", "x\n", "y\n")]
    assert merge("a\nb\nc\n", "a\nb\nx\nc\n", "a\n").overlaps


@given(texts, texts)
def test_a_change_on_one_side_or_the_same_on_both_is_taken_exactly(base, changed):
    for sides in [(base, changed), (changed, base), (changed, changed)]:
        result = merge(base, *sides)
        assert (result.text, result.overlaps) == (changed, [])


@given(st.lists(st.tuples(*[st.sampled_from(["keep", "keep", "drop", "edit", "add"])] * 2), max_size=8))
def test_a_clean_merge_keeps_every_new_line_and_brings_no_removed_one_back(choices):
    def side(index):
        outcomes = {"keep": "{0}\n", "drop": "", "edit": "{0}e{1}\n", "add": "{0}\n{0}a{1}\n"}
        return "".join(outcomes[pair[index]].format(number, index) for number, pair in enumerate(choices))

    base = "".join(f"{number}\n" for number in range(len(choices)))
    result = merge(base, side(0), side(1))
    old, ours, theirs = (set(text.split()) for text in (base, side(0), side(1)))
    if not result.overlaps:
        assert sorted(result.text.split()) == sorted(ours & theirs | (ours | theirs) - old)
    assert theirs - old <= set(result.text.split())


@given(texts, texts)
def test_typing_changes_only_what_was_typed(original, typed):
    assert apply_typing(original, as_typed(original).replace("\n", "\r\n")) == original
    assert as_typed(apply_typing(original, typed)) == as_typed(typed)


def test_new_lines_get_the_files_own_line_end():
    assert apply_typing("a\r\nb\0\nc\r\n", "a\r\nb\ufffd\r\nc\r\nd\r\n") == "a\r\nb\0\nc\r\nd\r\n"
    assert apply_typing("", "a\r\nb") == "a\nb"
