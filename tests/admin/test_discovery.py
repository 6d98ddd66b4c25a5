"""Finding agents' memory folders, in made-up homes."""

import json
import os

import pytest

from memory.disk.discovery import discover
from tests.support.files import write_file


@pytest.fixture
def root(tmp_path, monkeypatch):
    for variable in list(os.environ):
        if variable.startswith(("CLAUDE_", "OPENCLAW_", "LETTA_", "OPENVIKING_")):
            monkeypatch.delenv(variable)
    return tmp_path


def found_among(root, folders, agent):
    """Makes the folders, and returns those that are found."""
    for folder in folders:
        write_file(root, f"{folder}/a.md", "x")
    found = discover(root / "home", [root / "home"])
    assert {place.agent for place in found} <= {agent}
    return {str(place.folder.relative_to(root)) for place in found}


def test_claude_codes_projects_and_subagents(root):
    write_file(root, "home/code/app/.claude/settings.json", '{"autoMemoryDirectory": "~/shared"}')
    write_file(root, "home/code/app/.claude/settings.local.json", json.dumps({"autoMemoryDirectory": f"{root}/own"}))
    write_file(root, "home/.claude.json", json.dumps({"projects": {f"{root}/srv/far": {}}}))
    folders = {
        "home/shared",
        "own",
        "home/.claude/agent-memory/reviewer",
        "home/code/app/.claude/agent-memory/tester",
        "home/code/app/.claude/agent-memory-local/tester",
        "srv/far/.claude/agent-memory/planner",
    }
    assert found_among(root, folders, "Claude Code") == folders


def test_lettas_local_backend(root, monkeypatch):
    monkeypatch.setenv("LETTA_LOCAL_BACKEND_DIR", str(root / "moved"))
    folders = {"home/.letta/lc-local-backend/memfs/agent-local-1/memory", "moved/memfs/agent-local-2/memory"}
    assert found_among(root, folders, "Letta") == folders


def test_openclaws_workspaces_in_json5(root, monkeypatch):
    settings = """// Two agents
    {agents: {
        $include: './more/agents.json5',
        defaults: {workspace: '~/claws',},
        entries: {writer: {workspace: "${CLAWS}/writer"}, /* in the shared root */ coder: {}},
    }}"""
    write_file(root, "home/.openclaw/openclaw.json", settings)
    write_file(root, "home/.openclaw/more/agents.json5", "{entries: {tester: {workspace: '~/tester'}}}")
    write_file(root, "etc/claw.json", "{agents: {list: [{id: 'old', workspace: '~/old'}]}}")
    monkeypatch.setenv("CLAWS", str(root / "srv"))
    monkeypatch.setenv("OPENCLAW_CONFIG_PATH", str(root / "etc/claw.json"))
    folders = {"home/claws", "home/claws/coder", "srv/writer", "home/tester", "home/old"}
    assert found_among(root, folders, "OpenClaw") == folders


def test_openvikings_peers_and_relative_workspaces(root, monkeypatch):
    write_file(root, "etc/ov.conf", '\ufeff{"storage": {"workspace": "./store"}}')
    monkeypatch.setenv("OPENVIKING_CONFIG_FILE", str(root / "etc/ov.conf"))
    folders = {
        "home/.openviking/data/viking/default/user/ada/peers/bob/memories",
        "etc/store/viking/default/user/ada/memories",
        "home/code/app/store/viking/default/agent/helper/memories",
        "home/code/other/data/viking/default/user/ada/memories",
    }
    assert found_among(root, folders, "OpenViking") == folders


@pytest.mark.parametrize(
    "settings",
    [
        b"\xff",
        "[" * 5000,
        "[]",
        '{"$include": "openclaw.json", "agents": {"list": [1, {"workspace": 2}], "entries": {"a": null}}}',
        '{"autoMemoryDirectory": "/a\\u0000b", "storage": {"workspace": "\\u0000"}, "projects": {"\\u0000": 1}}',
    ],
    ids=["bytes", "deep", "list", "wrong types", "nul"],
)
def test_odd_settings_hide_no_other_folder(root, settings):
    for file in (".claude/settings.json", ".claude.json", ".openclaw/openclaw.json", ".openviking/ov.conf"):
        write_file(root, f"home/{file}", settings)
    assert found_among(root, ["home/.openclaw/workspace"], "OpenClaw") == {"home/.openclaw/workspace"}
