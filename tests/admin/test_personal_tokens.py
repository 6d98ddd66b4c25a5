"""Personal tokens, and the login that gives a machine one."""

from datetime import timedelta
from ipaddress import ip_network

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from memory.access.models import LoginRequest, Token
from memory.access.roles import Role
from memory.access.users import create_user, delete_user, set_role
from memory.core.limits import LIMITS
from memory.ledger.read.subscriptions import hub
from tests.support.api import StoreApi, ok, put, refusal
from tests.support.bench import OPERATOR
from tests.support.pages import error_beside, shown, url
from tests.support.traces import everything_stored


def start(bench, machine="laptop"):
    return bench.http.post("/api/v1/login/code", json={"machine": machine})


def poll(bench, codes):
    return bench.http.post("/api/v1/login/token", json={"device_code": codes["device_code"]})


def decide(browser, codes, decision="approve"):
    return browser.post(f"/device?code={codes['user_code']}", {"decision": decision})


def log_in_machine(bench, browser):
    codes = ok(start(bench))
    assert "You approved laptop" in shown(decide(browser, codes))
    return StoreApi(bench.http, bench.name, ok(poll(bench, codes))["token"])


@pytest.fixture
def ada(bench):
    """The browser of a user who is an agent in the store."""
    browser = Client()
    browser.force_login(create_user("ada", "correct horse", by=OPERATOR))
    give_role(bench, Role.AGENT)
    return browser


def give_role(bench, role):
    set_role("ada", role, by=OPERATOR, store_id=bench.store.id)


def test_an_approved_login_gives_one_token_that_acts_as_the_user(bench, ada):
    codes = ok(start(bench))
    assert codes["verification_uri_complete"] == f"http://testserver/device?code={codes['user_code']}"
    typed = codes["user_code"].lower().replace("-", " ")
    assert "laptop" in shown(ada.get("/device", {"code": typed, "decision": "approve"}))
    assert ok(poll(bench, codes)) == {"state": "pending", "token": None, "username": None}
    decide(ada, codes)
    assert "has been used" in error_beside(decide(ada, codes, "deny"), "code")
    stored = everything_stored(bench.root)
    assert [code for code in (codes["device_code"], codes["user_code"]) if code in stored] == []

    answer = ok(poll(bench, codes))

    assert (answer["state"], answer["username"], refusal(poll(bench, codes))) == ("approved", "ada", (404, "not_found"))
    StoreApi(bench.http, bench.name, answer["token"]).put("a.md", "x")
    [write] = bench.all("/audit", action="memory.write", actor="ada", actor_kind="user")
    assert write["source"] == "api"
    actions = [entry["action"] for entry in bench.server.all("/audit", action="token")]
    assert actions[:3] == ["token.create", "token.approve", "token.request"]


def test_a_denied_or_expired_login_gives_no_token(bench, ada):
    denied, undecided, uncollected = (ok(start(bench)) for _ in range(3))
    assert "You denied" in shown(decide(ada, denied, "deny"))
    assert ok(poll(bench, denied)) == {"state": "denied", "token": None, "username": None}
    decide(ada, uncollected)
    LoginRequest.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert "has expired" in error_beside(decide(ada, undecided), "code")
    assert {refusal(poll(bench, codes)) for codes in (denied, undecided, uncollected)} == {(404, "not_found")}
    assert (Token.objects.exclude(user=None).count(), len(bench.server.all("/audit", action="token.deny"))) == (0, 1)


def test_open_requests_and_wrong_codes_are_limited(bench, ada):
    for machine in ("", "two\nlines", "\0"):
        assert refusal(start(bench, machine)) == (422, "invalid_input")
    for _ in range(LIMITS.pending_logins):
        codes = ok(start(bench))
    assert refusal(start(bench)) == (429, "throttled")
    for _ in range(LIMITS.failed_logins):
        assert ada.get("/device", {"code": codes["user_code"]}).status_code == 200
        assert ada.get("/device", {"code": "AAAA-AAAA"}).status_code == 404
    assert "Too many" in shown(decide(ada, codes), 429)
    LoginRequest.objects.update(expires_at=timezone.now())
    ok(start(bench))
    assert LoginRequest.objects.count() == 1


def test_it_has_the_users_current_role_in_each_store(bench, make_bench, ada):
    other, machine = make_bench(), log_in_machine(bench, ada)
    assert [store["name"] for store in machine.server.all("/stores")] == [bench.name]
    assert refusal(machine.server.get(f"/stores/{other.name}/status")) == (403, "forbidden")
    machine.put("a.md", "x")
    give_role(bench, Role.VIEWER)
    assert (machine.read("a.md"), machine.post("/batches", changes=[put("a.md", "y")]).status_code) == ("x", 403)
    give_role(bench, None)
    assert (machine.read("a.md"), machine.server.all("/stores")) == ("forbidden", [])


def test_it_has_the_folders_of_the_users_role(bench, ada):
    machine = log_in_machine(bench, ada)
    bench.commit(put("shared/a.md", "x"), put("users/bob/a.md", "x"))
    folders = {"read_prefixes": ["shared/"], "write_prefixes": ["users/ada/"]}
    set_role("ada", Role.AGENT, by=OPERATOR, store_id=bench.store.id, **folders)
    machine.put("users/ada/a.md", "x")
    assert set(machine.listing()) == {"shared/a.md", "users/ada/a.md"}
    assert refusal(machine.post("/batches", changes=[put("shared/a.md", "y")])) == (403, "forbidden")


def test_a_role_that_is_lost_during_a_wait_ends_the_request(bench, ada, monkeypatch):
    machine = log_in_machine(bench, ada)

    def lose_role_and_wake(subscription):
        give_role(bench, None)
        subscription.wake()
        return subscription.news

    monkeypatch.setattr(hub, "subscribe", lose_role_and_wake)
    assert refusal(machine.get("/feed", wait=1)) == (403, "forbidden")


def test_even_a_server_owners_token_administers_nothing(bench, owner):
    machine = log_in_machine(bench, owner)
    refused = [
        machine.server.post("/users", username="eve", password="correct horse"),
        machine.server.post("/stores", name="new"),
        machine.server.delete("/users/owner-None"),
        machine.post("/settings", protected_paths=[]),
        machine.post("/forget", phrase="secret", reason="r"),
    ]
    for level in (machine, machine.server):
        refused += [level.post("/tokens", name="t", role="owner"), level.get("/tokens"), level.delete("/tokens/1")]
        refused += [level.post("/roles", username="owner-None", role="viewer")]
    assert {(response.status_code, response.json()["detail"][:16]) for response in refused} == {
        (403, "A personal token")
    }


def test_nobody_approves_in_the_console_what_they_proposed_with_their_token(bench, ada, owner):
    give_role(bench, Role.OWNER)
    machine = log_in_machine(bench, ada)
    ok(bench.post("/settings", protected_paths=["rules.md"]))
    proposal = machine.held(put("rules.md", "x"))
    approval = {"act": "approve", "result": proposal["result"]}
    assert ada.post(url(bench, f"reviews/{proposal['id']}"), approval).status_code == 403
    assert machine.approve(proposal).status_code == 403
    assert log_in_machine(bench, owner).approve(proposal).status_code == 403
    assert owner.post(url(bench, f"reviews/{proposal['id']}"), approval).status_code in (200, 302)


def test_it_ends_with_the_account(bench, ada):
    machine, uncollected = log_in_machine(bench, ada), ok(start(bench))
    decide(ada, uncollected)
    token_id = Token.objects.get(name="laptop").id
    User.objects.update(is_active=False)
    assert "disabled" in machine.get("/status").json()["detail"]
    assert ok(poll(bench, uncollected))["state"] == "denied"
    delete_user("ada", by=OPERATOR)
    create_user("ada", "correct horse", by=OPERATOR, role=Role.OWNER)
    assert refusal(machine.get("/status")) == (401, "unauthenticated")
    assert bench.server.all("/audit", action="user.delete")[0]["details"]["personal_tokens"] == [token_id]


def test_its_user_a_server_owner_and_the_token_itself_can_revoke_it(bench, ada, owner, log_in):
    machines = [log_in_machine(bench, ada) for _ in range(3)]
    first, second, _third = (token["id"] for token in bench.server.all("/tokens") if token["user"] == "ada")
    assert (shown(ada.get("/account/tokens")).count("laptop"), "laptop" in shown(owner.get("/account/tokens"))) == (
        3,
        False,
    )
    assert "Acts as ada" in shown(owner.get("/server/tokens"))
    assert log_in("viewer").post("/account/tokens", {"act": "revoke", "id": first}).status_code == 404

    ada.post("/account/tokens", {"act": "revoke", "id": first})
    ok(bench.server.delete(f"/tokens/{second}"))
    ok(machines[2].server.delete("/login/token"))

    assert [machine.get("/status").status_code for machine in machines] == [401] * 3
    assert len(bench.server.all("/audit", action="token.revoke")) == 3


def test_a_user_whom_the_proxy_signs_in_can_approve(bench, settings):
    settings.TRUSTED_PROXIES, settings.USER_HEADER = [ip_network("127.0.0.1")], "X-Forwarded-User"
    settings.PUBLIC_URL = "https://memory.example.com"
    assert ok(start(bench))["verification_uri"] == "https://memory.example.com/device"
    machine = log_in_machine(bench, Client(headers={"X-Forwarded-User": "ada"}))
    assert machine.server.all("/stores") == []
    give_role(bench, Role.AGENT)
    machine.put("a.md", "x")


def test_only_an_empty_store_shows_the_commands_to_connect(bench, ada):
    page = shown(ada.get(url(bench, "")))
    assert "pastview-client login http://testserver" in page
    assert f"pastview-client sync DIR --store {bench.name}" in page
    bench.put("a.md", "x")
    assert "pastview-client" not in shown(ada.get(url(bench, "")))
