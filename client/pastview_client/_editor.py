"""What the two tool adapters share: edits that keep what others wrote meanwhile, and answers for a model."""

from collections.abc import Callable

from pastview_client.errors import Conflict, InvalidInput
from pastview_client.memories import Memories
from pastview_client.models import Change, Delete, Memory, Put, Written
from pastview_client.task import Task


class Editor:
    def __init__(self, memories: Memories) -> None:
        self.memories = memories
        self._read_at: dict[str, int] = {}

    def read(self, path: str, data_version: int | None = None) -> Memory:
        memory = self.memories.read_memory(path, data_version)
        if data_version is None:
            self._read_at[path] = memory.view_version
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
        if path in self._read_at:
            return self._send(Put(path, text, src_version=self.base_of(self._read_at[path])), message)
        try:
            return self.create(path, text, message)
        except Conflict as error:
            raise Conflict(f"{error} Read it before you replace it.", error.code) from error

    def edit(self, path: str, change: Callable[[str], str], message: str) -> Written:
        memory = self.memories.read_memory(path)
        written = self.memories.batch(
            [Put(path, change(memory.text))], message=message, src_version=self.base_of(memory.view_version)
        )
        # What the model last read whole stays the base of a later write, unless this edit was made on just that.
        if path in self._read_at and not written.merges and (memory.data_version or 0) <= self._read_at[path]:
            self._read_at[path] = written.data_version
        return written

    def delete(self, path: str, message: str) -> Written:
        return self._send(Delete(path, src_version=self.base_of(self._read_at.get(path))), message)

    def _send(self, change: Change, message: str) -> Written:
        written = self.memories.batch([change], message=message)
        if written.merges or isinstance(change, Delete):
            self._read_at.pop(change.path, None)
        else:
            self._read_at[change.path] = written.data_version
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
