"""Logging in and out, creating the first owner, and one's own account."""

from zoneinfo import available_timezones

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from console.http.errors import status_of
from console.http.proxy import proxy_user
from console.http.refusals import note_refusal
from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, ViewContext, local_address
from console.web.common.decorators import console_view
from console.web.common.labels import local
from console.web.common.viewer import CHOSEN_ZONE_COOKIE
from memory.access import accounts
from memory.access.roles import Source
from memory.access.users import owner_exists
from memory.core.errors import InvalidInput, Throttled, Unauthenticated
from memory.text.encoding import printable


@login_not_required
def log_in(request: HttpRequest) -> HttpResponse:
    if proxy_user(request):
        return HttpResponseRedirect(local_address(request.GET.get("next", "")))
    username = printable(request.POST.get("username", ""))
    context = {"username": username, "owner_exists": owner_exists()}
    if request.method != "POST":
        return render(request, "admin/login.html", context)
    try:
        user = accounts.check_login(username, request.POST.get("password", ""), address=request.META["REMOTE_ADDR"])
    except (Unauthenticated, Throttled) as error:
        if isinstance(error, Throttled):
            note_refusal(request, error, None, Source.CONSOLE)
        return render(request, "admin/login.html", {**context, "error": error}, status=status_of(error))
    auth.login(request, user)
    return HttpResponseRedirect(local_address(request.GET.get("next", "")))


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
    form: UserCreationForm[User] = UserCreationForm(request.POST or None, label_suffix="")
    if form.is_valid():
        try:
            username, password = form.cleaned_data["username"], form.cleaned_data["password1"]
            auth.login(request, accounts.create_first_owner(secret, username=username, password=password))
            return redirect("stores")
        except FORM_ERRORS as error:
            form.add_error("username", local(error.detail))
    return render(request, "admin/setup.html", {"form": form}, status=422 if form.errors else 200)


@console_view(Target.ACCOUNT, "account")
def account(page: ViewContext) -> HttpResponse:
    request, form, error = page.request, page.request.POST, None
    if page.posted:
        try:
            if form.get("new") != form.get("again"):
                raise InvalidInput("The two passwords differ.")
            accounts.change_password(
                page.user, form.get("old", ""), form.get("new", ""), address=request.META["REMOTE_ADDR"]
            )
            auth.update_session_auth_hash(request, page.user)
            return page.go_to("account", _("Your password is changed, and your other logins have ended."))
        except FORM_ERRORS as refusal:
            error = refusal
    return page.render(
        "admin/account.html",
        error=error,
        zones=sorted(zone for zone in available_timezones() if "/" in zone or zone == "UTC"),
        zone=request.COOKIES.get(CHOSEN_ZONE_COOKIE),
        language=request.COOKIES.get(settings.LANGUAGE_COOKIE_NAME),
    )
