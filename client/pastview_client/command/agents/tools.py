"""Works out from a hook's input what a tool call did. Hooks use this module, so it imports only what loads quickly."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_FILE_WRITERS = ("write", "edit", "multiedit")
_SHELLS = ("bash", "powershell", "exec", "process", "apply_patch")
_READ_ONLY = ("read", "grep", "glob", "webfetch", "websearch", "web_fetch", "web_search")
_MAIN_RESULTS = ("stdout", "stderr", "result", "content", "text", "file")


class ToolUse:
    """One call of a tool, as seen from a memory folder."""

    def __init__(self, payload: dict[str, Any], folder: str) -> None:
        self.id, self.name = str(payload.get("tool_use_id", "")), str(payload.get("tool_name", ""))
        self.failed = payload["hook_event_name"] == "PostToolUseFailure"
        self.by_subagent = bool(payload.get("agent_id"))
        self.seconds: float | None = payload["duration_ms"] / 1000 if "duration_ms" in payload else None
        self._kind, self._response = self.name.lower(), payload.get("error") or payload.get("tool_response")
        self._input = payload.get("tool_input")
        arguments = self._input if isinstance(self._input, dict) else {}
        self._command = arguments.get("command") if self._kind in _SHELLS else None
        is_file_tool = self._kind in (*_FILE_WRITERS, "read")
        self._file = str(arguments.get("file_path") or arguments.get("path") or "") if is_file_tool else ""
        self.path = _path_in(folder, self._file, payload.get("cwd", "")) if self._file else None
        """The path in the memory folder of the file that it reads or writes, if any."""

    @property
    def is_read_only(self) -> bool:
        return self._kind in _READ_ONLY

    @property
    def writes_any_file(self) -> bool:
        return self._kind in _SHELLS or self._kind.startswith("mcp__")

    @property
    def writes_its_file(self) -> bool:
        return self._kind in _FILE_WRITERS and self.path is not None and not self.failed

    @property
    def reads_its_file(self) -> bool:
        return self._kind == "read" and self.path is not None and not self.failed

    def input_text(self) -> str:
        """Return the command, the file's name, or else all the arguments. A written text is left out."""
        return str(self._command or self.path or self._file or "\n".join(_lines(self._input)))

    def result_text(self) -> str:
        """Return the result. That of a write or of reading a memory is left out, since it only repeats a file."""
        if not self.failed and (self._kind in _FILE_WRITERS or self.path is not None):
            return ""
        return "\n".join(_main_lines(self._response))


def _path_in(folder: str, file: str, working_directory: str) -> str | None:
    real = os.path.realpath(os.path.join(working_directory, os.path.expanduser(file)))
    return real[len(folder) + 1 :].replace(os.sep, "/") if real.startswith(folder + os.sep) else None


def _main_lines(value: object) -> Iterator[str]:
    """Yield a result's text without the counts and flags around it. A result of another shape is yielded whole."""
    if isinstance(value, list):
        for item in value:
            yield from _main_lines(item)
    elif isinstance(value, dict) and (keys := [key for key in _MAIN_RESULTS if key in value]):
        yield from _main_lines([value[key] for key in keys])
    else:
        yield from _lines(value)


def _lines(value: object, label: str = "") -> Iterator[str]:
    """Yield a line `name: value` for each value. Unlike JSON, this has no escapes that would hide a secret."""
    if isinstance(value, dict):
        for key, item in value.items():
            if key != "base64":
                yield from _lines(item, f"{key}: ")
    elif isinstance(value, list):
        for item in value:
            yield from _lines(item, label)
    elif value not in (None, ""):
        yield f"{label}{value}"
