"""The lines that a revision added and removed are those that its diff shows."""

import re

import pytest

from tests.support.api import delete, put, rename
from tests.support.pages import url

COUNTS = [(2, 0), (0, 0), (0, 2), (3, 0), (0, 3), (3, 0)]


def counts(api, path):
    return [(item["lines_added"], item["lines_removed"]) for item in reversed(api.history(path))]


@pytest.fixture
def story(bench):
    """The versions of a memory that is created, renamed, deleted, written again, deleted and undeleted."""
    changes = [
        put("old.md", "1\n2\n"),
        rename("old.md", "a.md"),
        delete("a.md"),
        put("a.md", "1\n2\n3"),
        delete("a.md"),
    ]
    made = [bench.commit(change) for change in changes]
    return [*made, bench.restore(made[3])["data_version"]]


def assert_counts_match_the_page(bench, owner, versions):
    for version, counted in zip(versions, counts(bench, "a.md")[-len(versions) :], strict=True):
        page = owner.get(url(bench, f"changes/{version}")).text
        assert tuple(len(re.findall(f'class="text {kind}', page)) for kind in ("added", "removed")) == counted


def test_a_deleted_memory_counts_as_empty(bench, owner, story):
    assert counts(bench, "a.md") == COUNTS
    assert_counts_match_the_page(bench, owner, story)


def test_an_edit_of_a_deleted_file_counts_and_shows_its_own_lines(bench, owner):
    bench.put("a.md", "1\n")
    bench.commit(delete("a.md"))
    bench.append("a.md", "2\n")
    version = bench.scan()
    assert counts(bench, "a.md")[-1] == (1, 0)
    assert_counts_match_the_page(bench, owner, [version])


def test_lines_are_counted_in_the_files_encoding(bench, owner):
    bench.save("a.md", "1\n2\n".encode("utf-16"))
    version = bench.scan()
    assert counts(bench, "a.md") == [(2, 0)]
    assert_counts_match_the_page(bench, owner, [version])
