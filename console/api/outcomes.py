"""The answer to a write that may be merged or held."""

from typing import Annotated

from ninja import Header, Status
from pydantic import BaseModel, Field

from console.api.routing import responses
from memory.merging.models import Decider, Decision
from memory.merging.submit import WriteOutcome

IdempotencyKey = Annotated[str | None, Header(alias="Idempotency-Key")]


class MergeItem(BaseModel):
    path: str
    decision: Decision
    decided_by: Decider
    reason: str


class Written(BaseModel):
    data_version: int = Field(description="The batch's; the unchanged head if nothing was written to the main line")
    merges: list[MergeItem] = Field(description="The changes whose base was no longer the head")


class Held(Written):
    proposal: int = Field(description="Nothing was written. This waits for a person.")


WRITTEN = responses(Written) | {202: Held}


def written(outcome: WriteOutcome, schema: type[Written] = Written) -> Status[Written]:
    merges = [MergeItem(**vars(change)) for change in outcome.decisions()]
    if outcome.proposal and outcome.needs_review:
        return Status(202, Held(data_version=outcome.data_version, merges=merges, proposal=outcome.proposal.id))
    return Status(200, schema(data_version=outcome.data_version, merges=merges))
