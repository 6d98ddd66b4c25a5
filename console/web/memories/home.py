"""The home page, which shows all of a user's stores, and the search across them."""

from dataclasses import dataclass

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target, readable_refs
from console.web.common.context import ViewContext
from console.web.common.decorators import console_view
from console.web.common.periods import chosen_period, note_shown
from console.web.common.store_digests import store_digests
from console.web.forms.base import QueryForm
from console.web.forms.fields import TextField
from memory.access.roles import Caller, Permission
from memory.digest.activity import StoreActivity, activity_of
from memory.digest.digest import Order, Selection
from memory.findings.inbox.listing import open_kinds_by_store
from memory.ledger.models import SEVERITIES, Severity, Store
from memory.merging.proposals.lifecycle import count_open_by_store
from memory.search.query.across_stores import search_stores
from memory.stores.status import WatcherState, watcher_states

_STORES_WITH_LINES, _FILES_WITH_LINES = 8, 24
_FILES_COMPARED = 60
_HITS_A_STORE, _STORES_WITH_HITS = 3, 20
_BAR_HEIGHT, _LOWEST_BAR = 20, 3


class SearchAllForm(QueryForm):
    q = TextField(_("Search all stores"), {"id": "query"}, widget=forms.SearchInput)


@dataclass(frozen=True)
class StoreRow:
    store: Store
    address: str
    watcher: WatcherState
    kinds: dict[str, int]
    """The number of open alerts and findings of each kind, most severe first."""
    proposals: int
    activity: StoreActivity | None

    @property
    def urgency(self) -> tuple[int, ...]:
        """The sort key that puts the stores that need attention first. Findings of low severity don't count."""
        high, medium = (
            [kind in self.kinds for kind in SEVERITIES if SEVERITIES[kind] == severity]
            for severity in (Severity.HIGH, Severity.MEDIUM)
        )
        return self.watcher == "root_missing", *high, self.proposals > 0, *medium

    @property
    def bars(self) -> list[tuple[int, int]]:
        """The top and the height of each bar of its chart."""
        steps = self.activity.steps if self.activity else []
        heights = [max(_LOWEST_BAR, count * _BAR_HEIGHT // max(steps)) if count else 1 for count in steps]
        return [(_BAR_HEIGHT - height, height) for height in heights]


def _start_page(page: ViewContext, store: Store, caller: Caller) -> str:
    """Return the address of the store's overview, or of its releases for a runner, who can't read memories."""
    return page.link("overview" if caller.may(Permission.READ) else "releases", store.name)


@console_view(Target.ACCOUNT, "stores")
def start(page: ViewContext) -> HttpResponse:
    stores = page.reachable_stores()
    return redirect(_start_page(page, *stores[0]) if len(stores) == 1 else "all_stores")


@console_view(Target.ACCOUNT, "stores")
def home(page: ViewContext) -> HttpResponse:
    chosen, stores = chosen_period(page), page.reachable_stores()
    assert chosen
    readable = {ref.store: (ref, caller) for ref, caller in readable_refs(stores)}
    callers = [(store, caller) for store, (_ref, caller) in readable.items()]
    kinds, proposals = open_kinds_by_store(callers), count_open_by_store(callers)
    activities = activity_of(list(readable.values()), chosen.period)
    watchers = watcher_states([store for store, _caller in stores])
    rows = [
        StoreRow(
            store,
            _start_page(page, store, caller),
            watchers[store.id],
            kinds.get(store.id, {}),
            proposals.get(store.id, 0),
            activities.get(store.id),
        )
        for store, caller in stores
    ]
    rows.sort(key=lambda row: (row.urgency, row.activity.batches if row.activity else 0), reverse=True)
    active = [readable[row.store] for row in rows if row.activity][:_STORES_WITH_LINES]
    files = min(8, _FILES_WITH_LINES // max(1, len(active)))
    wanted = Selection(order=Order.NEWEST, files=files, lines=2, files_compared=_FILES_COMPARED)
    digests = store_digests(active, chosen.period, wanted)
    note_shown(page, chosen.period)
    calm = [row for row in rows if not any(row.urgency)]
    return page.render(
        "memories/home.html",
        chosen=chosen,
        count=len(rows),
        urgent=[row for row in rows if any(row.urgency)],
        active=[row for row in calm if row.activity],
        quiet=[row for row in calm if not row.activity and row.store in readable],
        unreadable=[row for row in calm if row.store not in readable],
        reads_any=bool(readable),
        unwatched=[row for row in rows if row.watcher == "stopped"],
        digests=[own for own in digests if own.digest.totals.files],
        more_active=len(activities) - len(active),
    )


@console_view(Target.ACCOUNT, "search")
def search_all(page: ViewContext) -> HttpResponse:
    form = page.form(SearchAllForm)
    form.fields["q"].widget.attrs["autofocus"] = not form["q"].data
    with page.form_errors(field="q"):
        if (data := form.valid_data()) and data.q:
            results = search_stores(readable_refs(page.reachable_stores()), data.q, hits_a_store=_HITS_A_STORE)
            stores = page.paginate(results.stores, _STORES_WITH_HITS)
            return page.render("memories/search_all.html", form=form, query=data.q, results=results, stores=stores)
    return page.render("memories/search_all.html", form=form)
