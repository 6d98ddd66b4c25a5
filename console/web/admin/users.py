"""The pages for the server's users, and for their roles in one store."""

from typing import Any

from django.conf import settings
from django.http import HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.admin.folders import FoldersForm, typed_folders
from console.web.admin.sso import redirect_uri
from console.web.common.context import StoreContext, ViewContext
from console.web.common.decorators import console_view
from console.web.common.labels import NAMES
from console.web.forms.base import Form, NamedRowForm
from console.web.forms.fields import ChoiceField, PasswordField, TextField
from memory.access import users
from memory.access.folders import Folders
from memory.access.roles import Permission, Role
from memory.ledger.stores import store_names

_ROLES = {Role(role): label for role, label in NAMES["role"].items()}
_OPTIONAL_ROLES: dict[Any, Any] = {"": _("No role"), **_ROLES}


class NewUserForm(FoldersForm):
    username = TextField(_("Username"), {"autocapitalize": "none"}, required=True)
    password = PasswordField(_("First password"), {"autocomplete": "new-password"})
    role = ChoiceField(_("Role in every store"), _OPTIONAL_ROLES)


class GiveRoleForm(FoldersForm):
    username = TextField(_("Username"), {"list": "users"}, required=True)
    role = ChoiceField(_("Role"), _ROLES)


class ChangeRoleForm(Form):
    """The choice of role in a user's row. `shown` is the role that the page displayed."""

    username = TextField(required=True)
    role = ChoiceField("", _OPTIONAL_ROLES)
    shown = TextField()


def _set_role(
    page: ViewContext, name: str, role: Role | None, expected: str | None = None, **folders: Any
) -> HttpResponse:
    grant = users.set_role(name, role, by=page.caller, store_id=page.store_id, expected=expected, **folders)
    # Whoever gives up their own role can't see this page any more.
    if name == page.user.username and (role != Role.OWNER or (grant and Folders.stored(grant).has_lists)):
        return HttpResponseRedirect(reverse("stores"))
    return page.go_to("roles" if page.own_store else "users", _("The role of {name} is saved.").format(name=name))


@console_view(Target.SERVER, "settings", Permission.ADMINISTER)
def all_users(page: ViewContext) -> HttpResponse:
    form = page.form(NewUserForm)
    with page.form_errors(field="password"):
        if data := form.valid_data():
            folders = typed_folders(None, data, page.caller)
            users.create_user(data.username, data.password, by=page.caller, role=data.role, **folders)
            return page.go_to("users", _("{name} can log in now.").format(name=data.username))
        if row := page.form(NamedRowForm, "delete").valid_data():
            users.delete_user(row.name, by=page.caller)
            return page.go_to("users", _("{name} is deleted.").format(name=row.name))
        if row := page.form(ChangeRoleForm, "change").valid_data():
            return _set_role(page, row.username, row.role, row.shown)
    names, rows = store_names(), []
    for user in users.list_users(by=page.caller):
        grants = {names.get(grant.store_id): grant for grant in user.grants.all()}
        rows.append((user, grants.pop(None, None), grants))
    return page.render(
        "admin/users.html", form=form, rows=rows, redirect_uri=settings.SSO and redirect_uri(page.request)
    )


@console_view(Target.STORE, "settings", Permission.ADMINISTER)
def roles(page: StoreContext) -> HttpResponse:
    form = page.form(GiveRoleForm)
    with page.form_errors(field="username"):
        if data := form.valid_data():
            return _set_role(page, data.username, data.role, **typed_folders(page.store_id, data, page.caller))
        if row := page.form(ChangeRoleForm, "change").valid_data():
            return _set_role(page, row.username, row.role, row.shown)
    return page.render(
        "admin/roles.html",
        form=form,
        grants=users.list_grants(page.store.id, by=page.caller),
        users=users.list_users(by=page.caller) if page.owns_server else [],
        has_sso=settings.SSO is not None,
    )
