"""A request that has waited is answered by the access that its caller has then."""

from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import connection
from django.utils import timezone

from memory.access.models import AuditEntry, Grant, Token
from memory.core import waiting
from memory.db.locks import LockSpace, locked
from memory.disk.locks import lock_paths
from memory.ledger.read.subscriptions import hub
from memory.operations.base import execute
from memory.stores.removal import RemoveStore
from tests.support.api import ok, put, refusal
from tests.support.bench import OPERATOR
from tests.support.jobs import running
from tests.support.pages import url
from tests.support.processes import eventually
from tests.support.waiting import count_lock_waits, in_background

UNAUTHENTICATED = (401, "unauthenticated")


@pytest.fixture(autouse=True)
def _feed_job(transactional_db):
    with running("feed"):
        yield


def revoke(bench, name):
    ok(bench.server.delete(f"/tokens/{Token.objects.get(name=name).id}"))


def long_poll(api):
    poll = in_background(lambda: api.get("/feed", wait=60))
    eventually(lambda: hub._subscriptions)
    return poll


def test_a_revoked_token_does_not_get_the_batch_that_it_waited_for(bench):
    poll = long_poll(bench.as_role("viewer"))
    revoke(bench, "viewer")
    bench.put("a.md", "secret")
    assert refusal(poll.result(30)) == UNAUTHENTICATED
    assert AuditEntry.objects.filter(action="access.refused").count() == 1


@pytest.mark.parametrize("column", ["revoked_at", "expires_at"])
def test_a_long_poll_ends_with_its_token(bench, column):
    poll = long_poll(bench.as_role("viewer"))
    Token.objects.filter(name="viewer").update(**{column: timezone.now() + timedelta(milliseconds=200)})
    assert refusal(poll.result(30)) == UNAUTHENTICATED


def test_a_long_poll_ends_with_its_branch(bench):
    poll = long_poll(bench.branch("try"))
    ok(bench.delete("/branches/try"))
    assert refusal(poll.result(30)) == (404, "not_found")


@pytest.mark.parametrize(("confined", "expected"), [(False, (404, "not_found")), (True, UNAUTHENTICATED)])
def test_a_long_poll_ends_with_its_store(bench, confined, expected):
    poll = long_poll(bench.as_role("viewer", store_id=bench.store.id if confined else None))
    execute(RemoveStore(bench.store, keep_files=True), by=OPERATOR)
    assert refusal(poll.result(30)) == expected


@pytest.mark.parametrize("reply", [{"decision": "merged", "text": "aisle, in front\n", "reason": "Both."}, 400])
def test_a_token_that_is_revoked_while_the_model_thinks_writes_nothing(bench, chat, reply):
    agent, base = bench.as_role("agent"), bench.put("a.md", "window\n")
    bench.put("a.md", "aisle\n")

    def think(question):
        in_background(lambda: revoke(bench, "agent")).result()
        return reply

    chat.reply = think
    answer = agent.post("/batches", changes=[put("a.md", "window, in front\n")], src_version=base)
    assert refusal(answer) == UNAUTHENTICATED
    assert bench.read("a.md") == "aisle\n"
    assert bench.all("/proposals") == []


@pytest.fixture
def behind_a_path_lock(bench, monkeypatch):
    """Runs the block while a request waits for the lock of a.md."""
    waits, for_lock = [], waiting.for_lock
    monkeypatch.setattr(waiting, "for_lock", lambda lock: waits.append(lock) or for_lock(lock))

    @contextmanager
    def start(request):
        with lock_paths(Path(bench.store.lock_folder), ["a.md"]):
            future = in_background(request)
            eventually(lambda: waits)
            yield future

    return start


def test_a_token_that_is_revoked_behind_a_path_lock_writes_nothing(bench, behind_a_path_lock):
    agent = bench.as_role("agent")
    with behind_a_path_lock(lambda: agent.post("/batches", changes=[put("a.md", "late")])) as write:
        revoke(bench, "agent")
    assert refusal(write.result(30)) == UNAUTHENTICATED
    assert bench.listing() == {}


def test_a_user_who_loses_the_role_behind_a_path_lock_writes_nothing(bench, owner, behind_a_path_lock):
    form = {"path": "a.md", "text": "late", "reason": "why"}
    with behind_a_path_lock(lambda: owner.post(url(bench, "edit"), form)) as write:
        Grant.objects.update(role="viewer")
    assert write.result(30).status_code == 403
    assert bench.listing() == {}


def test_a_token_that_is_revoked_behind_the_index_gets_no_results(bench):
    viewer = bench.as_role("viewer")
    bench.put("a.md", "zebra")
    with locked(LockSpace.WORD_INDEX, bench.store.id):
        search = in_background(lambda: viewer.get("/search", q="zebra"))
        eventually(lambda: count_lock_waits(connection.connection))
        revoke(bench, "viewer")
    assert refusal(search.result(30)) == UNAUTHENTICATED


def test_a_token_can_revoke_itself_behind_the_audit_log(bench):
    with locked(LockSpace.AUDIT):
        revoking = in_background(lambda: revoke(bench, "tester"))
        eventually(lambda: count_lock_waits(connection.connection))
    revoking.result(30)
    assert refusal(bench.get("/status")) == UNAUTHENTICATED
