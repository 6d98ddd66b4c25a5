"""Sends single requests to a server. It uses the standard library, because importing an HTTP client takes too long."""

import json
import ssl
import urllib.error
import urllib.request
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from pastview_client.errors import BY_STATUS, InvalidInput, PastviewError, Unavailable


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the token to another address."""

    def redirect_request(self, *arguments: object) -> None:
        return None


class _ReadsEarlyAnswers(urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
    """Reads the answer even if sending fails, since a proxy may refuse a large request before all of it is sent."""

    def __init__(self) -> None:
        urllib.request.AbstractHTTPHandler.__init__(self)

    def https_open(self, request: urllib.request.Request) -> Any:
        return self.do_open(_TlsConnection, request)

    def http_open(self, request: urllib.request.Request) -> Any:
        return self.do_open(_Connection, request)


class _Connection(HTTPConnection):
    def send(self, data: Any) -> None:
        if self.sock is None:
            self.connect()
        with suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
            super().send(data)


class _TlsConnection(_Connection, HTTPSConnection):
    pass


@dataclass(frozen=True)
class Server:
    """A server's address, and the token to use there."""

    url: str
    token: str = field(default="", repr=False)

    def send(self, method: str, route: str, body: object = None, *, timeout: float = 120) -> Any:
        """Send one request to a route under /api/v1/, and return the JSON of the answer. Nothing is retried."""
        if not (self.token.isascii() and self.token.isprintable()):
            raise InvalidInput("The token has a character that no token has. Copy it again.", "invalid_input")
        headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {self.token}"} if self.token else {}
        )
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/api/v1/{route}", data, headers, method=method)
        # A proxy from the environment can't reach this machine's loopback, and must not see the token.
        local = urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1")
        proxies = urllib.request.ProxyHandler({} if local else None)
        opener = urllib.request.build_opener(_NoRedirects, _ReadsEarlyAnswers, proxies)
        try:
            with opener.open(request, timeout=timeout) as response:
                return json.load(response)
        except urllib.error.HTTPError as refusal:
            raise self._error_of(refusal) from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise Unavailable(f"Pastview can't be reached at {self.url}: {cause}", "unavailable") from error
        except ValueError:
            raise PastviewError(f"{self.url} did not answer as Pastview does.") from None

    def _error_of(self, refusal: urllib.error.HTTPError) -> PastviewError:
        try:
            answer = json.load(refusal)
            detail, code = answer["detail"], answer["code"]
        except (OSError, HTTPException, ValueError, LookupError, TypeError):
            detail, code = f"{self.url} answered {refusal.code} {refusal.reason}.", "error"
            if refusal.code == 404:
                detail += " Give the server's address, and not that of one of its pages."
        if refusal.code == 401 and code == "unauthenticated":
            detail += f" Run `pastview-client login {self.url}`, or use another token."
        return BY_STATUS.get(refusal.code, PastviewError)(detail, code, refusal.code)
