"""Builds the OpenAPI document, and tidies it for readers and for client generators."""

from http import HTTPStatus
from typing import Any

from ninja import NinjaAPI
from ninja.openapi.schema import OpenAPISchema
from ninja.operation import Operation


class Api(NinjaAPI):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._documents: dict[str, OpenAPISchema] = {}

    def get_openapi_operation_id(self, operation: Operation) -> str:
        return operation.view_func.__name__

    def get_openapi_schema(self, *, path_prefix: str | None = None, path_params: Any = None) -> OpenAPISchema:
        """Return the document, which callers must not change. It takes two seconds to build, so it is cached."""
        prefix = self.get_root_path(path_params or {}) if path_prefix is None else path_prefix
        if prefix not in self._documents:
            self._documents[prefix] = self._tidy(super().get_openapi_schema(path_prefix=prefix))
        return self._documents[prefix]

    def _tidy(self, document: OpenAPISchema) -> OpenAPISchema:
        components = document["components"]
        # The classes of query parameters need no schema, because each of their fields is listed on its route.
        components["schemas"] = {
            name: schema for name, schema in sorted(components["schemas"].items()) if not name.endswith("Parameters")
        }
        for operation in (operation for path in document["paths"].values() for operation in path.values()):
            operation["summary"] = operation["summary"].capitalize()
            operation["responses"] = dict(sorted(operation["responses"].items()))
            for status, response in operation["responses"].items():
                if status >= 400:
                    name = _ERRORS[status]
                    components.setdefault("responses", {})[name] = response | {"description": name}
                    operation["responses"][status] = {"$ref": f"#/components/responses/{name}"}
        _drop_titles(document["paths"])
        for schema in components["schemas"].values():
            _drop_titles(schema)
        return document


# The names are fixed here, because `HTTPStatus.phrase` differs between Python versions.
_ERRORS = {
    HTTPStatus.UNAUTHORIZED: "Unauthenticated",
    HTTPStatus.FORBIDDEN: "Forbidden",
    HTTPStatus.NOT_FOUND: "NotFound",
    HTTPStatus.CONFLICT: "Conflict",
    HTTPStatus.GONE: "Erased",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: "LimitExceeded",
    HTTPStatus.UNPROCESSABLE_ENTITY: "InvalidInput",
    HTTPStatus.TOO_MANY_REQUESTS: "Throttled",
    HTTPStatus.SERVICE_UNAVAILABLE: "Unavailable",
}


def _drop_titles(part: Any) -> None:
    """Remove the titles, which pydantic generates from the names and which say nothing more."""
    if isinstance(part, dict) and isinstance(part.get("title"), str):
        del part["title"]
    for inner in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        _drop_titles(inner)
