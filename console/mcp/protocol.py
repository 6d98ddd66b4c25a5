"""MCP's JSON-RPC messages and protocol versions, for a server that offers only tools.

The MCP library is not used here: it keeps each session in the memory of one process, and runs tools in its own threads.
"""

from importlib.metadata import version
from typing import Any, Literal

from django.http import HttpRequest, JsonResponse
from pydantic import BaseModel, StrictInt, StrictStr, ValidationError

from console.mcp.tools import DESCRIPTIONS
from pastview_client._tools import INSTRUCTIONS

SESSION_VERSIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]
"""The versions that have sessions, newest first. Only these are offered, so a client that negotiates gets a session."""
SESSIONLESS_VERSION = "2026-07-28"
"""A client that insists on this version is served too, but can't replace a memory."""
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603
HEADER_MISMATCH, UNSUPPORTED_VERSION = -32020, -32022

_OFFER = {"capabilities": {"tools": {"listChanged": False}}, "instructions": INSTRUCTIONS}
_SERVER = {"name": "pastview", "version": version("pastview")}


class ProtocolError(Exception):
    """A request that breaks the protocol. `code` is JSON-RPC's, and `status` is HTTP's."""

    def __init__(self, code: int, message: str, status: int = 400, **data: Any) -> None:
        self.body = {"code": code, "message": message} | ({"data": data} if data else {})
        self.status = status

    def response(self, request_id: int | str | None) -> JsonResponse:
        return JsonResponse({"jsonrpc": "2.0", "id": request_id, "error": self.body}, status=self.status)


class Message(BaseModel):
    """A request, or a notification if it has no `id`."""

    jsonrpc: Literal["2.0"]
    method: str
    id: StrictInt | StrictStr | None = None
    params: dict[str, Any] | None = None

    def tool_call(self) -> tuple[str, dict[str, Any]]:
        """Return the tool's name and its arguments."""
        params = self.params or {}
        name, arguments = params.get("name"), params.get("arguments") or {}
        if not (isinstance(name, str) and isinstance(arguments, dict)):
            raise ProtocolError(INVALID_PARAMS, "tools/call takes a string `name` and an object `arguments`.")
        return name, arguments


def read_message(request: HttpRequest) -> Message:
    if request.content_type != "application/json":
        raise ProtocolError(INVALID_REQUEST, "Send the header `Content-Type: application/json`.", 415)
    try:
        return Message.model_validate_json(request.body)
    except ValidationError as error:
        if (fault := error.errors()[0])["type"] == "json_invalid":
            raise ProtocolError(PARSE_ERROR, f"{fault['msg']}.") from None
        raise ProtocolError(INVALID_REQUEST, "The body must be a single JSON-RPC request or notification.") from None


def check_headers(request: HttpRequest, message: Message) -> None:
    """Refuse an unknown protocol version, and headers that contradict the body, which would mislead a gateway."""
    asked = request.headers.get("MCP-Protocol-Version")
    if asked not in (None, SESSIONLESS_VERSION, *SESSION_VERSIONS) and message.method != "initialize":
        detail = f"This server does not know that version of MCP. Use one of {', '.join(SESSION_VERSIONS)}."
        raise ProtocolError(UNSUPPORTED_VERSION, detail, supported=SESSION_VERSIONS, requested=asked)
    repeated = {"Mcp-Method": message.method}
    if message.method == "tools/call":
        repeated["Mcp-Name"] = message.tool_call()[0]
    for header, value in repeated.items():
        # Only the version without sessions requires these headers.
        if (_is_sessionless(request) or header in request.headers) and request.headers.get(header) != value:
            raise ProtocolError(HEADER_MISMATCH, f"The header {header} must say the same as the body.")


def describe_server(request: HttpRequest, message: Message) -> dict[str, Any]:
    """Return the result of any request but a tool call."""
    caching = {"cacheScope": "private", "ttlMs": 0}
    match message.method:
        case "initialize":
            asked = (message.params or {}).get("protocolVersion")
            agreed = asked if asked in SESSION_VERSIONS else SESSION_VERSIONS[0]
            return {"protocolVersion": agreed, "serverInfo": _SERVER, **_OFFER}
        case "server/discover":
            return {"supportedVersions": SESSION_VERSIONS, **_OFFER, **caching}
        case "tools/list":
            return {"tools": DESCRIPTIONS} | (caching if _is_sessionless(request) else {})
        case "ping":
            return {}
    # In a session, a 404 would tell the client that the session has ended.
    status = 404 if _is_sessionless(request) else 200
    raise ProtocolError(METHOD_NOT_FOUND, "This server does not have that method. It offers only tools.", status)


def result_response(request: HttpRequest, message: Message, result: dict[str, Any]) -> JsonResponse:
    kind = {"resultType": "complete"} if _is_sessionless(request) else {}
    return JsonResponse({"jsonrpc": "2.0", "id": message.id, "result": result | kind})


def _is_sessionless(request: HttpRequest) -> bool:
    return request.headers.get("MCP-Protocol-Version") == SESSIONLESS_VERSION
