"""Finds the folders in which well-known agents keep their memory. It reads their settings, and writes nothing."""

import json
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import json5

from memory.disk.directory import Directory
from memory.disk.walk import walk
from memory.text.paths import DEFAULT_EXCLUDES, DEFAULT_PATTERNS, PathSelection

logger = logging.getLogger(__name__)

_PROJECT_DEPTH, _INCLUDE_DEPTH = 3, 10


class MemoryFolder(NamedTuple):
    agent: str
    folder: Path
    files: int


def discover(home: Path, projects: Sequence[Path]) -> list[MemoryFolder]:
    """Return the agents' memory folders: in `home`, where their settings point, and near the top of `projects`."""
    searched = list(dict.fromkeys(folder for project in projects for folder in _folders_in(project, _PROJECT_DEPTH)))
    places = {
        "Claude Code": _claude_code(home, searched),
        "OpenClaw": _openclaw(_path_from_environment("OPENCLAW_HOME", home) or home),
        "Letta": _letta(home),
        "OpenViking": _openviking(home, searched),
        "Cline": (project / "memory-bank" for project in searched),
    }
    by_path: dict[Path, MemoryFolder] = {}
    for agent, folders in places.items():
        for folder in sorted({folder.resolve() for folder in folders if os.path.isdir(folder)} - by_path.keys()):
            directory = Directory(folder, PathSelection(DEFAULT_PATTERNS, DEFAULT_EXCLUDES), skip_repositories=True)
            by_path[folder] = MemoryFolder(agent, folder, len(walk(directory).stamps))
    return list(by_path.values())


def _claude_code(home: Path, projects: list[Path]) -> Iterator[Path]:
    moved = _path_from_environment("CLAUDE_CONFIG_DIR", home)
    own = moved or home / ".claude"
    yield from _matching(own, "projects/*/memory")
    # Claude Code lists the projects that it was run in, and those can be anywhere.
    known = map(Path, _section(_read_settings((moved or home) / ".claude.json"), "projects"))
    for folder in dict.fromkeys([own, *(project / ".claude" for project in [*projects, *known])]):
        yield from _matching(folder, "agent-memory/*", "agent-memory-local/*")
        for name in ("settings.json", "settings.local.json"):
            yield from _paths_in_setting(_read_settings(folder / name).get("autoMemoryDirectory"), home)


def _openclaw(home: Path) -> Iterator[Path]:
    states = [*filter(None, [_path_from_environment("OPENCLAW_STATE_DIR", home)]), *_matching(home, ".openclaw*")]
    for state in states:
        yield from _matching(state, "workspace*")
    for file in filter(
        None, [_path_from_environment("OPENCLAW_CONFIG_PATH", home), *(state / "openclaw.json" for state in states)]
    ):
        agents = _section(_with_includes(_read_settings(file, json5.loads), file.parent, _INCLUDE_DEPTH), "agents")
        starts = [home, file.parent]
        shared = _paths_in_setting(_section(agents, "defaults").get("workspace"), home, starts)
        yield from shared
        for name, entry in _openclaw_agents(agents):
            yield from _paths_in_setting(entry.get("workspace"), home, starts) or [root / name for root in shared]
    yield from filter(None, [_path_from_environment("OPENCLAW_WORKSPACE_DIR", home)])


def _openclaw_agents(agents: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Return each agent's id and settings. Earlier versions of OpenClaw have a `list` in place of `entries`."""
    entries, listed = _section(agents, "entries"), agents.get("list")
    earlier = [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
    return [*((name, _section(entries, name)) for name in entries), *((str(e.get("id")), e) for e in earlier)]


def _with_includes(value: Any, folder: Path, depth: int) -> Any:
    """Return OpenClaw's settings with the files that `$include` names merged in."""
    if isinstance(value, list):
        return [_with_includes(item, folder, depth) for item in value]
    if not isinstance(value, dict):
        return value
    merged: Any = {}
    names = value.get("$include", []) if depth else []
    for name in names if isinstance(names, list) else [names]:
        file = folder / str(name)
        merged = _merged(merged, _with_includes(_read_settings(file, json5.loads), file.parent, depth - 1))
    return _merged(merged, {key: _with_includes(item, folder, depth) for key, item in value.items()})


def _merged(earlier: Any, later: Any) -> Any:
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {key: _merged(earlier.get(key), item) for key, item in later.items()}
    return earlier + later if isinstance(earlier, list) and isinstance(later, list) else later


def _letta(home: Path) -> Iterator[Path]:
    yield from _matching(home, ".letta/agents/*/memory", ".letta/lc-local-backend/memfs/*/memory")
    if moved := _path_from_environment("LETTA_LOCAL_BACKEND_DIR", home):
        yield from _matching(moved, "memfs/*/memory")


def _openviking(home: Path, projects: list[Path]) -> Iterator[Path]:
    own = home / ".openviking"
    workspaces = [own / "data"]
    for file in filter(None, [_path_from_environment("OPENVIKING_CONFIG_FILE", home), own / "ov.conf"]):
        # A relative workspace depends on where its server was started, which can only be guessed.
        workspace = _section(_read_settings(file), "storage").get("workspace", "./data")
        workspaces += _paths_in_setting(workspace, home, [file.parent, home, *projects])
    for workspace in dict.fromkeys(workspaces):
        owners = ("user/*", "user/*/peers/*", "agent/*")
        yield from _matching(workspace / "viking", *(f"*/{owner}/memories" for owner in owners))


def _folders_in(folder: Path, depth: int) -> Iterator[Path]:
    yield folder
    with suppress(OSError):
        for entry in list(os.scandir(folder)) if depth else []:
            if entry.is_dir(follow_symlinks=False) and entry.name[0] != "." and entry.name not in DEFAULT_EXCLUDES:
                yield from _folders_in(Path(entry.path), depth - 1)


def _matching(folder: Path, *patterns: str) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)] if os.path.isdir(folder) else []


def _path_from_environment(name: str, home: Path) -> Path | None:
    return next(iter(_paths_in_setting(os.environ.get(name), home, [Path()])), None)


def _paths_in_setting(setting: Any, home: Path, starts: Sequence[Path] = ()) -> list[Path]:
    """Return the paths that a setting may mean, after expanding `~` and variables. A relative one is under `starts`."""
    if not isinstance(setting, str) or not setting.strip():
        return []
    path = Path(os.path.expandvars(setting.strip()))
    if path.parts[:1] == ("~",):
        return [home.joinpath(*path.parts[1:])]
    return [path] if path.is_absolute() else [start / path for start in starts]


def _read_settings(file: Path, parse: Callable[[str], Any] = json.loads) -> dict[str, Any]:
    """Return the JSON object in a settings file, or an empty one if the file is missing or can't be parsed."""
    if not os.path.isfile(file):
        return {}
    try:
        value = parse(file.read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        logger.warning("%s can't be read (%s), so a folder that it names is not listed.", file, error)
        return {}
    return value if isinstance(value, dict) else {}


def _section(settings: dict[str, Any], key: str) -> dict[str, Any]:
    value = settings.get(key)
    return value if isinstance(value, dict) else {}
