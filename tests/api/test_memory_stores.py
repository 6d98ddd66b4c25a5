"""Anthropic's memory stores API, through the official SDK."""

import asyncio
import json
import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.db import connections

from console.api.memory_stores.urls import urlpatterns
from console.http.middleware import QUEUED_AT
from memory.access.models import AuditEntry
from memory.ledger.models import Store
from memory.ledger.stores import get_store
from tests.support.api import StoreApi, delete, ok, put, rename
from tests.support.findings import random_token
from tests.support.memory_stores import MemoryStore, answer, async_client, failure, refused, sdk, sha, token_of
from tests.support.round_trips import round_trips

INVALID, NOT_FOUND = (400, "invalid_request_error"), (404, "not_found_error")
FORBIDDEN, CONFLICT = (403, "permission_error"), (409, "conflict_error")
STALE, TAKEN = (409, "memory_precondition_failed_error"), (409, "memory_path_conflict_error")


@pytest.fixture(autouse=True)
def _files_root(settings, tmp_path):
    settings.FILES_ROOT = tmp_path / "kept"


@pytest.fixture
def store(bench):
    return MemoryStore.of(bench)


def test_a_store_from_creation_to_deletion(bench):
    stores = sdk(bench)
    created = stores.create(name="My Store", description="Tea", metadata={"user": "ada", "team": "a"})
    assert (created.name, created.pastview_name, created.archived_at) == ("My Store", "My-Store", None)
    assert (created.updated_at, stores.retrieve(created.id)) == (created.created_at, created)
    assert stores.update(created.id, name="My Store", metadata={"user": "ada"}) == created

    changed = stores.update(created.id, name="茶", description="", metadata={"team": None, "plan": ""})
    assert (changed.name, changed.description, changed.metadata) == ("茶", "", {"user": "ada", "plan": ""})
    assert (changed.pastview_name, changed.updated_at > created.updated_at) == ("My-Store", True)

    store = MemoryStore(bench, created.id)
    texts = {"/notes.txt": "a\r\nb", "/preferences": "", "/node_modules/茶.json": "\0\ufeff🍵"}
    memories = [store.create(path, text) for path, text in texts.items()]
    assert (store.texts(), stores.retrieve(created.id)) == (texts, changed)
    assert [memory.content_sha256 for memory in memories] == list(map(sha, texts.values()))
    root = Path(get_store("My-Store").root)
    assert (root / "notes.txt").read_bytes() == b"a\r\nb"

    archived = stores.archive(created.id)
    assert (archived.archived_at, stores.archive(created.id)) == (archived.updated_at, archived)
    assert [each.name for each in stores.list()] == [bench.name]
    assert [each.name for each in stores.list(include_archived=True)] == ["茶", bench.name]
    assert refused(stores.update, created.id, name="x") == refused(store.create, "/new", "x") == INVALID
    assert refused(store.update, memories[0].id, content="x") == INVALID
    store.delete(memories[0].id)
    assert store.redact(memories[0].memory_version_id).redacted_at

    assert stores.delete(created.id).id == created.id
    assert (refused(stores.retrieve, created.id), root.exists()) == (NOT_FOUND, False)


def test_names_need_not_be_unique_or_fit_for_an_address(bench):
    stores, names = sdk(bench), ["notes", "notes", "../../x", "…", "n" * 255]
    created = [stores.create(name=name) for name in names]
    assert [each.pastview_name for each in created] == ["notes", "notes-2", "x", "store", "n" * 90]
    assert [each.name for each in stores.list(limit=2)] == [*reversed(names), bench.name]
    period = {"created_at_gte": created[1].created_at, "created_at_lte": created[2].created_at}
    assert list(stores.list(**period)) == [created[2], created[1]]


def test_bad_details_create_no_store(bench):
    stores = sdk(bench)
    for bad in (
        *({"name": name} for name in ("", "n" * 256, "a\nb", "a\0", 5)),
        *({"description": text} for text in ("d" * 1025, "\0")),
        *({"metadata": pairs} for pairs in ({"": "v"}, {"k" * 65: "v"}, {"k": "v" * 513}, {"k": 1}, {"\0": ""})),
        {"metadata": {str(number): "" for number in range(17)}},
    ):
        assert refused(stores.create, **{"name": "n"} | bad) == INVALID, bad
    assert Store.objects.count() == 1


def test_a_store_with_its_own_directory_or_a_hold_is_not_deleted(bench, store):
    assert "pastview store remove" in failure(store.stores.delete, store.id).api_message
    kept = store.stores.create(name="kept")
    ok(StoreApi(bench.http, "kept", token_of(bench)).post("/holds", prefix="", reason="r"))
    assert refused(store.stores.delete, kept.id) == CONFLICT


def test_a_memory_keeps_its_id_through_edits_and_renames(either_bench):
    store = MemoryStore.of(either_bench)
    first = store.create("/a.md", "oolong")
    assert (first.content, first.content_size_bytes, store.get(first.id, view="basic")) == (None, 6, first)
    second = store.update(first.id, "oolong", content="绿茶", view="full")
    third = store.update(first.id, "绿茶", path="/tea/b.md", content="black")
    assert (second.content, second.content_size_bytes, third.path) == ("绿茶", 6, "/tea/b.md")
    assert (third.id, third.created_at) == (first.id, first.created_at)
    assert third.updated_at > second.updated_at
    assert store.update(first.id) == store.update(first.id, content="black", path="/tea/b.md") == third
    assert either_bench.past_texts("tea/b.md") == ["oolong", "绿茶", "black"]
    assert either_bench.live_texts_on_disk() == {"tea/b.md": "black"}

    (either_bench.root / "tea/b.md").rename(either_bench.root / "c.md")
    either_bench.scan()
    assert (store.get(first.id).path, store.get(first.id).content) == ("/c.md", "black")
    assert store.delete(first.id, expected_content_sha256=sha("black")).id == first.id
    assert refused(store.get, first.id) == refused(store.delete, first.id) == NOT_FOUND
    assert [(v.operation, v.path, v.content) for v in store.versions(memory_id=first.id, view="full")] == [
        ("deleted", "/c.md", None),
        ("modified", "/c.md", "black"),
        ("modified", "/tea/b.md", "black"),
        ("modified", "/a.md", "绿茶"),
        ("created", "/a.md", "oolong"),
    ]
    assert AuditEntry.objects.filter(action="memory.write").count() == 4
    assert either_bench.findings() == []


def test_creating_a_deleted_memory_again_gives_a_new_id_and_restoring_it_does_not(bench, store):
    old = store.create("/a.md", "old")
    version = bench.head()
    store.delete(old.id)
    bench.restore(version)
    assert store.get(old.id).created_at == old.created_at

    store.delete(old.id)
    new = store.create("/a.md", "new")
    assert (new.id != old.id, new.created_at, store.list()) == (True, new.updated_at, [new])
    assert refused(store.get, old.id) == refused(store.update, old.id, content="x") == NOT_FOUND
    assert refused(store.delete, old.id) == NOT_FOUND
    assert [version.operation for version in store.versions(memory_id=new.id)] == ["created"]
    assert [version.memory_id for version in store.versions()] == [new.id, *[old.id] * 4]


def test_preconditions_and_taken_paths(bench, store):
    a, b = store.create("/a.md", "a"), store.create("/d.md/b.md", "b")
    assert refused(store.update, a.id, "other", content="x") == STALE
    assert refused(store.delete, a.id, expected_content_sha256=sha("other")) == STALE
    assert store.update(a.id, "other", content="a") == a
    for path, other in (("/a.md", a), ("/a.md/inside.md", a), ("/d.md", b)):
        error = failure(store.create, path, "a")
        assert (error.status_code, error.type) == TAKEN
        assert [error.body["error"][f"conflicting_{key}"] for key in ("memory_id", "path")] == [other.id, other.path]
    assert refused(store.update, a.id, path=b.path) == TAKEN

    bench.save("a.md", "edited on disk")
    assert refused(store.update, a.id, "a", content="x") == STALE
    assert store.texts() == {"/a.md": "edited on disk", "/d.md/b.md": "b"}
    assert bench.all("/proposals") == []


def test_of_concurrent_writers_with_one_precondition_only_one_succeeds(bench, store):
    import anthropic

    memory, clients = store.create("/a.md", "start"), [MemoryStore.of(bench) for _ in range(4)]

    def write(number):
        try:
            return clients[number].update(memory.id, "start", content=str(number), path=f"/{number}.md").path
        except anthropic.ConflictError as error:
            return error.type
        finally:
            connections.close_all()

    with ThreadPoolExecutor(4) as threads:
        results = sorted(threads.map(write, range(4)))
    assert results == [*store.paths(), *[STALE[1]] * 3]


def test_listing_by_prefix_depth_and_view(bench, store):
    paths = ["a.md", "a/1.md", "a/b/2.md", "a/b/3.md", "a0.md", "ab/4.md", "z.md", "é/5.md"]
    bench.commit(*(put(path, path) for path in [*paths, "gone/6.md"]))
    bench.commit(delete("gone/6.md"))
    for limit in (1, 2, 100):
        assert store.paths(limit=limit) == [f"/{path}" for path in paths]
        assert store.paths(limit=limit, depth=1, path_prefix="/") == ["/a.md", "/a/", "/a0.md", "/ab/", "/z.md", "/é/"]
    assert store.paths(path_prefix="/a/") == ["/a/1.md", "/a/b/2.md", "/a/b/3.md"]
    memory, folder = store.list(path_prefix="/a/", depth=1, view="full")
    assert (memory.content, folder.type, folder.path) == ("a/1.md", "memory_prefix", "/a/b/")
    assert store.paths(path_prefix="/none/") == []
    for bad in ({"path_prefix": "/a"}, {"path_prefix": "/\0/"}, {"depth": 2}, {"limit": 101}, {"page": "x"}):
        assert refused(store.list, **bad) == INVALID


def test_pages_take_a_fixed_number_of_statements_in_both_clients(bench, store):
    bench.commit(*(put(f"{number:03}.md", str(number)) for number in range(120)))
    for resource in (store.stores.memories, store.stores.memory_versions):
        assert [len(resource.list(store.id, **more).data) for more in ({}, {"limit": 100, "view": "full"})] == [20, 20]
        few, many = (round_trips(lambda n=n, r=resource: r.list(store.id, limit=n)) for n in (2, 100))
        assert few == many

    async def read(stores):
        memories = [memory.id async for memory in stores.memories.list(store.id, limit=50)]
        return memories, [version.memory_id async for version in stores.memory_versions.list(store.id, limit=50)]

    with async_client(bench) as client:
        memories, versions = asyncio.run(read(client.beta.memory_stores))
    assert (len(set(memories)), sorted(versions)) == (120, sorted(memories))


def test_versions_by_each_filter(bench, store):
    first = store.create("/a.md", "1")
    MemoryStore.of(bench, bench.as_role("agent")).update(first.id, content="2")
    bench.commit(put("b.md", "3"), task=(task := bench.start()))
    bench.save("c.md", "4")
    bench.scan()
    outside, by_task, by_agent, by_owner = store.versions(limit=1)
    assert (outside.created_by, by_task.created_by.session_id) == (None, f"sesn_{task}")
    assert (by_owner.id, by_owner.content, store.version(by_owner.id).content) == (first.memory_version_id, None, "1")
    for version in (by_agent, by_owner):
        assert store.versions(api_key_id=version.created_by.api_key_id) == [version]
    assert store.versions(session_id=f"sesn_{task}") == [by_task]
    assert store.versions(operation="modified") == [by_agent]
    assert store.versions(created_at_gte=by_agent.created_at, created_at_lte=by_task.created_at) == [by_task, by_agent]
    assert store.versions(created_at_gte=by_task.created_at + timedelta(microseconds=1)) == [outside]
    for name in ("memory_id", "session_id", "api_key_id", "service_account_id"):
        assert store.versions(**{name: "unknown\0"}) == []
    assert (
        len(store.versions(created_at_gte="0001-01-01T00:00:00+23:00", created_at_lte="9999-12-31T23:00:00-05:00")) == 4
    )
    assert refused(store.versions, operation="x") == refused(store.versions, created_at_gte="soon") == INVALID


def test_redacted_forgotten_and_pruned_versions(bench, store):
    memory = store.create("/a.md", "pruned")
    secret, last = (store.update(memory.id, content=text).memory_version_id for text in ("secret", "last"))
    assert refused(store.redact, last) == INVALID
    hold = ok(bench.post("/holds", prefix="", reason="r"))["id"]
    assert refused(store.redact, secret) == CONFLICT
    ok(bench.delete(f"/holds/{hold}"))

    redacted = store.redact(secret)
    assert (redacted.content, redacted.path, redacted.content_sha256, redacted.content_size_bytes) == (None,) * 4
    assert (redacted.redacted_at > redacted.created_at, redacted.redacted_by) == (True, redacted.created_by)
    assert (store.redact(secret), store.version(secret), len(bench.all("/forget/receipts"))) == (redacted, redacted, 1)
    assert [version.content for version in store.versions(view="full")] == ["last", None, "pruned"]

    ok(bench.post("/prune", keep=1, reason="r"))
    assert refused(store.version, memory.memory_version_id) == NOT_FOUND
    assert store.get(memory.id).created_at == memory.created_at
    ok(bench.post("/forget", paths=["a.md"], reason="r"))
    assert [bool(version.redacted_at) for version in store.versions(view="full")] == [False, True, True, True]


def test_a_write_that_waits_for_review_names_one_proposal_however_often_it_is_sent(bench):
    memory, sent = MemoryStore.of(bench).create("/rules/a.md", "old"), []
    ok(bench.post("/settings", protected_paths=["rules/"], review_suspicious_writes=True))
    store = MemoryStore.of(bench, bench.as_role("agent"), lambda request: sent.append(request) or answer(request))
    writes = [
        lambda: store.update(memory.id, content="new", path="/rules/b.md"),
        lambda: store.create("/rules/c.md", ""),
        lambda: store.delete(memory.id),
        lambda: store.create("/key.md", random_token()),
    ]
    errors = [failure(write) for write in writes * 2]
    numbers = [proposal["id"] for proposal in reversed(bench.all("/proposals"))]
    assert ([error.body["error"]["proposal"] for error in errors], len(sent)) == (numbers * 2, 8)
    assert {(error.status_code, error.type, error.error_code) for error in errors} == {(*CONFLICT, "held_for_review")}
    assert f"proposal {numbers[0]}." in errors[0].api_message

    ok(bench.reviewer.post(f"/proposals/{numbers[1]}/reject", reason="no"))
    assert (failure(writes[1]).error_code, len(bench.all("/proposals"))) == ("rejected_in_review", 3)
    ok(bench.reviewer.approve({"id": numbers[0]}))
    ok(bench.reviewer.merge({"id": numbers[0]}))
    assert (writes[0]().id, store.texts()) == (memory.id, {"/rules/b.md": "new"})
    assert store.versions()[0].created_by.api_key_id == "apikey_agent"


def test_a_retry_after_a_lost_answer_writes_nothing_twice(bench):
    import httpx2

    def lose_first_answer(request):
        response = answer(request)
        is_first = request.method != "GET" and request.headers["x-stainless-retry-count"] == "0"
        return httpx2.Response(502, headers={"retry-after-ms": "1"}) if is_first else response

    store = MemoryStore.of(bench, handle=lose_first_answer)
    memory = store.create("/a.md", "1")
    assert store.update(memory.id, "1", content="2", path="/b.md").path == "/b.md"
    store.delete(memory.id, expected_content_sha256=sha("2"))
    assert [version.operation for version in store.versions()] == ["deleted", "modified", "created"]
    assert "My-Store" in failure(store.stores.create, name="My Store").api_message
    assert Store.objects.count() == 2


def test_an_id_neither_reveals_nor_reaches_what_is_outside_a_prefix(bench, store):
    hidden, arriving, leaving = (store.create(path, "hidden") for path in ("/x/a.md", "/x/b.md", "/d/c.md"))
    arrived = store.update(arriving.id, path="/d/b.md", content="shown")
    store.update(leaving.id, path="/x/c.md")
    own = MemoryStore.of(bench, bench.as_role("agent", prefix="d"))
    assert (own.paths(), own.paths(depth=1), own.paths(path_prefix="/x/")) == (["/d/b.md"], ["/d/"], [])
    assert own.get(arriving.id).created_at == arrived.updated_at
    assert [(v.operation, v.path) for v in own.versions(limit=1)] == [("created", "/d/b.md"), ("created", "/d/c.md")]
    for call in (own.get, own.update, own.delete):
        bodies = [failure(call, key).body["error"] for key in (hidden.id, leaving.id, "mem_" + "a" * 32 + "0", "x")]
        assert (bodies[0]["type"], bodies) == (NOT_FOUND[1], [bodies[0]] * 4)
    assert (refused(own.version, arriving.memory_version_id), own.versions(memory_id=hidden.id)) == (NOT_FOUND, [])
    for path in ("/x/a.md", "/x/free.md"):
        assert refused(own.create, path, "x") == refused(own.update, arriving.id, path=path) == FORBIDDEN
    reader = MemoryStore.of(bench, bench.as_role("agent", read_prefixes=["x/"], write_prefixes=["d/"]))
    assert refused(reader.update, hidden.id, path="/d/taken.md") == refused(reader.delete, hidden.id) == FORBIDDEN


def test_a_token_for_a_branch_reads_and_writes_that_branch(bench, store):
    kept, recreated = store.create("/a.md", "main"), store.create("/d/b.md", "b")
    store.delete(recreated.id)
    bench.branch("try")
    token = ok(bench.post("/tokens", name="b", role="agent", branch="try"))["token"]
    branch, later = MemoryStore.of(bench, StoreApi(bench.http, bench.name, token)), store.create("/later.md", "later")
    assert branch.update(kept.id, "main", content="branch").created_at == kept.created_at
    assert branch.create("/d/b.md", "again").id != recreated.id
    assert (branch.texts(), branch.paths(depth=1)) == ({"/a.md": "branch", "/d/b.md": "again"}, ["/a.md", "/d/"])
    assert [v.operation for v in branch.versions(limit=2)] == ["created", "modified", "deleted", "created", "created"]
    assert (store.texts(), refused(branch.get, later.id)) == ({"/a.md": "main", "/later.md": "later"}, NOT_FOUND)


def test_legacy_files_other_encodings_and_unicode_forms(make_bench):
    store = MemoryStore.of(make_bench({"cafe\u0301.md": "old", "gbk.md": "我喜欢喝乌龙茶。".encode("gbk")}))
    assert store.texts() == {"/cafe\u0301.md": "old", "/gbk.md": "我喜欢喝乌龙茶。"}
    assert refused(store.create, "/caf\xe9.md", "new") == TAKEN
    assert store.update(store.list()[0].id, "old", content="new").path == "/cafe\u0301.md"
    assert [version.operation for version in store.versions()] == ["modified", "created", "created"]


def test_bad_requests_get_errors_in_anthropics_format(bench, store, settings):
    def send(method, address, body=None, key=None):
        response = bench.http.request(method, address, content=body, headers={"x-api-key": key or token_of(bench)})
        assert response.json()["request_id"] == response.headers["request-id"]
        return response.status_code, response.json()["error"]["type"]

    memories = f"/v1/memory_stores/{store.id}/memories"
    paths = ["a.md", "//a.md", "/", "/a/../b.md", "/a\0.md", "/\ud800.md", "/.hidden.md", "/a.txt", "/" + "a/" * 600]
    bodies = [json.dumps({"path": path, "content": ""}) for path in paths]
    bodies += [json.dumps({"path": "/a.md", "content": content}) for content in (None, 1, "\ud800")]
    bodies += ["{", "[]", b"\xff", "[" * 5000, "", '{"path": "/a.md", "content": "", "more": 1}']
    for body in bodies:
        assert send("POST", memories, body) == INVALID, body
    assert send("DELETE", f"{memories}/x?expected_sha256=0") == send("GET", f"{memories}?page=%00é") == INVALID
    for address in ("/v1/messages", f"{memories}/", f"{memories}/%00", "/v1/memory_stores/memstore_" + "9" * 30):
        assert send("GET", address) == NOT_FOUND
    assert send("GET", f"/v1/memory_stores/memstore_{'0' * 12}{bench.store.id}") == NOT_FOUND
    assert send("PUT", memories) == (405, INVALID[1])
    assert send("GET", memories, key="wrong") == (401, "authentication_error")
    assert bench.http.get(memories).json()["error"]["type"] == "authentication_error"
    assert bench.http.get(memories, headers=bench.headers).json() == {"data": [], "next_page": None}
    assert refused(store.create, "/a.md", "a" * 5_000_000) == (413, INVALID[1])
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 10
    assert send("POST", memories, bodies[0]) == (413, INVALID[1])


def test_a_request_that_queued_for_too_long_gets_a_503_that_the_sdk_may_retry(client):
    response = client.get("/v1/memory_stores", **{QUEUED_AT: float("-inf")})
    assert (response.status_code, response.json()["error"]["type"]) == (503, "api_error")
    assert "x-should-retry" not in response.headers


def test_logs_and_metrics_name_the_route_and_the_store(bench, store, caplog):
    with caplog.at_level(logging.INFO, "console.middleware"):
        store.create("/a.md", "a")
    [fields] = [record.fields for record in caplog.records if record.name == "console.middleware"]
    assert (fields["route"], fields["store"]) == ("/v1/memory_stores/<store_id>/memories", bench.name)
    assert fields["actor"].startswith("token:")
    metrics = bench.http.get("/metrics", headers=bench.headers).text
    assert f'pastview_write_duration_seconds_count{{store="{bench.name}"}}' in metrics


def test_who_may_call_each_route(bench):
    owners = {"owner", "server owner"}
    writers = {"agent", "own prefix", "branch", *owners}
    readers = {"viewer", "reviewer", "evolver", *writers}
    anywhere = {*readers, "other prefix"}
    routes = {
        "GET ": ({}, {*anywhere, "runner", "other store"}),
        "POST ": ({"name": "n"}, {"server owner"}),
        "GET /<store_id>": ({}, anywhere),
        "POST /<store_id>": ({}, owners),
        "GET /<store_id>/memories": ({}, anywhere),
        "POST /<store_id>/memories": ({"path": "/d/WHO.md", "content": ""}, writers),
        "GET /<store_id>/memories/<memory_id>": ({}, readers),
        "POST /<store_id>/memories/<memory_id>": ({}, writers),
        "GET /<store_id>/memory_versions": ({}, anywhere),
        "GET /<store_id>/memory_versions/<version_id>": ({}, readers),
        "POST /<store_id>/memory_versions/<version_id>/redact": ({}, owners),
        "POST /<store_id>/archive": ({}, owners),
        "DELETE /<store_id>/memories/<memory_id>": ({}, writers),
        "DELETE /<store_id>": ({}, owners),
    }
    served = [(str(p.pattern), method) for p in urlpatterns for method in getattr(p.callback, "methods", [])]
    assert {f"{method} {path.removeprefix('memory_stores')}" for path, method in served} == set(routes)

    store = MemoryStore(bench, sdk(bench).create(name="shared").id)
    api, within = StoreApi(bench.http, "shared", token_of(bench)), {"store_id": get_store("shared").id}
    first = store.create("/d/a.md", "1")
    store.update(first.id, content="2")
    api.branch("b")
    clients = {role: bench.as_role(role, **within) for role in ("viewer", "agent", "reviewer", "evolver", "runner")} | {
        "other store": bench.as_role("owner", store_id=bench.store.id),
        "own prefix": bench.as_role("owner", prefix="d", **within),
        "other prefix": bench.as_role("owner", prefix="e", **within),
        "branch": StoreApi(api.http, "", ok(api.post("/tokens", name="b", role="owner", branch="b"))["token"]),
        "nobody": StoreApi(api.http, "", "wrong"),
        "owner": bench.as_role("owner", **within),
        "server owner": bench,
    }
    for route, (body, allowed) in routes.items():
        method, path = route.split(" ")
        for name, value in {"store_id": store.id, "memory_id": first.id, "version_id": first.memory_version_id}.items():
            path = path.replace(f"<{name}>", value)
        for who, client in clients.items():
            content = json.dumps(body).replace("WHO", who)
            response = bench.http.request(method, f"/v1/memory_stores{path}", content=content, headers=client.headers)
            # Only the first delete finds something.
            granted = {200, 404} if method == "DELETE" else {200}
            denied = {401} if who == "nobody" else {403, 404} if who == "other prefix" else {403}
            assert response.status_code in (granted if who in allowed else denied), (route, who, response.text)
            if who in ("runner", "other store", "other prefix"):
                assert "d/a.md" not in response.text
                assert who == "other prefix" or "shared" not in response.text
    assert AuditEntry.objects.filter(action="access.refused", chain=within["store_id"]).exists()
    assert refused(store.stores.retrieve, store.id) == NOT_FOUND


def test_the_sdks_own_folder_sync(bench, tmp_path):
    from anthropic.lib.tools._memories import SessionMemoryStores

    store = MemoryStore(bench, sdk(bench).create(name="synced").id)
    api, folder = StoreApi(bench.http, "synced", token_of(bench)), tmp_path / "mount"
    names = ["edited", "deleted", "remote", "both", "moved", "rules/a", *map(str, range(25))]
    api.commit(*(put(name, "old") for name in names))
    ok(api.post("/settings", protected_paths=["rules/"]))
    resource = SimpleNamespace(type="memory_store", memory_store_id=store.id, mount_path=str(folder), access="")

    def files():
        found = (path for path in folder.rglob("[!.]*") if path.is_file())
        return {f"/{path.relative_to(folder)}": path.read_text() for path in found}

    with async_client(bench.as_role("agent")) as client, asyncio.Runner() as loop:
        sync = SessionMemoryStores(client, workdir=tmp_path)
        loop.run(sync.download(SimpleNamespace(resources=[resource])))
        assert files() == store.texts() == {f"/{name}": "old" for name in names}

        for name in ("edited", "both", "new.txt", "rules/a"):
            (folder / name).write_text("local")
        (folder / "deleted").unlink()
        api.commit(put("remote", "remote"), put("both", "remote"), rename("moved", "to/here"))
        loop.run(sync.flush_writes())
        loop.run(sync.flush_writes())
        loop.run(sync.finish())

    expected = {f"/{number}": "old" for number in range(25)} | {"/to/here": "old", "/edited": "local"}
    expected |= {"/new.txt": "local", "/remote": "remote", "/both": "remote"}
    assert (files(), store.texts()) == (expected | {"/rules/a": "local"}, expected | {"/rules/a": "old"})
    assert len(api.all("/proposals")) == 1
