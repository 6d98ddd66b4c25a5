from functools import partial
from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "warning", "fault"]
    subject: str
    detail: str
    """What was found and, if something is wrong, what to do."""


ok = partial(Finding, "ok")
warning = partial(Finding, "warning")
fault = partial(Finding, "fault")
