"""The accounts and roles of people who log in with single sign-on."""

from datetime import timedelta
from ipaddress import ip_network

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from memory.access import accounts
from memory.access.identities import link_user, unlink_user
from memory.access.models import Identity, Token
from memory.access.roles import Role
from memory.access.tokens import create_personal_token, create_token
from memory.access.users import create_user, reset_password, set_role
from memory.core.errors import Conflict, Forbidden
from tests.support.api import StoreApi, ok
from tests.support.bench import OPERATOR
from tests.support.pages import audit_rows, shown, url
from tests.support.sso import audited, name_in, roles_of, sign_in

# The provider uses parts of Authlib that are deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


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
