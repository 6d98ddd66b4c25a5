"""The commands `connect` and `disconnect`."""

from __future__ import annotations

import json
import os
import shutil
import sys
import time
from argparse import Namespace
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from pastview_client.command.agents.adapter import Adapter
from pastview_client.command.agents.claude_code import ClaudeCode
from pastview_client.command.agents.connections import connections_file, find_connection, saved_connections
from pastview_client.command.agents.openclaw import OpenClaw
from pastview_client.command.agents.projects import folder_name
from pastview_client.command.agents.spawning import LOCATING_VARIABLES
from pastview_client.command.server import Server
from pastview_client.command.settings import find_server, replace_file, saved_logins, server_of, state_folder
from pastview_client.command.sync.commands import asked_link, place_of, run_pass
from pastview_client.command.sync.evidence import RESULT_CHARACTERS
from pastview_client.command.sync.passes import Pass
from pastview_client.command.sync.state import Link, State, locked, state_file
from pastview_client.errors import InvalidInput, NotFound, PastviewError

if TYPE_CHECKING:
    from pastview_client.command.agents.connections import Connection

ADAPTERS: dict[str, type[Adapter]] = {"claude-code": ClaudeCode, "openclaw": OpenClaw}
_LEAST_PATIENCE, _MOST_PATIENCE = 0.5, 5

_ALWAYS_SENT = """\
What is sent to the server:
  - the memory files, exactly as they are
  - for each session: its id, this machine's name, the memories it read, and the names and times of its tool calls"""
_CONTENT_SENT = f"""\
  - your prompts, and each tool call's command, path or arguments, with its URLs and the first \
{RESULT_CHARACTERS:,} characters of its result
Keys and passwords in prompts and tool calls are masked on this machine, as far as they can be recognised.
To send no prompts, arguments or results, connect with --no-content."""
_NO_CONTENT_SENT = "No prompts, and no arguments or results of tool calls, are sent."


def connect(options: Namespace) -> None:
    adapter, connections = ADAPTERS[options.agent](), saved_connections(state_folder())
    adapter.check_settings()
    has_run_here = adapter.settings_file().parent.exists()
    project = adapter.project(Path.cwd())
    root, command = adapter.memory_folder(project).resolve(), _hook_command(options.agent)
    earlier = find_connection(connections, options.agent, str(project))
    with closing(State(state_file(root))) as state:
        saved = state.link
    server, started = find_server(saved), time.monotonic()
    # The time that this request takes decides how long a hook waits before it counts the server as down.
    server.send("GET", "stores?limit=1", timeout=30)
    patience = min(max(_LEAST_PATIENCE, 3 * (time.monotonic() - started)), _MOST_PATIENCE)
    link = replace(asked_link(root, saved, server, options), agent=options.agent)
    if link.prefix is None:
        link.prefix = _own_folder(server, link.store) + adapter.default_prefix(project)
        _require_unused(link, connections)
    sends_content = (not earlier or earlier["sends_content"]) if options.content is None else options.content
    print(f"Connecting {adapter.name} in {project}\nMemory folder: {root}\nSynced with: {place_of(link)}\n")
    print(_ALWAYS_SENT, _CONTENT_SENT if sends_content else _NO_CONTENT_SENT, sep="\n", end="\n\n", flush=True)
    if not sends_content:
        with locked(root) as state:
            state.journal.withhold_content()
    done = run_pass(link, server, options, set())
    connection: Connection = {
        "agent": options.agent,
        "project": str(project),
        "folder": str(root),
        "state_file": str(state_file(root)),
        "settings_file": str(adapter.settings_file()),
        "loaded": adapter.loaded,
        "sends_content": sends_content,
        "url": server.url,
        "store": link.store,
        "token": "" if server.token == saved_logins().get(server.url) else server.token,
        "variables": {name: os.environ[name] for name in LOCATING_VARIABLES if name in os.environ},
        "patience": patience,
    }
    adapter.install(adapter.settings_file(), command)
    _save([*_others(connection), connection])
    print(f"Connected. Files sent: {done.sent:,}. Received: {done.received:,}.")
    print(f"The hooks are in {adapter.settings_file()}, and apply {adapter.hooks_apply}.")
    if not has_run_here:
        print(f"That file's folder did not exist. Check that {adapter.name} keeps its settings there.")


def disconnect(options: Namespace) -> None:
    connections = saved_connections(state_folder())
    agents = [options.agent] if options.agent else sorted({connection["agent"] for connection in connections})
    found = [
        connection
        for agent in agents
        if (connection := find_connection(connections, agent, str(options.project or _project_here(agent))))
    ]
    if not found:
        raise NotFound("Nothing is connected here. `pastview-client status` lists the connected projects.")
    if len(found) > 1:
        raise InvalidInput(f"Name the agent to disconnect: {' or '.join(each['agent'] for each in found)}.")
    [connection] = found
    adapter, others = ADAPTERS[connection["agent"]](), _others(connection)
    if all(other["settings_file"] != connection["settings_file"] for other in others):
        adapter.uninstall(Path(connection["settings_file"]))
    _save(others)
    print(f"Disconnected {adapter.name} in {connection['project']}. Its memory stays in {connection['folder']}.")
    if all(other["folder"] != connection["folder"] for other in others):
        _last_sync(connection)


def _project_here(agent: str) -> Path:
    return ADAPTERS[agent]().project(Path.cwd())


def _last_sync(connection: Connection) -> None:
    """Send what is still waiting, and take the machine off the server's list."""
    root = Path(connection["folder"])
    with locked(root) as state:
        try:
            Pass(root, state, server_of(connection)).run(leaving=True)
        except (PastviewError, OSError) as error:
            print(f"The last sync failed: {error}\nTo send what is left, run `pastview-client sync {root}`.")
        state.link.agent = ""
        state.commit()


def _hook_command(agent: str) -> list[str]:
    """Return the hook's command. It has absolute paths, since the agent may run with another PATH and HOME."""
    folders = [os.path.dirname(sys.argv[0]), os.path.dirname(sys.executable), os.environ.get("PATH", "")]
    if not (program := shutil.which("pastview-client", path=os.pathsep.join(filter(None, folders)))):
        raise NotFound("The hooks need the program pastview-client, which is not on the PATH.")
    return [Path(program).absolute().as_posix(), "hook", agent, state_folder().as_posix()]


def _own_folder(server: Server, store: str) -> str:
    """Return the folder that the token may write or, if it may write everywhere, its user's folder."""
    caller = server.send("GET", f"stores/{quote(store, safe='')}")["caller"]
    writable, username = caller["write_prefixes"], caller["username"]
    personal = f"users/{folder_name(username)}/" if username else ""
    if any(personal.startswith(prefix) for prefix in writable):
        return personal
    if len(writable) == 1:
        return str(writable[0])
    if not writable:
        raise InvalidInput(f"This token can't write to {store}. To only receive a folder, name it with --prefix.")
    raise InvalidInput(f"Name a folder with --prefix. This token may write under: {', '.join(writable)}.")


def _require_unused(link: Link, connections: list[Connection]) -> None:
    """Refuse a default prefix that another project has too, since they may only happen to have the same name."""
    for other in connections:
        with closing(State(Path(other["state_file"]))) as state:
            if other["folder"] != link.folder and place_of(state.link) == place_of(link):
                raise InvalidInput(
                    f"{other['project']} already uses {link.prefix}. "
                    "Name that folder with --prefix to share its memory, or name another one."
                )


def _others(connection: Connection) -> list[Connection]:
    key = (connection["agent"], connection["project"])
    return [other for other in saved_connections(state_folder()) if (other["agent"], other["project"]) != key]


def _save(connections: list[Connection]) -> None:
    replace_file(Path(connections_file(state_folder())), json.dumps(connections, indent=2))
