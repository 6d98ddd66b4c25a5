"""Says in plain sentences why a delivery failed. No sentence quotes the receiver, which might repeat a credential."""

import errno
import http.client
import smtplib
import socket
import ssl
from http import HTTPStatus
from typing import NamedTuple

from memory.core.messages import Message
from memory.core.retry_after import seconds_to_wait


class Failure(NamedTuple):
    """Why an event did not arrive, and what the receiver asked for."""

    reason: Message
    retry_after: float = 0
    gone: bool = False
    """It answered 410, and so wants no more events."""
    partial: bool = False
    """Some recipients got the notice. It is not sent again, since they would get it with every retry."""


INTERNAL = Failure(Message("Something went wrong in Pastview. Its log has the cause."))
_CLOSED = Message("It closed the connection without an answer.")
_OTHER_PROTOCOL = Message("Its answer could not be understood. Check the scheme and the port.")
# A subclass comes before its base class.
_CAUSES: list[tuple[type[BaseException], Message]] = [
    (socket.gaierror, Message("Its host name could not be found.")),
    (ConnectionRefusedError, Message("It refused the connection. Check the host and the port.")),
    (ssl.SSLCertVerificationError, Message("Its certificate is not trusted, has expired, or is for another name.")),
    (ssl.SSLError, Message("No encrypted connection could be set up. Check the scheme and the port.")),
    (smtplib.SMTPAuthenticationError, Message("The mail server refused the user name or the password.")),
    (smtplib.SMTPSenderRefused, Message("The mail server refused the sender.")),
    (smtplib.SMTPRecipientsRefused, Message("The mail server refused a recipient.")),
    (smtplib.SMTPNotSupportedError, Message("The mail server does not offer the encryption or the login asked for.")),
    (smtplib.SMTPConnectError, _OTHER_PROTOCOL),
    (smtplib.SMTPResponseException, Message("The mail server refused the message.")),
    (smtplib.SMTPServerDisconnected, _CLOSED),
    (ConnectionError, _CLOSED),
    (http.client.HTTPException, _OTHER_PROTOCOL),
]


def no_answer(seconds: float) -> Failure:
    return Failure(Message("It gave no answer within {seconds} seconds.", seconds=seconds))


def not_public(host: str | None) -> Message:
    return Message(
        "{host} is no public address. To allow it, the server needs it in PASTVIEW_WEBHOOK_NETWORKS.", host=host
    )


def failure_of_status(status: int, retry_after: str | None) -> Failure | None:
    if 200 <= status < 300:
        return None
    reason = Message("It answered with status {status}.", status=status)
    return Failure(reason, seconds_to_wait(retry_after) or 0, gone=status == HTTPStatus.GONE)


def failure_of_error(error: BaseException, timeout_seconds: float) -> Failure:
    """Describe a network error, or the first known error that led to it."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, TimeoutError):
            return no_answer(timeout_seconds)
        if isinstance(cause, OSError) and cause.errno in (errno.ENETUNREACH, errno.EHOSTUNREACH):
            return Failure(Message("The server's network has no route to it."))
        for kind, reason in _CAUSES:
            if isinstance(cause, kind):
                return Failure(reason)
        cause = cause.__cause__ or cause.__context__
    return Failure(Message("The connection to it failed."))
