from dataclasses import dataclass, field
from typing import Literal

from memory.ledger.models import Revision


@dataclass(frozen=True)
class Damage:
    kind: Literal["chain", "text", "file", "temporary", "audit", "root"]
    path: str
    detail: str
    revision: Revision | None = field(default=None, compare=False)
    """For a damaged text."""
