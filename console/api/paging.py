"""The parameters and the response that all lists share.

There are two kinds of cursor. A list of table rows uses the last row's id. A list of what a view contains uses an
opaque string that also pins the view, so that later writes don't shift the pages.
"""

import base64
import re
from collections.abc import Callable
from typing import Annotated, Any, Generic, Self, TypeVar

from django.db.models import QuerySet
from pydantic import BaseModel, Field, TypeAdapter

from console.api.schemas import Out, ViewOut, ViewParameters
from memory.core.errors import InvalidInput
from memory.db.pagination import Page, Row, newest_first, oldest_first
from memory.ledger.read.views import View, ViewRequest
from memory.text.encoding import check_label
from memory.text.versions import LAST_VERSION

Item = TypeVar("Item")
Source = TypeVar("Source")
_CURSOR = TypeAdapter(tuple[Annotated[int, Field(ge=0, le=LAST_VERSION)], bool, str])


class RowListParameters(BaseModel):
    limit: int = Field(100, ge=1, le=1000)
    cursor: int | None = Field(default=None, ge=0, lt=2**63, description="The `next` of the previous page")

    def newest_first(self, rows: QuerySet[Row]) -> Page[Row]:
        return newest_first(rows, self.cursor, self.limit)

    def oldest_first(self, rows: QuerySet[Row]) -> Page[Row]:
        return oldest_first(rows, self.cursor, self.limit)


class ViewListParameters(ViewParameters):
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(default=None, description="The `next` of the previous page. It pins that page's view.")

    def view_request(self) -> ViewRequest:
        if not self.cursor:
            return super().view_request()
        version, include_legacy, _ = decode_cursor(self.cursor)
        return ViewRequest(version, include_legacy=include_legacy)

    @property
    def after(self) -> str:
        return check_label(decode_cursor(self.cursor)[2], what="The cursor", limit=2000) if self.cursor else ""

    @property
    def after_number(self) -> int | None:
        if self.after and not re.fullmatch("[0-9]{1,18}", self.after):
            raise InvalidInput("The cursor belongs to another kind of list.")
        return int(self.after) if self.after else None


class PageOut(Out, Generic[Item]):
    """The base of every list. Subclass it, because generated clients name their classes after the schemas."""

    items: list[Item]
    next: str | None = Field(description="Pass it as `cursor` to get the next page. It is null on the last page.")

    @classmethod
    def of(cls, page: Page[Source], convert: Callable[[Source], Item], **fields: Any) -> Self:
        return cls(items=list(map(convert, page.items)), next=page.next, **fields)


class ViewPageOut(PageOut[Item], Generic[Item]):
    view: ViewOut

    @classmethod
    def in_view(cls, view: View, page: Page[Source], convert: Callable[[Source], Item], **fields: Any) -> Self:
        """Return the page with its view, and with a cursor that pins that view."""
        cursor = None if page.next is None else _encode_cursor(view, page.next)
        return cls.of(Page(page.items, cursor), convert, view=ViewOut.of(view), **fields)


def _encode_cursor(view: View, after: str) -> str:
    return base64.urlsafe_b64encode(_CURSOR.dump_json((view.version, view.include_legacy, after))).decode().rstrip("=")


def decode_cursor(cursor: str) -> tuple[int, bool, str]:
    """Return the version and the `include_legacy` that a view's cursor pins, and the list's own cursor."""
    try:
        return _CURSOR.validate_json(base64.urlsafe_b64decode(f"{cursor}=="))
    except ValueError:
        raise InvalidInput("The cursor is not one that this API gave out.") from None
