"""Narrowing a token's prefix by the one that a request asks for."""

import pytest

from memory.access.visibility import ALL_PATHS, NO_PATHS, Visibility

PREFIXES = ["", "u", "users/", "users/al", "users/al/", "users/al/n", "users/alice/", "/"]
PATHS = ["a.md", "u.md", "users/a.md", "users/al.md", "users/al/a.md", "users/al/n.md", "users/alice/a.md"]


@pytest.mark.parametrize("own", ["", "users/", "users/al/", "/"])
def test_narrowing_allows_exactly_the_paths_that_have_both_prefixes(own):
    for asked in PREFIXES:
        allowed = list(filter(Visibility(own).narrow(asked).allows, PATHS))
        assert allowed == [path for path in PATHS if path.startswith(own) and path.startswith(asked)], asked


def test_two_sets_of_prefixes_intersect_to_the_paths_that_both_allow():
    sets = [NO_PATHS, *(Visibility(first, second) for first in PREFIXES for second in PREFIXES)]
    for one in sets:
        for other in sets:
            assert list(filter((one & other).allows, PATHS)) == [p for p in PATHS if one.allows(p) and other.allows(p)]


def test_prefixes_are_sorted_and_nested_ones_dropped():
    assert Visibility("b/", "a/x/", "a/").prefixes == ("a/", "b/")
    assert Visibility("a/", "") == ALL_PATHS
    assert (ALL_PATHS.key, Visibility("a/").key) == ("", "a/")
