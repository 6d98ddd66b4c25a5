"""What each kind of token may do in the memory stores API."""

import json

from console.api.memory_stores.urls import urlpatterns
from memory.access.models import AuditEntry
from memory.ledger.stores import get_store
from tests.support.api import StoreApi, ok
from tests.support.memory_stores import (
    FORBIDDEN,
    NOT_FOUND,
    MemoryStore,
    failure,
    refused,
    sdk,
)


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
    api, within = StoreApi(bench.http, "shared", bench.token), {"store_id": get_store("shared").id}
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
