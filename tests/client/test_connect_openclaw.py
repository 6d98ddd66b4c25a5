"""`connect openclaw`: the workspace that it finds, and the settings that it changes."""

import json
from contextlib import chdir

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pastview_client.command.agents.json5 import Document
from tests.support.api import ok, put
from tests.support.files import tree, write_file
from tests.support.hooks import connect, run_in_process

pytestmark = pytest.mark.usefixtures("uploads")
SETTINGS = ".openclaw/openclaw.json"
TWO_AGENTS = "{agents: {entries: {main: {workspace: '~/main'}, Work: {}}}}"
COMMENTED = """\ufeff// Mine: {"plugins": 1}
{
  'name': 'it\\'s // not a comment', size: 0x10, /* plugins: {} */ ratio: +.5e1,
  plugins: { // the ones I trust
    allow: ["voice", /* soon */],
    load: {paths: [
      '~/voice'  // local
    ]},
    entries: {
      // none yet
    },
  },
}
"""


def run(machine, *arguments, directory=""):
    (machine.home / directory).mkdir(parents=True, exist_ok=True)
    with chdir(machine.home / directory):
        return machine.run(*arguments)


def succeed(machine, *arguments, **options):
    status, output = run(machine, *arguments, **options)
    assert not status, status
    return output


def settings(machine, name=SETTINGS):
    return Document((machine.home / name).read_text()).get([])


@pytest.mark.parametrize(
    "text",
    [
        COMMENTED,
        COMMENTED.replace("\n", "\r\n"),
        "{}",
        '{\n  "gateway": {\n    "port": 1\n  }\n}\n',
        '{"plugins":{"allow":[],"entries":{"voice":{}}}}',
    ],
)
def test_disconnect_restores_the_settings_byte_for_byte(laptop, text):
    write_file(laptop.home, SETTINGS, text.encode())
    succeed(laptop, "connect", "openclaw")
    connected, plugins = tree(laptop.home / ".openclaw"), settings(laptop)["plugins"]
    assert plugins["entries"]["pastview"] == {"enabled": True, "hooks": {"allowConversationAccess": True}}
    assert plugins["load"]["paths"][0] == str(laptop.home / ".openclaw/pastview-plugin")
    allowed = Document(text).get(["plugins", "allow"])
    assert plugins.get("allow") == (allowed and ["pastview", *allowed])
    succeed(laptop, "connect", "openclaw")
    assert tree(laptop.home / ".openclaw") == connected
    succeed(laptop, "disconnect", "openclaw")
    assert tree(laptop.home / ".openclaw") == {"openclaw.json": text.encode()}


def test_connect_says_if_openclaw_was_not_found_and_that_it_must_restart(laptop):
    first, second = (succeed(laptop, "connect", "openclaw") for _ in range(2))
    assert ("did not exist" in first, "did not exist" in second, "Restart its gateway" in second) == (True, False, True)


def test_disconnect_copes_with_settings_that_openclaw_has_rewritten(laptop):
    write_file(laptop.home, SETTINGS, "{plugins: {allow: ['voice'], entries: {voice: {}}}}")
    succeed(laptop, "connect", "openclaw")
    rewritten = settings(laptop)
    rewritten["plugins"]["allow"].remove("voice")
    write_file(laptop.home, SETTINGS, json.dumps(rewritten, indent=2, sort_keys=True))
    succeed(laptop, "disconnect")
    # An empty list would allow every plugin.
    expected = {"plugins": {"allow": ["pastview"], "entries": {"voice": {}}}}
    assert json.loads((laptop.home / SETTINGS).read_text()) == expected


def test_included_settings_count_and_a_section_is_edited_in_its_own_file(laptop):
    files = {
        "openclaw.json": "{$include: ['base.json5'], plugins: {$include: './more/plugins.json5'}}",
        "base.json5": "{agents: {defaults: {workspace: '~/included'}}}",
        "more/plugins.json5": "{allow: ['voice']}",
    }
    for name, text in files.items():
        write_file(laptop.home / ".openclaw", name, text)
    assert f"Memory folder: {laptop.home / 'included'}\n" in succeed(laptop, "connect", "openclaw")
    assert (laptop.home / SETTINGS).read_text() == files["openclaw.json"]
    assert settings(laptop, ".openclaw/more/plugins.json5")["allow"] == ["pastview", "voice"]
    succeed(laptop, "disconnect")
    assert {name: text.decode() for name, text in tree(laptop.home / ".openclaw").items()} == files


@pytest.mark.parametrize(
    ("text", "variables", "workspace", "agent"),
    [
        (None, {}, ".openclaw/workspace", "main"),
        (None, {"OPENCLAW_PROFILE": "work"}, ".openclaw-work/workspace", "main"),
        (None, {"OPENCLAW_STATE_DIR": "~/state"}, "state/workspace", "main"),
        (None, {"OPENCLAW_HOME": "~/service"}, "service/.openclaw/workspace", "main"),
        (None, {"OPENCLAW_WORKSPACE_DIR": "here"}, "here", "main"),
        ("{agents: {defaults: {workspace: '${HOME}/\\u4e2d'}}}", {}, "中", "main"),
        ("{agents: {entries: {ada: {}}}}", {}, ".openclaw/workspace", "ada"),
        ("{agents: {list: [{id: 'ada', workspace: '~/ada'}]}}", {}, "ada", "ada"),
    ],
)
def test_the_workspace_is_found(bench, laptop, text, variables, workspace, agent):
    if text:
        write_file(laptop.home, SETTINGS, text)
    laptop.env |= variables
    write_file(laptop.home / workspace, "MEMORY.md", "- tea\n")
    succeed(laptop, "connect", "openclaw")
    assert bench.texts() == {f"openclaw/{agent}/MEMORY.md": "- tea\n"}


def test_each_of_several_agents_is_connected_in_its_workspace(laptop):
    write_file(laptop.home, SETTINGS, TWO_AGENTS)
    assert "Run this in the workspace of one" in run(laptop, "connect", "openclaw")[0]
    assert "openclaw/main/" in succeed(laptop, "connect", "openclaw", directory="main/memory")
    assert "openclaw/work/" in succeed(laptop, "connect", "openclaw", directory=".openclaw/workspace-work")
    connect(laptop)
    assert "Disconnected Claude Code" in succeed(laptop, "disconnect", directory="shop")
    succeed(laptop, "disconnect", directory="main")
    assert "pastview" in settings(laptop)["plugins"]["entries"]
    succeed(laptop, "disconnect", directory=".openclaw/workspace-work")
    assert (laptop.home / SETTINGS).read_text() == TWO_AGENTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{\n  a: 1\n  b: 2}", "line 3 is not valid JSON5"),
        ("{a: 'open", "line 1 is not valid JSON5"),
        ("[]", "is not as OpenClaw expects it"),
        ("{plugins: {load: {paths: 'one'}}}", "plugins.load.paths in"),
        ("{plugins: {entries: {pastview: null}}}", "plugins.entries.pastview.hooks in"),
        ("{plugins: {enabled: false}}", "Plugins are turned off"),
        ("{plugins: {deny: ['pastview']}}", "plugins.deny"),
        ("{$include: 'openclaw.json'}", "includes itself"),
        ("{agents: {defaults: {workspace: '${NO_SUCH_VARIABLE}/a'}}}", "a variable that is not set"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_anything_is_sent(laptop, network, text, message):
    write_file(laptop.home, SETTINGS, text)
    assert message in run(laptop, "connect", "openclaw")[0]
    assert (tree(laptop.home / ".openclaw"), network.requests) == ({"openclaw.json": text.encode()}, [])


def test_a_session_consumes_only_the_files_that_the_plugin_reports(bench, laptop):
    bench.commit(put("SOUL.md", "kind\n"), put("MEMORY.md", "- private\n"))
    succeed(laptop, "connect", "openclaw", "--prefix", "")
    command = json.loads((laptop.home / ".openclaw/pastview-plugin/command.js").read_text()[len("export default") : -2])

    def fire(event, **fields):
        payload = {"hook_event_name": event, "session_id": "s", "cwd": str(laptop.home / ".openclaw/workspace")}
        assert run_in_process(laptop, command, json.dumps(payload | fields).encode()) == ""

    pulled = bench.put("SOUL.md", "kinder\n")
    fire("Pull")
    bench.put("SOUL.md", "too late\n")
    fire("SessionStart", pulled=True, loaded=["SOUL.md"])
    fire("Stop")
    [task] = bench.all("/tasks")
    reads = ok(bench.get(f"/tasks/{task['id']}"))["consumed"]
    assert [(read["path"], read["data_version"]) for read in reads] == [("SOUL.md", pulled)]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-99, 99) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(st.text(max_size=3), VALUES, max_size=4), st.sampled_from([None, 2, "\t"]), st.booleans())
def test_json_is_read_as_json_and_stays_json_when_edited(value, indent, escaped):
    document = Document(text := json.dumps(value, indent=indent, ensure_ascii=escaped))
    assert document.get([]) == value
    document.add_item(["added", "list"], "item")
    assert json.loads(document.text) == value | {"added": {"list": ["item"]}}
    document.remove_item(["added", "list"], "item")
    assert document.text == text
    for key in reversed(list(value)):
        document.remove([key])
        del value[key]
        assert json.loads(document.text) == value
