"""Stores that are created with no directory."""

import re
from pathlib import Path

import pytest

from memory.ledger.stores import configure_store, get_store
from memory.operations.base import execute
from memory.stores.removal import RemoveStore
from tests.support.api import StoreApi, ok, refusal
from tests.support.bench import OPERATOR
from tests.support.files import tree
from tests.support.pages import error_beside, shown


@pytest.fixture
def files_root(settings, tmp_path):
    settings.FILES_ROOT = tmp_path / "kept"
    return settings.FILES_ROOT


def create(bench, name="team", **more):
    ok(bench.server.post("/stores", name=name, **more))
    api = StoreApi(bench.http, name, "")
    api.headers = bench.headers
    return api, Path(get_store(name).root)


def test_it_is_usable_at_once_with_plain_files_that_forgetting_reaches(bench, files_root):
    api, root = create(bench)
    api.put("a.md", "tea and a secret\n")
    assert (root.parent, tree(root), api.status()["mode"]) == (files_root, {"a.md": b"tea and a secret\n"}, "observe")
    assert root.stat().st_mode & 0o077 == 0
    ok(api.post("/forget", phrase="a secret", reason="why"))
    assert (tree(root), api.findings()) == ({"a.md": b"tea and FORGOTTEN\n"}, [])


def test_a_refused_request_leaves_no_directory(bench, files_root):
    _api, root = create(bench, "记" * 100)
    for name in (None, "", "../up", "a/b", "\0"):
        assert refusal(bench.server.post("/stores", name=name)) == (422, "invalid_input")
    assert refusal(bench.server.post("/stores", name="记" * 100)) == (409, "conflict")
    assert refusal(bench.as_role("agent").server.post("/stores", name="x")) == (403, "forbidden")
    assert list(files_root.iterdir()) == [root]


def test_a_files_root_inside_a_store_is_refused(bench, settings):
    settings.FILES_ROOT = bench.root
    assert refusal(bench.server.post("/stores", name="team")) == (409, "conflict")
    assert list(bench.root.iterdir()) == []


def test_the_console_needs_no_store_roots(owner, files_root):
    assert "Activity" in shown(owner.post("/server/add-store", {"act": "create", "name": "team"}, follow=True))
    assert "already a store" in error_beside(owner.post("/server/add-store", {"act": "create", "name": "team"}), "name")


@pytest.mark.parametrize("mode", ["observe", "inline"])
@pytest.mark.parametrize("keep_files", [False, True])
def test_removal_deletes_the_directory_unless_asked_not_to(bench, files_root, mode, keep_files):
    api, root = create(bench, mode=mode)
    api.put("d/a.md", "x")
    execute(RemoveStore(get_store("team"), keep_files), by=OPERATOR)
    assert root.exists() == keep_files
    assert create(bench)[0].listing() == {}


def test_a_directory_that_a_person_chose_is_never_deleted(bench, files_root, tmp_path):
    api, root = create(bench)
    api.put("a.md", "x")
    mine = root.rename(tmp_path / "mine")
    execute(RemoveStore(configure_store(get_store("team"), by=OPERATOR, root=mine)), by=OPERATOR)
    assert tree(mine) == {"a.md": b"x"}


def test_the_commands_add_back_up_recover_examine_and_remove_it(make_home, tmp_path):
    old, new = make_home(), make_home("new", empty=True)
    assert "--store NAME" in old.run("store", "add", status=1).stderr
    old.run("store", "add", "--store", "team")
    server = old.serve("--no-sample")
    server.api("team").put("a.md", "x")
    ok(server.api("team").server.post("/stores", name="empty"))
    assert server.api("empty").listing() == {}
    old.run("backup", tmp_path / "backup.zip")
    server.stop()

    assert "not there" not in new.run("recover", tmp_path / "backup.zip").stdout
    [root] = (new.path / "stores").glob("team-*")
    assert tree(root) == {"a.md": b"x"}
    server = new.serve("--no-sample")
    for name in ("team", "empty"):
        api = StoreApi(server.http, name, old.token)
        api.put("b.md", "y")
        assert (api.alerts(), api.findings()) == ([], [])
    assert re.search(r"(?i)ok .*store team", new.run("doctor").stdout)

    assert f"{root} is deleted" in new.run("store", "remove", "team", "--yes").stdout
    assert (root.exists(), "Traceback" in server.output) == (False, False)
    assert list(tree(old.path / "stores").values()) == [b"x"]
