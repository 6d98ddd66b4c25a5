"""Takes the client's requests to the API's routes in the same thread, with no socket in between."""

import json
from io import BytesIO
from typing import Any

from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpRequest
from httpx2 import QueryParams

from console.api.middleware import call_route
from console.http.logs import REQUEST_ID, request_id
from pastview_client.errors import BY_STATUS, PastviewError
from pastview_client.transport import Transport


class LocalTransport(Transport):
    """A transport that acts with the token and the branch of an MCP request. The routes check and audit as usual."""

    def __init__(self, request: HttpRequest, store: str) -> None:
        # The base class would only set up an HTTP client.
        self._store, self._request = store, request

    def get(self, route: str, *, patience: float = 0, **query: Any) -> Any:
        return self._call("GET", route, _without_none(query))

    def post(self, route: str, *, key: str | None = None, **body: Any) -> Any:
        return self._call("POST", route, {}, json.dumps(_without_none(body)).encode())

    def _call(self, method: str, route: str, query: dict[str, Any], body: bytes = b"") -> Any:
        outer = self._request
        if branch := outer.GET.get("branch"):
            query["branch"] = branch
        environment = {
            "REQUEST_METHOD": method,
            # WSGI hands a path's bytes over as Latin-1.
            "PATH_INFO": f"/api/v1/stores/{self.store}/{route}".encode().decode("latin-1"),
            "QUERY_STRING": str(QueryParams(query)),
            "CONTENT_TYPE": "application/json",
            "CONTENT_LENGTH": len(body),
            "wsgi.input": BytesIO(body),
            "HTTP_AUTHORIZATION": outer.META["HTTP_AUTHORIZATION"],
            "REMOTE_ADDR": outer.META.get("REMOTE_ADDR", ""),
            REQUEST_ID: request_id(outer),
        }
        response = call_route(WSGIRequest(environment))
        answer, status = json.loads(response.content), response.status_code
        if status >= 400:
            raise BY_STATUS.get(status, PastviewError)(answer["detail"], answer["code"], status)
        return answer


def _without_none(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
