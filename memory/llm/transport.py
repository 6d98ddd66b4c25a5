"""Sends requests to the chat and embedding endpoints, and retries temporary failures.

OpenAI's own client is not used, because it adds headers and keys from the environment, and can log the texts.
"""

import json
import time
from collections.abc import Mapping
from functools import cache
from typing import Any
from urllib.parse import parse_qs, urlsplit

import httpx2
import tenacity

from memory.core.retry_after import seconds_to_wait

_BACKOFF = tenacity.wait_exponential(multiplier=0.5, max=16) + tenacity.wait_random(0, 0.25)
_RETRIED_STATUSES = {408, 409, 429, *range(500, 600)}


class RequestFailed(Exception):
    """The request failed. The error contains nothing from the response, which might quote an API key or a memory."""


class UnreachableEndpoint(RequestFailed):
    pass


class TimedOut(RequestFailed):
    pass


class AnswerTooLong(RequestFailed):
    pass


class Refused(RequestFailed):
    """The endpoint answered with an error status. `code` is the response's `error.code`, and must not be shown."""

    def __init__(self, response: httpx2.Response, body: bytes) -> None:
        self.status, self.code = response.status_code, _error_code(body)
        # OpenAI and Azure also give the delay in milliseconds, which is more exact.
        exact = seconds_to_wait(response.headers.get("Retry-After-Ms"))
        self.retry_after = seconds_to_wait(response.headers.get("Retry-After")) if exact is None else exact / 1000


def post(
    endpoint: Mapping[str, Any],
    route: str,
    request: dict[str, Any],
    *,
    attempts: int,
    seconds_each: float,
    seconds_in_all: float,
    most_bytes: int,
) -> bytes:
    """POST a JSON request, with retries, and return the response's body, or raise the last `RequestFailed`.

    A retry never comes earlier than Retry-After allows. If that is after `seconds_in_all`, this gives up at once.
    """
    end = time.monotonic() + seconds_in_all
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_temporary),
        wait=_pause,
        stop=tenacity.stop_after_attempt(attempts) | tenacity.stop_before_delay(seconds_in_all),
        reraise=True,
    )
    return retrying(lambda: _post_once(endpoint, route, request, min(time.monotonic() + seconds_each, end), most_bytes))


def _is_temporary(error: BaseException) -> bool:
    if isinstance(error, Refused):
        return error.status in _RETRIED_STATUSES
    return isinstance(error, UnreachableEndpoint | TimedOut)


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return error.retry_after if isinstance(error, Refused) and error.retry_after else _BACKOFF(state)


@cache
def _client() -> httpx2.Client:
    return httpx2.Client(headers={"User-Agent": "Pastview"}, limits=httpx2.Limits(max_keepalive_connections=8))


def _post_once(
    endpoint: Mapping[str, Any], route: str, request: dict[str, Any], deadline: float, most_bytes: int
) -> bytes:
    body = bytearray()
    try:
        url, headers = _url(endpoint["url"], route), _headers(endpoint["url"], endpoint["key"])
        with _client().stream(
            "POST",
            url,
            content=json.dumps(request),
            headers=headers,
            timeout=max(deadline - time.monotonic(), 0.001),
            # A redirect to another host drops the Authorization header, but it would keep Azure's.
            follow_redirects="api-key" not in headers,
        ) as response:
            for chunk in response.iter_bytes():
                body += chunk
                # The client's own timeout starts again with every byte.
                if time.monotonic() > deadline:
                    raise TimedOut
                if len(body) > most_bytes:
                    raise AnswerTooLong
    except httpx2.TimeoutException:
        raise TimedOut from None
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError):
        raise UnreachableEndpoint from None
    if not response.is_success:
        raise Refused(response, bytes(body))
    return bytes(body)


def _url(base: str, route: str) -> str:
    """Return the URL with the route added to its path, unless it is there already, as in URLs from Azure's portal."""
    parts = urlsplit(base)
    return parts._replace(path=f"{parts.path.rstrip('/').removesuffix(route)}{route}", fragment="").geturl()


def _headers(base: str, key: str | None) -> dict[str, str]:
    # Some servers want a bearer token even when they check none.
    headers = {"Authorization": f"Bearer {key or 'none'}", "Content-Type": "application/json"}
    is_azure = "api-version" in parse_qs(urlsplit(base).query)
    return headers | {"api-key": key} if key and is_azure else headers


def _error_code(body: bytes) -> str:
    try:
        return str(json.loads(body)["error"]["code"])
    except (ValueError, TypeError, LookupError, RecursionError):
        return ""
