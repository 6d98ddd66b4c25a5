"""A rollback by actor of what a branch with several writers merged, once the branch's own texts are dropped."""

import pytest

from tests.support.api import ok
from tests.support.history import fates, merge, roll_back, writer

EVE = {"actor": "eve"}


@pytest.mark.parametrize(
    ("start", "edits", "left"),
    [
        ("old", ["old\neve 1", "old\neve 1\nbob 1", "old\neve 1\nbob 1\neve 2"], "old\nbob 1"),
        ("price 1\n", ["price 2\n", "price 2\nbob 1\n"], "price 1\nbob 1\n"),
        (None, ["eve 1\n", "eve 1\nbob 1\n"], "bob 1\n"),
    ],
    ids=["added", "reworded", "created"],
)
def test_the_other_writers_lines_stay(bench, start, edits, left):
    eve, bob = (writer(bench, name).on("try") for name in ("eve", "bob"))
    bench.put("a.md" if start else "other.md", start or "x")
    branch = bench.branch()
    for api, text in zip([eve, bob, eve], edits, strict=False):
        api.put("a.md", text)
    merge(bench, branch)
    ok(bench.delete("/branches/try"))
    assert fates(bench, EVE) == {"a.md": "conflict"}
    ok(roll_back(bench, EVE, force=["a.md"]))
    assert bench.read("a.md") == left
    assert fates(bench, EVE) == {}
