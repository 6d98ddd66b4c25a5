"""The response to a write, which may be merged with newer changes or wait for review."""

from typing import Annotated

from ninja import Header, Status
from pydantic import Field

from console.api.routing import responses
from console.api.schemas import Out
from memory.merging.models import Decider, Decision
from memory.merging.submit import WriteOutcome

IdempotencyKey = Annotated[str | None, Header(alias="Idempotency-Key")]


def _is_none(value: object) -> bool:
    return value is None


class MergeItem(Out):
    path: str
    decision: Decision
    decided_by: Decider
    reason: str


class Written(Out):
    data_version: int = Field(description="The new batch's version, or the unchanged head if nothing was written")
    merges: list[MergeItem] = Field(description="The changes to memories that had changed since the writer read them")
    plan: str | None = Field(default=None, exclude_if=_is_none, description="The fingerprint of a task merge's dry run")
    paths: list[str] | None = Field(default=None, exclude_if=_is_none, description="What that dry run would change")


class Held(Written):
    proposal: int = Field(description="Nothing was written. The batch waits for review as this proposal.")


WRITTEN = responses(Written) | {202: Held}


def written(outcome: WriteOutcome) -> Status[Written]:
    merges = list(map(MergeItem.from_object, outcome.decisions()))
    if outcome.proposal and outcome.needs_review:
        return Status(202, Held(data_version=outcome.data_version, merges=merges, proposal=outcome.proposal.id))
    return Status(200, Written(data_version=outcome.data_version, merges=merges))
