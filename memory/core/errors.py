"""The errors that callers are meant to see. Each has a stable `code`, which the API reports."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from memory.core.messages import Message


class PastviewError(Exception):
    code = "error"
    extra: Mapping[str, object] = {}
    """Further keys for the error's response, in an API whose format has room for them."""

    def __init__(self, detail: str, /, *, field: str = "", **values: Any) -> None:
        """Fill the translatable template `detail` with `values`. `field` names the input that is wrong, if any."""
        self.detail = detail if isinstance(detail, Message) else Message(detail, **values)
        self.field = field
        super().__init__(self.detail)


@contextmanager
def for_field(name: str) -> Iterator[None]:
    """Set `field` on any error that the block raises, so that a form can show it beside that input."""
    try:
        yield
    except PastviewError as error:
        error.field = name
        raise


class InvalidInput(PastviewError):
    code = "invalid_input"


class LimitExceeded(PastviewError):
    code = "limit_exceeded"


class Unauthenticated(PastviewError):
    code = "unauthenticated"


class Forbidden(PastviewError):
    code = "forbidden"


class Throttled(PastviewError):
    code = "throttled"


class NotFound(PastviewError):
    code = "not_found"


class Deleted(NotFound):
    code = "deleted"


class VersionUnknown(NotFound):
    code = "version_unknown"


class Pruned(PastviewError):
    code = "pruned"


class Forgotten(PastviewError):
    code = "forgotten"


class Conflict(PastviewError):
    code = "conflict"


class StaleHead(Conflict):
    code = "stale_head"


class PathTaken(Conflict):
    """Another memory, file or folder is in the way of a new path."""


class PreconditionFailed(Conflict):
    """A memory's text does not have the hash that the writer expected."""


class StillCurrent(Conflict):
    """A version can't be redacted while a live memory has it as its text."""


class Archived(Conflict):
    code = "archived"


class Inexact(Conflict):
    """A search with `exact=true` can't guarantee an exact result."""

    code = "inexact"


class Damaged(PastviewError):
    """Stored history is corrupt: a diff does not apply, or a rebuilt text does not match its hash."""

    code = "damaged"


class Unavailable(PastviewError):
    """Nothing is wrong with the request, but the store or the database can't serve it now."""

    code = "unavailable"


class NotServed(NotFound):
    """The memory exists, but the schema's retrieval rules withhold it from this reader."""

    code = "not_served"
