"""Hooks as real processes, against a real server that may be down or silent."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.hooks import ProcessSession, connect, writers
from tests.support.machines import Machine
from tests.support.processes import eventually


@pytest.fixture
def server(home):
    (root := home.path.parent / "notes").mkdir()
    return home.serve(root, "--mode", "observe")


@pytest.fixture
def laptop(server, tmp_path):
    machine = Machine(tmp_path / "ada's laptop 中文", server.api("notes"), server.url)
    connect(machine, "--prefix", "")
    return machine


def test_a_hook_outlasts_a_silent_server_and_its_work_arrives_later(server, laptop):
    api = server.api("notes")
    session = ProcessSession(laptop).start()
    session.append("MEMORY.md", "- online\n")
    eventually(lambda: api.texts() == {"MEMORY.md": "- online\n"})
    session.end()
    with server.suspended():
        later = ProcessSession(laptop).start()
        later.append("MEMORY.md", "- offline\n")
        later.end()
    assert "does not answer" in later.warning
    eventually(lambda: api.all("/tasks", external_id=later.id) and later.task(api)["finished_at"])
    assert writers(api, "MEMORY.md") == [session.id, later.id]


def test_a_hook_succeeds_whatever_is_wrong_and_imports_nothing_slow(laptop):
    session = ProcessSession(laptop)
    environment = {"PYTHONPATH": str(Path(__file__).parents[2] / "client")}

    def run(payload, *options):
        command = [sys.executable, *options, *shlex.split(session.command)]
        done = subprocess.run(command, input=payload, env=environment, capture_output=True, timeout=60)
        assert (done.returncode, done.stdout) == (0, b"")
        return done.stderr.decode()

    after_call = session.payload("PostToolUse", tool_name="Bash", tool_input={"command": "ls"})
    imported = {line.rpartition("|")[2].strip() for line in run(after_call, "-X", "importtime").splitlines()}
    assert "sqlite3" in imported
    assert not imported & {"argparse", "dataclasses", "pathlib", "typing", "subprocess", "socket", "pathspec"}
    assert "the hook failed" in run(b"\xff not JSON")
    for file in (laptop.home / "state/pastview-client").glob("*.journal"):
        file.write_bytes(b"damaged" * 100)
    assert "the hook failed" in run(after_call)
    assert "Removing it loses no edit" in laptop.failed_sync()
