"""The page that lists the machines which sync with a store, and how far behind each one is."""

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from console.http.address import server_url
from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.forms.base import QueryForm, RowForm
from console.web.forms.fields import TextField
from memory.sync.machines import LISTED_FOR, latest_sessions, remove_machine, states_of, visible_machines


class MachineFilterForm(QueryForm):
    name = TextField(_("Machine name"), widget=forms.SearchInput)


@console_view(Target.REF, "tasks")
def machines(page: StoreContext) -> HttpResponse:
    with page.form_errors():
        if row := page.form(RowForm, "delete").valid_data():
            removed = remove_machine(page.ref, row.id, by=page.caller).machine
            return page.go_to("machines", _("{name} is removed from the list.").format(name=removed.name))
    form = page.form(MachineFilterForm)
    name = form.sent_values().name or ""
    matching = visible_machines(page.ref, name, by=page.caller)
    listed = page.paginate(matching, PAGE_SIZE // 2)
    return page.render(
        "memories/machines.html",
        form=form,
        filtered=form.errors or name,
        count=matching.count(),
        states=states_of(page.ref, listed.items, by=page.caller),
        sessions=latest_sessions(page.ref, listed.items, by=page.caller),
        next=listed.next,
        days=LISTED_FOR.days,
        server_url=server_url(page.request),
    )
