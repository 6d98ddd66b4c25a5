"""The variables of single sign-on, and what the doctor says about them."""

import os
import subprocess
import sys

import pytest
from django.test import Client

from console.doctor.sso import check_sso
from tests.support.pages import shown
from tests.support.sso import DISCOVERY, sign_in

# The provider uses parts of Authlib that are deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

VALID = {"ISSUER": "https://login.example.com/", "CLIENT_ID": "pastview", "ROLES": "staff=viewer"}


def test_without_the_variables_there_is_no_single_sign_on(transactional_db):
    assert "sign-on" not in shown(Client().get("/login"))
    assert [Client().get(path).status_code for path in ("/login/sso", "/login/sso/callback")] == [404, 404]


def test_the_library_is_not_imported_with_the_pages_or_the_doctor(tmp_path):
    program = "import django, sys; django.setup(); import console.urls, console.doctor.server; print(*sys.modules)"
    env = os.environ | {"DJANGO_SETTINGS_MODULE": "console.settings", "PASTVIEW_HOME": str(tmp_path)}
    modules = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True).stdout.split()
    assert ("console.web.admin.sso" in modules, "authlib" in modules) == (True, False)


def test_the_doctor_names_what_is_wrong(provider, configure, settings):
    def complaints(**variables):
        findings = check_sso(configure(**variables))
        return " ".join(f"{finding.level}: {finding.detail}" for finding in findings if finding.level != "ok")

    assert "Set PASTVIEW_PUBLIC_URL. warning: PASTVIEW_OIDC_ROLES names the store unborn" in complaints()
    sign_in(provider)
    settings.PUBLIC_URL = "http://testserver"
    assert complaints(ROLES="staff=viewer") == ""
    assert "PASTVIEW_OIDC_CLIENT_SECRET" in complaints(CLIENT_SECRET="wrong")
    assert "PASTVIEW_OIDC_CLIENT_SECRET" in shown(sign_in(provider)[1], 503)
    provider.filters["/jwks"] = lambda answer: {}
    assert "no signing key" in complaints()
    provider.filters[DISCOVERY] = lambda answer: answer | {"issuer": "https://other.example.com"}
    assert "calls itself by another address" in complaints()
    assert "PASTVIEW_OIDC_ISSUER. warning: Users who belong to another issuer" in complaints(ISSUER=f"{provider.url}/x")


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({"CLIENT_ID": "", "ROLES": " "}, "needs PASTVIEW_OIDC_CLIENT_ID and PASTVIEW_OIDC_ROLES"),
        ({"SECRET": "x"}, "no variable PASTVIEW_OIDC_SECRET"),
        ({"ISSUER": "http://login.example.com"}, "PASTVIEW_OIDC_ISSUER must"),
        ({"ISSUER": "http://localhost.example.com"}, "PASTVIEW_OIDC_ISSUER must"),
        ({"ISSUER": f"https://login.example.com{DISCOVERY}"}, "PASTVIEW_OIDC_ISSUER must"),
        ({"ROLES": "staff=viewer, admins=admin"}, "has 'admins=admin'"),
        ({"ROLES": "staff=viewer admins=owner"}, "Separate the rules"),
        ({"ROLES": "staff=viewer:"}, "has 'staff=viewer:'"),
        ({"ROLES": ","}, "has ','"),
        ({"SESSION_HOURS": "0"}, "PASTVIEW_OIDC_SESSION_HOURS must"),
    ],
)
def test_a_wrong_variable_is_named_at_the_start(configure, variables, complaint):
    with pytest.raises(SystemExit, match=complaint):
        configure(**VALID | variables)


def test_a_group_may_have_commas_and_colons_in_its_name(configure):
    config = configure(**VALID | {"ROLES": "cn=ops,dc=acme=owner; acme:web team = agent:notes;", "SCOPES": "groups"})
    assert config.rules == (("cn=ops,dc=acme", "owner", None), ("acme:web team", "agent", "notes"))
    assert (config.issuer, config.scopes) == ("https://login.example.com", ("openid", "groups"))
