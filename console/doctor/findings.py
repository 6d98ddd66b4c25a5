from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "warning", "fault"]
    subject: str
    detail: str
    """If something is wrong, also what to do."""


def ok(subject: str, detail: str) -> Finding:
    return Finding("ok", subject, detail)


def warning(subject: str, detail: str) -> Finding:
    return Finding("warning", subject, detail)


def fault(subject: str, detail: str) -> Finding:
    return Finding("fault", subject, detail)
