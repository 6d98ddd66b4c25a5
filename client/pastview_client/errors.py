class PastviewError(Exception):
    """A request failed. `code` is the API's stable name for the cause. `status` is the HTTP status, if any."""

    def __init__(self, detail: str, code: str = "error", status: int | None = None) -> None:
        super().__init__(detail)
        self.detail, self.code, self.status = detail, code, status


class Forbidden(PastviewError):
    """The token is not valid, or lacks the permission."""


class NotFound(PastviewError):
    """What was asked for did not exist at that version, is deleted, or was erased. `code` says which."""


class Conflict(PastviewError):
    """A precondition failed, and nothing was written."""


class InvalidInput(PastviewError):
    """The request is malformed, or exceeds a limit."""


class Unavailable(PastviewError):
    """The server could not be reached or was too busy, even after retries. A write may still have been recorded."""


BY_STATUS: dict[int, type[PastviewError]] = {
    **dict.fromkeys([401, 403], Forbidden),
    **dict.fromkeys([404, 410], NotFound),
    409: Conflict,
    **dict.fromkeys([413, 422], InvalidInput),
    **dict.fromkeys([429, 502, 503, 504], Unavailable),
}
