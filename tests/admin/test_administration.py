from datetime import timedelta

from django.test import Client
from django.utils import timezone

from memory.access.models import Token
from memory.ledger.stores import get_store
from memory.stores.importers.first_scan import first_scan
from tests.support.api import StoreApi, ok, refusal
from tests.support.pages import error_beside, inputs_of, shown, url

ADA = {"username": "ada", "password": "correct horse"}


def test_a_token_is_shown_once_and_stays_within_its_store(bench, make_bench):
    other = make_bench()
    made = ok(bench.post("/tokens", name="planner", role="owner", days=2))
    planner = StoreApi(bench.http, bench.name, made["token"])
    [listed] = planner.all("/tokens")
    assert (listed["store"], "token" in listed, listed["last_used_at"] is None) == (bench.name, False, False)
    assert abs(Token.objects.get(id=made["id"]).expires_at - timezone.now() - timedelta(days=2)) < timedelta(hours=1)
    foreign = ok(other.post("/tokens", name="foreign", role="viewer", prefix="users/al"))
    assert foreign["prefix"] == "users/al/"
    assert refusal(planner.delete(f"/tokens/{foreign['id']}")) == (404, "not_found")
    for wrong in ({"days": 0}, {"name": "outside"}, {"prefix": "../x"}, {"role": "root"}):
        assert refusal(bench.post("/tokens", **{"name": "t", "role": "viewer"} | wrong)) == (422, "invalid_input")
    ok(bench.server.delete(f"/tokens/{made['id']}"))
    assert refusal(planner.get("/status")) == (401, "unauthenticated")
    entries = bench.all("/audit", action="token")
    assert [entry["action"] for entry in entries] == ["token.revoke", "token.create"]
    assert made["token"] not in str(entries)


def test_roles_hold_per_store_and_the_log_outlives_the_account(bench, make_bench):
    other, browser = make_bench(), Client()
    ok(bench.server.post("/users", **ADA))
    browser.post("/login", ADA)
    assert "no role in any store" in shown(browser.get("/", follow=True))
    ok(bench.server.post("/roles", username="ada", role="viewer"))
    ok(bench.post("/roles", username="ada", role="agent"))
    assert [browser.get(url(store, "edit")).status_code for store in (bench, other)] == [200, 403]
    browser.post(url(bench, "edit"), {"path": "a.md", "text": "x", "reason": "why"})
    assert [(r["role"], r["store"]) for r in bench.all("/roles")] == [("viewer", None), ("agent", bench.name)]
    ok(bench.server.delete("/users/ada"))
    assert browser.get(url(bench, "")).url.startswith("/login")
    assert bench.history("a.md")[0]["actor"] == "ada"
    assert [e["action"] for e in bench.server.all("/audit", actor="ada")] == [
        "memory.write",
        "access.refused",
        "user.login",
    ]
    assert [e["details"]["role"] for e in bench.server.all("/audit", action="role")] == ["agent", "viewer"]
    assert ADA["password"] not in str(bench.server.all("/audit"))


def test_the_server_keeps_an_owner_and_bad_accounts_are_refused(bench):
    server = bench.server
    ok(server.post("/users", **ADA, role="owner"))
    for response in [
        server.delete("/users/ada"),
        server.post("/roles", username="ada", role="viewer"),
        bench.post("/roles", username="ada", role="viewer"),
        server.post("/users", **ADA | {"username": "Ada"}),
    ]:
        assert refusal(response) == (409, "conflict")
    for wrong in ({"username": "a b"}, {"username": "outside"}, {"password": "123"}, {"password": "correct\0horse"}):
        assert refusal(server.post("/users", **ADA | {"username": "grace"} | wrong)) == (422, "invalid_input")
    assert refusal(bench.post("/roles", username="nobody", role="viewer")) == (404, "not_found")
    ok(server.post("/users", **ADA | {"username": "格蕾丝"}, role="owner"))
    ok(server.delete("/users/ada"))
    assert [user["username"] for user in server.all("/users")] == ["格蕾丝"]


def test_a_store_is_added_only_under_an_allowed_root(bench, owner, settings, tmp_path):
    allowed, outside = tmp_path / "allowed", tmp_path / "allowed-not"
    for folder in (allowed / "notes", outside):
        folder.mkdir(parents=True)
    (allowed / "link").symlink_to(outside)
    assert refusal(bench.server.post("/stores", root=str(allowed / "notes"))) == (403, "forbidden")
    assert "allows no folder" in shown(owner.get("/server/add-store"))
    settings.STORE_ROOTS = [allowed]
    for root in (outside, allowed / "link", allowed / ".." / outside.name, tmp_path / "absent", "notes"):
        assert refusal(bench.server.post("/stores", root=str(root))) == (403, "forbidden")
        assert "must lie under" in shown(owner.post("/server/add-store", {"root": root}), 403)
    assert refusal(bench.server.post("/stores", root=str(allowed / "absent"))) == (422, "invalid_input")
    waiting = owner.post("/server/add-store", {"root": allowed / "notes", "mode": "observe"}, follow=True)
    assert "Pastview is reading" in shown(waiting, 202)
    assert "HX-Refresh" not in owner.get("/stores/notes/health?scanning=true")
    first_scan(get_store("notes"))
    assert owner.get("/stores/notes/health?scanning=true")["HX-Refresh"] == "true"
    assert {"name": "notes", "mode": "observe"} in bench.server.all("/stores")


def test_a_stores_settings_are_changed_and_audited(bench, owner):
    assert ok(bench.post("/settings", excludes=["drafts/"]))["patterns"] == ["*.md"]
    assert refusal(bench.post("/settings", patterns=[])) == (422, "invalid_input")
    assert "at least one pattern" in shown(owner.post(url(bench, "settings"), {"patterns": " "}), 422)
    owner.post(url(bench, "settings"), {"patterns": "*.md\r\n*.txt", "excludes": "drafts/", "skip_repositories": "on"})
    bench.put("a.txt", "x")
    changed = [entry["details"]["settings"] for entry in bench.all("/audit", action="store.set")]
    assert changed == [{"patterns": ["*.md", "*.txt"]}, {"excludes": ["drafts/"]}]


def test_an_old_tab_saves_only_the_settings_that_were_changed_in_it(bench, owner):
    address = url(bench, "settings")
    old_tab = inputs_of(owner.get(address), "excludes")
    ok(bench.post("/settings", protected_paths=["rules/"], merge_policy="review", skip_repositories=False))
    assert owner.post(address, old_tab | {"excludes": "drafts/"}).status_code == 302
    saved = ok(bench.get("/settings"))
    assert (saved["excludes"], saved["protected_paths"], saved["merge_policy"]) == (["drafts/"], ["rules/"], "review")
    assert not saved["skip_repositories"]


def test_an_old_tab_replaces_a_newer_setting_only_after_showing_it(bench, owner):
    address = url(bench, "settings")
    old_tab = inputs_of(owner.get(address), "excludes")
    ok(bench.post("/settings", protected_paths=["rules/"]))
    conflict = owner.post(address, old_tab | {"protected_paths": "policies/"})
    assert "rules/" in error_beside(conflict, "protected_paths")
    assert ok(bench.get("/settings"))["protected_paths"] == ["rules/"]
    owner.post(address, inputs_of(conflict, "excludes"))
    assert ok(bench.get("/settings"))["protected_paths"] == ["policies/"]
