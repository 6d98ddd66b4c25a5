"""Describes the client's tools to an MCP host, and calls one with the state that its session has stored."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from memory.mcp.sessions import Session
from pastview_client._editor import Editor, Unread
from pastview_client._excerpt import shortened
from pastview_client._tools import TOOLS, Tools, hints, refuse_unknown_arguments
from pastview_client.errors import InvalidInput, PastviewError
from pastview_client.memories import Memories

_NO_SUCH_TOOL = f"There is no such tool. The tools are {', '.join(TOOLS)}."
_NO_SESSION = (
    "That memory already exists. This connection has no MCP session, so the server can't tell that you have read it, "
    "and won't let you replace it. Change it with `edit` instead."
)


class _SchemaWithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _arguments_model(method: Callable[..., str]) -> type[BaseModel]:
    _, *parameters = inspect.signature(method).parameters.values()
    fields: dict[str, Any] = {
        each.name: (each.annotation, ... if each.default is each.empty else each.default) for each in parameters
    }
    return create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)


def _describe(name: str) -> dict[str, Any]:
    schema = _ARGUMENTS[name].model_json_schema(schema_generator=_SchemaWithoutTitles)
    del schema["title"]
    return {"name": name, "description": inspect.getdoc(TOOLS[name]), "inputSchema": schema, "annotations": hints(name)}


_ARGUMENTS = {name: _arguments_model(method) for name, method in TOOLS.items()}
DESCRIPTIONS = [_describe(name) for name in TOOLS]


@dataclass(frozen=True)
class Connection:
    """What one request's tool call acts on. Without a session, the call starts with nothing read."""

    memories: Memories
    view_name: str
    """Identifies the branch and the task, since a read in one says nothing about another."""
    session: Session | None

    def call_tool(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Run a tool, and return the result of `tools/call`. A failure is a result too, so that the model sees it."""
        try:
            text, failed = self._run(name, _validated(name, arguments)), False
        except PastviewError as error:
            detail = _NO_SESSION if isinstance(error, Unread) and not self.session else error.detail
            text, failed = shortened(f"Error executing tool {name}: {detail}"), True
        return {"content": [{"type": "text", "text": text}], "isError": failed}

    def _run(self, name: str, arguments: dict[str, Any]) -> str:
        if not self.session or "path" not in arguments:
            return TOOLS[name](Tools(Editor(self.memories)), **arguments)
        editor, path = Editor(self.memories, self.session.secret), arguments["path"]
        reading_name = f"{self.view_name}:{path}"
        editor.import_state(path, self.session.load_reading(reading_name))
        before = editor.export_state(path)
        try:
            return TOOLS[name](Tools(editor), **arguments)
        finally:
            if (after := editor.export_state(path)) != before:
                self.session.save_reading(reading_name, after)


def _validated(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    if name not in TOOLS:
        raise InvalidInput(_NO_SUCH_TOOL)
    refuse_unknown_arguments(name, arguments, _ARGUMENTS[name].model_fields)
    try:
        return dict(_ARGUMENTS[name].model_validate(arguments))
    except ValidationError as error:
        faults = " ".join(f"{fault['loc'][0]}: {fault['msg']}." for fault in error.errors())
        raise InvalidInput(faults) from None
