"""The pages for logging in and out, creating the first owner, and changing one's own account."""

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext_lazy as ngettext
from django.views.decorators.http import require_POST

from console.http.proxy import proxy_user
from console.http.refusals import note_refusal
from console.http.targets import Target
from console.web.admin.sso import start_address
from console.web.common.context import ViewContext
from console.web.common.decorators import console_view
from console.web.common.viewer import COOKIES, PreferencesForm
from console.web.forms.base import Form, ReturnForm, form_errors
from console.web.forms.fields import PasswordField, TextField
from memory.access import accounts
from memory.access.roles import Source
from memory.access.users import owner_exists
from memory.core.errors import InvalidInput, Throttled, Unauthenticated

_NEW_PASSWORD = {"autocomplete": "new-password"}
# Django's Chinese catalogue lacks the current wording of this message. The call adds it to our catalogue.
ngettext(
    "This password is too short. It must contain at least %d character.",
    "This password is too short. It must contain at least %d characters.",
)


class UsernameForm(Form):
    username = TextField(
        _("Username"), {"autocomplete": "username", "autocapitalize": "none", "autofocus": True}, required=True
    )


class LoginForm(UsernameForm):
    password = PasswordField(_("Password"), {"autocomplete": "current-password"})


class SetupForm(UsernameForm):
    password1 = PasswordField(_("Password"), _NEW_PASSWORD)
    password2 = PasswordField(_("Password confirmation"), _NEW_PASSWORD)


class PasswordForm(Form):
    old = PasswordField(_("Current password"), {"autocomplete": "current-password"})
    new = PasswordField(_("New password"), _NEW_PASSWORD)
    again = PasswordField(_("New password again"), _NEW_PASSWORD)


@login_not_required
def log_in(request: HttpRequest) -> HttpResponse:
    onward = HttpResponseRedirect(ReturnForm(request.GET).return_address())
    if proxy_user(request):
        return onward
    form = LoginForm(request.POST or None)
    with form_errors([form], Unauthenticated, Throttled):
        if data := form.valid_data():
            auth.login(request, accounts.check_login(data.username, data.password, address=request.META["REMOTE_ADDR"]))
            return onward
    if isinstance(form.failure, Throttled):
        note_refusal(request, form.failure, None, Source.CONSOLE)
    context: dict[str, object] = {"form": form, "owner_exists": owner_exists()}
    if settings.SSO:
        context |= {"sso_address": start_address(request, onward.url), "sso_label": settings.SSO.label}
    return render(request, "admin/login.html", context, status=form.status_code)


@require_POST
@login_not_required
def log_out(request: HttpRequest) -> HttpResponse:
    if isinstance(request.user, User):
        accounts.note_logout(request.user)
    auth.logout(request)
    return redirect("login")


@login_not_required
def setup(request: HttpRequest, secret: str) -> HttpResponse:
    accounts.require_setup_secret(secret)
    form = SetupForm(request.POST or None)
    with form_errors([form], field="password1"):
        if data := form.valid_data():
            if data.password1 != data.password2:
                raise InvalidInput("The two passwords differ.", field="password2")
            auth.login(request, accounts.create_first_owner(secret, username=data.username, password=data.password1))
            return redirect("stores")
    return render(request, "admin/setup.html", {"form": form}, status=form.status_code)


@console_view(Target.ACCOUNT, "account")
def account(page: ViewContext) -> HttpResponse:
    request, form = page.request, page.form(PasswordForm)
    with page.form_errors(field="new"):
        if data := form.valid_data():
            if data.new != data.again:
                raise InvalidInput("The two passwords differ.", field="again")
            accounts.change_password(page.user, data.old, data.new, address=request.META["REMOTE_ADDR"])
            auth.update_session_auth_hash(request, page.user)
            return page.go_to("account", _("Your password is changed, and your other logins have ended."))
    saved = {name: request.COOKIES.get(cookie) for name, cookie in COOKIES.items()} | {"next": request.path}
    return page.render("admin/account.html", form=form, preferences=PreferencesForm(initial=saved))
