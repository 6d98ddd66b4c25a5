"""An MCP server for one store or one task. It needs the `mcp` extra."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from types import MethodType
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import Tool, ToolAnnotations

from pastview_client._editor import Editor
from pastview_client._excerpt import shortened
from pastview_client._tools import INSTRUCTIONS, TOOLS, Tools, hints, refuse_unknown_arguments
from pastview_client.errors import PastviewError
from pastview_client.memories import Memories


class _StrictServer(MCPServer):
    """An MCP server that refuses unknown arguments."""

    async def list_tools(self) -> list[Tool]:
        return [
            tool.model_copy(update={"input_schema": tool.input_schema | {"additionalProperties": False}})
            for tool in await super().list_tools()
        ]

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        for tool in await self.list_tools():
            if tool.name == name:
                with _as_tool_error():
                    refuse_unknown_arguments(name, arguments, tool.input_schema["properties"])
        return await super().call_tool(name, arguments, context)


@contextmanager
def _as_tool_error() -> Iterator[None]:
    """Turn a `PastviewError` into a ToolError, whose message the model sees."""
    try:
        yield
    except PastviewError as error:
        raise ToolError(shortened(error.detail)) from error


@contextmanager
def _serialised(editor: Editor) -> Iterator[None]:
    """Run one tool call at a time, and report its errors to the model."""
    with _as_tool_error(), editor.turn:
        yield


def create_server(memories: Memories) -> MCPServer:
    """Return an MCP server with tools over `memories`. It tracks what was read, so use it for only one agent."""
    server = _StrictServer("pastview", instructions=INSTRUCTIONS, version=version("pastview-client"))
    tools = Tools(Editor(memories))
    for name, method in TOOLS.items():
        server.add_tool(
            _serialised(tools.editor)(MethodType(method, tools)),
            name=name,
            description=inspect.getdoc(method),
            annotations=ToolAnnotations.model_validate(hints(name)),
            structured_output=False,
        )
    return server
