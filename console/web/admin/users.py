"""The server's users, and the roles in one store."""

from django.http import HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, StoreContext, ViewContext, chosen
from console.web.common.decorators import console_view
from memory.access import users
from memory.access.roles import Permission, Role
from memory.ledger.stores import store_names


def _set_role(page: ViewContext, back_to: str) -> HttpResponse:
    name, role = page.request.POST.get("username", "").strip(), chosen(page.request.POST, "role", Role)
    users.set_role(name, role, by=page.caller, store_id=page.store_id)
    # Whoever gives up their own role can't see this page any more.
    if name == page.user.username and role != Role.OWNER:
        return HttpResponseRedirect(reverse("stores"))
    return page.go_to(back_to, _("The role of {name} is saved.").format(name=name))


@console_view(Target.SERVER, "settings", Permission.ADMINISTER)
def all_users(page: ViewContext) -> HttpResponse:
    form, error = page.request.POST, None
    name = form.get("username", "").strip()
    try:
        if "create" in form:
            users.create_user(name, form.get("password", ""), by=page.caller, role=chosen(form, "role", Role))
            return page.go_to("users", _("{name} can log in now.").format(name=name))
        if "delete" in form:
            users.delete_user(form["delete"], by=page.caller)
            return page.go_to("users", _("{name} is deleted.").format(name=form["delete"]))
        if page.posted:
            return _set_role(page, "users")
    except FORM_ERRORS as refusal:
        error = refusal
    names, rows = store_names(), []
    for user in users.list_users(by=page.caller):
        roles = {names.get(grant.store_id): grant.role for grant in user.grants.all()}
        rows.append((user, roles.pop(None, ""), roles))
    return page.render("admin/users.html", error=error, rows=rows, form=form if "create" in form else {})


@console_view(Target.STORE, "settings", Permission.ADMINISTER)
def roles(page: StoreContext) -> HttpResponse:
    error = None
    if page.posted:
        try:
            return _set_role(page, "roles")
        except FORM_ERRORS as refusal:
            error = refusal
    return page.render(
        "admin/roles.html",
        error=error,
        grants=users.list_grants(page.store.id, by=page.caller),
        offered=users.list_users(by=page.caller) if page.owns_server else [],
        form=page.request.POST,
    )
