"""Reminds whoever undoes a change that an agent which reads from git won't see it before a commit."""

import os
from pathlib import Path

from memory.core.messages import Message
from memory.ledger.models import Ref


def commit_reminders(ref: Ref) -> list[str]:
    """Return the reminder if the line's files are in a repository of their own or of Letta's, and otherwise nothing.

    A folder inside another repository, such as a project's, is left out: its agent reads the files.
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
