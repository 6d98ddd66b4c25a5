"""Checks the settings of single sign-on against the identity provider and the stores."""

from collections.abc import Iterator

from django.conf import settings
from django.urls import reverse

from console.doctor.findings import Finding, fault, ok, warning
from console.sso.config import SsoConfig
from memory.access.models import Identity
from memory.core.errors import PastviewError
from memory.ledger.stores import store_names

_SUBJECT = "single sign-on"


def check_sso(config: SsoConfig) -> Iterator[Finding]:
    from console.sso.provider import check_provider

    path = reverse("sso_callback")
    try:
        check_provider(config, (settings.PUBLIC_URL or "http://localhost") + path)
        yield ok(_SUBJECT, f"{config.issuer} answers.")
    except PastviewError as error:
        yield fault(_SUBJECT, f"{config.issuer}: {error.detail}")
    if settings.PUBLIC_URL:
        yield ok(_SUBJECT, f"The provider must allow the redirect address {settings.PUBLIC_URL}{path}")
    else:
        yield warning(
            _SUBJECT, f"The redirect address is {path} at whichever host was opened. Set PASTVIEW_PUBLIC_URL."
        )
    for name in sorted({rule.store for rule in config.rules if rule.store} - set(store_names().values())):
        yield warning(_SUBJECT, f"PASTVIEW_OIDC_ROLES names the store {name}, which does not exist.")
    if count := Identity.objects.exclude(issuer=config.issuer).count():
        yield warning(
            _SUBJECT,
            f"Users who belong to another issuer can't log in: {count}. Run: pastview user link NAME SUBJECT",
        )
