"""The route that tells clients about new batches, by long polling."""

from typing import Literal

from django.http import HttpRequest
from ninja import Query
from pydantic import Field

from console.api.paging import PageOut
from console.api.routing import Routes, responses
from console.api.schemas import Authored, BranchParameters, Id, Out, Version, batch_keys
from console.http.postponing import Postponed
from console.http.targets import Target
from memory.access.roles import Caller
from memory.ledger.models import Ref
from memory.ledger.read.feed import CHANGES_A_BATCH, LONGEST_WAIT, follow
from memory.merging.batch_messages import readable_message

routes = Routes()
# A request that waits is run again from the start. This key of `request.META` keeps the version that it had reached.
_WAITED_AFTER = "pastview.waited_after"


class FeedParameters(BranchParameters):
    after: Version | None = Field(None, description="The data_version of the previous response. Default: the head.")
    cursor: Id | None = Field(None, description="The `next` of the previous page, in place of `after`")
    wait: float = Field(0, ge=0, le=LONGEST_WAIT, description="If there is nothing yet, wait up to this many seconds")
    prefix: str = Field("", description="Only paths that start with this")
    limit: int = Field(100, ge=1, le=1000)


class FeedChangeOut(Out):
    path: str
    op: Literal["create", "update", "delete"]
    sha256: str | None
    former_path: str | None


class FeedItemOut(Authored):
    data_version: int
    action: str
    changes: list[FeedChangeOut]
    truncated: bool = Field(description=f"Only {CHANGES_A_BATCH:,} changes are listed, so drop your whole cache")


class FeedOut(PageOut[FeedItemOut]):
    data_version: int = Field(description="The client has now received every batch up to this one. Pass it as `after`.")


@routes.get("/feed", Target.REF, response=responses(FeedOut))
def follow_changes(ref: Ref, caller: Caller, query: Query[FeedParameters], request: HttpRequest) -> FeedOut | Postponed:
    """List the batches after a version, oldest first, and optionally wait for the next one."""
    has_waited = _WAITED_AFTER in request.META
    after = request.META.get(_WAITED_AFTER, query.after if query.cursor is None else query.cursor)
    feed = follow(ref, after, by=caller, prefix=query.prefix, wait=query.wait > 0 and not has_waited, limit=query.limit)
    if feed.news:
        request.META[_WAITED_AFTER] = feed.version
        return Postponed(until=feed.news, seconds=query.wait)
    items = [
        FeedItemOut.from_object(
            item.batch,
            **batch_keys(item.batch, readable_message(item.batch, caller.visibility)),
            changes=list(map(FeedChangeOut.from_object, item.changes)),
            truncated=item.truncated,
        )
        for item in feed.items
    ]
    return FeedOut(items=items, next=str(feed.version) if feed.more else None, data_version=feed.version)
