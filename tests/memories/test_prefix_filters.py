"""A move is a change to the folder that it leaves, as well as to the one that it enters."""

import pytest

from tests.support.api import ok, put, rename
from tests.support.pages import url


@pytest.fixture
def moved(bench):
    """The version at which people/ was moved to staff/ on disk."""
    bench.commit(put("people/ada.md", "ada"), put("people/bob.md", "bob"))
    bench.put("other.md", "other")
    (bench.root / "people").rename(bench.root / "staff")
    return bench.scan()


def versions(api, **query):
    return [item["data_version"] for item in api.all("/batches", **query)]


@pytest.mark.parametrize("prefix", ["people/", "staff/", "people/a"])
def test_a_move_is_listed_under_both_prefixes(bench, moved, prefix):
    assert versions(bench, prefix=prefix)[0] == moved
    assert versions(bench.branch(), prefix=prefix)[0] == moved
    assert len(bench.all("/compare", old=moved - 1, prefix=prefix)) > 0


def test_the_console_lists_a_move_under_the_folder_that_it_left(bench, owner, moved):
    assert f"/changes/{moved}" in owner.get(url(bench, "changes", prefix="people/")).text
    choices = owner.get(url(bench, "restore", prefix="people/")).text
    assert f"to={moved}" in choices
    assert choices.count("data-row") == 2


def test_a_prefix_token_sees_a_move_out_of_its_folder_as_a_delete(bench, moved):
    token = bench.as_role("viewer", prefix="people/")
    answer = token.get(f"/batches/{moved}")
    assert versions(token)[0] == moved
    assert [(item["op"], item["path"]) for item in ok(answer)["items"]] == [
        ("delete", "people/ada.md"),
        ("delete", "people/bob.md"),
    ]
    assert "staff" not in answer.text
    assert sum(period["deletes"] for period in ok(token.get("/activity"))["periods"]) == 2


def test_a_prefix_token_is_not_told_where_a_memory_went_by_the_message(bench):
    bench.put("people/ada.md", "ada")
    version = bench.commit(rename("people/ada.md", "staff/ada.md"), message="Move Ada to staff/")
    token = bench.as_role("viewer", prefix="people/")
    assert versions(token)[0] == version
    assert "staff" not in token.get("/batches").text + token.get(f"/batches/{version}").text


@pytest.mark.parametrize(("folder", "other"), [("people/", "staff/"), ("staff/", "people/")])
def test_a_prefix_token_cannot_find_the_other_end_of_a_move_by_filtering(bench, moved, folder, other):
    token = bench.as_role("viewer", prefix=folder)
    assert versions(token, prefix=other) == []
    assert token.all("/compare", old=moved - 1, prefix=other) == []
    assert ok(token.get("/feed", after=0, prefix=other))["items"] == []
