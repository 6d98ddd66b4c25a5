"""A backend for Anthropic's memory tool, over one store or one task. It needs the `anthropic` extra."""

import re
from collections import Counter
from typing import Any

from anthropic.tools import ToolError
from anthropic.tools.memory import BetaAbstractMemoryTool
from anthropic.types.beta import (
    BetaCacheControlEphemeralParam,
    BetaMemoryTool20250818CreateCommand,
    BetaMemoryTool20250818DeleteCommand,
    BetaMemoryTool20250818InsertCommand,
    BetaMemoryTool20250818RenameCommand,
    BetaMemoryTool20250818StrReplaceCommand,
    BetaMemoryTool20250818ViewCommand,
)

from pastview_client._editor import Editor, outcome, replacing
from pastview_client.errors import InvalidInput, PastviewError
from pastview_client.memories import Memories
from pastview_client.models import Delete, Listed, Rename

_ROOT = "/memories"
_LEVELS, _MOST_LISTED = 2, 500
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_ARGUMENTS: dict[str, dict[str, type]] = {
    "view": {"path": str},
    "create": {"path": str, "file_text": str},
    "str_replace": {"path": str, "old_str": str},
    "insert": {"path": str, "insert_line": int, "insert_text": str},
    "delete": {"path": str},
    "rename": {"old_path": str, "new_path": str},
}


class MemoryTool(BetaAbstractMemoryTool):
    """The model's /memories is the store, or its `folder`. A token with a prefix needs that folder named."""

    def __init__(
        self, memories: Memories, *, folder: str = "", cache_control: BetaCacheControlEphemeralParam | None = None
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._memories, self._editor = memories, Editor(memories)
        self._folder = f"{folder.strip('/')}/" if folder.strip("/") else ""

    def call(self, input: object) -> Any:
        """The SDK does not check what the model sent."""
        given = input if isinstance(input, dict) else {}
        if (needed := _ARGUMENTS.get(str(given.get("command")))) is None:
            raise ToolError(f"The command must be one of {', '.join(_ARGUMENTS)}.")
        if lacking := [
            f"{name} ({kind.__name__})" for name, kind in needed.items() if not isinstance(given.get(name), kind)
        ]:
            raise ToolError(f"This command needs {' and '.join(lacking)}.")
        span = given.get("view_range")
        if span is not None and not (isinstance(span, list) and list(map(type, span)) == [int, int]):
            raise ToolError("view_range must be two line numbers.")
        if not isinstance(given.get("new_str") or "", str):
            raise ToolError("new_str must be a string.")
        try:
            with self._editor.turn:
                return super().call(input)
        except PastviewError as error:
            raise ToolError(error.detail) from error

    def view(self, command: BetaMemoryTool20250818ViewCommand) -> str:
        path = self._path(command.path)
        if (inside := self._inside(path)) or path == self._folder:
            return self._listing(command.path.rstrip("/"), path, inside)
        lines = [line.rstrip("\r\n") for line in _LINE.findall(self._editor.read(path).text)]
        first, last = command.view_range or (1, -1)
        numbered = list(enumerate(lines, 1))[max(first, 1) - 1 : None if last == -1 else last]
        return "\n".join([f"{command.path}, with line numbers:", *(f"{n:6}\t{line}" for n, line in numbered)])

    def create(self, command: BetaMemoryTool20250818CreateCommand) -> str:
        written = self._editor.write(self._path(command.path), command.file_text, "Memory tool: create")
        return outcome(written, f"Saved {command.path}.")

    def str_replace(self, command: BetaMemoryTool20250818StrReplaceCommand) -> str:
        change = replacing(command.old_str, command.new_str or "")
        return outcome(
            self._editor.edit(self._path(command.path), change, "Memory tool: str_replace"), f"Saved {command.path}."
        )

    def insert(self, command: BetaMemoryTool20250818InsertCommand) -> str:
        def insert(text: str) -> str:
            lines, newline = _LINE.findall(text), "\r\n" if "\r\n" in text else "\n"
            if not 0 <= command.insert_line <= len(lines):
                raise InvalidInput(f"insert_line must be from 0 to {len(lines)}.")
            before, after = "".join(lines[: command.insert_line]), "".join(lines[command.insert_line :])
            added = command.insert_text.replace("\r\n", "\n").removesuffix("\n") + "\n"
            return (
                before + newline * (before != "" and not before.endswith("\n")) + added.replace("\n", newline) + after
            )

        return outcome(
            self._editor.edit(self._path(command.path), insert, "Memory tool: insert"), f"Saved {command.path}."
        )

    def delete(self, command: BetaMemoryTool20250818DeleteCommand) -> str:
        path, message = self._below_root(command.path), "Memory tool: delete"
        if inside := self._inside(path):
            base = self._editor.base_of(inside[0].view_version)
            written = self._memories.batch([Delete(item.path) for item in inside], message=message, src_version=base)
            self._editor.forget(item.path for item in inside)
        else:
            written = self._editor.delete(path, message)
        return outcome(written, f"Deleted {command.path}.")

    def rename(self, command: BetaMemoryTool20250818RenameCommand) -> str:
        old, new = self._below_root(command.old_path), self._below_root(command.new_path)
        moves = [Rename(item.path, new + item.path.removeprefix(old)) for item in self._inside(old)] or [
            Rename(old, new)
        ]
        written = self._memories.batch(moves, message="Memory tool: rename")
        self._editor.forget(path for move in moves for path in (move.path, move.to))
        return outcome(written, f"Renamed {command.old_path} to {command.new_path}.")

    def _path(self, given: str) -> str:
        if not f"{given}/".startswith(f"{_ROOT}/") or ".." in given.split("/"):
            raise InvalidInput(f"{given} is not under {_ROOT}.")
        return self._folder + given.removeprefix(_ROOT).strip("/")

    def _below_root(self, given: str) -> str:
        if (path := self._path(given)) == self._folder:
            raise InvalidInput(f"{_ROOT} itself can't be deleted or renamed.")
        return path

    def _inside(self, path: str) -> list[Listed]:
        """Nothing, unless it is a folder."""
        return list(self._memories.list_memories(path if path == self._folder else f"{path}/"))

    def _listing(self, shown: str, path: str, inside: list[Listed]) -> str:
        sizes: Counter[str] = Counter()
        for item in inside:
            names = item.path.removeprefix(path).lstrip("/").split("/")
            for depth in range(1, min(len(names), _LEVELS) + 1):
                sizes["/".join(names[:depth]) + "/" * (depth < len(names))] += item.size
        # If they are too many, the upper level goes first.
        kept = sorted(sorted(sizes, key=lambda name: name.rstrip("/").count("/"))[:_MOST_LISTED])
        lines = [f"{shown}, {_LEVELS} levels deep, with sizes in bytes. Memories are .md files."]
        lines += [f"{sizes[name]}\t{shown}/{name}" for name in kept] or ["It is empty."]
        return "\n".join(lines + [f"And {len(sizes) - len(kept):,} more."] * (len(sizes) > len(kept)))
