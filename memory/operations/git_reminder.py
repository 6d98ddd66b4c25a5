"""Reminds whoever undoes a change to commit it in git, for agents that read their memory from the last commit."""

import os
from pathlib import Path

from memory.core.messages import Message
from memory.ledger.models import Ref


def commit_reminders(ref: Ref) -> list[str]:
    """Return the reminder if the ref's directory is a git repository or lies in Letta's. Otherwise return nothing.

    A folder inside any other repository, such as a project's, gets no reminder, because its agent reads the files.
    """
    root = Path(ref.store.root)
    repositories = [root, *(folder for folder in root.parents if ".letta" in folder.parts)]
    if ref.branch or not any(os.path.lexists(folder / ".git") for folder in repositories):
        return []
    return [
        Message(
            "The store's files are in a git repository, and Pastview does not commit. Commit the change there: "
            "Letta builds its prompt from the last commit, and won't edit its memory while changes are uncommitted."
        )
    ]
