"""Logging in with single sign-on, and reading what a login has left in the database."""

from django.contrib.auth.models import User
from django.test import Client

from memory.access.models import AuditDetail, Grant

DISCOVERY, TOKEN = "/.well-known/openid-configuration", "/oauth2/token"


def authorized(provider, browser, onward="/stores", **form):
    """Start a login, and return the address with which the provider sends the browser back."""
    return provider.authorize(browser.get("/login/sso", {"next": onward}).url, **(form or {"sub": "s1"}))


def sign_in(provider, subject="s1", **claims):
    """Return a new browser, and the callback's response."""
    if claims:
        provider.set_user(subject, **{"preferred_username": "ada"} | claims)
    browser = Client()
    return browser, browser.get(authorized(provider, browser, sub=subject))


def name_in(browser):
    return User.objects.filter(id=browser.session.get("_auth_user_id")).values_list("username", flat=True).first()


def roles_of(name="ada"):
    return {(grant.store_id, grant.role, grant.from_groups) for grant in Grant.objects.filter(user__username=name)}


def audited(action):
    details = AuditDetail.objects.filter(entry__action=action).order_by("entry_id")
    return list(details.values_list("facts", flat=True))
