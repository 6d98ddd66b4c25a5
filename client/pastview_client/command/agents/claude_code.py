"""Finds Claude Code's memory folder, and adds the hooks to the person's own settings."""

import json
import os
import re
import shlex
import struct
from pathlib import Path
from typing import Any

from pastview_client.command.agents.connections import project_root
from pastview_client.command.agents.projects import project_name
from pastview_client.command.agents.spawning import WAIT_SECONDS
from pastview_client.command.settings import replace_file
from pastview_client.errors import InvalidInput

_EVENTS = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop", "SessionEnd"]
_OWN_COMMAND = re.compile(r"pastview-client(\.exe)?'? hook claude-code ", re.IGNORECASE)
_LONGEST_KEY = 200


class ClaudeCode:
    name = "Claude Code"
    hooks_apply = "from the next session on"

    def __init__(self) -> None:
        self.loaded = ["MEMORY.md"]
        self._home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser().absolute()

    def project(self, directory: Path) -> Path:
        return Path(project_root(str(directory)))

    def memory_folder(self, project: Path) -> Path:
        files = [project / ".claude/settings.local.json", project / ".claude/settings.json", self.settings_file()]
        chosen = next(filter(None, (_read(file).get("autoMemoryDirectory") for file in files)), "")
        folder = Path(str(chosen)).expanduser()
        return folder if folder.is_absolute() else self._home / "projects" / _key_of(str(project)) / "memory"

    def default_prefix(self, project: Path) -> str:
        return f"projects/{project_name(project)}/"

    def settings_file(self) -> Path:
        return self._home / "settings.json"

    def check_settings(self) -> None:
        _read(self.settings_file())

    def install(self, settings_file: Path, command: list[str]) -> None:
        settings = _without_own_hooks(_read(settings_file))
        hook = {"type": "command", "command": shlex.join(command), "timeout": WAIT_SECONDS + 10}
        for event in _EVENTS:
            settings.setdefault("hooks", {}).setdefault(event, []).append({"hooks": [hook]})
        _write(settings_file, settings)

    def uninstall(self, settings_file: Path) -> None:
        if (remaining := _without_own_hooks(_read(settings_file))) != _read(settings_file):
            _write(settings_file, remaining)


def _key_of(project: str) -> str:
    """Return the name of Claude Code's folder for a project. It counts in UTF-16, and hashes as Java does."""
    units = [unit for (unit,) in struct.iter_unpack("<H", project.encode("utf-16-le", "surrogatepass"))]
    key = re.sub("[^A-Za-z0-9]", "-", "".join(map(chr, units)))
    if len(key) <= _LONGEST_KEY:
        return key
    number, digits = 0, ""
    for unit in units:
        number = (number * 31 + unit) % 2**32
    number = min(number, 2**32 - number)
    while number:
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{key[:_LONGEST_KEY]}-{digits or 0}"


def _read(file: Path) -> dict[str, Any]:
    try:
        settings = json.loads(file.read_bytes().strip() or b"{}")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except ValueError as error:
        raise InvalidInput(f"{file} is not valid JSON ({error}). Correct it, and run this again.") from None
    if not _has_expected_shape(settings):
        raise InvalidInput(f"{file} does not have the shape of Claude Code's settings. Correct it, and run this again.")
    return dict(settings)


def _has_expected_shape(settings: Any) -> bool:
    try:
        events = settings.get("hooks", {}).values()
        hooks = [hook for groups in events for group in groups for hook in group.get("hooks", [])]
    except (AttributeError, TypeError):
        return False
    return all(isinstance(groups, list) for groups in events) and all(isinstance(hook, dict) for hook in hooks)


def _without_own_hooks(settings: dict[str, Any]) -> dict[str, Any]:
    """Remove Pastview's hooks from the settings, together with any entry that had nothing else."""
    for event, groups in list(settings.get("hooks", {}).items()):
        for group in list(groups):
            for hook in [hook for hook in group.get("hooks", []) if _OWN_COMMAND.search(str(hook.get("command")))]:
                group["hooks"].remove(hook)
                if not group["hooks"]:
                    groups.remove(group)
                if not groups:
                    del settings["hooks"][event]
                if not settings["hooks"]:
                    del settings["hooks"]
    return settings


def _write(file: Path, settings: dict[str, Any]) -> None:
    replace_file(file, json.dumps(settings, indent=2, ensure_ascii=False) + "\n")
