"""Code shared by the adapters: edits that keep others' changes, and replies for the model."""

import hashlib
import hmac
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pastview_client._paths import composed
from pastview_client.errors import Conflict, InvalidInput, NotFound
from pastview_client.memories import Memories
from pastview_client.models import Delete, Listed, Memory, Put, Written
from pastview_client.task import Task

_MOST_LINES_NAMED = 20
_MOST_SPANS = 50
_OUTDATED = "Another writer in this task changed it after you read it. Read it again, and then repeat your change."


class Unread(Conflict):
    """The model tried to replace a memory that it has not read in full. `advice` tells it what to do."""

    def __init__(self, path: str, advice: str) -> None:
        super().__init__(f"{path} already exists. {advice}", "conflict")
        self.advice = advice


class NoSingleMatch(InvalidInput):
    """The text to replace does not occur exactly once. `lines` has the line numbers of its first occurrences."""

    def __init__(self, lines: list[int]) -> None:
        super().__init__(
            "Nothing was replaced: that text is there more than once. Include more of its surroundings."
            if lines
            else "Nothing was replaced: that text is not in the memory, character for character."
        )
        self.lines = lines


class _ShownText(NamedTuple):
    """One version of a memory's text, and the parts of it that the model was shown."""

    base: int | None
    digest: str
    spans: Sequence[Sequence[int]] = ()
    """The start and the end of each part, in characters. It is empty if the text was shown whole."""


class Editor:
    """Writes memories for a model, and tracks what it has read, so that it never replaces text it has not seen.

    It keeps only hashes of texts. With a secret `hash_key`, they can't be used to confirm a guess at a text.
    """

    def __init__(self, memories: Memories, hash_key: bytes = b"") -> None:
        self.memories, self._hash_key = memories, hash_key
        self._whole: dict[str, _ShownText] = {}
        self._partial: dict[str, _ShownText] = {}
        self.turn = memories._turn if isinstance(memories, Task) else threading.RLock()
        """A lock that serialises a model's parallel calls, since each reads before it writes. A task has only one."""

    def export_state(self, path: str) -> dict[str, Any]:
        """Return what the model has read of a memory, as JSON for `import_state`. It is empty if that is nothing."""
        kinds = {"whole": self._whole, "partial": self._partial}
        return {kind: shown[path] for kind, shown in kinds.items() if path in shown}

    def import_state(self, path: str, state: Mapping[str, Any]) -> None:
        """Load what another editor with the same `hash_key` exported."""
        for kind, shown in state.items():
            (self._whole if kind == "whole" else self._partial)[path] = _ShownText(*shown)

    def forget(self, paths: Iterable[str]) -> None:
        """Count these memories as unread."""
        for path in paths:
            self._whole.pop(path, None)
            self._partial.pop(path, None)

    def note_shown(self, path: str, memory: Memory, span: range) -> None:
        """Record that the model was shown this span of the current text. Spans of one text add up to a full read."""
        reading, earlier = self._reading(memory.view_version, memory.sha256), self._partial.pop(path, None)
        earlier_spans = earlier.spans if earlier and earlier.digest == reading.digest else ()
        spans = _joined([[span.start, span.stop], *earlier_spans])
        if spans == [[0, len(memory.text)]]:
            self._whole[path] = reading
        else:
            self._partial[path] = reading._replace(spans=spans[:_MOST_SPANS])
        # Without a base, the server can't merge in what has changed since an earlier whole read.
        if reading.base is None and not self._saw_whole(path, reading):
            self._whole.pop(path, None)

    def base_of(self, version: int | None) -> int | None:
        """Return the `src_version` for a write based on `version`, or None for a task, whose base the server knows."""
        return None if isinstance(self.memories, Task) else version

    def exists(self, path: str) -> bool:
        return self._listed(path) is not None

    def has_text(self, path: str, text: str) -> bool:
        """Return whether the memory exists and has exactly this text."""
        return (item := self._listed(path)) is not None and item.sha256 == _sha256(text)

    def write(self, path: str, text: str, message: str) -> Written:
        """Create a memory, or replace one that the model has read in full. Otherwise raise `Unread`."""
        if path in self._whole:
            if self._is_outdated(path, self._whole[path]):
                raise Unread(path, _OUTDATED)
            return self._send(Put(path, text, src_version=self._whole[path].base), message)
        if not self.exists(path):
            # A task must not learn what exists outside its view, so for a task the listing is the only check.
            return self._send(Put(path, text, expected_absent=not isinstance(self.memories, Task)), message)
        if path in self._partial:
            raise Unread(
                path, "You have seen only part of it. Read it before you replace it, to its end, or edit just a part."
            )
        raise Unread(path, "Read it before you replace it.")

    def edit(self, path: str, change: Callable[[str], str], message: str) -> Written:
        """Read a memory, apply `change` to its text, and write the result."""
        memory = self.memories.read_memory(path)
        changed, reading = change(memory.text), self._reading(memory.view_version, memory.sha256)
        was_read_whole = self._saw_whole(path, reading)
        self._whole[path] = reading
        try:
            return self._send(Put(path, changed, src_version=reading.base), message)
        finally:
            # The model knows the whole new text only if it knew the whole old one.
            self.forget([] if was_read_whole else [path])

    def delete(self, path: str, message: str) -> Written:
        reading = self._whole.get(path) or self._partial.get(path)
        if reading and self._is_outdated(path, reading):
            raise Conflict(f"{path} was not deleted. {_OUTDATED}", "conflict")
        return self._send(Delete(path, src_version=reading.base if reading else None), message)

    def _listed(self, path: str) -> Listed | None:
        """Find a memory in a listing, so that a task does not record a read of its text."""
        path = self.memories._transport.path_of(path)
        listing = self.memories.list_memories(path)
        return next((item for item in listing if composed(item.path) == composed(path)), None)

    def _is_outdated(self, path: str, reading: _ShownText) -> bool:
        """Return whether the task has written another text since `reading`. The server would not merge the two."""
        item = self._listed(path) if isinstance(self.memories, Task) else None
        return item is not None and self._reading(None, item.sha256).digest != reading.digest

    def _send(self, change: Put | Delete, message: str) -> Written:
        try:
            written = self.memories.batch([change], message=message)
        except NotFound as error:
            if error.code not in ("pruned", "forgotten") or change.src_version is None:
                raise
            self.forget([change.path])
            raise Conflict(f"{error.detail} Read the memory again, and then repeat your change.", error.code) from error
        if written.merges or not isinstance(change, Put):
            self.forget([change.path])
        # Sending the same text again changes nothing, so the version in the response can't serve as a new base.
        elif not self._saw_whole(change.path, reading := self._reading(written.data_version, _sha256(change.text))):
            self._whole[change.path] = reading
        return written

    def _reading(self, version: int | None, sha256: str) -> _ShownText:
        digest = hmac.digest(self._hash_key, sha256.encode(), "sha256")
        return _ShownText(self.base_of(version), digest[:16].hex())

    def _saw_whole(self, path: str, reading: _ShownText) -> bool:
        """Return whether the text of `reading` is the one that the model last saw whole."""
        return path in self._whole and self._whole[path].digest == reading.digest


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def _joined(spans: Iterable[Sequence[int]]) -> list[list[int]]:
    """Sort spans, and join those that touch or overlap."""
    joined: list[list[int]] = []
    for start, end in sorted(map(tuple, spans)):
        if joined and start <= joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], end)
        else:
            joined.append([start, end])
    return joined


def replacing(old: str, new: str) -> Callable[[str], str]:
    """Return a function that replaces the only occurrence of `old` in a text, or raises `NoSingleMatch`."""

    def replace(text: str) -> str:
        wanted, replacement = old, new
        # A model sends LF, whatever the file has.
        if old not in text and "\r\n" in text:
            wanted, replacement = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
        if len(lines := _lines_with(text, wanted) if wanted else []) != 1:
            raise NoSingleMatch(lines)
        return text.replace(wanted, replacement)

    return replace


def _lines_with(text: str, wanted: str) -> list[int]:
    """Return the line numbers of the first 20 occurrences of `wanted`, including overlapping ones."""
    lines: list[int] = []
    place = -1
    while len(lines) < _MOST_LINES_NAMED and (place := text.find(wanted, place + 1)) >= 0:
        lines.append(text.count("\n", 0, place) + 1)
    return lines


def outcome(written: Written, done: str) -> str:
    """Describe a write's result to the model. It quotes nobody else's changes, which a task must not see."""
    if written.held:
        return (
            "Not saved yet: the memory is protected, the text needs a review, "
            "or this conflicts with a change that was made meanwhile. "
            f"It is kept as proposal {written.proposal} for a person to decide, so do not send it again."
        )
    if any(merge.decision == "kept_head" for merge in written.merges):
        return "Not saved: a change that was made meanwhile supersedes this one, which is kept on record."
    return f"{done} It was merged with a change that was made meanwhile." if written.merges else done
