"""A backend for Anthropic's memory tool, over one store or one task. It needs the `anthropic` extra."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anyio
from anthropic.tools import ToolError
from anthropic.tools.memory import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
from anthropic.types.beta import (
    BetaCacheControlEphemeralParam,
    BetaMemoryTool20250818CreateCommand,
    BetaMemoryTool20250818DeleteCommand,
    BetaMemoryTool20250818InsertCommand,
    BetaMemoryTool20250818RenameCommand,
    BetaMemoryTool20250818StrReplaceCommand,
    BetaMemoryTool20250818ViewCommand,
)

from pastview_client._bridge import awaited
from pastview_client._editor import Editor, NoSingleMatch, Unread, outcome, replacing
from pastview_client._excerpt import (
    MOST_CHARACTERS,
    NOTE_CHARACTERS,
    Excerpt,
    Position,
    excerpt,
    shortened,
    split_lines,
)
from pastview_client._paths import as_folder
from pastview_client.async_client import AsyncMemories, AsyncTask
from pastview_client.errors import NotFound, PastviewError
from pastview_client.memories import Memories
from pastview_client.models import Delete, Listed, Rename

_ROOT = "/memories"
_LEVELS, _LONGEST_QUOTE = 2, 200
_ARGUMENTS: dict[str, dict[str, type]] = {
    "view": {"path": str},
    "create": {"path": str, "file_text": str},
    "str_replace": {"path": str, "old_str": str},
    "insert": {"path": str, "insert_line": int, "insert_text": str},
    "delete": {"path": str},
    "rename": {"old_path": str, "new_path": str},
}
_OPTIONAL_ARGUMENTS = {"view": ["view_range"], "str_replace": ["new_str"]}


class MemoryTool(BetaAbstractMemoryTool):
    """A memory tool whose /memories is the store, or its `folder`. A token with a prefix needs `folder` to be set.

    Errors are worded as Anthropic's documentation of the tool recommends, since the model knows that wording.
    """

    def __init__(
        self, memories: Memories, *, folder: str = "", cache_control: BetaCacheControlEphemeralParam | None = None
    ) -> None:
        if isinstance(memories, AsyncMemories):
            raise TypeError("MemoryTool takes a Client or a Task. For an async one, use AsyncMemoryTool.")
        super().__init__(cache_control=cache_control)
        self._memories, self._editor = memories, Editor(memories)
        self._folder = as_folder(folder)
        self._cut_lines: dict[str, tuple[str, Position]] = {}
        """By path, the text's hash and the position within a long line at which the last view stopped."""

    def call(self, input: object) -> Any:
        with self._checking(input), self._editor.turn:
            return super().call(input)

    @contextmanager
    def _checking(self, input: object) -> Iterator[None]:
        """Check the model's arguments, and turn the client's errors into errors for the model."""
        given = input if isinstance(input, dict) else {}
        _check_arguments(given)
        try:
            yield
        except PastviewError as error:
            paths = [self._path(given[name]) for name in ("path", "old_path", "new_path") if given.get(name)]
            raise ToolError(shortened(f"Error: {self._with_tool_paths(error.detail, paths)}")) from error

    def view(self, command: BetaMemoryTool20250818ViewCommand) -> str:
        path, (first, last) = self._path(command.path), command.view_range or (1, -1)
        start, last_line = Position(max(first, 1)), None if last == -1 else last
        if (inside := self._inside(path)) or path == self._folder:
            return _listing(self._tool_path(path), path, inside, start, last_line)
        with self._missing_as(path, f"The path {command.path} does not exist. Please provide a valid path."):
            memory = self._memories.read_memory(path)
        # The tool has no argument for a column, so a view that starts at a cut line continues from the cut.
        digest, cut = self._cut_lines.pop(path, ("", start))
        if command.view_range and (digest, cut.line) == (memory.sha256, start.line):
            start = cut
        header = f"Here's the content of {self._tool_path(path)} with line numbers:"
        part = excerpt(memory.text, start, last_line, room=_room_after(header), margin=len(f"{len(memory.text):6}\t"))
        self._editor.note_shown(path, memory, part.span)
        if part.rest and part.rest.column > 1:
            self._cut_lines[path] = memory.sha256, part.rest
        numbered = [f"{number:6}\t" + line.rstrip("\r\n") for number, line in enumerate(part.lines, start.line)]
        continued = [f"[Line {start.line} goes on, from its character {start.column}.]"] * (start.column > 1)
        return "\n".join([header, *continued, *numbered, *_truncation_note(part, last_line, "lines")])

    def create(self, command: BetaMemoryTool20250818CreateCommand) -> str:
        try:
            written = self._editor.write(self._below_root(command.path), command.file_text, "Memory tool: create")
        except Unread as error:
            raise ToolError(f"Error: File {command.path} already exists. {error.advice}") from error
        return outcome(written, f"Saved {command.path}.")

    def str_replace(self, command: BetaMemoryTool20250818StrReplaceCommand) -> str:
        path, change = self._below_root(command.path), replacing(command.old_str, command.new_str or "")
        try:
            with self._missing_as(path, f"Error: The path {command.path} does not exist. Please provide a valid path."):
                written = self._editor.edit(path, change, "Memory tool: str_replace")
        except NoSingleMatch as error:
            old, lines = shortened(command.old_str, _LONGEST_QUOTE), ", ".join(map(str, error.lines))
            raise ToolError(
                f"No replacement was performed. Multiple occurrences of old_str `{old}` in lines: {lines}. "
                "Please ensure it is unique"
                if lines
                else f"No replacement was performed, old_str `{old}` did not appear verbatim in {command.path}."
            ) from error
        return outcome(written, f"Saved {command.path}.")

    def insert(self, command: BetaMemoryTool20250818InsertCommand) -> str:
        def insert(text: str) -> str:
            lines, newline = split_lines(text), "\r\n" if "\r\n" in text else "\n"
            if not 0 <= command.insert_line <= len(lines):
                raise ToolError(
                    f"Error: Invalid `insert_line` parameter: {command.insert_line}. "
                    f"It should be within the range of lines of the file: [0, {len(lines)}]. "
                    f"Give a number from 0 to {len(lines)}; the text goes after that line."
                )
            before, after = "".join(lines[: command.insert_line]), "".join(lines[command.insert_line :])
            added = command.insert_text.replace("\r\n", "\n").removesuffix("\n") + "\n"
            return (
                before + newline * (before != "" and not before.endswith("\n")) + added.replace("\n", newline) + after
            )

        path = self._below_root(command.path)
        with self._missing_as(path, f"Error: The path {command.path} does not exist"):
            return outcome(self._editor.edit(path, insert, "Memory tool: insert"), f"Saved {command.path}.")

    def delete(self, command: BetaMemoryTool20250818DeleteCommand) -> str:
        path, message = self._below_root(command.path), "Memory tool: delete"
        if inside := self._inside(path):
            base = self._editor.base_of(inside[0].view_version)
            written = self._memories.batch([Delete(item.path) for item in inside], message=message, src_version=base)
            self._editor.forget(item.path for item in inside)
        elif self._editor.exists(path):
            written = self._editor.delete(path, message)
        else:
            raise ToolError(f"Error: The path {command.path} does not exist")
        return outcome(written, f"Deleted {command.path}.")

    def rename(self, command: BetaMemoryTool20250818RenameCommand) -> str:
        old, new = self._below_root(command.old_path), self._path(command.new_path)
        if not (inside := self._inside(old)) and not self._editor.exists(old):
            raise ToolError(f"Error: The path {command.old_path} does not exist")
        if new == self._folder or self._inside(new) or self._editor.exists(new):
            raise ToolError(f"Error: The destination {command.new_path} already exists")
        if new.startswith(f"{old}/"):
            raise ToolError(f"Error: {command.old_path} can't be moved into itself")
        moves = [Rename(item.path, "/".join([new, *_names_below(old, item)])) for item in inside] or [Rename(old, new)]
        written = self._memories.batch(moves, message="Memory tool: rename")
        self._editor.forget(path for move in moves for path in (move.path, move.to))
        return outcome(written, f"Renamed {command.old_path} to {command.new_path}.")

    def _path(self, given: str) -> str:
        """Convert a path under /memories, as the model gives it, to a path in the store."""
        if not f"{given}/".startswith(f"{_ROOT}/") or ".." in given.split("/"):
            raise ToolError(f"Error: {shortened(given, _LONGEST_QUOTE)} is not under {_ROOT}.")
        return self._folder + given.removeprefix(_ROOT).strip("/")

    def _below_root(self, given: str) -> str:
        if (path := self._path(given)) == self._folder:
            raise ToolError(f"Error: {_ROOT} itself is a folder that can't be written to, deleted or renamed.")
        return path

    def _tool_path(self, path: str) -> str:
        """Convert a path in the store to the path under /memories that the model sees."""
        return f"{_ROOT}/{path.removeprefix(self._folder)}".rstrip("/")

    def _with_tool_paths(self, detail: str, paths: list[str]) -> str:
        """Replace store paths in a server's message with the model's paths.

        This covers `paths`, and what is above or below.
        """
        parts = [path.removeprefix(self._folder).split("/") for path in paths]
        names = {self._folder + "/".join(each[:depth]) for each in parts for depth in range(1, len(each) + 1)}
        # A name with no dot or slash may also be an ordinary word of the message.
        patterns = [
            rf"{re.escape(name)}(?![\w-])"
            if {".", "/"} & set(name)
            else rf"{re.escape(name)}(?=[/'])|^{re.escape(name)} "
            for name in names
            if name != self._folder
        ]
        anywhere = "|".join([*patterns, *([re.escape(self._folder)] if self._folder else [])]) or "(?!)"
        return re.sub(
            rf"(?<![^\s'])(?:{anywhere})", lambda found: f"{_ROOT}/{found[0].removeprefix(self._folder)}", detail
        )

    @contextmanager
    def _missing_as(self, path: str, message: str) -> Iterator[None]:
        """Turn a NotFound for `path` into a ToolError with `message`, adding the server's reason if it has one."""
        try:
            yield
        except NotFound as error:
            if error.code not in ("not_found", "deleted") or path not in error.detail:
                raise
            if not error.detail.startswith("There is no memory"):
                message += f"\n{self._with_tool_paths(error.detail, [path])}"
            raise ToolError(message) from error

    def _inside(self, path: str) -> list[Listed]:
        """Return the memories in the folder `path`, at any depth. The list is empty if `path` is not a folder."""
        return list(self._memories.list_memories(path if path == self._folder else f"{path}/"))


class AsyncMemoryTool(BetaAsyncAbstractMemoryTool):
    """A `MemoryTool` for the SDK's async tool runner, over an `AsyncClient` or an `AsyncTask`."""

    def __init__(
        self, memories: AsyncMemories, *, folder: str = "", cache_control: BetaCacheControlEphemeralParam | None = None
    ) -> None:
        if not isinstance(memories, AsyncMemories):
            raise TypeError("AsyncMemoryTool takes an AsyncClient or an AsyncTask. For others, use MemoryTool.")
        super().__init__(cache_control=cache_control)
        self._sync = MemoryTool(memories._sync, folder=folder)
        self._turn = memories._turn if isinstance(memories, AsyncTask) else anyio.Lock()
        """Serialises a model's parallel calls. They run in one thread, so a thread's lock would admit them all."""

    async def call(self, input: object) -> Any:
        with self._sync._checking(input):
            async with self._turn:
                return await super().call(input)

    view = awaited(MemoryTool.view)
    create = awaited(MemoryTool.create)
    str_replace = awaited(MemoryTool.str_replace)
    insert = awaited(MemoryTool.insert)
    delete = awaited(MemoryTool.delete)
    rename = awaited(MemoryTool.rename)


def _check_arguments(given: dict[str, Any]) -> None:
    """Raise a ToolError unless the model sent a known command with valid arguments. The SDK does not check."""
    command = str(given.get("command"))
    if (needed := _ARGUMENTS.get(command)) is None:
        raise ToolError(f"The command must be one of {', '.join(_ARGUMENTS)}.")
    if lacking := [f"{name} ({kind.__name__})" for name, kind in needed.items() if type(given.get(name)) is not kind]:
        raise ToolError(f"This command needs {' and '.join(lacking)}.")
    known = [*needed, *_OPTIONAL_ARGUMENTS.get(command, [])]
    # A misspelt new_str would otherwise delete the old text.
    if unknown := [name for name, value in given.items() if name not in ("command", *known) and value is not None]:
        raise ToolError(shortened(f"{command} takes {', '.join(known)}, and not {', '.join(unknown)}."))
    span = given.get("view_range")
    if span is not None and not (isinstance(span, list) and list(map(type, span)) == [int, int]):
        raise ToolError("view_range must be two line numbers.")
    if not isinstance(given.get("new_str") or "", str):
        raise ToolError("new_str must be a string.")


def _names_below(folder: str, item: Listed) -> list[str]:
    return item.path.split("/")[len([name for name in folder.split("/") if name]) :]


def _room_after(header: str) -> int:
    return MOST_CHARACTERS - NOTE_CHARACTERS - len(header)


def _truncation_note(part: Excerpt, last_line: int | None, unit: str) -> list[str]:
    if part.rest is None:
        return []
    where = f"inside line {part.rest.line}" if part.rest.column > 1 else f"after {part.rest.line - 1}"
    return [
        f"[Truncated {where} of {part.total_lines} {unit}. "
        f"To read on, view it with view_range [{part.rest.line}, {last_line or -1}].]"
    ]


def _listing(shown: str, path: str, inside: list[Listed], start: Position, last_line: int | None) -> str:
    sizes: Counter[str] = Counter()
    for item in inside:
        names = _names_below(path, item)
        for depth in range(1, min(len(names), _LEVELS) + 1):
            sizes["/".join(names[:depth]) + "/" * (depth < len(names))] += item.size
    header = f"{shown}, {_LEVELS} levels deep, with sizes in bytes. Memories are .md files."
    lines = {name: f"{sizes[name]}\t{shown}/{name}\n" for name in sorted(sizes)}
    # If the listing needs several views, list the upper level first.
    if sum(map(len, lines.values())) > _room_after(header):
        lines = {name: lines[name] for name in sorted(lines, key=lambda name: name.rstrip("/").count("/"))}
    part = excerpt("".join(lines.values()) or "It is empty.", start, last_line, room=_room_after(header))
    entries = [line.removesuffix("\n") for line in part.lines]
    return "\n".join([header, *entries, *_truncation_note(part, last_line, "entries")])
