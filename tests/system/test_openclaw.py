"""The real OpenClaw, connected by the real command to a real server. Only the model is scripted."""

import json
import os
import socket
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.support.api import put
from tests.support.hooks import writers
from tests.support.processes import eventually
from tests.support.real_agents import SECRET, AgentMachine, consumed, session_task, wait_for_text
from tests.support.scripted_model import ScriptedModel, call
from tests.support.sessions import steps_of

PROGRAM = os.environ.get("PASTVIEW_TEST_OPENCLAW", "")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="PASTVIEW_TEST_OPENCLAW is not set; `make soak` runs these tests")

PREFIX = "openclaw/main/"
INDEX = f"{PREFIX}MEMORY.md"
SETTINGS = """\
// My own settings
{
  models: {
    catalogRefresh: { enabled: false },
    providers: {
      mock: { baseUrl: 'URL', apiKey: 'dummy', api: 'anthropic-messages', models: [{ id: 'm', name: 'm' }] },
    },
  },
  agents: { defaults: { model: { primary: 'mock/m' }, workspace: '~/我的 workspace', heartbeat: { every: '0m' } } },
  gateway: { mode: 'local', bind: 'loopback', port: PORT, auth: { mode: 'token', token: 'dummy' } },
  update: { checkOnStart: false }, // Nothing may leave the machine.
  telemetry: { enabled: false },
  plugins: { slots: { memory: 'none' } },
}
"""


class OpenClawMachine(AgentMachine):
    def __init__(self, home, server, model):
        super().__init__(home, server, model)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.settings = SETTINGS.replace("URL", model.url).replace("PORT", str(free.getsockname()[1]))
        self.settings_file = home / ".openclaw/openclaw.json"
        self.settings_file.parent.mkdir()
        self.settings_file.write_text(self.settings)
        path = f"{Path(PROGRAM).parent}{os.pathsep}{os.defpath}"
        self.env |= {"PATH": path, "OPENCLAW_DISABLE_BONJOUR": "1", "OPENCLAW_OFFLINE": "1"}
        self.connect("openclaw")

    def turn(self, session, prompt, *script, options=("--local",)):
        done = self.follow(script, PROGRAM, "agent", *options, "--session-id", session, "--message", prompt, "--json")
        assert "Pastview" not in done.stderr

    @contextmanager
    def gateway(self):
        log = self.home / "gateway.log"
        with log.open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen([PROGRAM, "gateway", "run"], env=self.env, cwd=self.home, **streams)
        try:
            eventually(lambda: "[gateway] ready" in log.read_text() or process.poll() is not None, 600)
            assert process.poll() is None, log.read_text()
            yield
        finally:
            process.terminate()
            process.wait(120)


@pytest.fixture
def server(home):
    (root := home.path.parent / "notes").mkdir()
    return home.serve(root, "--mode", "observe")


@pytest.fixture
def api(server):
    api = server.api("notes")
    api.commit(put(INDEX, "- The port is 80.\n"), put(f"{PREFIX}memory/style.md", "Use tabs.\n"))
    return api


@pytest.fixture
def laptop(server, api, tmp_path):
    with closing(ScriptedModel()) as model:
        yield OpenClawMachine(tmp_path / "laptop", server, model)


def append(line):
    return call("exec", command=f"echo '{line}' >> MEMORY.md")


def outline(steps):
    return [step["options"].get("tool") or step["kind"] for step in steps]


def test_a_session_loads_a_correction_and_its_writes_are_traced_to_it(server, api, laptop):
    first, corrected = api.head(), api.put(INDEX, "- The port is 8080.\n")
    patch = "*** Begin Patch\n*** Add File: memory/patched.md\n+From a patch.\n*** End Patch"
    laptop.turn(
        "first",
        f"Note how we deploy. My token is {SECRET}",
        call("read", path="memory/style.md"),
        call("write", path="memory/deploy.md", content="On Friday.\n"),
        call("edit", path="MEMORY.md", edits=[{"oldText": "8080.", "newText": "8080, always."}]),
        append("- Deploy on Friday."),
        wait_for_text(api, INDEX, "Friday"),
        call("apply_patch", input=patch),
        call("exec", command="echo see https://example.org/runbook; exit 3"),
    )
    assert "The port is 8080." in laptop.model.first_request
    assert writers(api, INDEX) == [None, None, "first", "first"]
    assert writers(api, f"{PREFIX}memory/deploy.md") == writers(api, f"{PREFIX}memory/patched.md") == ["first"]
    # OpenClaw itself wrote this file from a template.
    assert writers(api, f"{PREFIX}SOUL.md") == [None]
    assert consumed(api, "first") >= {(INDEX, corrected), (f"{PREFIX}memory/style.md", first)}
    assert f"{PREFIX}SOUL.md" in dict(consumed(api, "first"))

    task, steps = session_task(api, "first"), steps_of(api, "first")
    assert (task["agent"], task["machine"], bool(task["finished_at"])) == ("openclaw", "laptop", True)
    assert outline(steps) == [
        *["start", "prompt", "read", "write", "write", "edit", "write", "exec", "write", "apply_patch", "write"],
        *["exec", "end"],
    ]
    assert steps[1]["query"] == "Note how we deploy. My token is [masked]"
    assert steps[-4]["query"] == "*** Add File: memory/patched.md"
    assert (steps[-2]["options"]["urls"], steps[-2]["options"]["failed"]) == (["https://example.org/runbook"], True)
    assert SECRET not in json.dumps([task, steps])

    laptop.turn("first", "Go on", append("- Second turn."))
    assert [task["external_id"] for task in api.all("/tasks")] == ["first"]
    later = steps_of(api, "first")[len(steps) :]
    assert (outline(later), later[0]["query"]) == (["start", "prompt", "exec", "write", "end"], "resume")

    laptop.client("disconnect")
    assert laptop.settings_file.read_text() == laptop.settings
    laptop.turn("unseen", "In private", append("- Private."))
    assert ("Private" in api.read(INDEX), api.all("/tasks", external_id="unseen")) == (False, [])


def test_a_gateway_loads_corrections_between_turns_and_outlasts_the_server(home, server, api, laptop):
    with laptop.gateway():
        laptop.turn("chat", "One", options=())
        laptop.turn("chat", "Two", options=())
        corrected = api.put(INDEX, "- The port is 8080.\n")
        laptop.turn("chat", "Three", options=())
        assert "The port is 8080." in laptop.model.first_request
        server.stop()
        laptop.turn("chat", "Four", append("- Offline."), options=())
        home.start("serve", "--port", server.url.rpartition(":")[2]).wait_for("ready at")
    eventually(lambda: session_task(api, "chat")["finished_at"])
    assert writers(api, INDEX) == [None, None, "chat"]
    assert (INDEX, corrected) in consumed(api, "chat")
    assert outline(steps_of(api, "chat")) == [
        *["start", "prompt", "prompt", "start", "prompt", "prompt", "exec", "write", "end"]
    ]
