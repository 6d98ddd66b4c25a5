"""What the two tool adapters share: edits that keep what others wrote meanwhile, and answers for a model."""

import threading
from collections.abc import Callable, Iterable

from pastview_client.errors import Conflict, InvalidInput
from pastview_client.memories import Memories
from pastview_client.models import Change, Delete, Memory, Put, Written
from pastview_client.task import Task


class Editor:
    def __init__(self, memories: Memories) -> None:
        self.memories = memories
        self._read: dict[str, tuple[int | None, str]] = {}
        """The version and the text of what the model has whole."""
        self.turn = threading.RLock()
        """A model's calls can come in parallel, and each reads before it writes."""

    def forget(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._read.pop(path, None)

    def read(self, path: str, data_version: int | None = None) -> Memory:
        memory = self.memories.read_memory(path, data_version)
        if data_version is None:
            self._read[path] = self.base_of(memory.view_version), memory.text
        return memory

    def base_of(self, version: int | None) -> int | None:
        """A task has its own view for a base."""
        return None if isinstance(self.memories, Task) else version

    def create(self, path: str, text: str, message: str) -> Written:
        if isinstance(self.memories, Task):
            # The head is no part of what a task may know, so its own view is asked.
            if any(listed.path == path for listed in self.memories.list_memories(path)):
                raise Conflict(f"{path} already exists.", "conflict")
            return self._send(Put(path, text), message)
        return self._send(Put(path, text, expected_absent=True), message)

    def write(self, path: str, text: str, message: str) -> Written:
        """A text that the model has not read is never overwritten."""
        if path in self._read:
            return self._send(Put(path, text, src_version=self._read[path][0]), message)
        try:
            return self.create(path, text, message)
        except Conflict as error:
            raise Conflict(f"{error} Read it before you replace it.", error.code) from error

    def edit(self, path: str, change: Callable[[str], str], message: str) -> Written:
        memory = self.memories.read_memory(path)
        knew_it = path in self._read and self._read[path][1] == memory.text
        self._read[path] = self.base_of(memory.view_version), memory.text
        try:
            return self.write(path, change(memory.text), message)
        finally:
            # The model has the whole text only if it had it before.
            self.forget([] if knew_it else [path])

    def delete(self, path: str, message: str) -> Written:
        return self._send(Delete(path, src_version=self._read.get(path, (None, ""))[0]), message)

    def _send(self, change: Change, message: str) -> Written:
        written = self.memories.batch([change], message=message)
        if written.merges or not isinstance(change, Put):
            self.forget([change.path])
        # Sending the same text again changes nothing, and tells nothing of the head.
        elif change.text != self._read.get(change.path, (None, None))[1]:
            self._read[change.path] = self.base_of(written.data_version), change.text
        return written


def replacing(old: str, new: str) -> Callable[[str], str]:
    def replace(text: str) -> str:
        wanted, replacement = old, new
        # A model sends LF, whatever the file has.
        if old not in text and "\r\n" in text:
            wanted, replacement = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
        if not wanted or wanted not in text:
            raise InvalidInput("Nothing was replaced: that text is not in the memory, character for character.")
        if text.find(wanted) != text.rfind(wanted):
            raise InvalidInput(
                "Nothing was replaced: that text is there more than once. Include more of its surroundings."
            )
        return text.replace(wanted, replacement)

    return replace


def outcome(written: Written, done: str) -> str:
    """It quotes nothing of what others wrote, since a task must not learn that."""
    if written.held:
        return (
            "Not saved yet: this conflicts with a change that was made meanwhile. "
            f"It is kept as proposal {written.proposal} for a person to decide, so do not send it again."
        )
    if any(merge.decision == "kept_head" for merge in written.merges):
        return "Not saved: a change that was made meanwhile supersedes this one, which is kept on record."
    return f"{done} It was merged with a change that was made meanwhile." if written.merges else done
