"""Servers with different databases on one inline directory."""

import sys

import pytest

from memory.stores.sharing import DirectoryMarks
from tests.support.pages import shown, url
from tests.support.processes import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the kernel locks that tell")
WARNING = "Another Pastview, with another database"


def problems(api):
    return [problem["kind"] for problem in api.status()["problems"]]


def test_both_are_warned_until_one_stops(make_home, tmp_path):
    first, second = (make_home(synced=True).serve(tmp_path, "--store", "s") for _ in range(2))
    for server in (first, second):
        server.wait_for(WARNING)
        assert problems(server.api("s")) == ["shared"]
    assert first.home.run("doctor").stdout.count(WARNING) == 1
    assert list(tmp_path.iterdir()) == []
    second.stop()
    assert problems(first.api("s")) == []
    assert first.output.count(WARNING) == 1


def test_the_console_shows_it(bench, owner, home):
    home.start("watch", bench.root)
    eventually(lambda: problems(bench))
    assert WARNING in shown(owner.get(url(bench, "")))


def test_a_copy_of_a_home_is_another_database(make_home, tmp_path):
    original, copy = make_home(), make_home(empty=True)
    original.run("store", "add", tmp_path)
    copy.copy(original, synced=False)
    copy.start("watch")
    original.start("watch").wait_for(WARNING)


def test_one_database_and_an_observer_give_no_warning(bench, home):
    DirectoryMarks().renew()
    observer = home.serve(bench.root, "--store", "s", "--mode", "observe")
    assert problems(bench) == []
    assert problems(observer.api("s")) == []
