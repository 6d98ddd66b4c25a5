"""Declares routes: what each is about, who may call it, and which query parameters it accepts."""

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, TypeVar, get_args

from django.http import HttpRequest
from ninja import Router
from ninja.constants import NOT_SET
from pydantic import BaseModel

from console.api.auth import caller_of, store_of
from console.api.schemas import Error
from console.http.targets import Target, resolve_target
from memory.access.roles import Caller, Permission
from memory.core.errors import InvalidInput
from memory.ledger.models import MAIN, Ref, Store
from memory.ledger.ref_lookup import UnknownBranch

Route = TypeVar("Route", bound=Callable[..., Any])
_FIRST_ARGUMENTS: dict[Target, list[type]] = {
    Target.ACCOUNT: [],
    Target.SERVER: [Caller],
    Target.STORE: [Store, Caller],
    Target.REF: [Ref, Caller],
}


def responses(success: type[BaseModel] | None) -> dict[Any, Any]:
    """Return the schemas, by status code, of a route that responds with `success` or with an error."""
    return {200: success, frozenset({401, 403, 404, 409, 410, 413, 422, 429, 503}): Error}


class Routes:
    """The routes of one OpenAPI tag. Declare them with `get`, `post` and `delete`."""

    def __init__(self) -> None:
        self.router = Router()
        self.get, self.post, self.delete = (_Method(self.router, name) for name in ("GET", "POST", "DELETE"))


@dataclass(frozen=True)
class _Method:
    router: Router
    name: str

    def __call__(
        self,
        path: str,
        target: Target,
        needs: Permission | None = Permission.READ,
        *,
        response: dict[Any, Any] | None = None,
        media_types: Sequence[str] = (),
        public: bool = False,
    ) -> Callable[[Route], Route]:
        """Return a decorator that adds a function as a route. The path of a store or a ref is under /stores/{store}.

        The function first takes what `_FIRST_ARGUMENTS` lists for its target, and then whatever ninja parses: path
        parameters, `query` and `payload`. Its return type is the response's schema, unless `response` gives others
        or `media_types` says that it sends a file. A `public` route needs no token, and its target is `ACCOUNT`.
        """

        def decorate(route: Route) -> Route:
            success = None if media_types else inspect.signature(route).return_annotation
            self.router.add_api_operation(
                f"/stores/{{store}}{path}" if target in (Target.STORE, Target.REF) else path,
                [self.name],
                _as_ninja_view(route, target, needs),
                auth=None if public else NOT_SET,
                response=response or responses(success),
                openapi_extra=_describe_file(media_types) if media_types else None,
            )
            return route

        return decorate


def _as_ninja_view(route: Callable[..., Any], target: Target, needs: Permission | None) -> Callable[..., Any]:
    """Wrap a route in a view that checks the query, resolves the target, and has the signature that ninja expects."""
    parameters, expected = list(inspect.signature(route).parameters.values()), _FIRST_ARGUMENTS[target]
    if [parameter.annotation for parameter in parameters[: len(expected)]] != expected:
        raise TypeError(f"{route.__name__} is about {target}, so its first arguments must be of the types {expected}.")
    parsed = {parameter.name: parameter for parameter in parameters[len(expected) :]}
    known = frozenset(get_args(parsed["query"].annotation)[0].model_fields if "query" in parsed else ())

    @wraps(route)
    def view(request: HttpRequest, store: str = "", **arguments: Any) -> Any:
        _refuse_unknown_parameters(request, known)
        if "request" in parsed:
            arguments["request"] = request
        try:
            return route(*_first_arguments(request, target, needs, store), **arguments)
        except UnknownBranch as error:
            # Where the route does not list `branch`, a 404 would suggest that its task or proposal is missing.
            if "branch" in known or error.detail.values["name"] != request.GET.get("branch"):
                raise
            raise InvalidInput(error.detail) from None

    store_name = inspect.Parameter("store", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=str)
    from_path = [store_name] if target in (Target.STORE, Target.REF) else []
    vars(view)["__signature__"] = inspect.Signature([*from_path, *parsed.values()])
    return view


def _first_arguments(request: HttpRequest, target: Target, needs: Permission | None, store_name: str) -> list[object]:
    """Check the token's access to the target, and return the arguments that `_FIRST_ARGUMENTS` lists for it."""
    if target is Target.ACCOUNT:
        # The GET routes that cover all stores take a branch, and check it themselves.
        if request.method != "GET":
            _refuse_branch(request)
        return []
    caller_in = partial(caller_of, request)
    if target is Target.SERVER:
        caller = caller_in(None)
        if needs:
            caller.require(needs)
        arguments: list[object] = [caller]
    else:
        store = store_of(request, store_name)
        ref, caller = resolve_target(target, needs, caller_in, store, request.GET.get("branch", ""))
        arguments = [ref if target is Target.REF else ref.store, caller]
    # This comes last, so that a token without access gets a 403, which is audited, whatever branch it sends.
    if target is not Target.REF:
        _refuse_branch(request)
    return arguments


def _refuse_branch(request: HttpRequest) -> None:
    if set(request.GET.getlist("branch")) - {"", MAIN}:
        raise InvalidInput("This route is about a whole store or the server, so it takes no branch.")


def _refuse_unknown_parameters(request: HttpRequest, known: Collection[str]) -> None:
    """Refuse unknown query parameters. If they were ignored, a misplaced `dry_run` would erase data for real."""
    # A client sends its branch with every request. `_first_arguments` checks it.
    if unknown := request.GET.keys() - known - {"branch"}:
        hint = f"It has {', '.join(sorted(known)) or 'none'}."
        hint += "" if request.method == "GET" else " Other input goes in the JSON body."
        hint += " To read what a task saw, give its data_version." if "task" in unknown else ""
        raise InvalidInput(f"This route has no query parameter {min(unknown)[:100]!r}. {hint}")


def _describe_file(media_types: Sequence[str]) -> dict[str, Any]:
    binary = {"schema": {"type": "string", "format": "binary"}}
    content = {kind: {"schema": {"type": "object"}} if kind == "application/json" else binary for kind in media_types}
    return {"responses": {200: {"content": content}}}
