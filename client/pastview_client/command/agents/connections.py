"""The list of connected projects. Hooks use this module, so it imports only what loads quickly."""

from __future__ import annotations

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    class Connection(TypedDict):
        """One agent program in one project, as `connect` saved it."""

        agent: str
        project: str
        folder: str
        """The agent's memory folder."""
        state_file: str
        settings_file: str
        """The agent's file that has the hooks."""
        loaded: list[str]
        """The memories that the agent loads when a session starts."""
        sends_content: bool
        url: str
        store: str
        token: str
        """Empty if it is the saved login for `url`, which a later login replaces."""
        variables: dict[str, str]
        """The variables by which `connect` found its own files, since an agent may run with others."""
        patience: float
        """The seconds after which a server that has not answered counts as down."""


def connections_file(state_folder: str | os.PathLike[str]) -> str:
    return os.path.join(state_folder, "connections.json")


def saved_connections(state_folder: str | os.PathLike[str]) -> list[Connection]:
    """Return the connections, oldest first."""
    try:
        with open(connections_file(state_folder), "rb") as file:
            return list(json.load(file))
    except FileNotFoundError:
        return []


def find_connection(connections: list[Connection], agent: str, directory: str) -> Connection | None:
    """Return the connection for an agent that was started in `directory`."""
    by_project = {connection["project"]: connection for connection in connections if connection["agent"] == agent}
    return by_project.get(os.path.realpath(directory)) or by_project.get(project_root(directory))


def project_root(directory: str) -> str:
    """Return the main checkout of the git repository around `directory`, or else the directory itself."""
    root = directory = os.path.realpath(directory)
    while not os.path.exists(dot_git := os.path.join(root, ".git")):
        if root == os.path.dirname(root):
            return directory
        root = os.path.dirname(root)
    try:
        # In a linked worktree, .git is a file that leads to the main checkout.
        own = os.path.join(root, _first_line(dot_git).removeprefix("gitdir: "))
        common = os.path.realpath(os.path.join(own, _first_line(os.path.join(own, "commondir"))))
    except OSError:
        return root
    return os.path.dirname(common) if os.path.basename(common) == ".git" else common


def _first_line(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.readline().strip())
