import random

import pytest
from diff_match_patch import diff_match_patch
from hypothesis import given, settings
from hypothesis import strategies as st

from memory.core.errors import Damaged
from memory.text.diff.edits import count_changed_lines
from memory.text.diff.patches import apply_patch, make_patch
from memory.text.encoding import sha256
from memory.text.format.delta_chain import Delta, make_reverse_diff, replay

stock = diff_match_patch()
PIECES = [
    "a",
    "b",
    " ",
    "\n",
    "\r\n",
    "记",
    "忆",
    "🅱",
    "🅰",
    "%",
    "+",
    "-->",
    "\0",
    "a long line that repeats\n",
    "x" * 40,
]
texts = st.lists(st.sampled_from(PIECES), max_size=60).map("".join)


@settings(max_examples=500)
@given(texts, texts)
def test_our_patches_are_exact_for_us_and_for_the_stock_library(source, target):
    patch = make_patch(source, target)
    assert apply_patch(source, patch) == target
    assert stock.patch_apply(stock.patch_fromText(patch), source)[0] == target


@settings(max_examples=500)
@given(texts, texts)
def test_stock_patches_apply_exactly(source, target):
    assert apply_patch(source, stock.patch_toText(stock.patch_make(source, target))) == target


def test_a_patch_for_another_text_is_refused():
    with pytest.raises(Damaged):
        apply_patch("900 USD", make_patch("500 USD", "50 USD"))


@pytest.mark.parametrize(
    "patch", ["nonsense", "@@ -1,2 +1,2 @@\n?x\n", "@@ -99,0 +99,1 @@\n+x\n", "@@ -1,3 +1,9 @@\n-abc\n+x\n"]
)
def test_malformed_patches_are_refused(patch):
    with pytest.raises(Damaged):
        apply_patch("abc", patch)


def test_scattered_edits_in_one_long_line_give_a_small_patch():
    chance = random.Random(1)
    old = [chr(chance.randrange(0x4E00, 0x5E00)) for _ in range(20_000)]
    new = old.copy()
    for index in chance.sample(range(len(old)), 200):
        new[index] = "改"
    patch = make_patch("".join(new), "".join(old))
    assert apply_patch("".join(new), patch) == "".join(old)
    assert len(patch) < 40_000


def test_huge_unrelated_texts_round_trip():
    chance = random.Random(2)
    old, new = (chance.randbytes(1_000_000).hex() for _ in range(2))
    assert apply_patch(new, make_patch(new, old)) == old


def test_replay_checks_every_hash():
    old, new = b"500 USD", b"50 USD"
    links = [Delta(sha256(new), make_reverse_diff(new, old)), Delta(sha256(old), None)]
    assert list(replay(new, links)) == [new, old]
    with pytest.raises(Damaged):
        list(replay(new, [links[0], Delta(sha256(b"other"), None)]))


def test_changed_lines_are_counted():
    assert count_changed_lines("a\nb\nc\n", "a\nB\nc\nd\n") == (2, 1)
    assert [count_changed_lines("", new) for new in ("", "a", "a\n", "a\r\n\nb")] == [(0, 0), (1, 0), (1, 0), (3, 0)]
