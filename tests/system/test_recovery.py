"""Backups and the other upkeep commands, beside a running server."""

import re
import shutil
import subprocess
import zipfile

from memory.text.encoding import sha256
from tests.support.api import StoreApi, put
from tests.support.files import tree, write_file
from tests.support.load import meanwhile
from tests.support.pages import submit_form
from tests.support.processes import eventually
from tests.support.sessions import Laptop, event, steps_of


def test_a_backup_under_load_restores_whole_into_an_empty_home(make_home, tmp_path):
    root, archive = tmp_path / "notes", tmp_path / "backup.zip"
    write_file(root, "legacy.md", "记忆\0\t\\N".encode("utf-16"))
    old = make_home()
    server = old.serve(root)
    api = server.api("notes")
    submit_form(server.http, server.setup_link, username="ada", password1="correct horse", password2="correct horse")
    first = api.put("a.md", "zebra")
    Laptop(api).send(prompt := event("prompt", "记忆\t\\N"))
    with meanwhile(lambda n: api.commit(put("left.md", str(n)), put("right.md", str(n)))):
        eventually(lambda: api.read("left.md") != "not_found")
        head = int(re.search(r"up to version (\d+)", old.run("backup", archive).stdout).group(1))
    assert (api.head() > head, archive.stat().st_mode & 0o777) == (True, 0o600)
    batches = api.all("/batches", data_version=head)
    listings = [api.listing(batch["data_version"], include_legacy=True) for batch in batches[:: len(batches) // 10 + 1]]
    log = [entry for entry in api.all("/audit") if (entry["data_version"] or 0) <= head]
    assert "never overwrites" in old.run("backup", archive, status=1).stderr
    assert "in use" in old.run("recover", archive, status=1).stderr
    server.stop()
    shutil.rmtree(root)

    new = make_home(empty=True)
    with zipfile.ZipFile(archive) as whole, zipfile.ZipFile(tmp_path / "partial.zip", "w") as partial:
        for name in whole.namelist()[:-1]:
            partial.writestr(name, whole.read(name))
    assert "Nothing was loaded" in new.run("recover", tmp_path / "partial.zip", status=1).stderr
    assert "store rewrite notes" in new.run("recover", archive).stdout
    assert "is missing" in new.run("verify", status=1).stdout
    new.run("store", "rewrite", "notes")
    server = new.serve()
    api = StoreApi(server.http, "notes", old.token)
    assert (api.head(), api.all("/batches"), api.all("/audit")[1:]) == (head, batches, log)
    assert [api.listing(b["data_version"], include_legacy=True) for b in batches[:: len(batches) // 10 + 1]] == listings
    assert sha256((root / "legacy.md").read_bytes()) == listings[0]["legacy.md"]
    assert (api.found("zebra", first), api.read("left.md")) == (["a.md"], api.read("right.md"))
    assert submit_form(server.http, "/login", username="ada", password="correct horse").status_code == 302
    assert [machine["name"] for machine in api.all("/machines")] == ["laptop"]
    Laptop(api).send(prompt, event("end", "exit"))
    assert [step["query"] for step in steps_of(api)] == [prompt["text"], "exit"]
    assert api.put("a.md", "after") > head
    assert "notes is sound" in new.run("verify", "--deep").stdout


def test_a_running_server_notices_a_missing_root_and_goes_on_when_it_is_back(home, tmp_path):
    root = tmp_path / "notes"
    root.mkdir()
    api = home.serve(root).api("notes")
    head = api.commit(put("a.md", "a"), put("b.md", "b"))
    root.rename(tmp_path / "unmounted")
    root.mkdir()
    eventually(lambda: api.alerts())
    assert (api.status()["watcher"], api.head()) == ("root_missing", head)
    root.rmdir()
    (tmp_path / "unmounted").rename(root)
    eventually(lambda: api.status()["watcher"] == "watching" and not api.alerts())
    write_file(root, "a.md", "edited")
    eventually(lambda: api.texts() == {"a.md": "edited", "b.md": "b"})


def test_upkeep_commands_beside_a_running_server(home, tmp_path):
    root = tmp_path / "notes"
    write_file(root, "MEMORY.md", "one")
    for arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=Ada", "-c", "user.email=a@example.com", "commit", "-m", "One"],
    ):
        subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True)
    assert "Commits imported: 1" in home.run("import-git", root).stdout
    server = home.serve(root, "--mode", "inline")
    api = server.api("notes")
    assert b"VERSION_HISTORY" in (root / "MEMORY.md").read_bytes()
    second = api.put("MEMORY.md", "two")
    api.put("MEMORY.md", "three")
    home.run("export", tmp_path / "out", "--at", second)
    assert tree(tmp_path / "out") == {"MEMORY.md": b"two"}
    assert "--yes" in home.run("prune", "--keep", 1, status=1).stderr
    assert api.read("MEMORY.md", second) == "two"
    assert "pruned: 2" in home.run("prune", "--keep", 1, "--yes").stdout
    home.run("store", "mode", "notes", "observe", "--yes")
    assert (api.read("MEMORY.md", second), (root / "MEMORY.md").read_bytes()) == ("pruned", b"three")
    home.run("store", "mode", "notes", "inline", "--yes")
    home.run("store", "remove", "notes", "--yes")
    assert sorted(path.name for path in root.iterdir()) == [".git", "MEMORY.md"]
    assert ((root / "MEMORY.md").read_bytes(), api.get("/status").status_code) == (b"three", 404)
    assert server.stop() == 0
    assert "Traceback" not in server.output


def test_discover_needs_no_database(make_home, tmp_path):
    write_file(tmp_path, ".letta/agents/a 1/memory/human.md", "x")
    home = make_home(empty=True, HOME=str(tmp_path))
    assert f"serve '{tmp_path}/.letta/agents/a 1/memory' --mode observe" in home.run("discover", tmp_path).stdout
    assert not home.path.exists()
