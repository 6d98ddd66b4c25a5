"""Single sign-on, against a real OpenID provider on loopback."""

import json
import os
import subprocess
import sys
import threading
import time
from base64 import urlsafe_b64encode
from contextlib import closing
from datetime import timedelta
from hashlib import sha256
from ipaddress import ip_network
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from console.doctor.sso import check_sso
from console.sso.config import read_config
from memory.access import accounts
from memory.access.identities import link_user, unlink_user
from memory.access.models import AuditDetail, Grant, Identity, Token
from memory.access.roles import Role
from memory.access.tokens import create_personal_token, create_token
from memory.access.users import create_user, reset_password, set_role
from memory.core import waiting
from memory.core.errors import Conflict, Forbidden
from tests.support.api import StoreApi, ok
from tests.support.bench import OPERATOR
from tests.support.identity_provider import IdentityProvider
from tests.support.pages import audit_rows, link_to, shown, url

# The provider uses parts of Authlib that are deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
DISCOVERY, TOKEN = "/.well-known/openid-configuration", "/oauth2/token"
VALID = {"ISSUER": "https://login.example.com/", "CLIENT_ID": "pastview", "ROLES": "staff=viewer"}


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


def test_the_button_leads_through_the_provider_and_back_to_the_page(provider, configure, caplog):
    config, browser = configure(LABEL="Log in with Acme"), Client()
    login_page = browser.get("/device?code=BCDF-GHJK", follow=True)
    started = browser.get(link_to(login_page, "Log in with Acme"))
    asked = dict(parse_qsl(urlsplit(started.url).query))
    assert browser.get(provider.authorize(started.url, sub="s1")).url == "/device?code=BCDF-GHJK"
    assert (name_in(browser), roles_of()) == ("ada", {(None, "viewer", True)})
    assert not User.objects.get().has_usable_password()
    [(sent, tokens)] = [(form, answer) for path, form, answer in provider.requests if path == TOKEN]
    challenge = urlsafe_b64encode(sha256(sent["code_verifier"].encode()).digest()).decode().rstrip("=")
    assert (asked["code_challenge"], asked["scope"]) == (challenge, "openid profile email")
    assert [facts["by_sso"] for facts in audited("user.login")] == [True]
    kept = json.dumps([list(AuditDetail.objects.values_list("facts")), dict(browser.session)]) + caplog.text
    secrets = [config.client_secret, sent["code"], sent["code_verifier"], tokens["access_token"], tokens["id_token"]]
    assert [secret for secret in secrets if secret in kept + repr(config)] == []


@pytest.mark.parametrize("onward", ["https://elsewhere.example/", "//elsewhere.example", "/search?q=" + "长" * 500])
def test_a_foreign_or_huge_return_address_leads_to_the_start_page(provider, onward):
    browser = Client()
    assert browser.get(authorized(provider, browser, onward)).url == "/"


def test_behind_a_proxy_the_addresses_are_the_public_ones(provider, settings, owner):
    settings.PUBLIC_URL, settings.BEHIND_TLS = "https://memory.example.com", True
    address = "https://memory.example.com/login/sso/callback"
    assert link_to(Client().get("/login"), "Log in with single sign-on").startswith(f"{settings.PUBLIC_URL}/login/sso?")
    started = Client().get("/login/sso")
    assert dict(parse_qsl(urlsplit(started.url).query))["redirect_uri"] == address
    assert [(cookie["secure"], cookie["httponly"]) for cookie in started.cookies.values()] == [(True, True)]
    assert address in shown(owner.get("/server/users"))


def test_without_the_variables_there_is_no_single_sign_on(transactional_db):
    assert "sign-on" not in shown(Client().get("/login"))
    assert [Client().get(path).status_code for path in ("/login/sso", "/login/sso/callback")] == [404, 404]


def test_the_library_is_not_imported_with_the_pages_or_the_doctor(tmp_path):
    program = "import django, sys; django.setup(); import console.urls, console.doctor.server; print(*sys.modules)"
    env = os.environ | {"DJANGO_SETTINGS_MODULE": "console.settings", "PASTVIEW_HOME": str(tmp_path)}
    modules = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True).stdout.split()
    assert ("console.web.admin.sso" in modules, "authlib" in modules) == (True, False)


def test_roles_follow_the_groups(provider, bench, owner):
    store = bench.store.id
    sign_in(provider, groups=["staff", "the writers", "other"])
    assert roles_of() == {(None, "viewer", True), (store, "agent", True)}
    sign_in(provider, groups=["staff", "admins", "the writers", "checkers"])
    assert roles_of() == {(None, "owner", True), (store, "reviewer", True)}
    browser, _ = sign_in(provider, groups=["the writers"])
    sign_in(provider)
    assert roles_of() == {(store, "agent", True)}
    assert [row.sentence for row in audit_rows(owner.get(url(bench, "audit", action="role.set")))] == [
        "Changed the role of ada from reviewer to agent.",
        "Changed the role of ada from agent to reviewer.",
        "Gave ada the role agent.",
    ]
    machine = StoreApi(bench.http, bench.name, create_personal_token(User.objects.get(username="ada"), "laptop"))
    refused, response = sign_in(provider, groups=["other"])
    assert "none of your groups" in shown(response, 403)
    assert (name_in(refused), roles_of()) == (None, set())
    assert (browser.get(url(bench, "files")).status_code, machine.get("/memories").status_code) == (403, 403)


def test_a_role_that_was_given_by_hand_stays(provider, bench, owner):
    store = bench.store.id
    sign_in(provider, groups=["staff", "the writers"])
    ok(bench.post("/roles", username="ada", role="agent"))
    owner.post("/server/users", {"act": "change", "username": "ada", "role": "viewer", "shown": "viewer"})
    sign_in(provider, groups=["staff", "checkers"])
    assert roles_of() == {(None, "viewer", True), (store, "agent", False)}
    assert "ada Single sign-on" in (page := shown(owner.get("/server/users")))
    assert page.count("· from groups") == shown(owner.get(url(bench, "roles"))).count("· from groups") == 1
    users = {user["username"]: user for user in ok(bench.http.get("/api/v1/users", headers=bench.headers))["items"]}
    assert [user["identity"] for user in users.values()] == [None, {"issuer": provider.url, "subject": "s1"}]
    assert {role["role"]: role["from_groups"] for role in users["ada"]["roles"]} == {"viewer": True, "agent": False}
    browser, _ = sign_in(provider, groups=[])
    assert (name_in(browser), roles_of()) == ("ada", {(store, "agent", False)})


def test_a_person_with_no_mapped_group_gets_no_account(provider, owner):
    browser, response = sign_in(provider, groups=["Staff", "odd\0"])
    assert "none of your groups" in shown(response, 403)
    assert (name_in(browser), Identity.objects.count()) == (None, 0)
    assert [(facts["subject"], facts["groups"][0]) for facts in audited("user.login_failed")] == [("s1", "Staff")]
    assert "Failed to log in with single sign-on, as ada." in shown(owner.get("/server/audit"))
    browser, _ = sign_in(provider, groups=["guests"])
    assert (name_in(browser), roles_of()) == ("ada", set())


def test_a_disabled_user_stays_out(provider):
    earlier, _ = sign_in(provider)
    User.objects.update(is_active=False)
    browser, response = sign_in(provider, groups=["admins"])
    assert "is disabled" in shown(response, 403)
    assert (name_in(browser), roles_of(), earlier.get("/stores").status_code) == (None, {(None, "viewer", True)}, 302)


def test_the_first_owner_can_come_from_a_group(provider):
    secret = accounts.new_setup_secret()
    browser, _ = sign_in(provider, groups=["admins"])
    assert browser.get("/server/users").status_code == 200
    sign_in(provider, groups=["staff"])
    with pytest.raises(Forbidden):
        accounts.require_setup_secret(secret)
    sign_in(provider, groups=["admins"])
    set_role("ada", Role.OWNER, by=OPERATOR)
    assert roles_of() == {(None, "owner", False)}


@pytest.mark.parametrize(
    ("claim", "claims"),
    [
        ("groups", {"groups": "the writers"}),
        ("groups", {"groups": [7, None, {"a": 1}, "the writers"]}),
        ("realm_access.roles", {"realm_access": {"roles": ["the writers"]}, "groups": ["admins"]}),
        ("resource_access.my.app.roles", {"resource_access": {"my": 1, "my.app": {"roles": ["the writers"]}}}),
        ("https://example.com/groups", {"https://example.com/groups": ["the writers"]}),
    ],
)
def test_the_shapes_of_the_claim(provider, configure, bench, claim, claims):
    configure(GROUPS_CLAIM=claim)
    sign_in(provider, **claims)
    assert roles_of() == {(bench.store.id, "agent", True)}


def test_the_groups_and_the_name_can_come_from_userinfo(provider, keys):
    provider.sign_with(keys[0], groups=None, preferred_username=None)
    sign_in(provider)
    assert roles_of() == {(None, "viewer", True)}
    for answer, status in (({"sub": "other", "groups": ["admins"]}, 403), (("", 500), 503)):
        provider.filters["/userinfo"] = lambda _, answer=answer: answer
        browser, response = sign_in(provider)
        assert (response.status_code, name_in(browser), roles_of()) == (status, None, {(None, "viewer", True)})


def test_a_missing_claim_means_no_groups_unless_there_are_too_many(provider):
    sign_in(provider)
    browser, response = sign_in(provider, _claim_names={"groups": "src1"})
    assert "so many groups" in shown(response, 403)
    assert (name_in(browser), roles_of()) == (None, {(None, "viewer", True)})
    assert "none of your groups" in shown(sign_in(provider, email="ada@example.com")[1], 403)
    assert roles_of() == set()


def test_a_name_never_leads_to_the_account_of_another(provider):
    create_user("Ada", "correct horse", by=OPERATOR, role=Role.OWNER)
    accounts.vouched_user("proxied", address="")
    create_token("planner", role=Role.AGENT, by=OPERATOR)
    names = {
        "ada": "ada-2",
        "ａｄａ": "ada-3",
        "proxied": "proxied-2",
        "planner": "planner-2",
        "Pastview": "Pastview-2",
    }
    names |= {"a b/c\n\0": "a-b-c", "..": "user", "李雷": "李雷", "x" * 300: "x" * 140}
    for number, (wanted, given) in enumerate(names.items()):
        assert name_in(sign_in(provider, f"n{number}", preferred_username=wanted, groups=["staff"])[0]) == given
    assert name_in(sign_in(provider, "n0", preferred_username="renamed", groups=["staff"])[0]) == "ada-2"
    assert roles_of("Ada") == {(None, "owner", False)}
    Identity.objects.update(issuer="https://former.example.com")
    assert name_in(sign_in(provider, "n0")[0]) == "renamed"


def test_passwords_and_the_proxy_work_beside_it_but_not_for_its_users(provider, settings):
    sign_in(provider)
    create_user("bob", "correct horse", by=OPERATOR)
    assert Client().post("/login", {"username": "bob", "password": "correct horse"}).status_code == 302
    with pytest.raises(Conflict, match="unlink ada"):
        reset_password("ada", "correct horse", by=OPERATOR)
    settings.TRUSTED_PROXIES, settings.USER_HEADER = [ip_network("127.0.0.1")], "X-User"
    assert Client(headers={"X-User": "bob"}).get("/stores").status_code == 200
    assert "only with single sign-on" in shown(Client(headers={"X-User": "Ada"}).get("/stores"), 403)


def test_the_operator_links_and_unlinks_a_user(provider, bench, log_in, capsys):
    with_password = log_in("agent", bench.store.id, "lovelace")
    create_personal_token(User.objects.get(), "laptop")
    call_command("user", "link", "lovelace", "s1")
    assert with_password.get("/stores").status_code == 302
    assert Client().post("/login", {"username": "lovelace", "password": "correct horse"}).status_code != 302
    assert Token.objects.get(name="laptop").expires_at
    browser, _ = sign_in(provider)
    assert roles_of(name_in(browser)) == {(bench.store.id, "agent", False), (None, "viewer", True)}
    assert "you have no password here" in shown(browser.get("/account"))
    call_command("user", "list")
    assert "(from groups)" in capsys.readouterr().out
    create_user("bob", "correct horse", by=OPERATOR)
    with pytest.raises(Conflict, match="belongs to the user lovelace"):
        link_user("bob", provider.url, "s1", token_days=1, by=OPERATOR)
    with pytest.raises(Conflict, match="does not use"):
        unlink_user("bob", by=OPERATOR)
    call_command("user", "unlink", "lovelace")
    assert (roles_of("lovelace"), browser.get("/stores").status_code) == ({(bench.store.id, "agent", False)}, 302)
    reset_password("lovelace", "correct horse", by=OPERATOR)
    assert len(audited("user.link")) == len(audited("user.unlink")) == 1


def test_sessions_and_personal_tokens_end_unless_the_provider_is_asked_again(provider, bench, monkeypatch):
    browser, _ = sign_in(provider)
    machine = StoreApi(bench.http, bench.name, create_personal_token(User.objects.get(), "laptop"))
    now = timezone.now

    def after(**time):
        monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(**time))
        # Using a session must not prolong it.
        if name_in(browser):
            browser.session.save()
        return browser.get("/account/tokens").status_code, machine.get("/memories").status_code

    assert [after(hours=11), after(hours=13), after(days=29)] == [(200, 200), (302, 200), (302, 200)]
    assert after(days=31) == (302, 401)
    assert "log in to the console" in machine.get("/memories").json()["detail"]
    sign_in(provider)
    assert [after(days=60), after(days=62)] == [(302, 200), (302, 401)]


def test_two_tabs_finish_in_any_order_and_a_callback_works_once(provider):
    browser = Client()
    first, second = authorized(provider, browser, "/digest"), authorized(provider, browser, "/search")
    copy = Client()
    copy.cookies.load({name: cookie.value for name, cookie in browser.cookies.items()})
    assert [browser.get(second).url, browser.get(first).url] == ["/search", "/digest"]
    assert "Continue as ada" in shown(browser.get(first), 403)
    assert "has been used" in shown(copy.get(first), 403)
    assert (name_in(copy), len(audited("user.login"))) == (None, 2)
    for _ in range(8):
        copy.get("/login/sso")
        copy.cookies = type(copy.cookies)({name: cookie for name, cookie in copy.cookies.items() if cookie.value})
    assert len([name for name in copy.cookies if "sso" in name]) == 5


def test_a_callback_that_this_browser_did_not_just_start_is_refused(provider, monkeypatch):
    browser, stranger = Client(), Client()
    address = authorized(provider, browser)
    stranger.get("/login/sso")
    responses = [stranger.get(address), browser.get(address.replace("state=", "state=%00%20;"))]
    responses.append(browser.get("/login/sso/callback"))
    monkeypatch.setattr("django.core.signing.time", SimpleNamespace(time=lambda: time.time() + 16 * 60))
    responses.append(browser.get(address))
    assert all("This login has expired" in shown(response, 403) for response in responses)
    assert (User.objects.count(), TOKEN in [path for path, *_ in provider.requests]) == (0, False)
    assert {facts["request"] for facts in audited("access.refused")} == {"GET /login/sso/callback"}


def test_a_denied_consent_and_other_errors_are_explained(provider):
    browser = Client()
    address = authorized(provider, browser, action="deny")
    assert "The login was cancelled" in shown(browser.get(address), 403)
    assert "登录已取消" in shown(browser.get(address, headers={"Accept-Language": "zh-Hans"}), 403)
    assert "the error invalid_scope" in shown(browser.get("/login/sso/callback?error=invalid_scope"), 503)
    assert "phone" not in shown(browser.get("/login/sso/callback?error=phone&error_description=phone"), 503)
    assert "phone" not in str(audited("access.refused"))


@pytest.mark.parametrize(
    "changes",
    [
        {"nonce": "other"},
        {"nonce": None},
        {"iss": "https://other.example.com"},
        {"aud": "other"},
        {"exp": 1_000_000},
        {"sub": None},
        {"sub": ""},
        {"sub": "a\0"},
    ],
    ids=str,
)
def test_an_id_token_with_a_wrong_claim_is_refused(provider, keys, changes):
    provider.sign_with(keys[0], **changes)
    assert "could not be verified" in shown(sign_in(provider)[1], 403)
    assert not User.objects.exists()


def test_rotated_keys_work_at_once_and_a_wrong_signature_never(provider, keys):
    assert name_in(sign_in(provider)[0]) == "ada"
    provider.sign_with(keys[0])
    assert name_in(sign_in(provider)[0]) == "ada"

    def unsigned(answer):
        header = urlsafe_b64encode(b'{"alg":"none"}').decode().rstrip("=")
        return answer | {"id_token": f"{header}.{answer['id_token'].split('.')[1]}."}

    provider.sign_with(keys[0], published=keys[1])
    refused = [sign_in(provider)]
    del provider.filters["/jwks"]
    refused.append(sign_in(provider))
    for spoil in (unsigned, lambda answer: {name: answer[name] for name in answer.keys() - {"id_token"}}):
        provider.filters[TOKEN] = spoil
        refused.append(sign_in(provider))
    for browser, response in refused:
        assert "could not be verified" in shown(response, 403)
        assert name_in(browser) is None


@pytest.mark.parametrize("path", [DISCOVERY, TOKEN, "/jwks"])
def test_a_broken_answer_is_explained(provider, path):
    for answer in (("", 502), ("", 404), "<html>", [], {}, {"id_token": 7, "keys": 7, "issuer": 7}):
        browser = Client()
        address = authorized(provider, browser)
        provider.filters[path] = lambda _, answer=answer: answer
        response = browser.get(address)
        assert response.status_code in (403, 503)
        assert "identity provider" in shown(response, response.status_code)
        assert link_to(response, "Start the login again").endswith("next=%2Fstores")
        provider.filters.clear()
    assert not User.objects.exists()


def test_a_slow_provider_is_given_up_and_takes_no_request_thread(provider, configure, monkeypatch):
    configure(TIMEOUT="1")
    done, waits = threading.Event(), []
    provider.filters[DISCOVERY] = lambda answer: done.wait(60) and answer
    waiting.set_thread_pool(SimpleNamespace(begin_long_wait=lambda: waits.append(1)))
    try:
        assert "did not answer in time" in shown(Client().get("/login/sso"), 503)
    finally:
        waiting.set_thread_pool(None)
        done.set()
    assert waits == [1]
    monkeypatch.setattr("console.sso.provider._login_limit", threading.Semaphore(0))
    assert "Too many logins are waiting" in shown(Client().get("/login/sso"), 503)


def test_the_secret_is_posted_if_the_provider_takes_it_no_other_way(provider, configure):
    configure(**provider.variables("http://testserver", token_endpoint_auth_method="client_secret_post"))
    provider.filters[DISCOVERY] = lambda answer: (
        answer | {"token_endpoint_auth_methods_supported": ["client_secret_post"]}
    )
    assert name_in(sign_in(provider)[0]) == "ada"


def test_an_issuer_may_end_with_a_slash(provider, keys):
    provider.filters[DISCOVERY] = lambda answer: answer | {"issuer": f"{provider.url}/"}
    provider.sign_with(keys[0], iss=f"{provider.url}/")
    assert name_in(sign_in(provider)[0]) == "ada"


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
