"""Sends one event, signed as the Standard Webhooks specification describes."""

import base64
import hmac
import http.client
import json
import re
import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit, urlunsplit

from django.conf import settings

from memory.core.errors import InvalidInput
from memory.core.messages import Message
from memory.core.networks import is_within, parse_address
from memory.core.retry_after import seconds_to_wait
from memory.webhooks.events import WebhookEvent
from memory.webhooks.models import Webhook

SECRET_PREFIX = "whsec_"
TIMEOUT_SECONDS = 20
_SECONDS_BEFORE_NEXT_ADDRESS = 5


class Failure(NamedTuple):
    """Why an event did not arrive, and what the receiver asked for."""

    reason: str
    retry_after: float = 0
    gone: bool = False
    """It answered 410, and so wants no more events."""


def check_url(url: str) -> None:
    """Refuse a malformed or private address. A name that does not resolve yet passes, as each request checks again."""
    try:
        parts = urlsplit(url)
        if (
            not (re.fullmatch(r"https?://[!-~]{1,2000}", url) and parts.hostname and _port(parts))
            or "@" in parts.netloc
        ):
            raise ValueError
        with suppress(OSError):
            _allowed_addresses(parts)
    except ValueError:
        raise InvalidInput("The address must look like https://example.com/hook, with no login in it.") from None


def _port(parts: SplitResult) -> int:
    return (443 if parts.scheme == "https" else 80) if parts.port is None else parts.port


def _allowed_addresses(parts: SplitResult) -> list[str]:
    """Resolve the host, and refuse private addresses. An owner must not reach the operator's networks unasked."""
    addresses = [
        str(entry[4][0]) for entry in socket.getaddrinfo(parts.hostname, _port(parts), type=socket.SOCK_STREAM)
    ]
    for address in map(parse_address, addresses):
        if not ((address and address.is_global) or is_within(address, settings.WEBHOOK_NETWORKS)):
            raise InvalidInput(
                "{host} is no public address. To allow it, the server needs it in PASTVIEW_WEBHOOK_NETWORKS.",
                host=parts.hostname,
            )
    return addresses


def send(webhook: Webhook, event: WebhookEvent) -> Failure | None:
    """Send one event, and return None if it arrived. The answer's body is not read, and no redirect is followed."""
    body = json.dumps({"type": event.type, "timestamp": event.time.isoformat(), "data": event.data}).encode()
    now, key = str(int(time.time())), base64.b64decode(webhook.secret.removeprefix(SECRET_PREFIX))
    signature = base64.b64encode(hmac.digest(key, f"{event.id}.{now}.".encode() + body, "sha256")).decode()
    headers = {"webhook-id": event.id, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
    try:
        status, retry_after = _post(urlsplit(webhook.url), body, headers)
    except InvalidInput as refusal:
        return Failure(refusal.detail)
    except TimeoutError:
        return Failure(Message("It gave no answer within {seconds} seconds.", seconds=TIMEOUT_SECONDS))
    except (OSError, http.client.HTTPException) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        return Failure(Message("It gave no answer: {cause}.", cause=cause))
    if 200 <= status < 300:
        return None
    reason = Message("It answered with status {status}.", status=status)
    return Failure(reason, seconds_to_wait(retry_after) or 0, gone=status == HTTPStatus.GONE)


def _post(parts: SplitResult, body: bytes, headers: dict[str, str]) -> tuple[int, str | None]:
    """Return the answer's status and Retry-After. It connects to the address that was checked, not to the name."""
    with closing(_connect(parts)) as plain, closing(plain.dup()) as handle:
        plain.settimeout(TIMEOUT_SECONDS)
        # The socket's own timeout restarts with each byte, so a timer enforces the total.
        end, deadline = time.monotonic() + TIMEOUT_SECONDS, threading.Timer(TIMEOUT_SECONDS, _cut, [handle])
        deadline.daemon = True
        deadline.start()
        try:
            with closing(http.client.HTTPConnection(parts.netloc)) as connection:
                secure = parts.scheme == "https"
                connection.sock = (
                    ssl.create_default_context().wrap_socket(plain, server_hostname=parts.hostname) if secure else plain
                )
                own = {"Host": parts.netloc, "Content-Type": "application/json", "User-Agent": "Pastview"}
                connection.request(
                    "POST", urlunsplit(("", "", parts.path or "/", parts.query, "")), body, own | headers
                )
                response = connection.getresponse()
                return response.status, response.getheader("Retry-After")
        except (OSError, http.client.HTTPException) as error:
            if time.monotonic() >= end:
                raise TimeoutError from error
            raise
        finally:
            deadline.cancel()


def _connect(parts: SplitResult) -> socket.socket:
    *others, last = _allowed_addresses(parts)[:3]
    for address in others:
        with suppress(OSError):
            return socket.create_connection((address, _port(parts)), _SECONDS_BEFORE_NEXT_ADDRESS)
    return socket.create_connection((last, _port(parts)), TIMEOUT_SECONDS)


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
