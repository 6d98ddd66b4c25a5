"""Turns the functions of the memory stores API into views, which authenticate, parse the input and report errors."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from typing import Annotated, Any, Literal

from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed, JsonResponse
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from console.api.auth import BearerToken, caller_of
from console.api.memory_stores import ids
from console.http.errors import error_response, explain
from console.http.middleware import actor_of, set_store_name
from console.http.refusals import note_refusal
from console.http.targets import Target, resolve_target
from memory.access.roles import Caller, Permission, Source
from memory.core.errors import InvalidInput, Unauthenticated
from memory.ledger.models import Ref
from memory.text import versions
from memory.text.encoding import printable

Json = dict[str, Any]
Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Printable = Annotated[str, AfterValidator(printable)]
Detail = Literal["basic", "full"]
"""The values of the parameter `view`, which has nothing to do with a `View`. Only `full` includes the texts."""

_MOST_ITEMS_WITH_TEXT = 20
_MOST_FAULTS_SHOWN = 5
# Django's encoder would cut times to milliseconds, and a filter by such a time would miss its own store.
_JSON_OPTIONS = {"default": datetime.isoformat}


def _parse_time(text: str) -> datetime:
    """Parse a time without rounding it, since a store's `created_at` has microseconds."""
    exact = datetime.fromisoformat(text)
    return exact if exact.tzinfo and 1970 <= exact.year < 9999 else versions.parse_time(text)


Time = Annotated[datetime, BeforeValidator(_parse_time)]


class Parameters(BaseModel):
    """The base of every query. It refuses unknown parameters, so a misspelt precondition fails."""

    model_config = ConfigDict(extra="forbid")
    beta: str = ""
    """Anthropic's SDKs send it with every request. It is ignored."""


class PageParameters(Parameters):
    limit: int = Field(20, ge=1, le=100)
    page: str = ""


class ContentPageParameters(PageParameters):
    view: Detail = "basic"

    @property
    def page_size(self) -> int:
        return min(self.limit, _MOST_ITEMS_WITH_TEXT) if self.view == "full" else self.limit


class PeriodParameters(Parameters):
    since: Time | None = Field(None, alias="created_at[gte]")
    until: Time | None = Field(None, alias="created_at[lte]")


@dataclass(frozen=True)
class StoreAccess:
    """The store that a request names, as main or as the token's branch, with the token's rights there."""

    ref: Ref
    caller: Caller


def is_retry(request: HttpRequest) -> bool:
    """Return whether the SDK says that it has sent this request before. It sends no idempotency key."""
    return request.headers.get("x-stainless-retry-count", "0") != "0"


def by_method(**routes: Callable[..., Json]) -> Callable[..., HttpResponse]:
    """Return the Django view of one address, which calls the function that is given for the request's method.

    A function gets the arguments that it names: `request`, `target`, `query`, `payload`, and the ids in the address.
    """

    def view(request: HttpRequest, **arguments: str) -> HttpResponse:
        if request.method not in routes:
            return HttpResponseNotAllowed(routes)
        try:
            return JsonResponse(_call(routes[request.method], request, arguments), json_dumps_params=_JSON_OPTIONS)
        except Exception as failure:
            error = explain(request, failure)
            note_refusal(request, error, actor_of(request), Source.API)
            return error_response(error, request.path_info)

    # The tests use this list to make sure that they cover every route.
    vars(view)["methods"] = list(routes)
    return view


def _call(route: Callable[..., Json], request: HttpRequest, arguments: dict[str, Any]) -> Json:
    _authenticate(request)
    types, given = _parameter_types(route), {**arguments, "request": request}
    if "store_id" in arguments:
        store = ids.find_store(arguments["store_id"])
        set_store_name(request, store.name)
        given["target"] = StoreAccess(
            *resolve_target(Target.REF, Permission.READ, partial(caller_of, request), store, "")
        )
    try:
        given["query"] = types.get("query", Parameters).model_validate(request.GET.dict())
        if "payload" in types:
            given["payload"] = types["payload"].model_validate_json(request.body or b"{}")
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, each['loc']))[:100] or 'body'}: {each['msg']}" for each in error.errors()]
        raise InvalidInput("{faults}.", faults="; ".join(faults[:_MOST_FAULTS_SHOWN])) from None
    return route(**{name: given[name] for name in types})


@cache
def _parameter_types(route: Callable[..., Json]) -> dict[str, Any]:
    return {name: parameter.annotation for name, parameter in inspect.signature(route).parameters.items()}


def _authenticate(request: HttpRequest) -> None:
    key = request.META.get("HTTP_X_API_KEY")
    token = BearerToken().authenticate(request, key) if key else BearerToken()(request)
    if token is None:
        raise Unauthenticated("Send a Pastview token in the header `x-api-key`.")
