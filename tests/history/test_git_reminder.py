"""An agent that reads its memory from git needs a commit after an undo, and the undo's result says so."""

import re

import pytest

from tests.support.api import ok
from tests.support.pages import shown, url


@pytest.fixture
def changed(make_bench, tmp_path):
    """Makes a store with two versions of a file, and a repository. Returns the bench and the versions."""

    def make(root="memory", repository="memory"):
        (tmp_path / root).mkdir(parents=True)
        (tmp_path / repository / ".git").mkdir(parents=True)
        bench = make_bench(root=tmp_path / root, mode="observe")
        return bench, bench.put("a.md", "good\n"), bench.put("a.md", "bad\n")

    return make


@pytest.mark.parametrize(
    ("root", "repository", "reminders"),
    [
        ("memory", "memory", 1),
        (".letta/agents/a/memory/system", ".letta/agents/a/memory", 1),
        ("project/memory-bank", "project", 0),
    ],
)
def test_a_restore_says_to_commit_where_the_repository_is_the_memorys_own(changed, root, repository, reminders):
    bench, good, _ = changed(root, repository)
    warnings = ok(bench.post("/restores", data_version=good, reason="Wrong"))["warnings"]
    assert ["Commit the change" in warning for warning in warnings] == [True] * reminders


def test_a_revert_says_so_too_but_not_on_a_branch_or_without_a_change(changed):
    bench, good, bad = changed()
    assert ok(bench.branch().post("/restores", data_version=good, reason="Wrong"))["warnings"] == []
    assert "Commit the change" in ok(bench.post("/reverts", data_version=bad, reason="Wrong"))["warnings"][0]
    assert ok(bench.post("/restores", data_version=good, reason="Again"))["warnings"] == []


def test_a_rollback_says_so_too(changed):
    bench, _, bad = changed()
    answer = ok(bench.post("/rollbacks", roots=[{"data_version": bad}], reason="Wrong"))
    assert "Commit the change" in answer["warnings"][0]


def test_the_console_says_so_after_a_restore(changed, owner):
    bench, good, _ = changed()
    address = url(bench, "restore", to=good)
    plan = re.search(r'name="plan" value="(\w+)"', owner.get(address).content.decode())[1]
    assert "Commit the change" in shown(owner.post(address, {"plan": plan, "reason": "Wrong"}, follow=True))
