"""The API object, its routers, and its errors."""

from django.http import Http404, HttpRequest, HttpResponse
from django.urls import URLPattern, URLResolver, path, re_path
from ninja.errors import AuthenticationError, HttpError, ValidationError

from console.api import (
    alerts,
    attribution,
    audit,
    batches,
    branches,
    changes,
    feed,
    forgetting,
    maintenance,
    memories,
    origins,
    proposals,
    provenance,
    records,
    releases,
    restores,
    reverts,
    rollbacks,
    search,
    stores,
    tags,
    tasks,
    tokens,
    users,
    webhooks,
)
from console.api.auth import BearerToken
from console.api.document import Api
from console.api.queries import refusing_unknown_parameters
from console.errors import error_response, explain
from console.middleware import actor_of
from console.refusals import note_refusal
from memory.access.roles import Source
from memory.errors import InvalidInput, NotFound, PastviewError, Unauthenticated

_MOST_FAULTS = 5


api = Api(
    title="Pastview",
    version="1",
    description="Version control for the Markdown memory of agents. Get a token with `pastview token create`.",
    auth=BearerToken(),
    urls_namespace="api",
)
api.add_decorator(refusing_unknown_parameters)
_OF_THE_SERVER = (audit, users, tokens)
for topic in (
    stores,
    memories,
    origins,
    search,
    batches,
    changes,
    feed,
    proposals,
    tasks,
    attribution,
    branches,
    provenance,
    rollbacks,
    forgetting,
    records,
    releases,
    tags,
    restores,
    reverts,
    alerts,
    maintenance,
    webhooks,
    *_OF_THE_SERVER,
):
    api.add_router("/stores", topic.router, tags=[topic.__name__.rpartition(".")[2]])
for topic in _OF_THE_SERVER:
    api.add_router("", topic.server_router, tags=[topic.__name__.rpartition(".")[2]])


def _failure(request: HttpRequest, error: PastviewError) -> HttpResponse:
    note_refusal(request, error, actor_of(request), Source.API)
    return error_response(error)


@api.exception_handler(Http404)
@api.exception_handler(Exception)
def _any_error(request: HttpRequest, error: Exception) -> HttpResponse:
    return _failure(request, explain(request, error))


@api.exception_handler(AuthenticationError)
def _no_token(request: HttpRequest, error: Exception) -> HttpResponse:
    return _failure(request, Unauthenticated("Send a token in the header `Authorization: Bearer TOKEN`."))


@api.exception_handler(ValidationError)
def _invalid_parameters(request: HttpRequest, error: ValidationError) -> HttpResponse:
    def place(location: tuple[object, ...]) -> str:
        return ".".join(str(part) for part in location[1:] if part != "payload") or str(location[0])

    faults = [f"{place(fault['loc'])}: {fault['msg']}" for fault in error.errors[:_MOST_FAULTS]]
    return error_response(InvalidInput(f"{'; '.join(faults)}."))


@api.exception_handler(HttpError)
def _unreadable_body(request: HttpRequest, error: HttpError) -> HttpResponse:
    cause = error.__cause__ or error
    if isinstance(cause, ValueError | RecursionError | HttpError):
        return error_response(InvalidInput(f"The body is not valid JSON: {cause}."))
    return error_response(explain(request, cause))


def _no_route(request: HttpRequest) -> HttpResponse:
    return error_response(NotFound(f"The API has no route {request.path}. /api/v1/docs lists them."))


urlpatterns: list[URLPattern | URLResolver] = [path("v1/", api.urls), re_path("", _no_route)]
