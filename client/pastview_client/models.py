"""The changes that the client sends, and the results that it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from datetime import datetime
from typing import Any, ClassVar

from typing_extensions import Self

_TIMES = ("created_at", "updated_at", "decided_at")


@dataclass(frozen=True)
class _Change:
    op: ClassVar[str]
    path: str
    _: KW_ONLY
    src_version: int | None = None
    expected_sha256: str | None = None


@dataclass(frozen=True)
class Put(_Change):
    op = "put"
    text: str
    _: KW_ONLY
    expected_absent: bool = False
    derived_from: Sequence[str] | None = None
    source: Mapping[str, str] | None = None
    """Where the text came from: any of `conversation`, `message`, `url` and `tool`."""
    confidence: float | None = None
    tags: Sequence[str] | None = None


@dataclass(frozen=True)
class Patch(_Change):
    """A change given as a diff-match-patch patch against the text at `src_version`, or in the task's view."""

    op = "put"
    patch: str


@dataclass(frozen=True)
class Delete(_Change):
    op = "delete"


@dataclass(frozen=True)
class Rename(_Change):
    op = "rename"
    to: str


Change = Put | Patch | Delete | Rename


@dataclass(frozen=True, kw_only=True)
class _Answer:
    @classmethod
    def _from(cls, data: dict[str, Any], **more: Any) -> Self:
        """Build an instance from a JSON response, ignoring keys that a newer server has added."""
        given = data | more
        # Python 3.10 can't parse the Z of UTC.
        given |= {key: datetime.fromisoformat(given[key].replace("Z", "+00:00")) for key in _TIMES if given.get(key)}
        return cls(**{field.name: given[field.name] for field in fields(cls) if field.name in given})


@dataclass(frozen=True, kw_only=True)
class Listed(_Answer):
    path: str
    data_version: int | None
    """The version of the memory's last change. None for a legacy file, and for a task's own write."""
    view_version: int | None
    """The version at which it was read, to pass as `src_version`. None for a task's own write, which needs none."""
    status: str
    sha256: str
    size: int
    created_at: datetime | None = None
    """When the memory was first written. None if that is unknown, as for a legacy file or with a 0.1.0 server."""
    updated_at: datetime | None = None
    """When the memory was last changed or moved. None if that is unknown."""


@dataclass(frozen=True, kw_only=True)
class Memory(Listed):
    text: str
    """The whole text, with the body and the fields but without the history block."""
    body: str
    fields: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Hit(Listed):
    score: float
    snippet: str
    """The nearest heading on a line of its own, and then the passage, as plain text."""
    text: str
    approximate: bool
    passage: str = ""
    """The part of the text that matched, as the Markdown that it was written in."""
    headings: Sequence[str] = ()
    """The headings above the passage, outermost first. A server of version 0.1.0 sends none."""
    reranked: bool = False
    """The server's reranker ordered the top hits of this search."""


@dataclass(frozen=True, kw_only=True)
class Match(_Answer):
    path: str
    line: int
    """The line's number in the memory's `text`, from 1."""
    text: str
    """The whole line, without its line break."""


@dataclass(frozen=True, kw_only=True)
class Revision(_Answer):
    data_version: int | None
    recorded_version: int
    op: str
    path: str
    former_path: str | None
    actor: str
    approved_by: str | None = None
    message: str
    time: str
    task: int | None = None
    """The id of the task that wrote it, if any."""


@dataclass(frozen=True, kw_only=True)
class BlamedLines(_Answer):
    """Consecutive lines of a memory, with the revision that wrote them."""

    first_line: int
    lines: list[str]
    revision: Revision
    or_earlier: bool
    """The lines may be older, because earlier history is unknown, erased or not visible."""
    approximate: bool = False
    """The revision changed too much to tell which of these lines it wrote."""


@dataclass(frozen=True, kw_only=True)
class Merge(_Answer):
    path: str
    decision: str
    """`merged`, `kept_head` or `undecided`."""
    decided_by: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Written(_Answer):
    data_version: int
    merges: list[Merge]
    """What happened to each change whose memory someone else had changed since its `src_version`."""
    proposal: int | None = None

    @property
    def held(self) -> bool:
        """Whether the batch was not written, and waits for review as a proposal."""
        return self.proposal is not None


@dataclass(frozen=True, kw_only=True)
class BatchChange(_Answer):
    path: str
    op: str
    sha256: str | None
    former_path: str | None


@dataclass(frozen=True, kw_only=True)
class Batch(_Answer):
    data_version: int
    action: str
    actor: str
    approved_by: str | None = None
    message: str
    changes: list[BatchChange]
    truncated: bool
    """The batch has more changes than `changes` lists."""
