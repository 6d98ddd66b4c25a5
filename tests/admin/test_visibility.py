"""Narrowing a token's prefix by the one that a request asks for."""

import pytest

from memory.access.visibility import Visibility

PREFIXES = ["", "u", "users/", "users/al", "users/al/", "users/al/n", "users/alice/", "/"]
PATHS = ["a.md", "u.md", "users/a.md", "users/al.md", "users/al/a.md", "users/al/n.md", "users/alice/a.md"]


@pytest.mark.parametrize("own", ["", "users/", "users/al/", "/"])
def test_narrowing_allows_exactly_the_paths_that_have_both_prefixes(own):
    for asked in PREFIXES:
        allowed = list(filter(Visibility(own).narrow(asked).allows, PATHS))
        assert allowed == [path for path in PATHS if path.startswith(own) and path.startswith(asked)], asked
