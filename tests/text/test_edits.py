import random
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.text.comparison import compare
from memory.text.diff.edits import find_edits, is_approximate, unified_diff
from memory.text.diff.line_matching import LineChanges
from memory.text.merge.lines import merge

short_lists = st.lists(st.sampled_from("abcdefgh"), max_size=12)


def changed_items(edits):
    return sum(edit.new_end - edit.new_start for edit in edits)


@given(short_lists, short_lists, st.sampled_from([0, 10, 50, 10**6]))
def test_the_edits_give_the_new_sequence_at_any_budget(old, new, budget):
    result = list(old)
    for edit in reversed(find_edits(old, new, budget)):
        result[edit.old_start : edit.old_end] = new[edit.new_start : edit.new_end]
    assert result == new


@given(st.text("ab\n", max_size=14), st.text("ab\n", max_size=14))
def test_line_changes_give_the_new_text(old, new):
    lines, changes = old.splitlines(keepends=True), LineChanges.between(old, new)
    for edit in reversed(changes.edits):
        lines[edit.old_start : edit.old_end] = [changes.added[n] for n in range(edit.new_start, edit.new_end)]
    assert "".join(lines) == new


@pytest.mark.parametrize("distinct", [70_000, 8])
def test_two_changes_far_apart_in_a_long_text_are_two_edits(distinct):
    old = [str(number % distinct) for number in range(70_000)]
    assert changed_items(find_edits(old, ["first", *old[1:], "last"])) == 2


def test_many_changes_among_unique_lines_are_aligned_past_the_budget():
    old = list(map(str, range(3000)))
    new = [f"{line}!" if number % 3 == 0 else line for number, line in enumerate(old)]
    edits = find_edits(old, new, budget=10_000)
    assert changed_items(edits) == 1000
    assert not is_approximate(edits)


@pytest.mark.slow
def test_a_comparison_and_a_merge_that_give_up_say_so():
    chance = random.Random(1)
    old, new = ("".join(chance.choices(["a\n", "b\n", "c\n", "d\n"], k=120_000)) for _ in range(2))
    assert compare(old.encode(), new.encode()).approximate
    assert [overlap.approximate for overlap in merge(old, new, f"{old[:9000]}x\n{old[9000:]}").overlaps] == [True]


@pytest.mark.parametrize("seed", range(10))
def test_git_applies_a_unified_diff(tmp_path, seed):
    chance = random.Random(seed)
    old = "".join(f"{number}\n" for number in range(chance.choice([0, 1, 40])))
    new = "".join(chance.choices([line, "", f"{line}new\n"], [8, 1, 1])[0] for line in old.splitlines(keepends=True))
    new += chance.choice(["end", "end\n"])
    (tmp_path / "f").write_text(old)
    subprocess.run(["git", "apply"], input=unified_diff(old, new, "a/f", "b/f"), text=True, cwd=tmp_path, check=True)
    assert (tmp_path / "f").read_text() == new
