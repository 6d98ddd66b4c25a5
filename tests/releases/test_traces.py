"""A trace is `written` only while its records have reached the store."""

from importlib import import_module

import pytest
from django.db import connection

from memory.records.sources import plain
from memory.releases.models import StoredTrace
from tests.support.api import ok
from tests.support.notes import SPLIT
from tests.support.releases import EXAMPLE

TRACES = [plain(trace) for trace in SPLIT.traces if trace.id in ("t01", "t06")]


@pytest.fixture
def guarded(make_bench):
    bench = make_bench()
    ok(bench.post("/settings", protected_paths=["records/"]))
    ok(bench.post("/schema", source=(EXAMPLE / "schemas/v1.yaml").read_text()))
    return bench


def send(bench, traces=TRACES):
    response = bench.post("/traces", traces=traces, write=True)
    assert response.status_code == 202
    return bench.proposal(response.json()["proposal"])


def written(bench):
    return sorted(trace["body"]["id"] for trace in bench.all("/traces") if trace["written"])


def reject(bench, proposal):
    ok(bench.reviewer.post(f"/proposals/{proposal['id']}/reject", reason="No"))


def test_a_trace_is_written_when_its_held_records_are_merged(guarded):
    proposal = send(guarded)
    assert written(guarded) == []
    assert send(guarded)["id"] == proposal["id"]
    ok(guarded.resolve(proposal))
    assert written(guarded) == ["t01", "t06"]


def test_a_rejected_trace_is_not_written_and_can_be_sent_again(guarded):
    reject(guarded, send(guarded))
    assert written(guarded) == []
    ok(guarded.resolve(send(guarded)))
    assert written(guarded) == ["t01", "t06"]


def test_a_trace_whose_records_were_all_left_out_of_the_merge_is_not_written(guarded):
    proposal = send(guarded)
    left_out = [{"path": c["path"], "take": "head"} for c in proposal["changes"] if "/t01-" in c["path"]]
    ok(guarded.resolve(proposal, *left_out))
    assert written(guarded) == ["t06"]


def test_the_migration_unmarks_traces_that_were_stored_as_written(guarded):
    reject(guarded, send(guarded, [TRACES[0] | {"id": "被拒"}]))
    ok(guarded.resolve(send(guarded, TRACES[1:])))
    waiting = send(guarded, TRACES[:1])
    StoredTrace.objects.update(written=True, proposal=None)
    with connection.cursor() as cursor:
        cursor.execute(import_module("memory.releases.migrations.0004_unmark_held_traces").UNMARK_HELD_TRACES)
    assert written(guarded) == ["t06"]
    ok(guarded.resolve(waiting))
    assert written(guarded) == ["t01", "t06"]


def test_a_token_with_a_prefix_is_told_what_it_may_not_do(bench):
    agent = bench.as_role("agent", store_id=bench.store.id, prefix="records/")
    assert "may not add traces, which belong to the whole store" in agent.post("/traces", traces=TRACES).text
    assert "may not read traces" in agent.get("/traces").text
    assert "may not list rollouts" in agent.get("/rollouts").text
