"""The commands `sync` and `status`."""

import os
import sys
import time
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from pastview_client._trial import refuse_change_during_trial
from pastview_client.command.agents.connections import saved_connections
from pastview_client.command.server import Server
from pastview_client.command.settings import find_server, state_folder
from pastview_client.command.sync.folder import find_changes
from pastview_client.command.sync.loss import Paused
from pastview_client.command.sync.passes import Pass
from pastview_client.command.sync.state import Edit, Link, State, locked, state_file
from pastview_client.command.terminal import printable
from pastview_client.errors import InvalidInput, Unavailable

_NOTHING_SYNCED = "No folder is synced. Start with `pastview-client connect claude-code` or `pastview-client sync DIR`."


def sync(options: Namespace) -> None:
    root = Path(options.folder).expanduser().resolve()
    if root.exists() and not root.is_dir():
        raise InvalidInput(f"{root} is not a folder.")
    with closing(State(state_file(root))) as state:
        saved = state.link
    server = find_server(saved)
    if not options.watch:
        done = run_pass(asked_link(root, saved, server, options), server, options, set())
        print(f"Synced {root}. Sent: {done.sent:,}. Received: {done.received:,}.")
        return
    # It is imported here, since a single pass would pay for a library that it does not use.
    from pastview_client.command.sync.watch import Watcher

    watcher, reported = Watcher(root, server), set[str]()
    while True:
        try:
            done = run_pass(asked_link(root, saved, server, options), server, options, reported, watching=True)
            unfinished, options.start_over, options.confirm_deletes = done.unfinished, False, False
            if done.sent or done.received:
                print(f"{time.strftime('%X')} Sent: {done.sent:,}. Received: {done.received:,}.", flush=True)
        except (Unavailable, Paused, OSError) as error:
            unfinished = True
            _report([str(error)], reported)
        with closing(State(state_file(root))) as state:
            saved = state.link
        watcher.wait(saved, soon=unfinished)


def run_pass(asked: Link, server: Server, options: Namespace, reported: set[str], *, watching: bool = False) -> Pass:
    """Make one pass, and print its notes. The folder is linked as asked, if it is new or is to start over."""
    refuse_change_during_trial(asked.url, asked.store)
    root = Path(asked.folder)
    with locked(root) as state:
        one_pass = Pass(root, state, server, confirm_deletes=options.confirm_deletes, waits_for_calls=watching)
        link = state.link
        link.agent = asked.agent
        if options.start_over or not link.folder:
            one_pass.start_over(asked)
        elif place_of(asked) != place_of(link):
            raise InvalidInput(f"{root} is synced with {place_of(link)}. To use {place_of(asked)}, add --start-over.")
        one_pass.run()
        held = _held_files(state)
    refused = [f"{path} is not synced: {why}" for path, why in one_pass.problems.items()]
    _report([*one_pass.notes, *held, *refused], reported)
    return one_pass


def _report(lines: list[str], reported: set[str]) -> None:
    """Print the lines that are not in `reported`, which has those of the previous pass, and then update it."""
    for line in lines:
        if line not in reported:
            print(printable(line), file=sys.stderr, flush=True)
    reported.clear()
    reported.update(lines)


def asked_link(root: Path, saved: Link, server: Server, options: Namespace) -> Link:
    """Return the link that the options ask for. What they leave out comes from the folder's saved link."""
    store = options.store or os.environ.get("PASTVIEW_STORE") or saved.store or _only_store(server)
    saved_prefix = saved.prefix if store == saved.store else None
    return Link(str(root), server.url, store, saved_prefix if options.prefix is None else options.prefix, saved.agent)


def _only_store(server: Server) -> str:
    """Return the only store that agents are connected to, or else the token's only store."""
    names: list[str] = [item["name"] for item in server.send("GET", "stores")["items"]]
    connected = {each["store"] for each in saved_connections(state_folder()) if each["url"] == server.url}
    if len(connected & {*names}) == 1:
        return (connected & {*names}).pop()
    if not names:
        raise InvalidInput("This token reaches no store. Ask an owner for a role in one.")
    if len(names) > 1:
        raise InvalidInput(f"Name a store with --store. This token reaches: {', '.join(names)}.")
    return names[0]


def place_of(link: Link) -> str:
    """Describe what a link leads to: its store, its prefix and its server."""
    return f"{link.store}/{link.prefix or ''} at {link.url}"


def status(options: Namespace) -> None:
    lines = []
    for file in sorted(state_folder().glob("*.sqlite")):
        with closing(State(file)) as state:
            lines += _describe(state) if state.link.folder else []
    print("\n".join(map(printable, lines)) or _NOTHING_SYNCED)


def _describe(state: State) -> list[str]:
    link, root = state.link, Path(state.link.folder)
    synced = time.strftime("%Y-%m-%d %X", time.localtime(link.synced_at)) if link.synced_at else "never"
    lines = [
        f"Connected: {each['agent']} in {each['project']}{'' if each['sends_content'] else ', sending no content'}"
        for each in saved_connections(state_folder())
        if each["folder"] == link.folder
    ]
    lines += [f"Synced with {place_of(link)}", f"Last complete sync: {synced}"]
    if link.error:
        lines.append(f"The last attempt failed: {link.error}")
    waiting, problems = {edit.to for edit in state.rows(Edit)}, dict(link.problems)
    gone: set[str] = set()
    if not root.is_dir():
        lines.append("The folder is missing.")
    elif link.rules:
        changes = find_changes(root, state)
        gone = set(changes.gone)
        waiting, problems = {*waiting, *changes.edited, *gone}, problems | changes.problems
    for path in sorted(waiting - problems.keys()):
        lines.append(f"Waiting to be sent: {path}{' (deleted)' if path in gone else ''}")
    if events := state.journal.count_events():
        lines.append(f"Session events that are still to be sent: {events:,}")
    lines += _held_files(state)
    lines += [f"Refused: {path}: {why}" for path, why in sorted(problems.items())]
    return [link.folder, *(f"  {line}" for line in lines)]


def _held_files(state: State) -> list[str]:
    return [f"Held for review: {f.path} (proposal {f.proposal})" for f in state.files.values() if f.proposal]
