"""What each release stored opens, whole: its database, its backup, its files alone, and a machine's state."""

import json
import lzma
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from memory.text.encoding import sha256
from memory.text.format.file_history import read_file_at
from memory.text.format.memory_file import parse_file
from pastview_client.command.sync.state import State
from tests.support.api import StoreApi, ok
from tests.support.everything import read_everything, read_records, without_additions
from tests.support.pages import submit_form
from tests.support.processes import eventually

RELEASES = sorted((Path(__file__).parents[1] / "data/releases").iterdir())
WITH_A_MACHINE = [release for release in RELEASES if (release / "machine.tar.xz").exists()]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


@pytest.fixture
def expected(release):
    return json.loads(lzma.decompress((release / "expected.json.xz").read_bytes()))


def unpack(file, folder):
    with tarfile.open(file) as archive:
        # Filters came with Python 3.11.4, and 3.12 warns without one.
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)


@pytest.fixture
def root(release, tmp_path):
    unpack(release / "store.tar.xz", tmp_path)
    return tmp_path / "notes"


def check_authors(api):
    for path in ("rules.md", "merged.md"):
        revision = ok(api.get("/blame", path=path))["runs"][-1]["revision"]
        assert (revision["actor"], revision["approved_by"]) == ("agent", "reviewer")
    plan = ok(api.post("/rollbacks", roots=[{"actor": "agent"}], dry_run=True, suggest=False))
    assert {change["path"] for change in plan["changes"]} == {"rules.md", "merged.md"}
    assert [item["claimed_source"] for item in api.history("session.md")] == [None, "a"]


def check_served(home, root, expected):
    home.run("store", "set", "notes", "--root", root, "--lock-folder", root.with_name("locks"))
    server = home.serve()
    api = StoreApi(server.http, "notes", expected["token"])
    assert {"pruned", "forgotten", "deleted"} <= {read for read in expected["reads"].values() if isinstance(read, str)}
    assert read_everything(api) == expected["reads"]
    if records := expected.get("records"):
        assert without_additions(read_records(api), records) == records
    if "rules.md" in api.listing():
        check_authors(api)
    eventually(lambda: api.status()["reindexing"] == 0)
    assert api.found("deep.md", mode="words")[0] == "deep.md"
    assert submit_form(server.http, "/login", username="ada", password="correct horse").status_code == 302
    assert (api.read("deep.md", api.put("deep.md", "Later")), api.findings()) == ("Later", [])


@each_release
def test_its_database(release, expected, root, make_home, postgres, programs):
    url, dump = postgres.new_database(), lzma.decompress((release / "database.sql.xz").read_bytes())
    # The dump was made with a later PostgreSQL than the oldest that is supported, which lacks this setting.
    dump = dump.replace(b"SET transaction_timeout = 0;\n", b"")
    subprocess.run([programs / "psql", "--quiet", "--set", "ON_ERROR_STOP=1", url], input=dump, check=True)
    check_served(make_home(empty=True, PASTVIEW_DATABASE_URL=url), root, expected)


@each_release
def test_its_backup(release, expected, root, make_home):
    home = make_home(empty=True)
    home.run("recover", release / "backup.zip")
    check_served(home, root, expected)


@each_release
def test_its_files(expected, root):
    files, checked = {str(path.relative_to(root)): parse_file(path.read_bytes()) for path in root.rglob("*.md")}, 0
    for path, file in files.items():
        for version in file.block.versions if file.block else []:
            if len(digest := expected["reads"].get(f"main {version} {path}", "")) == 64:
                assert sha256(read_file_at(file, version, include_legacy=True)) == digest
                checked += 1
    assert checked > 50


@pytest.mark.parametrize("release", WITH_A_MACHINE, ids=lambda folder: folder.name)
def test_the_state_of_its_synced_folder(release, tmp_path):
    unpack(release / "machine.tar.xz", tmp_path)
    [file] = (tmp_path / "machine/state/pastview-client").glob("?" * 32 + ".sqlite")
    folder = tmp_path / "machine/memory"
    texts = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.md")}
    with closing(State(file)) as state:
        assert state.link.store == "notes"
        assert {path: state.base(path) for path in state.files} == texts
        assert [path for path, tracked in state.files.items() if tracked.proposal] == ["rules.md"]
