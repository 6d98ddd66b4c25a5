"""The view of /mcp/{store}. It checks the origin, the token and the session of each request, and then answers it."""

import random
import re
import time
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from console.api.auth import BearerToken, caller_of, store_of
from console.http.errors import MethodNotAllowed, explain, status_of
from console.http.middleware import actor_of
from console.http.postponing import Postponed
from console.http.refusals import note_refusal
from console.http.targets import Target, resolve_target
from console.mcp import protocol
from console.mcp.local_api import LocalTransport
from console.mcp.protocol import Message, ProtocolError
from console.mcp.tools import Connection
from console.runtime.mcp_calls import WRITING_TOOLS
from memory.access.models import Token
from memory.access.roles import Caller, Permission, Source
from memory.core.errors import Forbidden, InvalidInput, Unauthenticated, Unavailable
from memory.core.limits import LIMITS
from memory.ledger.models import Ref
from memory.mcp.sessions import Session, start_session, take_turn_in_task, use_session
from memory.tasks.lifecycle import find_task
from pastview_client.memories import Memories
from pastview_client.task import Task

_SESSION_HEADER = "Mcp-Session-Id"
_WAITING_SINCE = "pastview.mcp_waiting_since"


def serve(request: HttpRequest, store_name: str) -> HttpResponse:
    message = None
    try:
        token, ref, caller = _check_access(request, store_name)
        if request.method == "DELETE":
            _end_session(request, token, ref)
            return HttpResponse(status=204)
        if request.method != "POST":
            raise MethodNotAllowed("This address takes MCP messages by POST. It offers no stream of events.")
        message = protocol.read_message(request)
        protocol.check_headers(request, message)
        return _answer(request, message, token, ref, caller)
    except ProtocolError as error:
        return error.response(message.id if message else None)
    except Exception as error:
        return _error_response(request, error, message)


def _check_access(request: HttpRequest, store_name: str) -> tuple[Token, Ref, Caller]:
    own_origins = (settings.PUBLIC_URL, f"{request.scheme}://{request.get_host()}")
    if (origin := request.headers.get("Origin")) and origin not in own_origins:
        raise Forbidden("A page of another site sent this request, as its Origin header shows. That is not allowed.")
    if not (token := BearerToken()(request)):
        raise Unauthenticated("Send a token in the header `Authorization: Bearer TOKEN`.")
    store, branch_name = store_of(request, store_name), request.GET.get("branch", "")
    ref, caller = resolve_target(Target.REF, Permission.READ, partial(caller_of, request), store, branch_name)
    # If a misspelt `branch` were ignored, the client would write to main.
    if request.GET.keys() - {"branch", "task"}:
        raise InvalidInput("The only query parameters of this address are `branch` and `task`.")
    return token, ref, caller


def _session_of(request: HttpRequest, token: Token, ref: Ref) -> Session | None:
    session_id = request.headers.get(_SESSION_HEADER)
    return use_session(session_id, token, ref.store) if session_id else None


def _end_session(request: HttpRequest, token: Token, ref: Ref) -> None:
    if not (session := _session_of(request, token, ref)):
        raise ProtocolError(protocol.INVALID_REQUEST, f"Name the session to end in the header {_SESSION_HEADER}.")
    session.end()


def _answer(request: HttpRequest, message: Message, token: Token, ref: Ref, caller: Caller) -> HttpResponse:
    starts_session = message.method == "initialize"
    session = None if starts_session else _session_of(request, token, ref)
    if message.id is None:
        return HttpResponse(status=202)
    connection = _connect(request, ref, caller, session)
    if message.method == "tools/call":
        return _call_tool(request, message, connection)
    response = protocol.result_response(request, message, protocol.describe_server(request, message))
    if starts_session:
        response[_SESSION_HEADER] = start_session(token, ref.store)
    return response


def _call_tool(request: HttpRequest, message: Message, connection: Connection) -> HttpResponse:
    """Run a tool under the lock of its session and, for a write, of its task. If one is taken, postpone the request."""
    name, arguments = message.tool_call()
    turns = [connection.session.take_turn()] if connection.session else []
    if isinstance(connection.memories, Task) and name in WRITING_TOOLS:
        turns.append(take_turn_in_task(connection.memories.id))
    with ExitStack() as taken:
        if not all(map(taken.enter_context, turns)):
            return _wait_for_turn(request)
        return protocol.result_response(request, message, connection.call_tool(name, arguments))


def _connect(request: HttpRequest, ref: Ref, caller: Caller, session: Session | None) -> Connection:
    transport = LocalTransport(request, ref.store.name)
    if "task" not in request.GET:
        return Connection(Memories(transport), f"branch {ref.branch_id}", session)
    if not re.fullmatch("[0-9]{1,18}", request.GET["task"]):
        raise InvalidInput("The parameter `task` must be the id of a task, which is a number.")
    task = find_task(ref, int(request.GET["task"]), by=caller)
    # The tools use only the id. Asking the API for the rest would list all of the task's reads at every call.
    about = {"id": task.id, "data_version": task.data_version, "branch": ref.name, "outcome": task.outcome}
    return Connection(Task(transport, about), f"task {task.id}", session)


def _wait_for_turn(request: HttpRequest) -> Postponed:
    """Have the request tried again after a pause, in which it has no thread. The pauses grow, up to half a second."""
    waited = time.monotonic() - request.META.setdefault(_WAITING_SINCE, time.monotonic())
    if waited > LIMITS.wait_seconds:
        raise Unavailable(
            "Another call of this MCP session or task is still running, so this one did nothing. Try it again."
        )
    return Postponed(until=Future(), seconds=min(0.02 + waited / 4, 0.5) * random.uniform(0.5, 1))


def _error_response(request: HttpRequest, cause: Exception, message: Message | None) -> HttpResponse:
    """Return the API's status for an error, with a JSON-RPC body, which is the only kind that MCP clients show."""
    error = explain(request, cause)
    note_refusal(request, error, actor_of(request), Source.API)
    status = status_of(error)
    code = protocol.INVALID_REQUEST if status < 500 else protocol.INTERNAL_ERROR
    response = ProtocolError(code, error.detail, status, reason=error.code).response(message.id if message else None)
    if isinstance(error, Unauthenticated):
        response["WWW-Authenticate"] = "Bearer"
    if isinstance(error, MethodNotAllowed):
        response["Allow"] = "POST, DELETE"
    return response
