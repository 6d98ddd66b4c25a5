class PastviewError(Exception):
    """`code` is the API's stable name for the failure, and `status` is None if there was no answer."""

    def __init__(self, detail: str, code: str = "error", status: int | None = None) -> None:
        super().__init__(detail)
        self.detail, self.code, self.status = detail, code, status


class Forbidden(PastviewError):
    """The token is not valid, or lacks the right."""


class NotFound(PastviewError):
    """It never existed at that version, is deleted, or was erased. `code` says which."""


class Conflict(PastviewError):
    """A precondition does not hold, and nothing was written."""


class InvalidInput(PastviewError):
    """The request is malformed, or past a limit."""


class Unavailable(PastviewError):
    """No answer came, even after retries. A write may have been recorded."""


BY_STATUS: dict[int, type[PastviewError]] = {
    **dict.fromkeys([401, 403], Forbidden),
    **dict.fromkeys([404, 410], NotFound),
    409: Conflict,
    **dict.fromkeys([413, 422], InvalidInput),
    **dict.fromkeys([429, 502, 503, 504], Unavailable),
}
