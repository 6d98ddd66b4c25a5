"""The steps of a login, against a real OpenID provider on loopback whose answers may be wrong."""

import json
import threading
import time
from base64 import urlsafe_b64encode
from hashlib import sha256
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.contrib.auth.models import User
from django.test import Client

from memory.access.models import AuditDetail
from memory.core import waiting
from tests.support.pages import link_to, shown
from tests.support.sso import DISCOVERY, TOKEN, audited, authorized, name_in, roles_of, sign_in

# The provider uses parts of Authlib that are deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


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
