from contextlib import closing

import pytest

from console.sso.config import read_config
from tests.support.identity_provider import IdentityProvider


@pytest.fixture(scope="module")
def running_provider():
    with closing(IdentityProvider()) as provider:
        yield provider


@pytest.fixture(scope="module")
def keys():
    """Two signing keys with the same id."""
    from joserfc.jwk import RSAKey

    return [RSAKey.generate_key(parameters={"kid": "next"}) for _ in range(2)]


@pytest.fixture
def configure(settings, monkeypatch):
    def configured(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name if name.startswith("PASTVIEW") else f"PASTVIEW_OIDC_{name}", value)
        settings.SSO = read_config()
        return settings.SSO

    return configured


@pytest.fixture
def provider(running_provider, configure, bench):
    running_provider.filters.clear()
    running_provider.requests.clear()
    roles = f"staff=viewer, admins=owner, the writers=agent:{bench.name}, checkers=reviewer:{bench.name}, guests=none"
    configure(**running_provider.variables("http://testserver"), ROLES=f"{roles}, staff=owner:unborn")
    running_provider.set_user("s1", preferred_username="ada", groups=["staff"])
    return running_provider
