"""The page that lists, creates and revokes the tokens of a store, or of the whole server."""

from types import SimpleNamespace
from typing import Any

from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.http.address import server_url
from console.http.targets import Target
from console.web.admin.folders import FoldersForm, typed_folders
from console.web.common.context import PAGE_SIZE, ViewContext
from console.web.common.decorators import console_view
from console.web.common.labels import NAMES
from console.web.forms.base import RowForm
from console.web.forms.fields import ChoiceField, NumberField, PathField, TextField
from memory.access.roles import Permission, Role
from memory.access.tokens import MOST_DAYS, create_token, expiry_after, list_tokens, revoke_token
from memory.core.errors import for_field
from memory.db.pagination import newest_first
from memory.ledger.ref_lookup import branch_id_for_token, branch_names
from memory.ledger.stores import get_store, store_names
from memory.stores.token_folders import folder_for_token


class TokenForm(FoldersForm):
    name = TextField(_("Name"), {"placeholder": _("Shown as the actor of its changes")}, required=True)
    role = ChoiceField(_("Role"), NAMES["role"], initial=Role.AGENT)
    store = ChoiceField(
        _("Store"), lambda: {"": _("All stores")} | {name: name for name in sorted(store_names().values())}
    )
    prefix: Any = PathField(_("Only this folder"), {"size": 14, "placeholder": "users/ada"})
    branch = TextField(_("Only this branch"), {"size": 12})
    days = NumberField(_("Expires after days"), {"min": 1, "max": MOST_DAYS, "placeholder": _("Never")}, initial=90)


@console_view(Target.STORE, "settings", Permission.ADMINISTER)
def tokens(page: ViewContext) -> HttpResponse:
    form, secret, store_name = page.form(TokenForm), None, None
    with page.form_errors(field="name"):
        if row := page.form(RowForm, "revoke").valid_data():
            token = revoke_token(row.id, by=page.caller, store_id=page.store_id)
            return page.go_to("tokens", _("The token {name} is revoked.").format(name=token.name))
        if data := form.valid_data():
            # There is no redirect, since that would have to keep the secret in the session.
            secret, form = _create(page, data), TokenForm()
            # A runner can't read memories, so the addresses for agents are of no use to it.
            if data.role != Role.RUNNER:
                store_name = page.own_store.name if page.own_store else data.store or "STORE"
    if page.own_store:
        form.hide("store")
    listed = newest_first(list_tokens(by=page.caller, store_id=page.store_id), page.number("after"), PAGE_SIZE)
    names = store_names()
    return page.render(
        "admin/tokens.html",
        secret=secret,
        store_name=store_name,
        server_url=server_url(page.request),
        form=form,
        rows=[(token, names.get(token.store_id)) for token in listed.items],
        branches=branch_names(listed.items),
        next=listed.next,
        now=timezone.now(),
    )


def _create(page: ViewContext, data: SimpleNamespace) -> str:
    store_id = page.store_id or (get_store(data.store).id if data.store else None)
    with for_field("branch"):
        branch_id = branch_id_for_token(store_id, data.branch)
    with for_field("prefix"):
        prefix = folder_for_token(store_id, data.prefix, by=page.caller)
    return create_token(
        data.name,
        role=Role(data.role),
        by=page.caller,
        store_id=store_id,
        branch_id=branch_id,
        prefix=prefix,
        **typed_folders(store_id, data, page.caller),
        expires_at=expiry_after(data.days),
    )
