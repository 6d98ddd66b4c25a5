"""The change feed."""

from typing import Literal

from ninja import Query
from pydantic import BaseModel, Field

from console.api.routing import Routes
from console.api.schemas import Authored, BranchParameters, Id, Version, batch_keys
from console.http.targets import Target
from memory.access.roles import Caller
from memory.ledger.models import Ref
from memory.ledger.read.feed import CHANGES_A_BATCH, LONGEST_WAIT, follow
from memory.merging.batch_messages import readable_message

routes = Routes()


class FeedParameters(BranchParameters):
    after: Version | None = Field(None, description="The data_version of the answer before. Default: the head.")
    cursor: Id | None = Field(None, description="The `next` of the page before, in place of `after`")
    wait: float = Field(0, ge=0, le=LONGEST_WAIT, description="If there is nothing yet, wait up to this many seconds")
    prefix: str = Field("", description="Only paths that start with this")
    limit: int = Field(100, ge=1, le=1000)


class FeedChangeOut(BaseModel):
    path: str
    op: Literal["create", "update", "delete"]
    sha256: str | None
    former_path: str | None


class FeedItemOut(Authored):
    data_version: int
    action: str
    changes: list[FeedChangeOut]
    truncated: bool = Field(description=f"It has more than {CHANGES_A_BATCH:,} changes, so drop the whole cache")


class FeedOut(BaseModel):
    items: list[FeedItemOut]
    next: str | None
    data_version: int = Field(description="Everything up to this has been told. Pass it as `after`.")


@routes.get("/feed", Target.REF)
def follow_changes(ref: Ref, caller: Caller, query: Query[FeedParameters]) -> FeedOut:
    """The batches after a version, oldest first."""
    after = query.after if query.cursor is None else query.cursor
    feed = follow(ref, after, by=caller, prefix=query.prefix, wait=query.wait, limit=query.limit)
    items = [
        FeedItemOut(
            **batch_keys(item.batch, readable_message(item.batch, caller.visibility)),
            data_version=item.batch.data_version,
            action=item.batch.action,
            changes=[FeedChangeOut(**change._asdict()) for change in item.changes],
            truncated=item.truncated,
        )
        for item in feed.items
    ]
    return FeedOut(items=items, next=str(feed.version) if feed.more else None, data_version=feed.version)
