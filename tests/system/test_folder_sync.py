"""Folder sync against a real server, with processes that are killed."""

import os
import random
import subprocess
import sys
from itertools import count

import pytest

from pastview_client.command.agents import hook
from pastview_client.command.sync import system
from tests.support.api import delete, ok, put
from tests.support.hooks import Session, connect, writers
from tests.support.machines import SWAP_CODE, Machine
from tests.support.processes import eventually

# pytest-xdist has threads, but the forked child uses none of them.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
ROUNDS = int(os.environ.get("PASTVIEW_TEST_ROUNDS", 3))
SEEDS = range(max(1, ROUNDS // 10))
COMMAND = [sys.executable, "-c", "from pastview_client.command.main import main; main()"]


@pytest.fixture
def server(home):
    (root := home.path.parent / "notes").mkdir()
    return home.serve(root, "--mode", "observe")


@pytest.fixture
def api(server):
    return server.api("notes")


@pytest.mark.parametrize("atomic", [True, False], ids=["exchange", "two renames"])
def test_a_kill_at_any_step_of_a_pull_loses_and_doubles_nothing(server, api, tmp_path, monkeypatch, atomic):
    if not atomic:
        monkeypatch.setattr(system, "exchange", lambda first, second: False)
    laptop = Machine(tmp_path / "laptop", api, server.url)
    for line in count(1):
        api.commit(put("a.md", "x\n"), put("keep.md", "k"))
        laptop.sync()
        # A merge can't tell a repeated `x` from a new one, so only exact bookkeeping gets this right.
        api.put("a.md", "x\nx\n")
        if not laptop.killed_sync(line, SWAP_CODE):
            break
        api.put("a.md", "top\nx\nx\n")
        if (laptop.folder / "a.md").exists():
            laptop.save("a.md", laptop.texts()["a.md"] + "end\n")
            expected = "top\nx\nx\nend\n"
        else:
            expected = "top\nx\nx\n"
        laptop.sync()
        assert laptop.texts() == {"a.md": expected, "keep.md": "k"}, line
    assert line > 40
    assert api.all("/proposals", state="open") == []


def test_a_kill_while_files_are_created_and_removed_leaves_nothing_behind(server, api, tmp_path):
    laptop = Machine(tmp_path / "laptop", api, server.url)
    api.commit(put("d/0.md", "0"), put("keep.md", "k"))
    laptop.sync()
    for step in count(1):
        api.commit(delete(f"d/{step - 1}.md"), put(f"d/{step}.md", str(step)))
        head, killed = api.head(), laptop.killed_sync(2 * step, SWAP_CODE)
        laptop.sync()
        assert laptop.texts() == {f"d/{step}.md": str(step), "keep.md": "k"}
        assert api.head() == head
        if not killed:
            break
    assert step > 20


def test_a_kill_while_snapshots_wait_loses_doubles_and_misattributes_nothing(server, api, tmp_path, monkeypatch):
    monkeypatch.setattr(hook, "start_uploader", lambda connection: None)
    laptop = Machine(tmp_path / "laptop", api, server.url)
    connect(laptop, "--prefix", "")
    for line in count(1, max(5, 240 // ROUNDS)):
        path, sessions = f"{line}.md", [Session(laptop) for _ in range(3)]
        api.put(path, "first\nx\n")
        laptop.sync()
        for session in sessions[:2]:
            session.append(path, "x\n")
        api.put(path, "top\nfirst\nx\n")
        killed = laptop.killed_sync(line)
        if (laptop.folder / path).exists():
            sessions[2].append(path, "x\n")
        laptop.sync()
        assert (laptop.folder / path).read_text() == api.read(path) == "top\nfirst\n" + "x\n" * 4, line
        assert writers(api, path) == [None, None, *(session.id for session in sessions)], line
        assert [[each["kind"] for each in session.steps(api)] for session in sessions] == [["tool", "write"]] * 3
        (laptop.folder / path).unlink()
        laptop.sync("--confirm-deletes")
        if not killed:
            break
    assert line > 500
    assert api.all("/proposals", state="open") == []


@pytest.mark.parametrize("seed", SEEDS)
def test_three_machines_with_edits_outages_and_kills_converge(server, api, tmp_path, seed):
    chance, written = random.Random(seed), []
    machines = [Machine(tmp_path / name, api, server.url) for name in "abc"]
    api.commit(put("MEMORY.md", "- start\n"), put("keep.md", "k\n"))
    ok(api.post("/settings", protected_paths=["f3.md"]))
    reviewer = server.api("notes")
    reviewer.headers = {"Authorization": f"Bearer {ok(api.post('/tokens', name='r', role='reviewer'))['token']}"}

    def decide():
        for item in api.all("/proposals", state="open"):
            if chance.random() < 0.5:
                ok(reviewer.post(f"/proposals/{item['id']}/reject", reason="no"))
            else:
                proposal = api.proposal(item["id"])
                ok(reviewer.resolve(proposal, *({"path": c["path"], "take": "candidate"} for c in proposal["changes"])))

    for step in range(150):
        machine, path = chance.choice(machines), chance.choice(["MEMORY.md", "MEMORY.md", "f1.md", "d/f2.md", "f3.md"])
        file, action, line = machine.folder / path, chance.random(), f"- fact {step}.\n"
        if action < 0.45:
            lines = file.read_text().splitlines(keepends=True) if file.exists() else []
            lines.insert(len(lines) if action < 0.3 else chance.randint(0, len(lines)), line)
            machine.save(path, "".join(lines))
            written.append(line)
        elif action < 0.5 and file.exists():
            file.rename(machine.folder / f"moved-{step}.md")
        elif action < 0.55:
            # A line that is deleted before it was ever sent is in no history.
            if "Waiting" not in (status := machine.status()) and "Synced with" in status:
                file.unlink(missing_ok=True)
        elif action < 0.6:
            decide()
        elif action < 0.67:
            machine.env["PASTVIEW_TOKEN"], token = "wrong", machine.env["PASTVIEW_TOKEN"]
            machine.failed_sync()
            machine.env["PASTVIEW_TOKEN"] = token
        elif action < 0.85:
            machine.killed_sync(chance.randint(1, 900))
        else:
            machine.sync("--confirm-deletes")
    for _ in range(20):
        outputs = [machine.sync("--confirm-deletes") for machine in machines]
        if all(output.endswith("Sent: 0. Received: 0.\n") for output in outputs) and not api.status()["proposals"]:
            break
        decide()
    texts = api.texts()
    assert [machine.texts() for machine in machines] == [texts] * 3
    assert [text for text in texts.values() if len(set(text.splitlines())) < len(text.splitlines())] == []
    proposals = [api.get(f"/proposals/{item['id']}").text for item in api.all("/proposals", state="any")]
    kept = "".join(proposals).replace("\\n", "\n")
    assert [line for line in written if line not in kept and not api.all("/phrase", q=line.strip())] == []


def test_watching_machines_follow_each_other_and_a_rejection(server, api, tmp_path):
    api.put("a.md", "- a\n")
    ok(api.post("/settings", protected_paths=["rules.md"]))
    machines = laptop, desktop = [Machine(tmp_path / name, api, server.url) for name in ("laptop", "desktop")]
    watchers = [subprocess.Popen([*COMMAND, "sync", m.folder, "--watch"], env=os.environ | m.env) for m in machines]

    def has(machine, path, text):
        file = machine.folder / path
        return eventually(lambda: (file.read_text() if file.exists() else None) == text)

    try:
        assert has(laptop, "a.md", "- a\n")
        laptop.append("a.md", "- b\n")
        assert has(desktop, "a.md", "- a\n- b\n")
        desktop.save("new/rules.md", "bad")
        [proposal] = eventually(lambda: api.all("/proposals", state="open"))
        ok(api.post(f"/proposals/{proposal['id']}/reject", reason="no"))
        assert has(desktop, "new/rules.md", None)
    finally:
        for watcher in watchers:
            watcher.kill()
            watcher.wait()


def test_a_server_that_is_down_is_named_and_the_edit_waits(server, api, tmp_path):
    laptop = Machine(tmp_path / "laptop", api, server.url)
    laptop.sync()
    server.stop()
    laptop.save("a.md", "a")
    assert f"can't be reached at {server.url}" in laptop.failed_sync()
    assert "Waiting to be sent: a.md" in laptop.status()


def test_a_wrong_address_or_token_gets_advice(server, api, tmp_path):
    laptop = Machine(tmp_path / "laptop", api, server.url)
    for url in (f"{server.url}/a b", f"{server.url}/记忆", f"{server.url}/?a", f"{server.url}x", "http://[bad"):
        assert "is not a server's address" in laptop.run("login", url, "--no-browser")[0]
    assert "not that of one of its pages" in laptop.run("login", f"{server.url}/stores/notes/", "--no-browser")[0]
    for token, advice in {"pv_记": "Copy it again", "pv_ended": f"pastview-client login {server.url}"}.items():
        laptop.env["PASTVIEW_TOKEN"] = token
        assert advice in laptop.failed_sync()
