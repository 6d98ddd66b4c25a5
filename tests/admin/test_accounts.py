from django.contrib.auth.models import User
from django.test import Client

from memory.access import accounts
from memory.access.models import AuditEntry
from memory.core.limits import LIMITS
from tests.support.pages import shown

ACCOUNT = {"username": "ada", "password1": "correct horse", "password2": "correct horse"}


def test_the_setup_link_works_once(transactional_db, client):
    first, second = accounts.new_setup_secret(), accounts.new_setup_secret()
    assert client.post("/setup/guess", ACCOUNT).status_code == 403
    assert client.post(f"/setup/{first}", {**ACCOUNT, "password1": "123", "password2": "123"}).status_code == 422
    assert not User.objects.exists()
    assert client.post(f"/setup/{first}", ACCOUNT).url == "/"
    for secret in (first, second):
        assert client.post(f"/setup/{secret}", {**ACCOUNT, "username": "eve"}).status_code == 403
    assert accounts.new_setup_secret() is None


def test_a_login_returns_only_to_this_site_and_is_audited(owner, client):
    credentials = {"username": "owner-None", "password": "correct horse"}
    assert client.post("/login", {**credentials, "password": "wrong"}).status_code == 401
    assert client.post("/login?next=/stores/x/files", credentials).url == "/stores/x/files"
    assert client.post("/login?next=//elsewhere.example/", credentials).url == "/"
    actions = list(AuditEntry.objects.order_by("sequence").values_list("action", flat=True))
    assert actions == ["user.login_failed", "user.login", "user.login"]
    client.post("/logout")
    assert AuditEntry.objects.latest("sequence").action == "user.logout"
    assert client.get("/").url.startswith("/login")


def test_failed_logins_are_throttled_by_account_and_by_address(owner, client):
    def attempt(username, password, address):
        return client.post("/login", {"username": username, "password": password}, REMOTE_ADDR=address).status_code

    for number in range(LIMITS.failed_logins):
        assert attempt("owner-None", "wrong", f"192.0.2.{number}") == 401
    assert attempt("owner-None", "correct horse", "192.0.2.99") == 429
    statuses = [attempt(f"user{number}", "wrong", "192.0.2.200") for number in range(5 * LIMITS.failed_logins + 1)]
    assert statuses[-2:] == [401, 429]


def test_an_expired_login_never_lands_inside_a_fragment(bench, client):
    headers = {"HX-Request": "true", "HX-Current-URL": f"http://testserver/stores/{bench.name}/files"}
    response = client.get(f"/stores/{bench.name}/health", headers=headers)
    assert (response.status_code, response["HX-Redirect"]) == (401, f"/login?next=%2Fstores%2F{bench.name}%2Ffiles")


def test_a_write_needs_the_csrf_token(bench, owner):
    bench.put("a.md", "a")
    strict = Client(enforce_csrf_checks=True)
    strict.cookies = owner.cookies
    assert strict.post(f"/stores/{bench.name}/delete?path=a.md", {"reason": "r"}).status_code == 403
    assert bench.read("a.md") == "a"


def test_changing_the_password_needs_the_old_one_and_ends_other_logins(owner, client):
    client.force_login(User.objects.get())
    form = {"old": "correct horse", "new": "battery staple", "again": "battery staple"}
    for wrong, cause in [({"old": "x"}, "is wrong"), ({"again": "x"}, "differ"), ({"new": "1", "again": "1"}, "short")]:
        assert cause in shown(owner.post("/account", form | wrong), 422)
    assert "password is changed" in shown(owner.post("/account", form, follow=True))
    assert client.get("/account").url.startswith("/login")
    assert User.objects.get().check_password("battery staple")
