"""Sends one event: as a request that is signed according to Standard Webhooks, or as a notice through Apprise."""

import base64
import hmac
import http.client
import json
import os
import re
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from urllib.parse import SplitResult, urlsplit, urlunsplit

from django.conf import settings

from memory.core.errors import InvalidInput
from memory.core.messages import Message
from memory.core.networks import is_public_or_within
from memory.webhooks.events import WebhookEvent
from memory.webhooks.failures import Failure, failure_of_error, failure_of_status, no_answer, not_public
from memory.webhooks.models import Webhook
from memory.webhooks.services import SERVICES, Destination, destination_of

SECRET_PREFIX = "whsec_"
TIMEOUT_SECONDS = 20
_SECONDS_BEFORE_NEXT_ADDRESS = 5
_SECONDS_TO_START_A_PROCESS = 60
_INHERITED_VARIABLES = ("LD_LIBRARY_PATH", "PYTHONDONTWRITEBYTECODE", "PYTHONHOME", "SSL_CERT_DIR", "SSL_CERT_FILE")


def check_url(url: str) -> None:
    """Refuse a malformed or private address. A name that does not resolve yet passes, as each request checks again."""
    if re.match(r"(?!https?://)[a-z0-9]+://", url):
        raise InvalidInput(
            "Pastview does not send to this kind of address. It must start with one of: {schemes}.",
            schemes=", ".join(f"{scheme}://" for scheme in ("https", "http", *SERVICES)),
        )
    if "@" in url and "://" not in url:
        raise InvalidInput(
            "To send e-mail, Pastview needs a mail server too. Write the address like {example}.",
            example=SERVICES["mailtos"].example,
        )
    try:
        parts = urlsplit(url)
        if (
            not (re.fullmatch(r"https?://[!-~]{1,2000}", url) and parts.hostname and _port(parts))
            or "@" in parts.netloc
        ):
            raise ValueError
        with suppress(OSError):
            _allowed_addresses(parts.hostname, _port(parts))
    except ValueError:
        raise InvalidInput("The address must look like https://example.com/hook, with no login in it.") from None


def _port(parts: SplitResult) -> int:
    return (443 if parts.scheme == "https" else 80) if parts.port is None else parts.port


def check_service_url(url: str) -> Destination:
    """Refuse a service's address by the rules of `check_url`, or return where it leads."""
    destination = destination_of(url)
    if destination.host != SERVICES[url.partition("://")[0]].host:
        try:
            with suppress(OSError):
                _allowed_addresses(destination.host.strip("[]"), None)
        except ValueError:
            raise InvalidInput("The host name in the address is not valid.") from None
    return destination


def _allowed_addresses(host: str | None, port: int | None) -> list[str]:
    """Resolve the host, and refuse private addresses. An owner must not reach the operator's networks unasked."""
    addresses = [str(entry[4][0]) for entry in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    if not all(is_public_or_within(address, settings.WEBHOOK_NETWORKS) for address in addresses):
        raise InvalidInput(not_public(host))
    return addresses


def send(webhook: Webhook, event: WebhookEvent) -> Failure | None:
    """Send one event, and return None if it arrived. No redirect is followed, and no proxy is used."""
    return _send_to_service(webhook, event) if webhook.service else _send_signed(webhook, event)


def _send_to_service(webhook: Webhook, event: WebhookEvent) -> Failure | None:
    """Send a notice through Apprise, in a process that runs `service_process.py`."""
    # The address goes through a pipe, because other users of the machine can see a process's arguments.
    notice = {
        "url": webhook.url,
        "title": event.data["title"],
        "body": event.data["text"],
        "seconds": TIMEOUT_SECONDS,
        "networks": list(map(str, settings.WEBHOOK_NETWORKS)),
    }
    environment = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
    # `requests` would otherwise use the system's proxy and the logins in ~/.netrc, and trust only its own authorities.
    environment |= {"PYTHONPATH": os.pathsep.join(sys.path), "NO_PROXY": "*", "NETRC": os.devnull}
    environment["REQUESTS_CA_BUNDLE"] = ssl.get_default_verify_paths().cafile or ""
    try:
        process = subprocess.run(
            [sys.executable, "-P", "-m", "memory.webhooks.service_process"],
            input=json.dumps(notice).encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
            timeout=TIMEOUT_SECONDS + _SECONDS_TO_START_A_PROCESS,
        )
    except subprocess.TimeoutExpired:
        return no_answer(TIMEOUT_SECONDS)
    if process.returncode == -signal.SIGALRM:
        return no_answer(TIMEOUT_SECONDS)
    if process.returncode:
        return Failure(Message("The program that sends notices ended with status {status}.", status=process.returncode))
    if (answer := json.loads(process.stdout)) is None:
        return None
    template, values, *details = answer
    return Failure(Message(template, **values), *details)


def _send_signed(webhook: Webhook, event: WebhookEvent) -> Failure | None:
    body = json.dumps({"type": event.type, "timestamp": event.time.isoformat(), "data": event.data}).encode()
    now, key = str(int(time.time())), base64.b64decode(webhook.secret.removeprefix(SECRET_PREFIX))
    signature = base64.b64encode(hmac.digest(key, f"{event.id}.{now}.".encode() + body, "sha256")).decode()
    headers = {"webhook-id": event.id, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
    try:
        status, retry_after = _post(urlsplit(webhook.url), body, headers)
    except InvalidInput as refusal:
        return Failure(refusal.detail)
    except (OSError, http.client.HTTPException) as error:
        return failure_of_error(error, TIMEOUT_SECONDS)
    return failure_of_status(status, retry_after)


def _post(parts: SplitResult, body: bytes, headers: dict[str, str]) -> tuple[int, str | None]:
    """Return the answer's status and Retry-After, without reading its body. Connect to the checked address."""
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
    *others, last = _allowed_addresses(parts.hostname, _port(parts))[:3]
    for address in others:
        with suppress(OSError):
            return socket.create_connection((address, _port(parts)), _SECONDS_BEFORE_NEXT_ADDRESS)
    return socket.create_connection((last, _port(parts)), TIMEOUT_SECONDS)


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
