"""The Python client with which agents read and write a Pastview store."""

# Every hook of an agent loads this module, and importing `typing` would slow each one down.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pastview_client.async_client import AsyncClient, AsyncMemories, AsyncTask
    from pastview_client.client import Client
    from pastview_client.errors import Conflict, Forbidden, InvalidInput, NotFound, PastviewError, Unavailable
    from pastview_client.memories import Memories
    from pastview_client.models import (
        Batch,
        BatchChange,
        BlamedLines,
        Change,
        Delete,
        Hit,
        Listed,
        Match,
        Memory,
        Merge,
        Patch,
        Put,
        Rename,
        Revision,
        Written,
    )
    from pastview_client.proposals import Branch, ListedProposal, Proposal, ProposedChange, Remark
    from pastview_client.restores import Restore, RestoreChange
    from pastview_client.tags import Tag
    from pastview_client.task import Task

__all__ = [
    "AsyncClient",
    "AsyncMemories",
    "AsyncTask",
    "Batch",
    "BatchChange",
    "BlamedLines",
    "Branch",
    "Change",
    "Client",
    "Conflict",
    "Delete",
    "Forbidden",
    "Hit",
    "InvalidInput",
    "Listed",
    "ListedProposal",
    "Match",
    "Memories",
    "Memory",
    "Merge",
    "NotFound",
    "PastviewError",
    "Patch",
    "Proposal",
    "ProposedChange",
    "Put",
    "Remark",
    "Rename",
    "Restore",
    "RestoreChange",
    "Revision",
    "Tag",
    "Task",
    "Unavailable",
    "Written",
]
_MODULES = ("errors", "models", "client", "proposals", "restores", "tags", "async_client")
# `import pastview_client` is enough to use these, as in `pastview_client.errors.NotFound`.
_SUBMODULES = ("client", "errors", "memories", "models", "task", "transport")


def __getattr__(name: str) -> "Any":
    """Import a public name at its first use, so that the `pastview-client` command starts without the HTTP library."""
    from importlib import import_module

    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    for module in _MODULES if name in __all__ else ():
        if value := getattr(import_module(f"{__name__}.{module}"), name, None):
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
