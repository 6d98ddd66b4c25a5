"""The tokens of a store, or of the whole server."""

from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, PAGE_SIZE, ViewContext, chosen, whole_number
from console.web.common.decorators import console_view
from memory.access.roles import Permission, Role
from memory.access.tokens import create_token, expiry_after, list_tokens, revoke_token
from memory.db.pagination import newest_first
from memory.ledger.ref_lookup import branch_id_for_token, branch_names
from memory.ledger.stores import get_store, store_names
from memory.stores.token_folders import folder_for_token


@console_view(Target.STORE, "settings", Permission.ADMINISTER)
def tokens(page: ViewContext) -> HttpResponse:
    form, error, secret = page.request.POST, None, None
    try:
        if (revoked := whole_number(form, "revoke")) is not None:
            token = revoke_token(revoked, by=page.caller, store_id=page.store_id)
            return page.go_to("tokens", _("The token {name} is revoked.").format(name=token.name))
        # Shown in this answer alone: a redirect would have to keep it in the session.
        secret = _create(page) if page.posted else None
    except FORM_ERRORS as refusal:
        error = refusal
    known, names = list_tokens(by=page.caller, store_id=page.store_id), store_names()
    found = newest_first(known, page.number("after"), PAGE_SIZE)
    return page.render(
        "admin/tokens.html",
        error=error,
        secret=secret,
        form=form if error else {"role": Role.AGENT, "days": "90"},
        rows=[(token, names.get(token.store_id)) for token in found.items],
        branches=branch_names(found.items),
        next=found.next,
        stores=sorted(names.values()),
        now=timezone.now(),
    )


def _create(page: ViewContext) -> str:
    form = page.request.POST
    store_id = page.store_id or (get_store(form["store"]).id if form.get("store") else None)
    return create_token(
        form.get("name", "").strip(),
        role=chosen(form, "role", Role) or Role.VIEWER,
        by=page.caller,
        store_id=store_id,
        branch_id=branch_id_for_token(store_id, form.get("branch", "").strip()),
        prefix=folder_for_token(store_id, page.trim_path(form.get("prefix", "")), by=page.caller),
        expires_at=expiry_after(whole_number(form, "days")),
    )
