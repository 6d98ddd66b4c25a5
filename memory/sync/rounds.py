"""What a machine sends in one round of folder sync, and what it gets back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from memory.sync.pull import RemoteFile
from memory.sync.push import EditResult, LocalEdit
from memory.tasks.sessions.recording import SessionEvent


@dataclass(frozen=True)
class SyncRequest:
    machine: str
    prefix: str | None
    """The store's folder that the machine's folder stands for. None means all that the caller can read."""
    after: int | None
    """The version up to which the machine knows of every change. None in a first sync."""
    forgetting: int
    """The last forgetting that the machine has applied to its files."""
    edits: Sequence[LocalEdit] = ()
    wanted: Sequence[str] = ()
    """Paths whose state the machine needs, although they may not have changed after `after`."""
    proposals: Sequence[int] = ()
    """The proposals for whose decision the machine waits."""
    agent: str = ""
    """The agent that the folder is connected to. Empty for a folder that is only synced."""
    events: Sequence[SessionEvent | None] = ()
    """What happened in the agent's sessions, oldest first. None stands for an event that was malformed."""
    leaving: bool = False
    """The machine is being disconnected, and is to be removed from the list of machines."""


@dataclass(frozen=True)
class SyncAnswer:
    prefix: str
    forgetting: int
    """The store's last forgetting. If the machine has not applied it, nothing was written or read.

    If `version` is None, it is instead the last forgetting that the machine's history and this one share.
    """
    version: int | None
    """The machine's next `after`. None if its `after` is not in this history, as after a recovery from a backup."""
    results: list[EditResult] = field(default_factory=list)
    files: list[RemoteFile] = field(default_factory=list)
    decided: dict[int, str] = field(default_factory=dict)
    """The states, by id, of the request's proposals that are not open. It is "unknown" for one that can't be found."""
    events_refusal: str = ""
    """Why some or all of the events were not recorded. Sending them again would not help."""
