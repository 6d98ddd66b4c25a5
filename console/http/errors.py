"""The one mapping from errors to HTTP, for the API and the console alike."""

import logging

from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, JsonResponse

from console.http import anthropic_errors
from console.http.logs import request_id
from memory.core import errors
from memory.core.limits import LIMITS
from memory.db.locks import timeout_reason

logger = logging.getLogger(__name__)


class InternalError(errors.PastviewError):
    code = "internal_error"


class MethodNotAllowed(errors.PastviewError):
    code = "method_not_allowed"


_STATUSES = {
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    MethodNotAllowed: 405,
    errors.Conflict: 409,
    errors.Pruned: 410,
    errors.Forgotten: 410,
    errors.LimitExceeded: 413,
    errors.InvalidInput: 422,
    errors.Throttled: 429,
    errors.Unavailable: 503,
}


def status_of(error: errors.PastviewError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def explain(request: HttpRequest, error: BaseException) -> errors.PastviewError:
    """Convert any exception to an error that may be shown to the user. Log the unexpected ones."""
    if isinstance(error, errors.PastviewError):
        return error
    if isinstance(error, Http404):
        return errors.NotFound("There is nothing at {path}.", path=request.path)
    if isinstance(error, RequestDataTooBig):
        return errors.LimitExceeded(
            "The request is larger than the limit of {limit:,} bytes.", limit=LIMITS.request_bytes
        )
    if isinstance(error, SuspiciousOperation):
        return errors.InvalidInput("The request is not acceptable: {error}", error=error)
    if reason := timeout_reason(error):
        logger.warning("A request timed out on a lock: %s", str(error).partition("\n")[0])
        return errors.Unavailable(reason)
    if isinstance(error, OperationalError | InterfaceError):
        logger.warning("A request lost the database: %s", str(error).partition("\n")[0])
        if request.method == "GET":
            return errors.Unavailable("The database is not answering.")
        return errors.Unavailable("The database is not answering. A write may have been recorded; check, or retry it.")
    logger.error("A request failed", exc_info=error)
    return InternalError(
        "Something went wrong in Pastview. Its log has the cause, under request {id}.", id=request_id(request)
    )


def error_response(error: errors.PastviewError, path: str = "") -> JsonResponse:
    """Return the error in the format of the API that the request's `path` belongs to, by default Pastview's own."""
    if path.startswith(anthropic_errors.API_PREFIX):
        response = anthropic_errors.error_response(error, status_of(error))
    else:
        response = JsonResponse({"code": error.code, "detail": error.detail}, status=status_of(error))
    if isinstance(error, errors.Unauthenticated):
        response["WWW-Authenticate"] = "Bearer"
    return response
