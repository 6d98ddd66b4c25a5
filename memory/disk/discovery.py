"""Where well-known agents keep their memory. Nothing here writes, or reads a memory."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from memory.disk.directory import Directory
from memory.disk.walk import walk
from memory.text.paths import DEFAULT_EXCLUDES, DEFAULT_PATTERNS, Selection

logger = logging.getLogger(__name__)

_PROJECT_DEPTH = 3


class Found(NamedTuple):
    agent: str
    folder: Path
    files: int


def discover(home: Path, projects: Sequence[Path]) -> list[Found]:
    """Cline keeps its memory in each project, so `projects` are searched for that."""
    places = {
        "Claude Code": _claude_code(home),
        "OpenClaw": _openclaw(home),
        "Letta": home.glob(".letta/agents/*/memory"),
        "OpenViking": _openviking(home),
        "Cline": (bank for project in projects for bank in _memory_banks(project, _PROJECT_DEPTH)),
    }
    found: dict[Path, Found] = {}
    for agent, folders in places.items():
        for folder in sorted(folder.resolve() for folder in folders if os.path.isdir(folder)):
            directory = Directory(folder, Selection(DEFAULT_PATTERNS, DEFAULT_EXCLUDES), skip_repositories=True)
            found.setdefault(folder, Found(agent, folder, len(walk(directory).stamps)))
    return list(found.values())


def _claude_code(home: Path) -> Iterator[Path]:
    base = _variable("CLAUDE_CONFIG_DIR") or home / ".claude"
    yield from base.glob("projects/*/memory")
    yield from _configured(base / "settings.json", "autoMemoryDirectory")


def _openclaw(home: Path) -> Iterator[Path]:
    for state in filter(None, [_variable("OPENCLAW_STATE_DIR"), *home.glob(".openclaw*")]):
        yield from state.glob("workspace*")
        yield from _configured(state / "openclaw.json", "agents", "defaults", "workspace")
    yield from filter(None, [_variable("OPENCLAW_WORKSPACE_DIR")])


def _openviking(home: Path) -> Iterator[Path]:
    base = home / ".openviking"
    for workspace in [base / "data", *_configured(base / "ov.conf", "storage", "workspace")]:
        for pattern in ("viking/*/user/*/memories", "viking/*/agent/*/memories"):
            yield from workspace.glob(pattern)


def _memory_banks(folder: Path, depth: int) -> Iterator[Path]:
    yield folder / "memory-bank"
    with suppress(OSError):
        for entry in list(os.scandir(folder)) if depth else []:
            if entry.is_dir(follow_symlinks=False) and entry.name[0] != "." and entry.name not in DEFAULT_EXCLUDES:
                yield from _memory_banks(Path(entry.path), depth - 1)


def _variable(name: str) -> Path | None:
    return Path(os.path.expanduser(os.environ[name])) if os.environ.get(name) else None


def _configured(file: Path, *keys: str) -> Iterator[Path]:
    """The folder that an agent's JSON settings name, if they can be read and do."""
    with suppress(OSError, LookupError, TypeError):
        try:
            value = json.loads(file.read_bytes())
        except ValueError as error:
            logger.warning("%s is not plain JSON (%s), so a folder that it names is not listed.", file, error)
            return
        for key in keys:
            value = value[key]
        if os.path.isabs(folder := os.path.expanduser(value)):
            yield Path(folder)
