"""Tells the event loop what an MCP request will do, since MCP sends reads, searches and writes alike by POST."""

import asyncio
import json
from contextlib import AbstractAsyncContextManager, nullcontext
from weakref import WeakValueDictionary

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest

WRITING_TOOLS = ("write", "edit", "delete")
_MOST_PARSED_BYTES = 16_384
_queues = WeakValueDictionary[str, asyncio.Lock]()


def is_mcp(request: HttpRequest) -> bool:
    return request.path.startswith("/mcp/")


def tool_of(request: HttpRequest) -> object:
    """Return the name of the tool that an MCP request calls, or None. The name only decides where the request waits."""
    # Parsing a long message would hold up the event loop, and only a write has reason to be long.
    if int(request.META["CONTENT_LENGTH"]) > _MOST_PARSED_BYTES:
        return "write"
    try:
        return json.loads(request.body)["params"]["name"]
    except (ValueError, LookupError, TypeError, RecursionError, RequestDataTooBig):
        return None


def session_queue(request: HttpRequest) -> AbstractAsyncContextManager[None]:
    """Return a lock that admits an MCP session's tool calls in order, and any other request at once.

    The session's lock in PostgreSQL is what keeps its calls apart. With this queue, only one call in each web worker
    has to poll for that lock.
    """
    if is_mcp(request) and (session_id := request.META.get("HTTP_MCP_SESSION_ID")) and tool_of(request):
        return _queues.setdefault(session_id, asyncio.Lock())
    return nullcontext()
