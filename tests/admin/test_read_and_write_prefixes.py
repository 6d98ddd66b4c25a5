"""Tokens and users that read some folders and write others."""

import html
import re
import unicodedata

import pytest
from django.core.management import call_command

from memory.access.models import Grant, Token
from memory.access.roles import Role
from memory.access.tokens import create_personal_token
from memory.access.users import create_user
from memory.ledger.read.subscriptions import hub
from tests.support.api import StoreApi, ok, put, refusal, rename
from tests.support.bench import OPERATOR
from tests.support.jobs import running
from tests.support.pages import shown, url
from tests.support.processes import eventually
from tests.support.waiting import in_background

FILES = {"shared/s.md": "tea\n\nfor\n\nall\n", "users/ada/a.md": "tea\n\nfor\n\nAda\n", "users/bob/b.md": "tea for Bob"}
ADA = {"read_prefixes": ["shared/"], "write_prefixes": ["users/ada/"]}
READS_ALL = {"read_prefixes": [""], "write_prefixes": ["users/ada/"]}
FORBIDDEN = (403, "forbidden")
both_kinds = pytest.mark.parametrize("folders", [ADA, READS_ALL], ids=["some", "all"])


@pytest.fixture
def store(make_bench):
    bench = make_bench()
    bench.commit(*(put(path, text) for path, text in FILES.items()))
    return bench


def lists_of(item):
    return {name: item[name] for name in ADA}


def test_a_token_reads_both_lists_and_writes_one(store):
    ada = store.as_role("agent", **ADA)
    assert set(ada.listing()) == {"shared/s.md", "users/ada/a.md"}
    assert {hit["path"] for hit in ok(ada.get("/search", q="tea"))["items"]} == {"shared/s.md", "users/ada/a.md"}
    assert refusal(ada.get("/memory", path="users/bob/b.md")) == FORBIDDEN
    ada.commit(put("users/ada/new.md", "new", derived_from=["shared/s.md"]))
    assert set(store.as_role("agent", **READS_ALL).listing()) == {*FILES, "users/ada/new.md"}


def test_folders_with_a_common_start_do_not_open_their_neighbours(store):
    reader = store.as_role("agent", read_prefixes=["users/ada", "users/al"])
    assert set(reader.listing()) == {"users/ada/a.md"}
    assert [c["path"] for item in ok(reader.get("/feed", after=0))["items"] for c in item["changes"]] == [
        "users/ada/a.md"
    ]
    assert refusal(reader.post("/batches", changes=[put("users/ada/a.md", "x")])) == FORBIDDEN


@both_kinds
def test_no_kind_of_write_changes_a_folder_that_is_only_read(store, folders):
    ada, head = store.as_role("owner", **folders), store.head()
    ok(ada.post("/branches", name="b"))
    tasks = [ada.start(), ada.start(writes="private"), None]
    for change in (
        put("shared/s.md", "x"),
        put("shared/new.md", "x"),
        put("shared/s.md", "x", src_version=head),
        {"op": "delete", "path": "shared/s.md"},
        rename("shared/s.md", "users/ada/s.md"),
        rename("users/ada/a.md", "shared/a.md"),
    ):
        for task in tasks:
            assert refusal(ada.post("/batches", changes=[change], task=task)) == FORBIDDEN, change
        assert refusal(ada.on("b").post("/batches", changes=[change])) == FORBIDDEN, change
    assert store.head() == head


@both_kinds
@pytest.mark.parametrize("private", [False, True])
def test_a_merge_does_not_follow_a_memory_into_a_folder_that_is_only_read(store, folders, private):
    ada, seen = store.as_role("agent", **folders), store.head()
    task, change = ada.start(writes="private"), put("users/ada/a.md", "coffee\n\nfor\n\nAda\n")
    store.commit(rename("users/ada/a.md", "shared/a.md"))
    if private:
        ada.commit(change, task=task)
        ada.post(f"/tasks/{task}/merge")
    else:
        ada.post("/batches", changes=[change], src_version=seen)
    [listed] = store.all("/proposals")
    ok(store.resolve(ok(store.get(f"/proposals/{listed['id']}")), {"path": "users/ada/a.md", "take": "candidate"}))
    assert (store.root / "shared/a.md").read_text().startswith("tea")
    assert (store.root / "users/ada/a.md").read_text().startswith("coffee")


@both_kinds
@pytest.mark.parametrize("route", ["/restores", "/reverts"])
def test_a_restore_or_a_revert_skips_what_is_only_read(store, folders, route):
    before = store.head()
    after = store.commit(
        put("shared/s.md", "coffee"), rename("users/ada/a.md", "shared/a.md"), put("users/ada/n.md", "n")
    )
    ada = store.as_role("owner", **folders)
    done = ok(ada.post(route, data_version=before if route == "/restores" else after, reason="r"))
    assert {item["path"] for item in done["skipped"]} == {"shared/s.md", "shared/a.md"}
    assert set(store.listing()) == {"shared/s.md", "shared/a.md", "users/bob/b.md"}
    for target in ({"paths": ["shared/s.md"]}, {"prefix": "shared/"}):
        assert refusal(ada.post("/restores", data_version=before, reason="r", **target)) == FORBIDDEN


@both_kinds
def test_a_reviewer_decides_only_in_the_folders_to_write(store, folders):
    ok(store.post("/settings", protected_paths=["shared/s.md", "users/ada/a.md"]))
    ada, proposal = store.as_role("owner", **folders), store.held(put("shared/s.md", "coffee"))
    ok(store.reviewer.approve(proposal))
    address = f"/proposals/{proposal['id']}"
    ok(ada.post(f"{address}/comments", text="Fine"))
    for response in (
        ada.approve(proposal),
        ada.resolve(proposal),
        ada.post(f"{address}/merge", reason="r"),
        ada.post(f"{address}/reject", reason="r"),
    ):
        assert refusal(response) == FORBIDDEN
    ok(ada.resolve(store.held(put("users/ada/a.md", "coffee"))))


def test_reading_everything_gives_no_right_that_needs_the_whole_store(store):
    ada, branch = store.as_role("owner", **READS_ALL), store.branch("b")
    branch.put("users/ada/a.md", "coffee")
    offer = branch.propose()
    ok(store.reviewer.approve(offer))
    store.put("shared/s.md", "a long text " * 50)
    store.put("shared/s.md", "short")
    [alert] = ada.alerts()
    for route, body in {
        "/tokens": {"name": "t", "role": "owner"},
        "/roles": {"username": "ada", "role": "owner"},
        "/rollbacks": {"roots": [{"path": "users/ada/a.md"}], "dry_run": True},
        "/forget": {"paths": ["users/ada/a.md"], "dry_run": True},
        "/syncs": {"branch": "b"},
        "/proposals": {"branch": "b", "message": "m"},
        f"/proposals/{offer['id']}/merge": {"reason": "r"},
        f"/alerts/{alert['id']}/dismiss": {},
        "/traces": {"traces": []},
        "/tags": {"name": "t"},
        "/settings": {},
    }.items():
        assert refusal(ada.post(route, **body)) == FORBIDDEN, route
    assert refusal(ada.get("/audit")) == FORBIDDEN


def test_an_upgrade_leaves_the_files_that_are_only_read(make_bench):
    bench = make_bench(FILES, mode="inline")
    ok(bench.as_role("owner", **READS_ALL).post("/upgrade"))
    assert {path for path, text in FILES.items() if (bench.root / path).read_text() != text} == {"users/ada/a.md"}


def test_a_task_keeps_the_folders_of_its_starter(store):
    ada, bob = store.as_role("agent", **ADA), store.as_role("agent", **ADA | {"write_prefixes": ["users/bob"]})
    task, bobs, owners = ada.start(), bob.start(), store.start(writes="private")
    assert ok(ada.get(f"/tasks/{task}"))["write_prefixes"] == ["users/ada/"]
    assert [listed["id"] for listed in ada.all("/tasks")] == [task]
    assert store.as_role("viewer", prefix="users").all("/tasks") == []
    assert refusal(store.get("/memory", path="users/bob/b.md", task=task)) == FORBIDDEN
    assert refusal(store.post("/batches", changes=[put("shared/s.md", "x")], task=task)) == FORBIDDEN
    unread = store.all("/attribution/tasks", path="shared/s.md", standing="not_retrieved")
    assert {listed["id"] for listed in unread} == {task, bobs, owners}
    unread = store.all("/attribution/tasks", path="users/bob/b.md", standing="not_retrieved")
    assert {listed["id"] for listed in unread} == {bobs, owners}


def test_a_task_that_can_write_elsewhere_can_only_be_looked_at(store):
    task, ada = store.start(writes="private"), store.as_role("owner", **READS_ALL)
    store.commit(put("shared/s.md", "coffee"), task=task)
    ok(ada.get(f"/tasks/{task}"))
    for response in (
        ada.post(f"/tasks/{task}/merge"),
        ada.post(f"/tasks/{task}/finish", outcome="success"),
        ada.post(f"/tasks/{task}/reads", reads=[]),
        ada.post("/batches", changes=[put("users/ada/a.md", "x")], task=task),
        ada.get("/memory", path="shared/s.md", task=task),
        ada.delete(f"/tasks/{task}"),
    ):
        assert refusal(response) == FORBIDDEN


def test_a_folder_is_matched_in_the_spelling_that_the_store_has(make_bench):
    stored = unicodedata.normalize("NFD", "café/a.md")
    bench = make_bench({stored: "a"})
    for read in (["shared"], ["/"]):
        bench.as_role("agent", read_prefixes=read, write_prefixes=["café"]).put("café/a.md", str(read))
    assert set(bench.listing()) == {stored}


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"prefix": "a", "read_prefixes": ["b"]}, "not both"),
        ({"read_prefixes": [], "write_prefixes": []}, "at least one"),
        ({"write_prefixes": []}, "at least one"),
        ({"read_prefixes": ["a"], "write_prefixes": ["/"]}, "may also read"),
        ({"role": "viewer", "write_prefixes": ["a"]}, "only folders to read"),
        ({"read_prefixes": ["users/*"]}, "no wildcards"),
        ({"write_prefixes": ["shared/s.md"]}, "names a file"),
        ({"write_prefixes": ["../a"]}, ".."),
        ({"read_prefixes": [str(number) for number in range(51)]}, "at most 50"),
    ],
)
def test_contradictory_folders_are_refused(store, fields, advice):
    answer = store.post("/tokens", **{"name": "t", "role": "agent"} | fields)
    assert answer.is_client_error
    assert advice in answer.json()["detail"]


def test_the_api_the_command_and_the_console_make_the_same_token(store, owner, capsys):
    made = ok(store.post("/tokens", name="t", role="agent", read_prefixes=["shared"], write_prefixes=["users/ada"]))
    call_command("token", *["create", "t", "--role", "agent", "--read-prefix", "shared", "--write-prefix", "users/ada"])
    form = {"name": "t", "role": "agent", "read_prefixes": "shared\n", "write_prefixes": "users/ada"}
    assert "Writes <code>users/ada/</code>" in owner.post(f"/stores/{store.name}/tokens", form).text
    assert [lists_of(made), *Token.objects.filter(name="t").values(*ADA)] == [ADA] * 4
    call_command("token", "list")
    assert "reads shared/, users/ada/; writes users/ada/" in capsys.readouterr().out
    assert lists_of(store.all("/audit", action="token.create")[0]["details"]["token"]) == ADA


def test_a_role_keeps_its_folders_until_they_are_changed(store, owner, capsys):
    create_user("ada", "correct horse", by=OPERATOR)
    roles, grants = f"/stores/{store.name}/roles", Grant.objects.filter(user__username="ada").values(*ADA)
    assert lists_of(ok(store.post("/roles", username="ada", role="agent", **ADA))) == ADA
    assert lists_of(store.all("/audit")[0]["details"]) == ADA
    assert lists_of(ok(store.post("/roles", username="ada", role="reviewer"))) == ADA
    owner.post(roles, {"act": "change", "username": "ada", "role": "agent", "shown": "reviewer"})
    assert grants.get() == ADA
    assert all("Reads <code>shared/</code>" in owner.get(address).text for address in (roles, "/server/users"))
    call_command("user", *f"role ada agent --store {store.name} --read-prefix / --write-prefix users/ada".split())
    assert grants.get() == READS_ALL
    assert "reads /; writes users/ada/" in capsys.readouterr().out
    owner.post(roles, {"username": "ada", "role": "agent", "write_prefixes": "/"})
    assert grants.get() == {"read_prefixes": [], "write_prefixes": []}


def test_an_owner_of_the_server_and_a_missing_role_have_no_folders(store):
    ok(store.server.post("/users", username="ada", password="correct horse", role="agent", **ADA))
    for body in ({"role": "owner"}, {"role": "owner", **ADA}, {"role": None, **ADA}):
        assert refusal(store.server.post("/roles", username="ada", **body)) == (422, "invalid_input")


@both_kinds
def test_the_console_offers_and_accepts_edits_only_where_the_user_writes(store, log_in, folders):
    ada, base = log_in("owner", store.store.id, **folders), f"/stores/{store.name}"
    for path, writable in (("users/ada/a.md", True), ("shared/s.md", False)):
        assert (f"{base}/edit" in ada.get(f"{base}/memory", {"path": path}).text) == writable
        assert ("New memory" in ada.get(f"{base}/files", {"prefix": path.rpartition("/")[0]}).text) == writable
        for screen in ("edit", "rename", "delete"):
            assert ada.get(f"{base}/{screen}", {"path": path}).status_code == (200 if writable else 403)
        saved = ada.post(f"{base}/edit", {"path": path, "base": store.head(), "text": "coffee", "reason": "r"})
        assert saved.status_code == (302 if writable else 403)
    assert "settings-tab" not in ada.get(f"{base}/").text


def test_a_personal_token_has_its_users_folders(store):
    user = create_user("ada", "correct horse", by=OPERATOR, role=Role.AGENT, **ADA)
    ada = StoreApi(store.http, store.name, create_personal_token(user, "laptop"))
    assert set(ada.listing()) == {"shared/s.md", "users/ada/a.md"}
    ada.put("users/ada/a.md", "coffee")
    assert refusal(ada.post("/batches", changes=[put("shared/s.md", "coffee")])) == FORBIDDEN


def test_a_long_poll_ends_for_a_change_in_any_folder_that_is_read(store):
    ada = store.as_role("agent", **ADA)
    with running("feed"):
        for path in ("shared/s.md", "users/ada/a.md"):
            poll = in_background(lambda: ada.get("/feed", wait=60))
            eventually(lambda: hub._subscriptions)
            store.put("users/bob/b.md", path)
            version = store.put(path, "news")
            assert [item["data_version"] for item in ok(poll.result(30))["items"]] == [version]


@pytest.mark.parametrize(("role", "read"), [("reviewer", "shared/"), ("owner", "")])
def test_every_link_on_the_main_pages_works_for_a_user_who_writes_nothing(store, log_in, role, read):
    proposal = store.held(put("shared/s.md", "clash"), src_version=1)
    store.branch("b").put("shared/s.md", "coffee")
    reader, base = log_in(role, store.store.id, read_prefixes=[read]), f"/stores/{store.name}/"
    pages = ["", "files", "memory?path=shared/s.md", "history?path=shared/s.md", "reviews", "files?branch=b"]
    pages += [f"changes/{store.head()}", f"reviews/{proposal['id']}", "provenance?path=shared/s.md"]
    text = "".join(reader.get(base + page).text for page in pages)
    links = {html.unescape(link) for link in re.findall(f'href="({base}[^"#]*)', text) if "branch=b" not in link}
    assert not [link for link in links if re.search("/(edit|rename|delete|restore|revert|rollback)", link)]
    assert [link for link in links if reader.get(link, follow=True).status_code != 200] == []
    assert 'value="resolve"' not in text


def test_the_command_that_an_empty_store_shows_syncs_a_folder_that_the_user_may_write(bench, log_in):
    ada = log_in("agent", bench.store.id, read_prefixes=["shared/"], write_prefixes=["users/ada b/"])
    assert f"sync DIR --store {bench.name} '--prefix=users/ada b/'" in shown(ada.get(url(bench, "")))
