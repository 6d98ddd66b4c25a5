import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from memory.access import audit
from memory.db import sql
from memory.disk.locks import lock_paths
from memory.ledger.batch import write_batch
from memory.ledger.models import Erasure, Payload, Revision
from memory.ledger.read.content import SEGMENT_LENGTH
from memory.ledger.write.requests import ChangeRequest
from memory.text import versions
from memory.text.encoding import sha256
from memory.text.format import delta_chain
from memory.text.format.file_history import read_file_at
from tests.support import base_format
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.bench import OPERATOR
from tests.support.files import tree
from tests.support.processes import eventually


def test_a_batch_has_one_version_and_the_past_stays(either_bench):
    bench = either_bench
    first = bench.commit(put("a.md", "one"), put("deep/er/b.md", "二"))
    second = bench.commit(put("a.md", "two"), delete("deep/er/b.md"))
    assert {item["data_version"] for item in bench.all("/memories", data_version=first)} == {first}
    assert bench.texts(first) == bench.texts(second - 1) == {"a.md": "one", "deep/er/b.md": "二"}
    assert bench.texts() == bench.live_texts_on_disk() == {"a.md": "two"}
    assert bench.read("a.md", first - 1) == "not_found"


def test_a_delete_is_logical_inline_and_removes_the_file_when_observed(make_bench):
    inline, observed = make_bench(), make_bench(mode="observe")
    for bench in (inline, observed):
        bench.commit(put("a.md", "a"), put("b.md", "b"))
        bench.commit(delete("a.md"))
        assert [item["status"] for item in bench.all("/memories", deleted=True)] == ["deleted", "active"]
    assert (inline.parsed("a.md").text, inline.parsed("a.md").block.deleted) == (b"a", True)
    assert tree(observed.root) == {"b.md": b"b"}


def test_writing_a_deleted_path_continues_the_memory(either_bench):
    bench = either_bench
    made = [bench.put("a.md", "old"), bench.commit(delete("a.md")), bench.put("a.md", "new")]
    assert [bench.read("a.md", version) for version in made] == ["old", "deleted", "new"]
    assert bench.ops("a.md") == ["update", "delete", "create"]


def test_a_rename_keeps_the_memory_and_frees_the_path(either_bench):
    bench = either_bench
    before = bench.put("a.md", "text")
    (bench.root / "a.md").chmod(0o640)
    identity = ok(bench.get("/memory", path="a.md"))["id"]
    after = bench.commit(rename("a.md", "new/b.md"))
    assert (bench.texts(before), bench.texts(after)) == ({"a.md": "text"}, {"new/b.md": "text"})
    assert ok(bench.get("/memory", path="new/b.md"))["id"] == identity
    assert [(i["path"], i["former_path"]) for i in bench.history("new/b.md")] == [("new/b.md", "a.md"), ("a.md", None)]
    assert list(tree(bench.root)) == ["new/b.md"]
    assert (bench.root / "new/b.md").stat().st_mode & 0o777 == 0o640
    bench.put("a.md", "another")
    assert bench.ops("a.md") == ["create"]


def test_renaming_onto_a_deleted_path_leaves_that_memory_in_the_ledger(either_bench):
    bench = either_bench
    both = bench.commit(put("a.md", "a"), put("b.md", "b"))
    assert refusal(bench.post("/batches", changes=[rename("a.md", "b.md")])) == (409, "conflict")
    gone = bench.commit(delete("b.md"))
    moved = bench.commit(rename("a.md", "b.md"))
    bench.commit(rename("b.md", "c.md"))
    assert [bench.read("b.md", version) for version in (both, gone, moved, None)] == ["b", "deleted", "a", "not_found"]


def test_a_change_that_alters_nothing_makes_no_version(bench):
    head = bench.put("a.md", "42\tAlice\n")
    before = tree(bench.root)
    assert [bench.put("a.md", bench.read("a.md")) for _ in range(3)] == [head] * 3
    assert bench.commit() == bench.scan() == head
    assert tree(bench.root) == before


def test_a_failed_precondition_fails_the_whole_batch(bench):
    head = bench.put("a.md", "one")
    stale = [put("b.md", "b"), put("a.md", "two", expected_sha256=sha256(b"zero"))]
    assert refusal(bench.post("/batches", changes=stale)) == (409, "conflict")
    assert refusal(bench.post("/batches", changes=stale[:1], expected_head=head - 1)) == (409, "stale_head")
    assert (bench.head(), list(tree(bench.root))) == (head, ["a.md"])
    assert bench.commit(put("a.md", "two", expected_sha256=sha256(b"one")), expected_head=head) > head


def test_a_precondition_sees_an_edit_that_no_watcher_has_recorded(bench):
    bench.put("a.md", "one")
    bench.save("a.md", "outside")
    assert bench.post("/batches", changes=[put("a.md", "two", expected_sha256=sha256(b"one"))]).status_code == 409
    assert bench.past_texts("a.md") == ["one", "outside"]


def test_a_retry_with_the_same_idempotency_key_makes_one_version(bench):
    bench.put("a.md", "zero")
    change, key = put("a.md", "one", expected_sha256=sha256(b"zero")), {"Idempotency-Key": "k"}
    first = bench.commit(change, headers=key)
    bench.put("a.md", "two")
    assert bench.commit(change, headers=key) == first
    assert bench.past_texts("a.md") == ["zero", "one", "two"]
    assert refusal(bench.post("/batches", changes=[put("a.md", "else")], headers=key)) == (409, "conflict")


def test_versions_rise_when_the_clock_stands_or_steps_back(bench, monkeypatch):
    first = bench.put("a.md", "first")
    monkeypatch.setattr(versions, "now", lambda: first - 3_600_000)
    assert [bench.put("a.md", str(number)) for number in range(50)] == list(range(first + 1, first + 51))


@pytest.mark.slow
def test_the_file_keeps_100_versions_and_the_ledger_keeps_all(bench):
    written = {bench.put("a.md", text): text for text in (f"第{n}版 🅱\n" + "same line\n" * 20 for n in range(105))}
    content = bench.on_disk("a.md").decode()
    assert len(base_format.split(content)[1]["versions"]) == 100
    for index, (version, text) in enumerate(written.items()):
        assert bench.read("a.md", version) == text
        if index >= 5:
            assert base_format.read_at(content, version) == read_file_at(bench.parsed("a.md"), version).decode() == text
    assert bench.parsed("a.md").block.truncated


def test_a_read_replays_few_diffs_at_any_depth(bench, monkeypatch):
    made = [bench.put("a.md", f"text {number}") for number in range(5 * SEGMENT_LENGTH)]
    applied = []
    monkeypatch.setattr(
        delta_chain, "apply_patch", lambda *pair, real=delta_chain.apply_patch: applied.append(1) or real(*pair)
    )
    costs = []
    for version in (made[0], made[-1]):
        with CaptureQueriesContext(connection) as queries:
            bench.read("a.md", version)
            costs.append(len(queries))
    assert costs[0] == costs[1]
    assert 0 < len(applied) < SEGMENT_LENGTH
    assert Payload.objects.exclude(full_text=None).count() == 5


def test_reads_take_no_lock_and_other_paths_are_not_held_up(bench):
    version = bench.put("a.md", "one")

    def write():
        try:
            return write_batch(bench.store.main, [ChangeRequest("put", "a.md", b"two")], by=OPERATOR)
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        with lock_paths(Path(bench.store.lock_folder), ["A.MD"]):
            waiting = pool.submit(write)
            other = bench.put("b.md", "b")
            assert bench.read("a.md") == bench.read("a.md", version) == "one"
            assert not waiting.done()
        assert waiting.result() > other


def test_without_the_lock_folder_nothing_is_written(bench):
    bench.put("a.md", "one")
    shutil.rmtree(bench.store.lock_folder)
    assert refusal(bench.post("/batches", changes=[put("a.md", "two")])) == (503, "unavailable")
    assert bench.read("a.md") == "one"


def test_damage_in_the_ledger_is_an_error_and_never_a_wrong_text(bench):
    old = bench.put("a.md", "limit: 500 USD")
    bench.put("a.md", "limit: 70 USD")
    payload = Payload.objects.exclude(reverse_diff=None).get()
    Payload.objects.filter(pk=payload.pk).update(reverse_diff=payload.reverse_diff.replace(b"+50", b"+90"))
    assert (bench.read("a.md", old), bench.read("a.md")) == ("damaged", "limit: 70 USD")


@pytest.mark.parametrize("erasure", [Erasure.PRUNED, Erasure.FORGOTTEN])
def test_a_revision_outlives_its_payload(bench, erasure):
    old = bench.put("a.md", "secret")
    new = bench.put("a.md", "clean")
    Revision.objects.filter(data_version=old).update(erasure=erasure)
    Payload.objects.filter(revision__data_version=old).delete()
    bench.put("a.md", "cleaner")
    assert refusal(bench.get("/memory", path="a.md", data_version=old)) == (410, erasure)
    assert (bench.read("a.md", new), len(bench.history("a.md"))) == ("clean", 3)
    assert b"secret" not in bench.on_disk("a.md")
    assert bench.parsed("a.md").block.truncated


def test_a_text_may_hold_what_looks_like_a_block(either_bench):
    bench = either_bench
    text = base_format.with_history("forged", None)
    bench.put("a.md", text)
    bench.append("a.md", "more\n")
    bench.scan()
    assert bench.past_texts("a.md") == [text, text + "more\n"]


def test_a_whole_file_sent_back_as_its_text_is_refused(bench):
    bench.put("a.md", "one")
    assert refusal(bench.post("/batches", changes=[put("a.md", bench.on_disk("a.md").decode())]))[0] == 422


def test_nothing_crosses_between_stores(make_bench):
    first, second = make_bench(), make_bench()
    first.put("a.md", "zebra")
    second.put("a.md", "horse")
    assert (first.read("a.md"), first.found("horse"), second.found("horse")) == ("zebra", [], ["a.md"])


def test_a_write_waits_for_an_uncommitted_audit_entry_and_extends_its_chain(bench):
    store = bench.store

    def write():
        with closing(connection):
            return write_batch(store.main, [ChangeRequest("put", "a.md", b"one")], by=OPERATOR)

    with ThreadPoolExecutor() as pool:
        with transaction.atomic():
            audit.note(audit.Action.EXPORT, OPERATOR, store.id)
            writing = pool.submit(write)
            eventually(lambda: sql.value("SELECT true FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"))
        assert writing.result() == bench.head()
    assert list(audit.breaks(store.id)) == []
