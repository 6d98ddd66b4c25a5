"""Importing from git, exporting, and finding agents' folders."""

import io
import json
import zipfile

import pytest

from memory.core.errors import Conflict, InvalidInput
from memory.disk.discovery import discover
from memory.ledger.models import Store
from memory.ledger.read.views import ViewRequest
from memory.stores.export import export_directory
from memory.stores.importers.git import import_git
from tests.support import base_format
from tests.support.api import delete, ok, put
from tests.support.bench import OPERATOR, live_texts_on_disk
from tests.support.files import tree, write_file
from tests.support.git import START, Repository, api_for

LONG = "A text that is long enough for git to see that it was renamed.\n" * 3


@pytest.fixture
def repository(transactional_db, tmp_path):
    repository = Repository(tmp_path / "repo")
    repository.commit("Start", {"notes/a.md": LONG, "notes/记 忆.md": "一", "notes/x.txt": "x", "README.md": "r"})
    repository.commit("Only code", {"code.py": "pass"}, second=5)
    repository.commit(
        "Move", {"notes/a.md": None, "notes/b.md": LONG + "more\n", "notes/记 忆.md": None}, second=10, author="李"
    )
    repository.git("checkout", "-b", "side")
    repository.commit("On the side", {"notes/side.md": "side"}, second=15)
    repository.git("checkout", "main")
    (repository.root / "notes/link.md").symlink_to("b.md")
    repository.commit("Clock was wrong", {"notes/记 忆.md": "二"}, second=-99)
    repository.git("merge", "side", "-m", "Merge", second=30)
    return repository


def test_git_history_is_imported_with_its_times_and_authors(repository):
    write_file(repository.root, "notes/b.md", LONG + "uncommitted\n")
    status = repository.git("status", "--porcelain")
    api = api_for(import_git(repository.root, folder="notes", by=OPERATOR))
    start = START * 1000
    imported = [batch for batch in reversed(api.all("/batches")) if batch["actor_kind"] == "imported"]
    assert [
        (batch["data_version"] - start, batch["actor"], batch["message"], batch["source"]) for batch in imported
    ] == [
        (0, "Ada", "Start", "import"),
        (10_000, "李", "Move", "import"),
        (10_001, "Ada", "Clock was wrong", "import"),
        (30_000, "Ada", "Merge", "import"),
    ]
    assert api.texts(start) == {"a.md": LONG, "记 忆.md": "一"}
    assert api.texts(start + 20_000) == {"b.md": LONG + "more\n", "记 忆.md": "二"}
    assert api.past_texts("b.md") == [LONG, LONG + "more\n", LONG + "uncommitted\n"]
    assert (api.ops("记 忆.md"), api.found("一", start)) == (["update", "delete", "create"], ["记 忆.md"])
    assert ok(api.get("/memories", data_version=start))["view"]["partial"]
    assert (repository.git("status", "--porcelain"), api.findings()) == (status, [])


def test_a_bare_repository_is_imported_into_a_new_directory(repository, tmp_path):
    repository.git("clone", "--bare", ".", tmp_path / "bare")
    with pytest.raises(InvalidInput, match="--into"):
        import_git(tmp_path / "bare", by=OPERATOR)
    api = api_for(import_git(tmp_path / "bare", folder="notes", revision="side", into=tmp_path / "new", by=OPERATOR))
    assert api.texts() == live_texts_on_disk(tmp_path / "new") == {"b.md": LONG + "more\n", "side.md": "side"}
    assert base_format.read_at((tmp_path / "new/b.md").read_text(), START * 1000) == LONG


def test_a_shallow_clone_does_not_claim_that_nothing_came_before(repository, tmp_path):
    repository.git("clone", "--depth", "1", f"file://{repository.root}", tmp_path / "shallow")
    api = api_for(import_git(tmp_path / "shallow/notes", by=OPERATOR))
    assert (api.read("b.md", START * 1000), api.read("side.md")) == ("pruned", "side")


def test_a_failed_import_leaves_no_store(repository, tmp_path):
    (repository.root / "empty").mkdir()
    for source, options in [
        (tmp_path, {}),
        (repository.root, {"revision": "--all"}),
        (repository.root, {"folder": "empty"}),
    ]:
        with pytest.raises(InvalidInput):
            import_git(source, by=OPERATOR, **options)
    assert not Store.objects.exists()


def test_the_store_at_a_version_is_exported_as_plain_files(make_bench, tmp_path):
    bench = make_bench({"legacy.md": "字".encode("utf-16")})
    then = bench.commit(put("sub/记.md", "old\r\n"), put("gone.md", ""))
    bench.commit(put("sub/记.md", "new"), delete("gone.md"))
    expected = {"legacy.md": "字".encode("utf-16"), "sub/记.md": b"old\r\n", "gone.md": b""}
    export_directory(bench.store, ViewRequest(then, include_legacy=True), tmp_path / "out", by=OPERATOR)
    assert tree(tmp_path / "out") == expected
    for taken in (tmp_path / "out", bench.root / "inside"):
        with pytest.raises(Conflict):
            export_directory(bench.store, ViewRequest(), taken, by=OPERATOR)
    for client, names in [(bench, list(expected)), (bench.as_role("viewer", prefix="sub"), ["sub/记.md"])]:
        archive = zipfile.ZipFile(io.BytesIO(client.get("/export", data_version=then, include_legacy=True).content))
        assert {name: archive.read(name) for name in archive.namelist()} == {name: expected[name] for name in names}
    assert bench.all("/audit")[0]["action"] == "memory.export"


def test_a_store_that_is_rebuilt_from_its_files_says_how_far_they_reach(make_bench):
    long, short = base_format.with_history(*map(str, range(102))), base_format.with_history("a", start=500)
    bench = make_bench({"long.md": long, "short.md": short, "plain.md": "x"})
    expected = {
        "imported_revisions": 101,
        "oldest_version": 500,
        "cut_short": 1,
        "whole_from": 3000,
        "without_history": 1,
    }
    assert ok(bench.get("/reach")) == expected


def test_well_known_agents_folders_are_found(tmp_path, monkeypatch, caplog):
    for variable in ("CLAUDE_CONFIG_DIR", "OPENCLAW_STATE_DIR", "OPENCLAW_WORKSPACE_DIR"):
        monkeypatch.delenv(variable, raising=False)
    folders = {
        ".claude/projects/-home-ada-app/memory": "Claude Code",
        "elsewhere": "Claude Code",
        ".openclaw/workspace": "OpenClaw",
        ".openclaw/workspace-coder": "OpenClaw",
        ".letta/agents/agent-1/memory": "Letta",
        ".openviking/data/viking/default/user/ada/memories": "OpenViking",
        "code/app/memory-bank": "Cline",
    }
    for folder in [*folders, "code/node_modules/memory-bank"]:
        write_file(tmp_path, f"{folder}/a.md", "x")
    write_file(tmp_path, ".claude/settings.json", json.dumps({"autoMemoryDirectory": str(tmp_path / "elsewhere")}))
    write_file(tmp_path, ".openclaw/openclaw.json", "{ not: json }")
    found = discover(tmp_path, [tmp_path, tmp_path / "code"])
    assert "openclaw.json can't be read" in caplog.text
    assert [(str(place.folder.relative_to(tmp_path)), place.agent, place.files) for place in found] == [
        (folder, agent, 1) for folder, agent in folders.items()
    ]
