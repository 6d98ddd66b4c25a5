"""The real Claude Code, connected by the real command to a real server. Only the model is scripted."""

import json
import ssl
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import trustme

from tests.support.api import put
from tests.support.hooks import writers
from tests.support.real_agents import SECRET, AgentMachine, consumed, session_task, wait_for_text
from tests.support.scripted_model import ScriptedModel, call
from tests.support.sessions import steps_of

PREFIX = "projects/example.org/acme/shop/"
INDEX = f"{PREFIX}MEMORY.md"
# Without this setting, WebFetch asks Anthropic about each host.
OWN_SETTINGS = {"skipWebFetchPreflight": True, "permissions": {"deny": ["Bash(rm:*)"]}}


class ClaudeMachine(AgentMachine):
    def __init__(self, home, server, model, program, project):
        super().__init__(home, server, model)
        self.program, self.directory, self.settings_file = program, home / project, home / ".claude/settings.json"
        self.directory.mkdir(parents=True)
        self.settings_file.parent.mkdir()
        self.settings_file.write_text(json.dumps(OWN_SETTINGS))
        self.run("git", "init")
        self.run("git", "remote", "add", "origin", "git@example.org:acme/shop.git")
        self.folder = Path(self.connect("claude-code").partition("Memory folder: ")[2].splitlines()[0])
        self.index = str(self.folder / "MEMORY.md")
        self.env |= {
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_TMPDIR": self.env["TMPDIR"],
        }

    def session(self, prompt, *script, options=(), **variables):
        """Run one turn, and return the session's id."""
        tools = ["--permission-mode", "acceptEdits", "--allowedTools", "Read,Write,Edit,Bash,WebFetch"]
        done = self.follow(script, self.program, "-p", prompt, "--output-format", "json", *tools, *options, **variables)
        assert "hook" not in done.stderr
        return json.loads(done.stdout)["session_id"]

    def append(self, line):
        return call("Bash", command=f"echo '{line}' >> '{self.index}'")


class _Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "17")
        self.end_headers()
        self.wfile.write(b"Deploy on Friday.")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def web_page(tmp_path):
    """Return the URL of a page on loopback, and the file of its certificate authority. WebFetch insists on HTTPS."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    with HTTPServer(("127.0.0.1", 0), _Page) as site:
        site.socket = context.wrap_socket(site.socket, server_side=True)
        threading.Thread(target=site.serve_forever, args=[0.02], daemon=True).start()
        yield f"https://127.0.0.1:{site.server_port}/runbook", str(tmp_path / "authority.pem")
        site.shutdown()


@pytest.fixture
def server(claude_program, home):
    (root := home.path.parent / "notes").mkdir()
    return home.serve(root, "--mode", "observe")


@pytest.fixture
def api(server):
    api = server.api("notes")
    api.commit(put(INDEX, "- The port is 80.\n"), put(f"{PREFIX}style.md", "Use tabs.\n"))
    return api


@pytest.fixture
def make_machine(server, api, claude_program, tmp_path):
    with closing(ScriptedModel()) as model:
        yield lambda name, project: ClaudeMachine(tmp_path / name, server, model, claude_program, project)


@pytest.fixture
def laptop(make_machine):
    return make_machine("laptop", "my_shop.v2 中文😀")


def test_a_session_loads_a_correction_and_its_writes_are_traced_to_it(api, laptop, make_machine, web_page):
    url, authority = web_page
    desktop = make_machine("desktop", f"{'deep' * 30}/{'long' * 30}")
    first, corrected = api.head(), api.put(INDEX, "- The port is 8080.\n")
    session = laptop.session(
        f"Note how we deploy. My token is {SECRET}",
        call("WebFetch", url=url, prompt="When do we deploy?"),
        call("Read", file_path=str(laptop.folder / "style.md")),
        call("Write", file_path=str(laptop.folder / "deploy.md"), content="---\nname: deploy\n---\nOn Friday.\n"),
        wait_for_text(api, f"{PREFIX}deploy.md", "On Friday."),
        call("Read", file_path=laptop.index),
        call("Edit", file_path=laptop.index, old_string="8080.", new_string="8080, always."),
        wait_for_text(api, INDEX, "always"),
        laptop.append("- Deploy on Friday."),
        wait_for_text(api, INDEX, "Friday"),
        call("Bash", command=f"echo {SECRET}; exit 3"),
        NODE_EXTRA_CA_CERTS=authority,
    )
    assert "The port is 8080." in laptop.model.first_request
    assert api.texts() == {PREFIX + file.name: file.read_text() for file in laptop.folder.iterdir()}
    assert writers(api, INDEX) == [None, None, session, session]
    assert writers(api, f"{PREFIX}deploy.md") == [session]
    assert consumed(api, session) >= {(INDEX, corrected), (f"{PREFIX}style.md", first)}

    task, steps = session_task(api, session), steps_of(api, session)
    assert (task["agent"], task["machine"], task["data_version"]) == ("claude-code", "laptop", corrected)
    assert task["finished_at"]
    assert [step["options"].get("tool") or step["kind"] for step in steps] == [
        *["start", "prompt", "WebFetch", "Read", "Write", "write", "Read", "Edit", "write", "Bash", "write"],
        *["Bash", "end"],
    ]
    assert steps[1]["query"] == "Note how we deploy. My token is [masked]"
    assert (steps[2]["options"]["urls"], steps[2]["options"].get("failed", False)) == ([url], False)
    assert (steps[-2]["options"]["result"], steps[-2]["options"]["failed"]) == ("Exit code 3\n[masked]", True)
    assert SECRET not in json.dumps([task, steps])

    (source := desktop.directory / "src").mkdir()
    desktop.directory = source
    desktop.session("When do we deploy?")
    assert "- Deploy on Friday." in desktop.model.first_request


def test_a_resumed_session_is_one_task_and_an_edit_by_hand_is_not_its_own(api, laptop):
    def edit_by_hand():
        with open(laptop.index, "a") as file:
            file.write("- By hand.\n")

    session = laptop.session("Begin", laptop.append("- First turn."))
    # A denied call has a hook for its start, and none for its end.
    script = [call("Bash", command="rm notes.txt"), edit_by_hand, laptop.append("- Second turn.")]
    assert laptop.session("Go on", *script, options=["--continue"]) == session
    assert writers(api, INDEX) == [None, session, None, session]
    assert [task["external_id"] for task in api.all("/tasks")] == [session]
    texts = [step["query"] for step in steps_of(api, session) if step["kind"] in ("start", "prompt")]
    assert texts == ["startup", "Begin", "resume", "Go on"]


def test_a_session_after_a_killed_one_keeps_its_writes_and_those_of_its_subagent(api, laptop):
    laptop.model.load([call("Bash", command=f"echo '- Killed.' >> '{laptop.index}'; kill -9 $CLAUDE_PID")])
    with pytest.raises(AssertionError):
        laptop.run(laptop.program, "-p", "Be killed", "--permission-mode", "acceptEdits", "--allowedTools", "Bash")
    subagent = call("Agent", description="Learn", prompt="Learn", run_in_background=False)
    session = laptop.session("Delegate", subagent, laptop.append("- From the subagent."))
    assert writers(api, INDEX) == [None, None, session]
    tools = [step["options"]["tool"] for step in steps_of(api, session) if step["kind"] == "tool"]
    assert tools == ["Bash", "Agent"]


def test_work_done_while_the_server_is_down_arrives_later_with_its_session(home, server, api, laptop):
    server.stop()
    offline = laptop.session("Work offline", laptop.append("- Offline."))
    assert "The port is 80." in laptop.model.first_request
    assert "Pastview" not in laptop.model.first_request
    home.start("serve", "--port", server.url.rpartition(":")[2]).wait_for("ready at")
    laptop.session("Back online")
    assert writers(api, INDEX) == [None, offline]
    assert [step["kind"] for step in steps_of(api, offline)] == ["start", "prompt", "tool", "write", "end"]

    laptop.client("disconnect")
    assert json.loads(laptop.settings_file.read_text()) == OWN_SETTINGS
    head = api.head()
    unseen = laptop.session("In private", laptop.append("- Private."))
    assert "- Offline." in laptop.model.first_request
    assert (api.head(), api.all("/tasks", external_id=unseen)) == (head, [])
