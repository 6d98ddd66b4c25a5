"""Listing and redacting the versions of memories through Anthropic's SDK."""

from datetime import timedelta

from tests.support.api import ok, put
from tests.support.forgetting import forget
from tests.support.memory_stores import CONFLICT, INVALID, NOT_FOUND, MemoryStore, refused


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
    forget(bench, paths=["a.md"])
    assert [bool(version.redacted_at) for version in store.versions(view="full")] == [False, True, True, True]
