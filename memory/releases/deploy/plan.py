"""What publishing a release, or rolling it back, does to the main line's files. The preview shows this."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from memory.core.errors import StaleHead
from memory.ledger.read.views import View
from memory.ledger.write.staging import StagedRevision
from memory.releases.migrate.rewrite import Rewrite
from memory.text.encoding import sha256


class PlannedFile(NamedTuple):
    path: str
    old: bytes | None
    new: bytes | None
    """None deletes it."""

    @property
    def op(self) -> Literal["put", "delete"]:
        return "delete" if self.new is None else "put"


@dataclass(frozen=True)
class ReleasePlan:
    head: int
    """Once it has run, the new version."""
    schema: str
    """The version that is in force afterwards."""
    files: list[PlannedFile]
    lost: Mapping[str, str] = field(default_factory=dict)
    """By path, why that schema can't hold a live record. Each blocks publishing. A rollback leaves them as they are."""
    warnings: Sequence[str] = ()

    @property
    def fingerprint(self) -> str:
        texts = [[f.path, *(None if text is None else sha256(text) for text in (f.old, f.new))] for f in self.files]
        return sha256(json.dumps([self.schema, texts, sorted(self.lost)]).encode())


@dataclass(frozen=True)
class Previewed:
    """What the owner saw."""

    head: int | None = None
    fingerprint: str | None = None


UNSEEN = Previewed()


@dataclass
class Applying:
    """Checks the steps that are about to be written against the preview, and keeps them as the plan that ran."""

    seen: Previewed
    schema: str
    files: list[PlannedFile] = field(default_factory=list)
    wanted: Rewrite = field(default_factory=Rewrite)
    """The latest plan."""
    first_version: int | None = None
    """The version of the first plan. What was written after it may have been left to `settle`."""

    def note(self, view: View, wanted: Rewrite) -> Rewrite:
        self.wanted = wanted
        if self.first_version is None:
            self.first_version = view.version
        return wanted

    def check(self, steps: Sequence[StagedRevision]) -> None:
        self.files = files_of(steps)
        if self.seen.fingerprint not in (None, self.plan_at(0).fingerprint):
            raise StaleHead("These memories changed after your preview, so nothing was written. Look at them again.")

    def plan_at(self, version: int) -> ReleasePlan:
        return ReleasePlan(version, self.schema, self.files, self.wanted.lost)


def files_of(steps: Iterable[StagedRevision]) -> list[PlannedFile]:
    return sorted(
        (
            PlannedFile(s.path, s.base_text if s.base and not s.base.deleted else None, None if s.deleted else s.text)
            for s in steps
        ),
        key=lambda file: file.path,
    )
