"""The pages that show what was learned over a period, in one store or in all."""

import re
from dataclasses import replace
from itertools import groupby
from typing import Any

from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target, readable_refs
from console.web.common.context import StoreContext, ViewContext
from console.web.common.decorators import console_view
from console.web.common.periods import PeriodForm, chosen_period, note_shown
from console.web.common.store_digests import store_digests
from console.web.forms.fields import CheckboxField, PrefixField, TextField
from memory.core.errors import InvalidInput
from memory.db.pagination import page_at
from memory.digest.activity import activity_of
from memory.digest.digest import FILES_AT_ONCE, Digest, Order, Selection, read_digest
from memory.digest.files import NOBODY, Counts, Credit, FileLines
from memory.digest.periods import Period
from memory.findings.inbox.listing import open_kinds_by_path, open_kinds_by_store

_FILES, _LINES, _LINES_OF_FEW_FILES = 40, 6, 240
# Comparing more files takes noticeably long, so the page does it only on request.
_FILES_COMPARED = 600
_FACETS = 12
_STORES, _FILES_OF_ALL_STORES = 20, 100
_OF_EACH_STORE = Selection(order=Order.NEWEST, lines=3, lines_a_page=12, files_compared=100)
_CURSOR = re.compile(r"([0-9]{1,15})-([0-9]{1,15})-([0-9.]{1,19})")


class DigestForm(PeriodForm):
    prefix: Any = PrefixField({"size": 16})
    actor = TextField(_("Author"), {"size": 12})


def _pinned(page: ViewContext, period: Period) -> tuple[Period, str]:
    """Return the period and the position that the URL's cursor names. It keeps later writes from shifting the pages."""
    if not (cursor := page.text("after")):
        return period, ""
    if not (parts := _CURSOR.fullmatch(cursor)):
        raise InvalidInput("The cursor is not one of a digest.")
    return Period(int(parts[1]), int(parts[2])), parts[3]


@console_view(Target.REF, "digest", versioned=True)
def digest(page: StoreContext) -> HttpResponse:
    form = page.form(DigestForm)
    if not (chosen := chosen_period(page, form)):
        return page.render("history/digest.html", form=form)
    data, (period, position) = form.sent_values(), _pinned(page, chosen.period)
    order = page.choice("order", Order)
    compared = FILES_AT_ONCE if page.parameter("whole", CheckboxField()) else _FILES_COMPARED
    wanted = Selection(data.prefix, data.actor, order, _FILES, _LINES, _LINES_OF_FEW_FILES, compared)
    result = read_digest(page.ref, period, wanted, by=page.caller, cursor=position)
    if not (data.prefix or data.actor):
        note_shown(page, period)
    in_present = not page.past and not page.ref.branch
    paths = [file.path for file in result.files.items] if in_present else []
    largest = result.largest_folders
    return page.render(
        "history/digest.html",
        form=form,
        chosen=chosen,
        digest=result,
        order=order,
        can_count_all=compared < result.changed_files <= FILES_AT_ONCE,
        groups=_groups(result, order),
        folders=largest[:_FACETS],
        more_folders=largest[_FACETS:],
        kinds=open_kinds_by_store([(page.store, page.caller)])[page.store.id] if in_present else {},
        flagged=open_kinds_by_path(page.store, page.caller, paths),
        next=result.files.next and f"{result.since}-{result.view.version}-{result.files.next}",
    )


def _groups(result: Digest, order: Order) -> list[tuple[str | Credit | None, Counts | None, list[FileLines]]]:
    """Return each folder or author on the page, with its counts over all pages, and its memories."""
    files = result.files.items
    if order == Order.FOLDER:
        return [(name, result.folders[name], list(own)) for name, own in groupby(files, lambda file: file.folder)]
    if order == Order.AUTHOR:
        runs = groupby(files, lambda file: file.lines[0].credit._replace(task=None) if file.lines else NOBODY)
        return [(author, result.authors[author], list(own)) for author, own in runs]
    return [(None, None, files)] if files else []


@console_view(Target.ACCOUNT, "digest")
def all_digests(page: ViewContext) -> HttpResponse:
    form = page.form(PeriodForm)
    if not (chosen := chosen_period(page, form)):
        return page.render("history/all_digests.html", form=form)
    period, position = _pinned(page, chosen.period)
    readable = readable_refs(page.reachable_stores())
    activities = activity_of(readable, period)
    active = [(ref, caller) for ref, caller in readable if ref.store.id in activities]
    active.sort(key=lambda readable: -activities[readable[0].store.id].batches)
    if position and not position.isdecimal():
        raise InvalidInput("The cursor is not one of a digest.")
    stores = page_at(active, int(position or 0), _STORES)
    shown = stores.items
    files = min(20, _FILES_OF_ALL_STORES // max(1, len(shown)))
    digests = store_digests(shown, period, replace(_OF_EACH_STORE, files=files))
    note_shown(page, period)
    until = max((own.digest.until for own in digests), default=0) if period.until is None else period.until
    return page.render(
        "history/all_digests.html",
        form=form,
        chosen=chosen,
        digests=digests,
        kinds=open_kinds_by_store((ref.store, caller) for ref, caller in shown),
        active=[(ref.store, activities[ref.store.id]) for ref, _caller in active],
        quiet=len(readable) - len(active),
        next=stores.next and f"{period.since}-{until}-{stores.next}",
    )
