"""An idempotency key is remembered for seven days."""

from datetime import timedelta

from django.db.models import F

from memory.ledger.models import IdempotencyRecord
from memory.ledger.write.idempotency import remove_expired_keys
from tests.support.api import ok, put, refusal


def write(bench, key, text):
    return bench.post("/batches", headers={"Idempotency-Key": key}, changes=[put("a.md", text)])


def let_pass(**time):
    IdempotencyRecord.objects.update(created_at=F("created_at") - timedelta(**time))


def test_a_key_holds_for_its_lifetime_and_is_then_free(bench):
    first = ok(write(bench, "key", "one"))
    let_pass(days=6, hours=23)
    assert ok(write(bench, "key", "one")) == first
    assert refusal(write(bench, "key", "two")) == (409, "conflict")
    let_pass(hours=2)
    second = ok(write(bench, "key", "two"))
    bench.put("a.md", "three")
    assert ok(write(bench, "key", "two")) == second
    assert bench.read("a.md") == "three"


def test_only_expired_records_are_removed(bench):
    ok(write(bench, "old", "one"))
    let_pass(days=8)
    version = ok(write(bench, "new", "two"))["data_version"]
    remove_expired_keys()
    assert list(IdempotencyRecord.objects.values_list("data_version", flat=True)) == [version]
