"""`connect` and `disconnect`: the folders that they choose, and the settings that they change."""

import json
import shutil
import subprocess
from contextlib import chdir

import pytest

from pastview_client.command.agents.claude_code import _key_of
from pastview_client.command.agents.projects import project_name
from tests.support.files import write_file
from tests.support.hooks import Session, connect, settings_file, writers

pytestmark = pytest.mark.usefixtures("uploads")
OWN_SETTINGS = {
    "model": "opus",
    "language": "中文",
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}], "Notification": []},
}


def git(folder, *arguments):
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *arguments], cwd=folder, check=True)


def repository(folder, remote):
    git(folder, "init", "-q")
    git(folder, "remote", "add", "origin", remote)
    return folder


def run_in_project(machine, *arguments):
    with chdir(machine.project):
        return machine.run(*arguments)


@pytest.mark.parametrize(
    ("remote", "name"),
    [
        ("git@github.com:Acme/Shop.git", "github.com/acme/shop"),
        ("https://ada:secret@github.com/acme/shop/", "github.com/acme/shop"),
        ("ssh://git@github.com:22/acme/shop.git", "github.com/acme/shop"),
        ("https://example.org/团队/.dot%20files.git", "example.org/团队/dot-files"),
        ("/srv/git/shop.git", "shop"),
        ("file:///srv/git/shop/.git", "shop"),
    ],
)
def test_a_project_is_named_after_its_remote(tmp_path, remote, name):
    assert project_name(repository(tmp_path / "checkout", remote)) == name


def test_the_memory_folder_is_named_as_claude_code_names_it():
    assert _key_of("/t/a.b_c d中文😀é") == "-t-a-b-c-d-----"
    assert _key_of("/tmp/ag/t1pwcq_o1/" + "l" * 120 + "/中😀" + "m" * 120).endswith("m-ydl1bx")


def test_two_machines_share_a_projects_memory_wherever_it_is_checked_out(bench, laptop, desktop):
    repository(laptop.home / "shop", "git@github.com:acme/shop.git")
    repository(desktop.home / "code/other name", "https://github.com/acme/shop")
    connect(laptop)
    assert "/projects/github.com/acme/shop/" in connect(desktop, project="code/other name/src")
    Session(laptop).start().append("MEMORY.md", "- tea\n")
    Session(desktop).start()
    assert desktop.texts() == {"MEMORY.md": "- tea\n"}
    assert list(bench.texts()) == ["projects/github.com/acme/shop/MEMORY.md"]


def test_a_session_in_a_worktree_belongs_to_the_project(bench, laptop):
    main = repository(laptop.home / "shop", "/srv/shop")
    git(main, "commit", "-q", "--allow-empty", "-m", "First")
    git(main, "worktree", "add", "-q", "../feature")
    connect(laptop)
    session = Session(laptop)
    session.project = laptop.home / "feature"
    session.start().append("MEMORY.md", "- tea\n")
    assert writers(bench, "projects/shop/MEMORY.md") == [session.id]


def test_the_default_prefix_lies_in_the_folder_that_the_token_may_write(bench, make_machine):
    ada = make_machine("ada", read_prefixes=["shared/"], write_prefixes=["users/ada/"])
    assert "/users/ada/projects/shop/" in connect(ada)


@pytest.mark.parametrize(
    ("token", "message"),
    [({"write_prefixes": ["a/", "b/"]}, "may write under: a/, b/"), ({"role": "viewer"}, "can't write")],
)
def test_a_token_without_one_folder_to_write_must_name_one(make_machine, token, message):
    machine = make_machine("machine", **token)
    machine.project = machine.home
    assert message in run_in_project(machine, "connect", "claude-code")[0]
    assert not settings_file(machine).exists()


def test_two_projects_that_only_have_the_same_name_do_not_share_memory(laptop):
    connect(laptop, project="work/notes")
    (laptop.home / "private/notes").mkdir(parents=True)
    laptop.project = laptop.home / "private/notes"
    assert "already uses projects/notes/" in run_in_project(laptop, "connect", "claude-code")[0]


def test_a_memory_folder_that_was_moved_in_the_settings_is_found(bench, laptop):
    write_file(laptop.home, "shop/.claude/settings.local.json", '{"autoMemoryDirectory": "~/brain"}')
    write_file(laptop.home, "brain/MEMORY.md", "- tea\n")
    connect(laptop)
    assert bench.texts() == {"projects/shop/MEMORY.md": "- tea\n"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_other_settings_are_kept_and_disconnect_restores_them(bench, laptop, encoding):
    write_file(laptop.home, "dotfiles/claude.json", json.dumps(OWN_SETTINGS, ensure_ascii=False).encode(encoding))
    (file := settings_file(laptop)).parent.mkdir()
    file.symlink_to(laptop.home / "dotfiles/claude.json")
    file.chmod(0o640)
    for project in ("shop", "shop", "blog"):
        connect(laptop, project=project)
    assert [len(json.loads(file.read_text())["hooks"][event]) for event in ("Stop", "SessionStart")] == [2, 1]
    assert laptop.env["PASTVIEW_TOKEN"] not in file.read_text()
    Session(laptop).start().append("MEMORY.md", "- tea\n")
    assert not run_in_project(laptop, "disconnect")[0]
    assert "pastview-client" in file.read_text()
    assert laptop.texts() == {"MEMORY.md": "- tea\n"}
    shutil.rmtree(laptop.home / "shop")
    assert not laptop.run("disconnect", "claude-code", "--project", laptop.home / "shop")[0]
    assert json.loads(file.read_text()) == OWN_SETTINGS
    assert file.is_symlink()
    assert file.stat().st_mode & 0o777 == 0o640
    assert not laptop.has_anywhere(laptop.env["PASTVIEW_TOKEN"])
    assert "Connected" not in laptop.status()
    assert bench.all("/machines") == []
    assert "Nothing is connected here" in run_in_project(laptop, "disconnect")[0]


@pytest.mark.parametrize("text", ['{"model": "opus",}', "[]", '{"hooks": {"Stop": "say"}}'])
def test_settings_that_cannot_be_understood_are_left_alone(laptop, text):
    write_file(laptop.home, ".claude/settings.json", text)
    laptop.project = laptop.home
    assert str(settings_file(laptop)) in run_in_project(laptop, "connect", "claude-code")[0]
    assert settings_file(laptop).read_text() == text


def test_nothing_is_installed_if_the_first_sync_fails(laptop, network):
    network.down, laptop.project = True, laptop.home
    assert "can't be reached" in run_in_project(laptop, "connect", "claude-code")[0]
    assert not settings_file(laptop).exists()
    assert "No folder is synced" in laptop.status()


def test_the_commands_use_what_connect_saved(bench, laptop):
    connect(laptop)
    laptop.env |= {"PASTVIEW_URL": "", "PASTVIEW_TOKEN": "", "PASTVIEW_STORE": ""}
    laptop.save("MEMORY.md", "- tea\n")
    laptop.sync()
    connect(laptop, project="blog")
    assert bench.texts() == {"projects/shop/MEMORY.md": "- tea\n"}
    assert f"Connected: claude-code in {laptop.home / 'blog'}" in laptop.status()
    assert (laptop.home / "state/pastview-client/connections.json").stat().st_mode & 0o077 == 0


def test_disconnecting_without_the_server_keeps_what_is_waiting(bench, laptop, network):
    connect(laptop)
    network.down = True
    (session := Session(laptop).start()).append("MEMORY.md", "- tea\n")
    status, output = run_in_project(laptop, "disconnect")
    assert not status
    assert "The last sync failed" in output
    network.down = False
    laptop.sync()
    assert writers(bench, "projects/shop/MEMORY.md") == [session.id]
