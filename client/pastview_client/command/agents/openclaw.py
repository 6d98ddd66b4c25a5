"""Finds OpenClaw's workspaces, and installs the plugin that runs the hooks."""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from importlib import resources
from pathlib import Path
from typing import Any

from pastview_client.command.agents.json5 import Document
from pastview_client.command.agents.projects import folder_name
from pastview_client.command.settings import replace_file
from pastview_client.errors import InvalidInput

_ID, _PLUGIN_FOLDER, _INCLUDE = "pastview", "pastview-plugin", "$include"
_ALLOW, _PATHS, _ENTRY = ["plugins", "allow"], ["plugins", "load", "paths"], ["plugins", "entries", _ID]
_DEEPEST_INCLUDE = 10


class OpenClaw:
    """A project is the workspace of one of OpenClaw's agents, which is also that agent's memory folder."""

    name = "OpenClaw"
    hooks_apply = "once OpenClaw starts again. Restart its gateway if that is running"

    def __init__(self) -> None:
        self.loaded = ["AGENTS.md", "SOUL.md", "IDENTITY.md", "USER.md", "MEMORY.md"]
        self._home = Path(_variable("HOME") or "~").expanduser().absolute()
        self._state = self._path(_variable("STATE_DIR") or "~/.openclaw")

    def project(self, directory: Path) -> Path:
        workspaces, directory = list(self._workspaces()), directory.resolve()
        if around := [folder for folder in (directory, *directory.parents) if folder in workspaces]:
            return around[0]
        return workspaces[0] if len(workspaces) == 1 else directory

    def memory_folder(self, project: Path) -> Path:
        if project not in (workspaces := self._workspaces()):
            choices = ", ".join(map(str, workspaces))
            raise InvalidInput(f"OpenClaw has several agents. Run this in the workspace of one of them: {choices}")
        return project

    def default_prefix(self, project: Path) -> str:
        return f"openclaw/{folder_name(self._workspaces()[project])}/"

    def settings_file(self) -> Path:
        return self._path(_variable("CONFIG_PATH") or str(self._state / "openclaw.json"))

    def check_settings(self) -> None:
        file = self.settings_file()
        settings = _merged(file)
        if _get(settings, ["plugins", "enabled"]) is False:
            raise InvalidInput(f"Plugins are turned off in {file}. Remove plugins.enabled, and run this again.")
        if _ID in _typed(settings, ["plugins", "deny"], list, file):
            raise InvalidInput(f"{file} has {_ID} in plugins.deny. Remove it there, and run this again.")
        for keys, kind in ((_ALLOW, list), (_PATHS, list), ([*_ENTRY, "hooks"], dict)):
            _typed(settings, keys, kind, file)

    def install(self, settings_file: Path, command: list[str]) -> None:
        # It is beside the settings, since OpenClaw refuses to start if a plugin's folder is missing.
        folder = settings_file.parent / _PLUGIN_FOLDER
        for source in (resources.files(__package__) / "openclaw_plugin").iterdir():
            replace_file(folder / source.name, source.read_text(encoding="utf-8"))
        replace_file(folder / "command.js", f"export default {json.dumps(command)};\n")
        _edit(settings_file, _PATHS, Document.add_item, str(folder))
        _edit(settings_file, [*_ENTRY, "enabled"], Document.put, True)
        _edit(settings_file, [*_ENTRY, "hooks", "allowConversationAccess"], Document.put, True)
        # A missing or empty list allows every plugin.
        if _get(_merged(settings_file), _ALLOW):
            _edit(settings_file, _ALLOW, Document.add_item, _ID)

    def uninstall(self, settings_file: Path) -> None:
        folder = settings_file.parent / _PLUGIN_FOLDER
        # Emptying the list would allow every plugin.
        if _get(_merged(settings_file), _ALLOW) != [_ID]:
            _edit(settings_file, _ALLOW, Document.remove_item, _ID)
        _edit(settings_file, _ENTRY, Document.remove)
        _edit(settings_file, _PATHS, Document.remove_item, str(folder))
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)

    def _workspaces(self) -> dict[Path, str]:
        """Return a dict from each workspace to the id of the first agent that uses it."""
        file = self.settings_file()
        settings = _merged(file)
        listed = {str(_get(agent, ["id"])): agent for agent in _typed(settings, ["agents", "list"], list, file)}
        agents = _typed(settings, ["agents", "entries"], dict, file) or listed or {"main": {}}
        base = _typed(settings, ["agents", "defaults", "workspace"], str, file).strip()
        workspaces: dict[Path, str] = {}
        for name, agent in agents.items():
            if own := _typed(agent, ["workspace"], str, file).strip():
                folder = self._path(own)
            elif len(agents) == 1 or _get(agent, ["default"]):
                folder = self._path(base or _variable("WORKSPACE_DIR") or self._default_workspace())
            else:
                folder = self._path(base) / name.lower() if base else self._state / f"workspace-{name.lower()}"
            workspaces.setdefault(folder.resolve(), name.lower())
        return workspaces

    def _default_workspace(self) -> str:
        if _variable("STATE_DIR") or _variable("PROFILE") in ("", "default"):
            return str(self._state / "workspace")
        return f"~/.openclaw-{_variable('PROFILE')}/workspace"

    def _path(self, text: str) -> Path:
        path = Path(os.path.expandvars(text))
        if "${" in str(path):
            raise InvalidInput(f"OpenClaw's path {text} has a variable that is not set. Set it, and run this again.")
        return self._home.joinpath(*path.parts[1:]) if path.parts[:1] == ("~",) else path.absolute()


def _variable(name: str) -> str:
    return os.environ.get(f"OPENCLAW_{name}", "").strip()


def _get(settings: Any, keys: list[str]) -> Any:
    return reduce(lambda value, key: value.get(key) if isinstance(value, dict) else None, keys, settings)


def _typed(settings: Any, keys: list[str], kind: type, file: Path) -> Any:
    """Return a setting of the given type, or else the type's empty value if it is not set."""
    for depth, key in enumerate(keys):
        if not isinstance(settings, dict):
            break
        if key not in settings:
            return kind()
        settings = settings[key]
        if depth == len(keys) - 1 and isinstance(settings, kind):
            return settings
    raise InvalidInput(f"{'.'.join(keys)} in {file} is not as OpenClaw expects it. Correct it, and run this again.")


def _read(file: Path) -> Document:
    try:
        text = file.read_bytes().decode()
        return Document(text if text.strip() else "{}\n")
    except FileNotFoundError:
        return Document("{}\n")
    except ValueError as error:
        raise InvalidInput(f"{file} can't be read ({error}). Correct it, and run this again.") from None


def _merged(file: Path, depth: int = 0) -> Any:
    """Return a file's settings, together with those of the files that it includes."""
    if depth > _DEEPEST_INCLUDE:
        raise InvalidInput(f"{file} includes itself, or is included too deeply. Correct it, and run this again.")

    def expand(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        names = value[_INCLUDE] if isinstance(value.get(_INCLUDE), list) else filter(None, [value.get(_INCLUDE)])
        parts = [_merged(file.parent / str(name), depth + 1) for name in names]
        own = {key: expand(item) for key, item in value.items() if key != _INCLUDE}
        return reduce(_merge, [*parts, own] if own or not parts else parts)

    return expand(_read(file).get([]))


def _merge(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: _merge(first.get(key), value) for key, value in second.items()}
    return first + second if isinstance(first, list) and isinstance(second, list) else second


def _edit(file: Path, keys: list[str], change: Callable[..., None], *arguments: object) -> None:
    """Apply a method of `Document` to a setting. A section that only includes another file is edited in that file."""
    document = _read(file)
    for depth in range(len(keys) + 1):
        section = document.get(keys[:depth])
        if isinstance(section, dict) and list(section) == [_INCLUDE] and isinstance(section[_INCLUDE], str):
            _edit(file.parent / section[_INCLUDE], keys[depth:], change, *arguments)
            return
    before = document.text
    change(document, keys, *arguments)
    if document.text != before:
        replace_file(file, document.text)
