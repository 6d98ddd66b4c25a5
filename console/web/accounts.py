"""Logging in and out, and creating the first owner."""

from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from console.errors import status_of
from memory.access import accounts
from memory.errors import InvalidInput, Throttled, Unauthenticated
from memory.text.encoding import printable


@login_not_required
def log_in(request: HttpRequest) -> HttpResponse:
    username = printable(request.POST.get("username", ""))
    context = {"username": username, "owner_exists": accounts.owner_exists()}
    if request.method != "POST":
        return render(request, "login.html", context)
    try:
        user = accounts.check_login(username, request.POST.get("password", ""), address=request.META["REMOTE_ADDR"])
    except (Unauthenticated, Throttled) as error:
        return render(request, "login.html", {**context, "error": error.detail}, status=status_of(error))
    auth.login(request, user)
    page = request.GET.get("next", "")
    is_local = page.startswith("/") and url_has_allowed_host_and_scheme(page, allowed_hosts=None)
    return HttpResponseRedirect(page) if is_local else redirect("stores")


@require_POST
@login_not_required
def log_out(request: HttpRequest) -> HttpResponse:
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
        except InvalidInput as error:
            form.add_error("username", error.detail)
    return render(request, "setup.html", {"form": form}, status=422 if form.errors else 200)
