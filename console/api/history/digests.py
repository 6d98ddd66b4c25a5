"""Routes that sum up what was learned and dropped over a period, in one store or in all."""

from datetime import datetime
from typing import Any, Literal, Self

from django.http import HttpRequest
from ninja import Query
from pydantic import BaseModel, Field

from console.api.auth import readable_by_token
from console.api.paging import PageOut, ViewPageOut, decode_cursor
from console.api.routing import Routes
from console.api.schemas import BranchParameters, Out
from console.http.targets import Target
from memory.access.roles import Caller
from memory.core.errors import InvalidInput
from memory.db.pagination import Page, page_of
from memory.digest.digest import Digest, Order, Selection, read_digest
from memory.digest.files import Credit, FileLines, Gap, Line
from memory.digest.lines import LONGEST_LINE, ChangeKind
from memory.digest.periods import named_period
from memory.ledger.models import Ref
from memory.text.versions import now, to_time

routes = Routes()


class PeriodParameters(BaseModel):
    since: str = Field(
        "", description="A version, a date, a time or, in one store, a tag. Default: a week ago. A date starts its day."
    )
    until: str = Field("", description="In the same formats as `since`. Default: now. A date includes all of its day.")
    prefix: str = Field("", description="Only memories whose path starts with this")
    actor: str = Field("", description="Only the lines that this actor wrote or removed")
    order: Order = Field(Order.FOLDER, description="With `author`, a memory is listed once for each of its authors")
    lines: int = Field(100, ge=0, le=1000, description="The most lines to give of each memory")

    def selection(self, **limits: int) -> Selection:
        return Selection(self.prefix, self.actor, self.order, lines=self.lines, **limits)


class DigestParameters(PeriodParameters, BranchParameters):
    limit: int = Field(100, ge=1, le=1000, description="The number of memories on a page")
    cursor: str = Field("", description="The `next` of the previous page. It pins that page's period.")


class DigestListParameters(PeriodParameters):
    lines: int = Field(20, ge=0, le=100, description="The most lines to give of each memory")
    files: int = Field(20, ge=1, le=100, description="The most memories to list of each store")
    limit: int = Field(100, ge=1, le=100, description="The number of stores on a page")
    cursor: str = Field("", description="The `next` of the previous page")


class LineCountsOut(Out):
    files: int
    added: int
    changed: int
    removed: int


class DigestFolderItem(LineCountsOut):
    folder: str = Field(description='With its final slash, or "" for the top of the store')


class DigestAuthorItem(LineCountsOut):
    actor: str | None = Field(description="null for the lines whose author is unknown")
    actor_kind: str | None


def _author_keys(credit: Credit) -> dict[str, Any]:
    return {"actor": credit.actor or None, "actor_kind": credit.actor_kind or None}


class DigestLineItem(Out):
    change: ChangeKind
    line: int = Field(description="Its number at the end of the period or, if it was removed, at the start")
    text: str = Field(
        description=f"With secrets masked and hidden characters revealed, up to {LONGEST_LINE} characters"
    )
    old_text: str | None = Field(description="What a changed line was before")
    actor: str | None = Field(description="Who wrote or removed it; null if that is unknown")
    actor_kind: str | None
    task: int | None = Field(description="The task or session that changed it; null if none did, or you may not see it")

    @classmethod
    def of(cls, line: Line) -> Self:
        task = line.credit.task
        return cls.from_object(line, line=line.number, task=task.id if task else None, **_author_keys(line.credit))


class DigestFileItem(Out):
    path: str
    folder: str
    op: Literal["create", "update", "rename", "delete"] = Field(description="Over the whole period")
    former_path: str | None
    data_version: int = Field(description="Its last change in the period")
    added: int
    changed: int
    removed: int
    lines: list[DigestLineItem]
    more_lines: int = Field(description="The number of its changed lines that `lines` leaves out")
    gap: Gap | None = Field(description="Why some or all of its changed lines are neither given nor counted")

    @classmethod
    def of(cls, file: FileLines) -> Self:
        return cls.from_object(file, **vars(file.counts), lines=list(map(DigestLineItem.of, file.lines)))


class DigestOut(ViewPageOut[DigestFileItem]):
    store: str
    since: datetime
    until: datetime
    totals: LineCountsOut = Field(description="Over all pages, except for `uncounted_files`")
    folders: list[DigestFolderItem]
    authors: list[DigestAuthorItem]
    moved: int = Field(description="The number of lines that only went from one memory to another, and are left out")
    first_seen: int = Field(description="The number of memories that the first scan found. Their lines are left out.")
    uncounted_files: int = Field(
        description="Changed memories that the counts leave out, because there are too many. Other pages have them."
    )

    @classmethod
    def of_digest(cls, digest: Digest) -> Self:
        files = digest.files
        return cls.in_view(
            digest.view,
            Page(files.items, files.next and f"{digest.since}:{files.next}"),
            DigestFileItem.of,
            store=digest.view.store.name,
            since=to_time(digest.since),
            until=to_time(digest.until),
            totals=LineCountsOut.from_object(digest.totals),
            folders=[DigestFolderItem.from_object(counts, folder=name) for name, counts in digest.folders.items()],
            authors=[DigestAuthorItem.from_object(n, **_author_keys(author)) for author, n in digest.authors.items()],
            moved=digest.moved,
            first_seen=digest.first_seen,
            uncounted_files=digest.uncounted_files,
        )


class DigestList(PageOut[DigestOut]):
    since: datetime
    until: datetime


@routes.get("/digest", Target.REF)
def get_digest(ref: Ref, caller: Caller, query: Query[DigestParameters]) -> DigestOut:
    """Return the lines that were added, changed and removed over a period, by memory, with counts by folder and author.

    A line that was added and removed again, or only moved, is left out.
    """
    if query.cursor:
        until, _, after = decode_cursor(query.cursor)
        since, _, position = after.partition(":")
        if not (since.isdecimal() and position):
            raise InvalidInput("The cursor is not one of a digest.")
        period = named_period(since, str(until))
    else:
        period, position = named_period(query.since, query.until, within=(ref, caller)), ""
    digest = read_digest(ref, period, query.selection(files=query.limit), by=caller, cursor=position)
    return DigestOut.of_digest(digest)


@routes.get("/digest", Target.ACCOUNT)
def list_digests(request: HttpRequest, query: Query[DigestListParameters]) -> DigestList:
    """Return the first page of the digest of each store that the token may read, ordered by name. For every role.

    For a store's further pages, send its `next` to `/stores/{store}/digest`.
    """
    period = named_period(query.since, query.until)
    later = [(ref, caller) for ref, caller in readable_by_token(request) if ref.store.name > query.cursor]
    page = page_of(later, query.limit, lambda readable: readable[0].store.name)
    wanted = query.selection(files=query.files)
    digests = [read_digest(ref, period, wanted, by=caller) for ref, caller in page.items]
    until = now() if period.until is None else min(period.until, now())
    return DigestList.of(
        Page(digests, page.next),
        DigestOut.of_digest,
        since=to_time(period.since),
        until=to_time(max(period.since, until)),
    )
