"""The Python client with which agents read and write a Pastview store."""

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
