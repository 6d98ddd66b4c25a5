"""Writing, listing and syncing memories through Anthropic's SDK."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from django.db import connections

from memory.access.models import AuditEntry
from memory.ledger.models import Store
from tests.support.api import StoreApi, delete, ok, put, rename
from tests.support.findings import random_token
from tests.support.memory_stores import (
    CONFLICT,
    INVALID,
    NOT_FOUND,
    STALE,
    TAKEN,
    MemoryStore,
    answer,
    async_client,
    failure,
    refused,
    sdk,
    sha,
)
from tests.support.round_trips import round_trips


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


def test_legacy_files_other_encodings_and_unicode_forms(make_bench):
    store = MemoryStore.of(make_bench({"cafe\u0301.md": "old", "gbk.md": "我喜欢喝乌龙茶。".encode("gbk")}))
    assert store.texts() == {"/cafe\u0301.md": "old", "/gbk.md": "我喜欢喝乌龙茶。"}
    assert refused(store.create, "/caf\xe9.md", "new") == TAKEN
    assert store.update(store.list()[0].id, "old", content="new").path == "/cafe\u0301.md"
    assert [version.operation for version in store.versions()] == ["modified", "created", "created"]


def test_the_sdks_own_folder_sync(bench, tmp_path):
    from anthropic.lib.tools._memories import SessionMemoryStores

    store = MemoryStore(bench, sdk(bench).create(name="synced").id)
    api, folder = StoreApi(bench.http, "synced", bench.token), tmp_path / "mount"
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
