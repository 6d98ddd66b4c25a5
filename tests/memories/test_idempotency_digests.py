"""A request that is sent again after an upgrade must match the digest that the release stored for it."""

import hashlib
import json

from memory.ledger.models import IdempotencyRecord
from tests.support.api import ok, put

KEY = {"Idempotency-Key": "once"}
PRESENT = "ViewRequest(data_version=None, at=None, include_legacy=None, tag=None)"


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def stored_digest():
    return IdempotencyRecord.objects.get().request_digest


def test_of_a_batch(bench):
    ok(bench.post("/batches", changes=[put("a.md", "text", confidence=0.5, tags=["x"])], message="m", headers=KEY))
    change = {
        "op": "put",
        "path": "a.md",
        "text": sha256("text"),
        "to": "",
        "expected_sha256": None,
        "expected_absent": False,
        "origin": "Origin(source={}, confidence=0.5, tags=['x'], derived_from=[])",
        "src_version": None,
        "patch": None,
    }
    assert stored_digest() == sha256(json.dumps([bench.store.main_branch_id, "m", change]))


def test_of_a_branch(bench):
    ok(bench.post("/branches", name="try", headers=KEY))
    assert stored_digest() == sha256(json.dumps(["branch", "try", PRESENT]))


def test_of_a_task(bench):
    ok(bench.post("/tasks", name="run", headers=KEY))
    task = (
        f"NewTask(name='run', view={PRESENT}, branch=None, sticky_key='', group='', external_id='',"
        " writes=Writes.LIVE, situation=Situation(scope={}, valid_at=None, given={}), reads_recorded=None)"
    )
    assert stored_digest() == sha256(json.dumps(["task", task]))
