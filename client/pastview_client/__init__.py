"""The Python client with which agents read and write a Pastview store."""

# Every hook of an agent loads this module, and importing `typing` would slow each one down.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pastview_client.client import Client
    from pastview_client.errors import Conflict, Forbidden, InvalidInput, NotFound, PastviewError, Unavailable
    from pastview_client.memories import Memories
    from pastview_client.models import (
        Batch,
        BatchChange,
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
    from pastview_client.task import Task

__all__ = [
    "Batch",
    "BatchChange",
    "Change",
    "Client",
    "Conflict",
    "Delete",
    "Forbidden",
    "Hit",
    "InvalidInput",
    "Listed",
    "Match",
    "Memories",
    "Memory",
    "Merge",
    "NotFound",
    "PastviewError",
    "Patch",
    "Put",
    "Rename",
    "Revision",
    "Task",
    "Unavailable",
    "Written",
]


def __getattr__(name: str) -> "Any":
    """Import a public name at its first use, so that the `pastview-client` command starts without the HTTP library."""
    from importlib import import_module

    for module in ("errors", "models", "client") if name in __all__ else ():
        if value := getattr(import_module(f"{__name__}.{module}"), name, None):
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
