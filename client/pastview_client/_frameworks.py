"""Code shared by the deepagents backend and the LangGraph store."""

from pastview_client.memories import Memories
from pastview_client.models import Written


def blocking(memories: object) -> Memories:
    """Return the argument if it is a `Client` or a `Task`, and otherwise raise TypeError."""
    if not isinstance(memories, Memories):
        raise TypeError(
            f"Give a Client or a Task, not {type(memories).__name__}. They work in async code too, where each call "
            "runs in a thread. For an AsyncTask, give Client().resume_task(task.id)."
        )
    return memories


def as_folder(path: str) -> str:
    """Return the prefix of the paths in a folder. It is empty for the root."""
    return f"{path.strip('/')}/" if path.strip("/") else ""


def is_saved(written: Written) -> bool:
    """Return whether every change of a batch took effect, as it was sent or merged."""
    return not written.held and all(merge.decision != "kept_head" for merge in written.merges)
