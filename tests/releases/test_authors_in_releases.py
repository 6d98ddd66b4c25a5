"""A record's lines keep their authors when a release copies or rewrites it, and when that is rolled back."""

import pytest

from tests.support.api import put
from tests.support.history import blamed, writer
from tests.support.notes import NEW, OLD, adding_in_place, edited, note, roll_back, splitting
from tests.support.releasing import act


@pytest.mark.parametrize(("release", "path"), [(splitting, NEW("fig")), (adding_in_place, OLD("fig"))])
def test_a_line_keeps_its_author(bench, shadow, release, path):
    writer(bench, "ann").commit(put(OLD("fig"), note("fig", "ann's")))
    number = shadow(*release())
    act(bench, number, "publish", reason="Clean")
    assert blamed(bench, path)["ann's"] == "ann"
    writer(bench, "bob").commit(edited(bench, path, "ann's\nbob's"))
    roll_back(bench, number)
    assert blamed(bench, OLD("fig")).items() >= {"ann's": "ann", "bob's": "bob"}.items()
