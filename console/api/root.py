"""Assembles the API from its routes, and turns exceptions into error responses."""

from django.http import Http404, HttpRequest, HttpResponse
from django.urls import URLPattern, URLResolver, path, re_path
from ninja.errors import AuthenticationError, HttpError, ValidationError

from console.api.admin import audit, forgetting, logins, maintenance, retention, stores, tokens, users, webhooks
from console.api.auth import BearerToken
from console.api.history import (
    alerts,
    changes,
    digests,
    findings,
    origins,
    provenance,
    restores,
    reverts,
    rollbacks,
    tags,
)
from console.api.memories import batches, feed, folder_sync, machines, reads, search, texts
from console.api.openapi import Api
from console.api.releases import candidates, records
from console.api.review import attribution, branches, experiments, proposals, tasks
from console.http.errors import error_response, explain
from console.http.middleware import actor_of
from console.http.refusals import note_refusal
from memory.access.roles import Source
from memory.core.errors import InvalidInput, NotFound, PastviewError, Unauthenticated

_MAX_VALIDATION_ERRORS = 5


api = Api(
    title="Pastview",
    version="1",
    description=(
        "Version control for the Markdown memory of agents. Get a token with `pastview token create`. "
        "A route that names no roles is for every role except runners. "
        "A route for the whole store refuses a token that is restricted to a prefix or a branch."
    ),
    auth=BearerToken(),
    urls_namespace="api",
)
# By OpenAPI tag. Generated clients name their classes after the tags, so a tag never changes.
_ROUTES = {
    "stores": stores.routes,
    "memories": reads.routes,
    "texts": texts.routes,
    "origins": origins.routes,
    "search": search.routes,
    "batches": batches.routes,
    "changes": changes.routes,
    "digests": digests.routes,
    "feed": feed.routes,
    "folder-sync": folder_sync.routes,
    "machines": machines.routes,
    "proposals": proposals.routes,
    "tasks": tasks.routes,
    "attribution": attribution.routes,
    "experiments": experiments.routes,
    "branches": branches.routes,
    "provenance": provenance.routes,
    "rollbacks": rollbacks.routes,
    "forgetting": forgetting.routes,
    "records": records.routes,
    "releases": candidates.routes,
    "tags": tags.routes,
    "restores": restores.routes,
    "reverts": reverts.routes,
    "alerts": alerts.routes,
    "findings": findings.routes,
    "maintenance": maintenance.routes,
    "retention": retention.routes,
    "webhooks": webhooks.routes,
    "audit": audit.routes,
    "users": users.routes,
    "tokens": tokens.routes,
    "logins": logins.routes,
}
for tag, routes in _ROUTES.items():
    api.add_router("", routes.router, tags=[tag])


def _audit_and_respond(request: HttpRequest, error: PastviewError) -> HttpResponse:
    note_refusal(request, error, actor_of(request), Source.API)
    return error_response(error)


@api.exception_handler(Http404)
@api.exception_handler(Exception)
def _any_error(request: HttpRequest, error: Exception) -> HttpResponse:
    return _audit_and_respond(request, explain(request, error))


@api.exception_handler(AuthenticationError)
def _no_token(request: HttpRequest, error: Exception) -> HttpResponse:
    return _audit_and_respond(request, Unauthenticated("Send a token in the header `Authorization: Bearer TOKEN`."))


@api.exception_handler(ValidationError)
def _invalid_parameters(request: HttpRequest, error: ValidationError) -> HttpResponse:
    def field_name(location: tuple[object, ...]) -> str:
        return ".".join(str(part) for part in location[1:] if part != "payload") or str(location[0])

    faults = [f"{field_name(fault['loc'])}: {fault['msg']}" for fault in error.errors[:_MAX_VALIDATION_ERRORS]]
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
