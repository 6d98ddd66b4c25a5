"""The installed command, as a user runs it."""

import os
import signal
import stat
from functools import partial
from pathlib import Path
from urllib.parse import quote

import pytest

from console.database.embedded import socket_folder
from tests.support.api import ok
from tests.support.files import write_file
from tests.support.processes import eventually

DATA = Path(__file__).parents[1] / "data"


def test_the_first_run_has_a_sample_and_stops_cleanly(make_home):
    home = make_home("a home, with 空格", empty=True, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    server = home.serve()
    api = server.api("sample")
    assert api.found("高铁") == ["用户/出差偏好.md"]
    assert len(api.history("work/runbook.md")) > 3
    assert api.problems() == {}
    assets = ["/static/pastview/css/base.css", "/static/ninja/swagger-ui.css"]
    for address in (server.setup_link, *assets, "/api/v1/docs"):
        assert server.http.get(address).status_code == 200
    assert "DEBUG" not in server.http.get("/no-such-page").text
    assert server.http.get("/healthz", headers={"Host": "elsewhere.example"}).status_code == 400
    by_address = [server.http.get(route, headers={"Host": "192.0.2.1:80"}) for route in ("/healthz", "/login")]
    assert [response.status_code for response in by_address] == [200, 400]
    head = api.head()
    assert server.stop() == 0
    assert home.postmaster() is None
    assert "Traceback" not in server.output
    assert home.serve().api("sample").head() == head


def test_stores_are_named_after_their_folders_and_agents_folders_are_observed(home, tmp_path):
    write_file(tmp_path, "one/notes/a.md", "a")
    write_file(tmp_path, "two/notes/MEMORY.md", "b")
    write_file(tmp_path, "two/notes/drafts/c.md", "c")
    home.run("store", "add", tmp_path / "one/notes")
    server = home.serve(tmp_path / "two/notes", "--exclude", "drafts")
    assert "contains MEMORY.md" in server.output
    assert "--mode inline" in server.output
    assert [server.api(name).status()["mode"] for name in ("notes", "notes-2")] == ["inline", "observe"]
    api = server.api("notes-2")
    assert api.texts() == {"MEMORY.md": "b"}
    home.run("store", "set", "notes-2", "--excludes")
    eventually(lambda: api.read("drafts/c.md") == "c")
    write_file(tmp_path, "three/x.md", "x")
    home.run("store", "add", tmp_path / "three", "--store", "late")
    eventually(lambda: server.api("late").status()["watcher"] == "watching")
    assert "late" in home.run("store", "list").stdout


def test_mistakes_on_the_command_line_name_their_cause(home, tmp_path):
    (tmp_path / "sub").mkdir()
    server = home.serve(tmp_path, "--store", "notes")
    for arguments, cause in [
        (["serve", tmp_path / "missing", "--port", 0], "does not exist"),
        (["serve", "--port", server.url.rpartition(":")[2]], "--port"),
        (["store", "add", tmp_path / "sub"], "overlaps"),
        (["store", "add", home.path], "PASTVIEW_HOME"),
        (["token", "create", "x", "--role", "viewer", "--store", "nope"], "no store named"),
        (["token", "create", "outside", "--role", "agent"], "reserved"),
        (["cat", tmp_path / "missing.md"], "No such file"),
    ]:
        assert cause in home.run(*arguments, status=1).stderr
    assert "serve" in home.run("nonsense", status=2).stderr


def test_commands_work_without_a_server(home, tmp_path):
    write_file(tmp_path, "a.md", "legacy\n")
    home.run("store", "add", tmp_path, "--store", "notes")
    created = home.run("token", "create", "bot", "--role", "agent", "--store", "notes", "--prefix", "bots")
    assert len(created.stdout.split()) == 1
    assert "bots/" in home.run("token", "list").stdout
    home.run("token", "revoke", 2)
    assert "bots/" not in home.run("token", "list").stdout
    assert "a.md" in home.run("upgrade", "--dry-run").stdout
    assert "version_unknown" in home.run("cat", tmp_path / "a.md", "--at", 10**13, status=1).stderr
    home.run("upgrade")
    assert home.run("cat", tmp_path / "a.md", "--at", 10**13).stdout == "legacy\n"
    assert (os.listdir(tmp_path), home.postmaster()) == (["a.md"], None)


def test_cat_needs_no_home_and_no_database(make_home):
    home = make_home(empty=True)
    assert "靠窗座位" in home.run("cat", DATA / "base-format.md", "--at", 1770000000000).stdout
    assert "VERSION_HISTORY" not in home.run("cat", DATA / "base-format.md").stdout
    assert "deleted" in home.run("cat", DATA / "base-format.md", "--at", 1770001200000, status=1).stderr
    assert not home.path.exists()


def test_the_watcher_runs_alone(home, tmp_path):
    watcher = home.start("watch", tmp_path)
    watcher.wait_for("ready")
    write_file(tmp_path, "a.md", "one")
    eventually(lambda: b"VERSION_HISTORY" in (tmp_path / "a.md").read_bytes())
    assert watcher.stop(signal.SIGINT) == 0
    assert home.postmaster() is None


@pytest.mark.skipif(os.geteuid() != 0, reason="only root runs the database as another user")
def test_a_home_that_the_database_cannot_reach_is_explained_and_left_as_it_is(home):
    home.path.parent.chmod(0o700)
    assert "PASTVIEW_HOME" in home.run("store", "list", status=1).stderr
    assert stat.S_IMODE(home.path.parent.stat().st_mode) == 0o700


def test_an_external_database_is_used_by_its_url(make_home, tmp_path):
    host = make_home()
    host.serve(tmp_path, "--store", "shared")
    write_file(tmp_path, "a.md", "one")
    sockets = quote(str(socket_folder(host.path)), safe="")
    guest = make_home(empty=True, PASTVIEW_DATABASE_URL=f"postgresql://pastview@{sockets}/postgres")
    api = guest.serve().api("shared")
    api.put("a.md", "two")
    assert api.past_texts("a.md") == ["one", "two"]
    assert not (guest.path / "database").exists()
    nowhere = make_home(empty=True, PASTVIEW_DATABASE_URL=f"postgresql://pastview@{sockets}/missing")
    assert "can't be reached" in nowhere.run("store", "list", status=1).stderr


def test_the_download_is_announced_and_search_works_without_it(make_home, tmp_path):
    offline = {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    home = make_home(PASTVIEW_EMBEDDER="local", PASTVIEW_RERANKER="local", **offline)
    server = home.serve()
    assert "480 MB" in server.output
    assert "PASTVIEW_EMBEDDER=none" in server.output
    assert "Downloading the reranker" in server.output
    api = server.api("sample")
    eventually(lambda: "could not be loaded" in api.status()["embedder"])
    answer = ok(api.get("/search", q="dodge"))
    assert (answer["mode"], answer["items"][0]["path"]) == ("words", "game/dodge.md")
    eventually(lambda: "could not be loaded" in api.status()["reranker"])
    reranked = partial(api.get, "/search", q="dodge", rerank=True)
    # A busy background process can miss the short time that a worker waits for the reranker.
    eventually(lambda: "the reranker could not be loaded" in ok(reranked())["notes"][-1])
    assert not ok(reranked())["reranked"]


def test_passages_are_embedded_in_the_background(make_home, model, reranking):
    api = make_home(PASTVIEW_EMBEDDER="local", PASTVIEW_RERANKER="local").serve().api("sample")
    eventually(lambda: api.status()["unembedded"] == 0, 240, pause=0.5)
    assert api.found("peanut allergy")[0] == "用户/饮食.md"
    answer = eventually(
        lambda: (answer := ok(api.get("/search", q="peanut allergy", rerank=True)))["reranked"] and answer, 240
    )
    assert answer["items"][0]["path"] == "用户/饮食.md"
