"""The errors that callers are meant to see. Each has a stable `code`, which the API reports."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from memory.core.messages import Message


class PastviewError(Exception):
    code = "error"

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
