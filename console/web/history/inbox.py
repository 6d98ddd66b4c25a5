"""The inbox, which lists a store's alerts and findings by severity, and dismisses them."""

from typing import Any

from django.contrib import messages
from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import Max
from django.http import HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.common.inbox_rows import rows_of
from console.web.common.labels import local
from console.web.forms.base import QueryForm, ReturnForm
from console.web.forms.fields import CheckboxField, NumberField, PathField, PrefixField, TextField
from memory.access.roles import Permission
from memory.core.errors import Conflict, InvalidInput, LimitExceeded
from memory.db.pagination import newest_first
from memory.findings.inbox import dismissing
from memory.findings.inbox.listing import STATES, Fold, find_finding, find_item, fold, visible_items
from memory.findings.runner.follower import stores_behind, unchecked_since
from memory.ledger.models import SEVERITIES

_MOST_UNFOLDED, _SHOWN_IN_A_FOLD = 3, 5
_STATE_TABS = {
    "open": gettext_lazy("Open"),
    "dismissed": gettext_lazy("Dismissed"),
    "closed": gettext_lazy("Closed"),
}


class InboxFilter(QueryForm):
    prefix: Any = PrefixField({"size": 18})


class DismissForm(ReturnForm):
    """Names one item to dismiss or reopen, or else all items of a kind up to the id `up_to`."""

    item = NumberField()
    reopen = CheckboxField()
    kind = TextField()
    prefix: Any = PathField()
    up_to = NumberField()
    reason = TextField()


@console_view(Target.STORE, "inbox")
def inbox(page: StoreContext) -> HttpResponse:
    store, caller, form = page.store, page.caller, page.form(InboxFilter)
    state = "any" if page.parameter("closed", CheckboxField()) else page.choice("state", STATES)
    kind, item_id, prefix = page.choice("kind", ["", *SEVERITIES]), page.number("item"), form.sent_values().prefix or ""
    items, cursor = visible_items(store, caller, state=state, prefix=prefix), None
    # This is read first, so that dismissing a whole kind spares what is raised while the page is open.
    up_to = visible_items(store, caller).aggregate(last=Max("id"))["last"]
    if item_id is not None:
        item = find_item(store, caller, item_id)
        folds, state = [Fold(item.kind, 1, [item])], item.state
    elif kind:
        listed = newest_first(items.filter(kind=kind), page.number("after"), PAGE_SIZE // 4)
        count, cursor = items.filter(kind=kind).count(), listed.next
        folds = [Fold(kind, count, listed.items)] if count else []
    else:
        folds = fold(items, shown=_SHOWN_IN_A_FOLD)
    rows = rows_of(page, [item for group in folds for item in group.items])
    is_behind = bool(stores_behind([store]))
    return page.render(
        "history/inbox.html",
        form=form,
        state=state,
        states=_STATE_TABS,
        kind=kind,
        prefix=prefix,
        is_narrowed=bool(kind) or item_id is not None,
        groups=[
            (group, [rows[item.id] for item in group.items], not kind and group.count > _MOST_UNFOLDED)
            for group in folds
        ],
        opened=page.text("opened"),
        up_to=up_to,
        next=cursor,
        is_behind=is_behind,
        # The time of that change could be the time of one in another folder.
        unchecked_since=unchecked_since(store) if is_behind and not caller.visibility.restricted else None,
    )


@console_view(Target.STORE, "inbox", Permission.RESTORE)
def dismiss(page: StoreContext, alert_id: int | None = None) -> HttpResponse:
    form = page.form(DismissForm)
    if form.is_bound:
        try:
            messages.success(page.request, _dismiss_or_reopen(page, form, alert_id))
        except (Conflict, InvalidInput, LimitExceeded) as error:
            messages.warning(page.request, local(error.detail))
    return HttpResponseRedirect(form.return_address() if form["next"].data else page.link("inbox"))


def _dismiss_or_reopen(page: StoreContext, form: DismissForm, alert_id: int | None) -> str:
    """Do what the form asks for, and return the message that reports it."""
    store, caller = page.store, page.caller
    data = form.required_data()
    item_id = data.item if alert_id is None else alert_id
    if item_id is None:
        items = visible_items(store, caller, prefix=data.prefix).filter(kind=data.kind, id__lte=data.up_to or 0)
        count = dismissing.dismiss_all(store, items, by=caller, reason=data.reason)
        return ngettext("Dismissed {count} item.", "Dismissed {count} items.", count).format(count=intcomma(count))
    if data.reopen:
        dismissing.reopen(find_finding(store, caller, item_id), by=caller)
        return _("The finding is open again.")
    item = find_item(store, caller, item_id)
    dismissing.dismiss(item, by=caller, reason=data.reason)
    return _("The finding is dismissed until its line changes.") if item.is_finding else _("The alert is dismissed.")
