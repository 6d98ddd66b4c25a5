from ipaddress import ip_network

from django.test import Client

from memory.access.roles import Role
from memory.access.users import set_role
from tests.support.bench import OPERATOR
from tests.support.pages import shown

PROXY, STRANGER = "10.0.0.1", "192.0.2.9"


def visit(browser, name=None, peer=PROXY, **headers):
    return browser.get("/stores", REMOTE_ADDR=peer, headers=headers | ({"X-Forwarded-User": name} if name else {}))


def test_the_header_signs_in_only_when_it_is_named_and_the_proxy_is_trusted(bench, settings):
    settings.TRUSTED_PROXIES, browser = [ip_network("10.0.0.0/24")], Client()
    assert visit(browser, "ada").status_code == 302
    settings.USER_HEADER = "X-Forwarded-User"
    assert visit(browser, "ada", STRANGER).status_code == 302
    assert "no role in any store" in shown(visit(browser, "ada", X_Forwarded_For=f"203.0.113.1, {STRANGER}, 10.0.0.2"))
    set_role("ada", Role.VIEWER, by=OPERATOR)
    page = shown(visit(browser, "ada"))
    assert (bench.name in page, "Log out" in page) == (True, False)
    [login] = bench.server.all("/audit", action="user.login")
    assert STRANGER in str(login)

    other = shown(visit(browser, "小明 o'b|1".encode().decode("latin-1")))
    assert ("小明" in other, bench.name in other) == (True, False)
    assert [visit(browser).status_code, visit(browser, "outside").status_code] == [302, 422]
    assert browser.post("/login", {"username": "ada", "password": ""}).status_code == 401
    assert (
        browser.get(f"{bench.base}/status", REMOTE_ADDR=PROXY, headers={"X-Forwarded-User": "ada"}).status_code == 401
    )


def test_a_long_poll_is_answered_behind_a_tls_proxy(bench, settings):
    settings.TRUSTED_PROXIES, settings.BEHIND_TLS = [ip_network(PROXY)], True
    headers = bench.headers | {"X-Forwarded-For": STRANGER, "X-Forwarded-Proto": "https"}
    assert Client().get(f"{bench.base}/feed?wait=0.01", REMOTE_ADDR=PROXY, headers=headers).status_code == 200
