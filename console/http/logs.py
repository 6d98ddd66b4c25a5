"""Formats log lines as text or as JSON. No line may contain a memory's text or a token."""

import json
import logging
import secrets
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from django.http import HttpRequest

REQUEST_ID = "pastview.request_id"
current_request_id: ContextVar[str] = ContextVar("request_id", default="")


def request_id(request: HttpRequest) -> str:
    if REQUEST_ID not in request.META:
        request.META[REQUEST_ID] = secrets.token_hex(6)
    return str(request.META[REQUEST_ID])


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    """Return the request's id, and the fields that the caller passed as `extra={"fields": ...}`."""
    given = {"request_id": current_request_id.get(), **getattr(record, "fields", {})}
    return {name: value for name, value in given.items() if value not in (None, "")}


def _traceback(record: logging.LogRecord) -> str:
    """Format a log record's traceback with its errors' types, but not their messages, which can quote a memory."""
    error, parts, seen = record.exc_info[1] if record.exc_info else None, list[str](), set[int]()
    while error and id(error) not in seen:
        seen.add(id(error))
        cause = f": {error.strerror}" if isinstance(error, OSError) and error.strerror else ""
        frames = "".join(traceback.format_tb(error.__traceback__))
        parts.insert(0, f"Traceback (most recent call last):\n{frames}{type(error).__qualname__}{cause}")
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return "\n".join(parts)


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = (f"{name}={value}" for name, value in _fields(record).items())
        line = " ".join([self.formatTime(record), record.levelname, record.getMessage(), *fields])
        return f"{line}\n{_traceback(record)}".rstrip()


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **_fields(record),
        }
        return json.dumps(line | ({"traceback": _traceback(record)} if record.exc_info else {}), default=str)
