"""Code shared by the deepagents backend and the LangGraph store."""

from copy import copy
from typing import cast

from pastview_client._bridge import AsyncTransport
from pastview_client.async_client import AsyncMemories
from pastview_client.memories import Memories
from pastview_client.models import Written


def blocking(memories: Memories | AsyncMemories) -> Memories:
    """Return the synchronous form of a client or a task, since both frameworks also call from threads."""
    if isinstance(memories, Memories):
        return memories
    if not isinstance(memories, AsyncMemories):
        raise TypeError(f"Give a client or a task, not {type(memories).__name__}. Await an AsyncClient's task first.")
    twin = copy(memories._sync)
    twin._transport = cast(AsyncTransport, twin._transport).blocking()
    return twin


def is_saved(written: Written) -> bool:
    """Return whether every change of a batch took effect, as it was sent or merged."""
    return not written.held and all(merge.decision != "kept_head" for merge in written.merges)
