"""A deepagents backend over one store or one task. It needs the `deepagents` extra."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice

import httpx2
from deepagents.backends import StateBackend
from deepagents.backends.protocol import (
    FILE_NOT_FOUND,
    INVALID_PATH,
    IS_DIRECTORY,
    PERMISSION_DENIED,
    DeleteResult,
    EditResult,
    FileData,
    FileDownloadResponse,
    FileInfo,
    FileUploadResponse,
    GlobResult,
    GrepMatch,
    GrepResult,
    LsResult,
    ReadResult,
    WriteResult,
)
from deepagents.backends.utils import (
    TOOL_RESULT_TOKEN_LIMIT,
    compile_grep_include_glob,
    perform_string_replacement,
    slice_read_response,
    validate_path,
)
from langgraph.config import get_config

from pastview_client._editor import Editor, Unread, outcome
from pastview_client._frameworks import blocking, is_saved
from pastview_client._paths import as_folder, composed
from pastview_client.async_client import AsyncMemories
from pastview_client.errors import Forbidden, InvalidInput, NotFound, PastviewError
from pastview_client.memories import Memories
from pastview_client.models import Delete, Listed, Memory, Written

__all__ = ["PastviewBackend"]

_WORKING_FILE = re.compile(r"/(?:large_tool_results|conversation_history)(?:/|\Z)")
_ABOUT_A_PATH = re.compile(r"\AThe path |can't be a memory")
_MOST_CONVERSATIONS = 1000
# deepagents cuts a longer read before the model sees it. It counts four characters a token, and adds a header.
_LONGEST_SHOWN = TOOL_RESULT_TOKEN_LIMIT * 4 - 1000
# deepagents raises ValueError for a bad path or glob, and RuntimeError for a working file outside a run.
_FAILURES = (PastviewError, ValueError, RuntimeError, httpx2.InvalidURL)


class _NotReplaced(ValueError):
    """An edit does not apply. The message is that of deepagents."""


class PastviewBackend(StateBackend):
    """A deepagents backend whose `/` is the store, or its `folder`.

    deepagents' own working files are not memories, and stay in the agent's state. It is a `StateBackend` because
    deepagents gives no other backend a place there. Its async methods are inherited, and use a thread.
    """

    def __init__(self, memories: Memories | AsyncMemories, *, folder: str = "") -> None:
        super().__init__()
        self._memories, self._folder = blocking(memories), as_folder(folder)
        self._editors: dict[tuple[str, str] | None, Editor] = {}
        """What each conversation has read, with the most recent last."""
        self._lock = threading.Lock()

    def ls(self, path: str) -> LsResult:
        try:
            if _is_working_file(path):
                return super().ls(path)
            folder, entries = _normalised(path).rstrip("/"), {}
            for name, item in self._inside(path):
                first, slash, _ = name.partition("/")
                entries[first + slash] = _info(f"{folder}/{first}{slash}", None if slash else item)
            return LsResult(entries=[entries[name] for name in sorted(entries)])
        except _FAILURES as error:
            return LsResult(error=self._explain(error))

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        try:
            if _is_working_file(file_path):
                return super().read(file_path, offset, limit)
            with self._editor() as editor:
                memory = self._memories.read_memory(path := self._file(file_path))
                result = slice_read_response(_file_data(memory), offset, limit)
                if (span := _span_of(result, memory.text)) is not None:
                    editor.note_shown(path, memory, span)
            return result
        except _FAILURES as error:
            return ReadResult(error=self._explain(error, file_path))

    def write(self, file_path: str, content: str) -> WriteResult:
        """Create a file, or replace one that the conversation has read in full."""
        try:
            if _is_working_file(file_path):
                return super().write(file_path, content)
            self._write(self._file(file_path), content, "deepagents: write")
            return WriteResult(path=file_path)
        except _FAILURES as error:
            return WriteResult(error=f"Error: {self._explain(error, file_path)}")

    def edit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> EditResult:
        occurrences = 0

        def replace(text: str) -> str:
            nonlocal occurrences
            result = perform_string_replacement(text, *_with_line_ends_of(text, old_string, new_string), replace_all)
            if isinstance(result, str):
                raise _NotReplaced(result)
            changed, occurrences = result
            return changed

        try:
            if _is_working_file(file_path):
                return super().edit(file_path, old_string, new_string, replace_all)
            with self._editor() as editor:
                _require_saved(editor.edit(self._file(file_path), replace, "deepagents: edit"))
            return EditResult(path=file_path, occurrences=occurrences)
        except _NotReplaced as error:
            return EditResult(error=str(error))
        except _FAILURES as error:
            return EditResult(error=f"Error: {self._explain(error, file_path)}")

    def delete(self, file_path: str) -> DeleteResult:
        try:
            if _is_working_file(file_path):
                return super().delete(file_path)
            path, message = self._file(file_path), "deepagents: delete"
            with self._editor() as editor:
                if editor.exists(path):
                    _require_saved(editor.delete(path, message))
                elif inside := [item for _, item in self._inside(file_path)]:
                    paths, base = [item.path for item in inside], editor.base_of(inside[0].view_version)
                    editor.forget(paths)
                    _require_saved(self._memories.batch(map(Delete, paths), message=message, src_version=base))
                else:
                    return DeleteResult(error=f"Error: File '{file_path}' not found")
            return DeleteResult(path=file_path)
        except _FAILURES as error:
            return DeleteResult(error=f"Error: {self._explain(error, file_path)}")

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        try:
            if _is_working_file(path):
                return super().glob(pattern, path)
            prefix, is_searched = self._searched(path, pattern)
            files = ((self._shown_path(item.path), item) for item in self._memories.list_memories(prefix))
            return GlobResult(matches=[_info(shown, item) for shown, item in files if is_searched(shown)])
        except _FAILURES as error:
            return GlobResult(error=self._explain(error))

    def grep(
        self, pattern: str, path: str | None = None, glob: str | None = None, *, max_count: int | None = None
    ) -> GrepResult:
        try:
            if _is_working_file(path):
                return super().grep(pattern, path, glob, max_count=max_count)
            prefix, is_searched = self._searched(path, glob or None)
            lines = () if "\n" in pattern else self._memories.grep(pattern, prefix=prefix)
            shown = (GrepMatch(path=self._shown_path(line.path), line=line.line, text=line.text) for line in lines)
            wanted = (match for match in shown if is_searched(match["path"]))
            matches = list(islice(wanted, None if max_count is None else max(max_count, 0)))
            return GrepResult(matches=matches, truncated=next(wanted, None) is not None)
        except _FAILURES as error:
            return GrepResult(error=self._explain(error))

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        """Write each file as `write` does, in a batch of its own, so that one refusal does not stop the others."""
        return [self._upload(file_path, content) for file_path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        """Return whole files. It counts as reading them, unless deepagents then hides a part from the model."""
        return [self._download(file_path) for file_path in paths]

    def _upload(self, file_path: str, content: bytes) -> FileUploadResponse:
        try:
            if _is_working_file(file_path):
                return super().upload_files([(file_path, content)])[0]
            self._write(self._file(file_path), content.decode(), "deepagents: upload")
            return FileUploadResponse(file_path)
        except UnicodeDecodeError:
            return FileUploadResponse(file_path, "A memory must be UTF-8 text, so a binary file can't be saved.")
        except _FAILURES as error:
            return FileUploadResponse(file_path, self._code(error, file_path))

    def _download(self, file_path: str) -> FileDownloadResponse:
        try:
            if _is_working_file(file_path):
                return super().download_files([file_path])[0]
            with self._editor() as editor:
                memory = self._memories.read_memory(path := self._file(file_path))
                if _conversation() is None or _is_prompted_whole(memory):
                    editor.note_shown(path, memory, range(len(memory.text)))
            return FileDownloadResponse(file_path, memory.text.encode())
        except _FAILURES as error:
            return FileDownloadResponse(file_path, error=self._code(error, file_path))

    def _write(self, path: str, text: str, message: str) -> None:
        with self._editor() as editor:
            try:
                _require_saved(editor.write(path, text, message))
            except Unread:
                # Sending the text that is already there loses nothing.
                if not editor.has_text(path, text):
                    raise

    @contextmanager
    def _editor(self) -> Iterator[Editor]:
        """Lock and yield the current conversation's editor. A read in one must not let another replace a file."""
        conversation = _conversation()
        with self._lock:
            known = self._editors.pop(conversation, None)
            editor = self._editors[conversation] = known or Editor(self._memories)
            if len(self._editors) > _MOST_CONVERSATIONS:
                del self._editors[next(iter(self._editors))]
        with editor.turn:
            yield editor

    def _file(self, given: str) -> str:
        """Convert a path as the model gives it to a path in the store."""
        if not (name := _normalised(given).removeprefix("/")):
            raise ValueError("The root folder can't be read as a file, written to or deleted.")
        return self._folder + name

    def _shown_path(self, path: str) -> str:
        return "/" + path.split("/", self._folder.count("/"))[-1]

    def _inside(self, given: str) -> Iterator[tuple[str, Listed]]:
        """Yield the memories in a folder, at any depth, each with its path from that folder."""
        prefix = self._folder + as_folder(_normalised(given))
        for item in self._memories.list_memories(prefix):
            if not _WORKING_FILE.match(self._shown_path(item.path)):
                yield item.path.split("/", prefix.count("/"))[-1], item

    def _searched(self, given: str | None, glob: str | None) -> tuple[str, Callable[[str], bool]]:
        """Return the prefix of a file or a folder to search, and a test for the paths that the search covers."""
        matches_glob = None if glob is None else compile_grep_include_glob(composed(glob))
        root = _normalised(given)
        is_file = root != "/" and Editor(self._memories).exists(self._file(root))

        def is_searched(shown: str) -> bool:
            if _WORKING_FILE.match(shown) or (is_file and composed(shown) != composed(root)):
                return False
            relative = shown.split("/", root.rstrip("/").count("/") + (not is_file))[-1]
            return matches_glob is None or matches_glob(composed(relative))

        return self._file(root) if is_file else self._folder + as_folder(root), is_searched

    def _explain(self, error: Exception, given: str = "") -> str:
        """Describe a failure to the model, with the path that it used."""
        if not isinstance(error, PastviewError) or not given:
            return str(error)
        path = self._file(given)
        if _is_missing(error, path) and error.code in ("not_found", "deleted"):
            return f"File '{given}' not found"
        return re.sub(rf"(?<![^\s']){re.escape(path)}(?![\w-])", lambda _: given, error.detail, count=1)

    def _code(self, error: Exception, given: str) -> str:
        """Return deepagents' code for a failed upload or download or, if it has none, a description."""
        if isinstance(error, Forbidden) and error.status == 403:
            return PERMISSION_DENIED
        if isinstance(error, ValueError) or (isinstance(error, InvalidInput) and _ABOUT_A_PATH.search(error.detail)):
            return INVALID_PATH
        if isinstance(error, NotFound) and _is_missing(error, self._file(given)):
            with suppress(PastviewError):
                if any(self._inside(given)):
                    return IS_DIRECTORY
            return FILE_NOT_FOUND
        return self._explain(error, given)


def _require_saved(written: Written) -> None:
    """Raise an error for the model if a write did not take effect."""
    if not is_saved(written):
        raise PastviewError(outcome(written, ""))


def _is_prompted_whole(memory: Memory) -> bool:
    """Return whether the model sees all of a file that deepagents loads. It leaves out comments and a skill's body."""
    return "<!--" not in memory.text and memory.path.rpartition("/")[2] != "SKILL.md"


def _conversation() -> tuple[str, str] | None:
    """Return the running LangGraph thread and the place of the agent or subagent within it, or None outside a run."""
    try:
        settings = get_config().get("configurable", {})
    except RuntimeError:
        return None
    # The namespace's last part names the current step.
    return str(settings.get("thread_id", "")), settings.get("checkpoint_ns", "").rpartition("|")[0]


def _normalised(given: str | None) -> str:
    return "/" + validate_path(given or "/").removesuffix("/.").strip("/")


def _is_working_file(given: str | None) -> bool:
    return bool(_WORKING_FILE.match(_normalised(given)))


def _is_missing(error: PastviewError, path: str) -> bool:
    """Return whether an error says that no memory is at `path`. A missing store or task gives NotFound too."""
    return isinstance(error, NotFound) and composed(path) in composed(error.detail)


def _info(path: str, item: Listed | None) -> FileInfo:
    """Describe a memory or, without one, a folder."""
    modified_at = item.updated_at.isoformat() if item and item.updated_at else ""
    return FileInfo(path=path, is_dir=item is None, size=item.size if item else 0, modified_at=modified_at)


def _file_data(memory: Memory) -> FileData:
    data = FileData(content=memory.text, encoding="utf-8")
    if memory.created_at:
        data["created_at"] = memory.created_at.isoformat()
    if memory.updated_at:
        data["modified_at"] = memory.updated_at.isoformat()
    return data


def _span_of(result: ReadResult, text: str) -> range | None:
    """Return the characters of a text that a read is sure to show the model, or None if there are none."""
    if result.start_line is None:
        return None if text.strip() else range(len(text))
    lines = text.splitlines(keepends=True)
    start, stop = (sum(map(len, lines[:count])) for count in (result.start_line - 1, result.end_line))
    return range(start, min(stop, start + _LONGEST_SHOWN))


def _with_line_ends_of(text: str, old: str, new: str) -> tuple[str, str]:
    """Convert an edit to CRLF if the text has that, since the model reads and sends LF."""
    converted = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
    return converted if "\r\n" in text and "\r" not in old + new and converted[0] in text else (old, new)
