"""The sample store: its history, sessions, findings and bisect."""

from console.sample.experiment import add_bisect
from console.sample.sessions import write_sessions
from console.sample.store import add_sample_store, write_history
from memory.ledger.coverage import was_watched
from memory.ledger.models import Alert, Batch, FindingKind
from memory.ledger.write.backdating import backdated
from memory.tasks.models import Task
from memory.text import versions
from tests.support.api import StoreApi
from tests.support.bench import OPERATOR
from tests.support.findings import check_all
from tests.support.pages import shown


def test_the_sample_spans_weeks_and_has_every_kind_of_finding(bench, owner, settings, tmp_path):
    settings.HOME = tmp_path
    store = add_sample_store(by=OPERATOR)
    write_history(store)
    write_sessions(store)
    check_all()
    kinds = Alert.items.filter(store=store, closed_at=None).values_list("kind", flat=True)
    assert sorted(kinds) == sorted([*FindingKind, FindingKind.UNTRUSTED_SOURCE])
    assert len({batch.day for batch in Batch.objects.filter(branch__store=store)}) > 20
    for task in Task.objects.filter(store=store):
        assert abs(versions.from_time(task.started_at) - task.data_version) < 3 * versions.DAY_MS
    api = StoreApi(bench.http, "sample", bench.token)
    assert ([machine["behind"] for machine in api.all("/machines")], api.findings()) == ([0, 0, 0], [])
    add_bisect(store)
    [experiment] = api.all("/experiments")
    [cause] = experiment["result"]["causes"]
    for trial in api.all(f"/experiments/{experiment['id']}/trials"):
        has_cause = cause["text"] in api.read(cause["path"], trial["data_version"])
        assert trial["changes"] or has_cause == (trial["verdict"] == "bad")
    assert "Session: Go through the suppliers" in shown(owner.get(f"/stores/sample/experiments/{experiment['id']}"))
    assert was_watched(store, versions.now() - 14 * versions.DAY_MS)
    before = versions.now()
    assert api.put("new.md", "Real") >= before


def test_backdating_neither_reorders_history_nor_reaches_another_store(bench, make_bench):
    other, head = make_bench(), bench.put("a.md", "a")
    with backdated(bench.store, 1):
        assert bench.put("a.md", "b") == head + 1
        before = versions.now()
        assert other.put("a.md", "a") >= before
