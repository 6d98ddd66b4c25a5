"""Formats errors for the memory stores API, with the status codes and types that Anthropic's SDKs expect."""

from django.http import JsonResponse

from console.http.logs import current_request_id
from memory.core import errors

API_PREFIX = "/v1/"
_STATUSES = {410: 404, 422: 400}
_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    409: "conflict_error",
    429: "rate_limit_error",
    500: "api_error",
    503: "api_error",
}
_CONFLICT_TYPES: dict[type, str] = {
    errors.PathTaken: "memory_path_conflict_error",
    errors.PreconditionFailed: "memory_precondition_failed_error",
}


def error_response(error: errors.PastviewError, own_status: int) -> JsonResponse:
    """Return the response for an error that has the status `own_status` in Pastview's own API."""
    status = 400 if isinstance(error, errors.Archived) else _STATUSES.get(own_status, own_status)
    kind = _CONFLICT_TYPES.get(type(error)) or _TYPES.get(status, "invalid_request_error")
    body = {"type": kind, "message": error.detail, "details": {"error_code": error.code}, **error.extra}
    response = JsonResponse(
        {"type": "error", "error": body, "request_id": current_request_id.get() or None}, status=status
    )
    if status == 409:
        # The SDKs would take a conflict for a lock timeout, and send the request again.
        response["x-should-retry"] = "false"
    return response
