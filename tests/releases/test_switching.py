"""Publishing and rolling back under load, after crashes, and with a second candidate."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from django.db import connection

from memory.ledger.models import Revision
from memory.ledger.refs import branches_of
from memory.operations.base import execute
from memory.records.sources import plain
from memory.releases.deploy import canary, preview_branch
from memory.releases.deploy import publish as publishing
from memory.releases.deploy.shadow import start_shadow
from memory.releases.jobs import tend_releases
from memory.releases.models import Candidate, Stage
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.bench import OPERATOR
from tests.support.notes import (
    NEW,
    OLD,
    SPLIT,
    adding_in_place,
    after_v1,
    edited,
    fields_of,
    note,
    served,
    splitting,
    with_field,
)
from tests.support.pages import plan_of, url
from tests.support.releases import record
from tests.support.releasing import BILLING, act, state

ROTATE = {"rotate": {"description": "Rotate", "steps": ["issue_key", "update_vault", "restart"]}}


def after_each_plan(monkeypatch, planner, write):
    """Calls `write` with 0, 1, 2, … from another connection, each time that a plan has been made."""
    plan, numbers = getattr(publishing, planner), count()

    def writing(number):
        write(number)
        connection.close()

    def planning(*arguments):
        wanted, number = plan(*arguments), next(numbers)
        assert number < 5, "It keeps planning, and never writes"
        with ThreadPoolExecutor(1) as pool:
            pool.submit(writing, number).result()
        return wanted

    monkeypatch.setattr(publishing, planner, planning)


def copies(bench):
    return list(branches_of(bench.store).filter(managed=True))


def crash(*arguments, **options):
    raise SystemExit


@pytest.mark.parametrize("release", [splitting, adding_in_place])
def test_publishing_ends_while_new_records_keep_coming(bench, shadow, monkeypatch, release):
    bench.put("first.md", note("first", "zebra first"))
    number = shadow(*release())
    after_each_plan(monkeypatch, "released", lambda n: bench.put(f"{n}.md", note(f"t{n}", f"zebra {n}")))
    mapping = act(bench, number, "publish", reason="r")["mapping"]
    now = served(bench, "zebra")
    assert sorted(now.values()) == ["zebra 0", "zebra 1", "zebra first"]
    assert {fields_of(bench, path)["schema_version"] for path in now} == {"v2"}
    assert now.keys() <= mapping.keys()


def test_a_rollback_ends_while_writers_keep_changing_records(bench, publish, monkeypatch):
    bench.commit(*(put(OLD(fruit), note(fruit, f"zebra {fruit}")) for fruit in ("apple", "berry", "cherry")))
    number = publish(*splitting())

    def write(n):
        bench.put(f"{n}.md", note(f"t{n}", f"zebra {n}", "repo_convention"))
        if n == 0:
            rival = note("rival", "zebra rival", "repo_convention", supersedes=NEW("cherry"))
            bench.commit(edited(bench, NEW("apple"), "zebra cider"), rename(NEW("berry"), "b.md"), put("r.md", rival))

    after_each_plan(monkeypatch, "undone", write)
    act(bench, number, "rollback", reason="r")
    assert served(bench, "zebra") == {
        "0.md": "zebra 0",
        "1.md": "zebra 1",
        OLD("apple"): "zebra cider",
        "b.md": "zebra berry",
        "r.md": "zebra rival",
    }


def test_a_trace_that_is_written_during_the_switch_teaches_the_new_skill(bench, shadow, monkeypatch):
    schema = after_v1()
    schema["skills"] |= ROTATE
    number, trace = shadow("add_skill_contract", schema), plain(next(t for t in SPLIT.traces if t.id == "t29"))
    after_each_plan(
        monkeypatch, "released", lambda n: bench.post("/traces", traces=[trace | {"id": f"n{n}"}], write=True)
    )
    act(bench, number, "publish", reason="r")
    assert sorted(bench.listing(prefix="records/procedure/")) == [
        f"records/procedure/{name}-rotate.md" for name in ("n0", "n1", "t29")
    ]


def test_catching_up_after_a_crash_leaves_what_was_written_under_the_new_schema(bench, shadow, monkeypatch):
    rule = {"from": "project_note", "to": "project_note", "set": {"owner": "none"}}
    number = shadow("add_field", with_field(after_v1(), "project_note", "owner"), rule)
    after_each_plan(monkeypatch, "released", lambda n: bench.put(f"{n}.md", note(f"t{n}")))
    monkeypatch.setattr(publishing, "settle", lambda candidate: {})
    act(bench, number, "publish", reason="r")
    bench.put("0.md", note("t0", owner="ann"))
    tend_releases()
    assert fields_of(bench, "0.md")["owner"] == "ann"


def test_a_late_record_whose_copy_cannot_be_written_does_not_block_the_rollback(bench, shadow, monkeypatch):
    number, long = shadow(*splitting()), f"{'n' * 250}.md"
    bench.put("first.md", note("first"))
    after_each_plan(monkeypatch, "released", lambda n: n == 1 and bench.put(long, note("long")))
    assert [lost["path"] for lost in act(bench, number, "publish", reason="r")["lost"]] == [long]
    assert act(bench, number, "rollback", reason="r")["stage"] == "rolled_back"


def test_a_preview_of_a_rollback_is_stale_once_another_record_has_no_way_back(bench, publish, owner):
    schema = after_v1()
    schema["kinds"]["decision"] = {}
    number = publish("split_slot", schema)
    address = url(bench, f"releases/{number}/rollback")
    plan = plan_of(owner.get(address))
    bench.put("d.md", record("We chose kumquat", kind="decision"))
    refused = owner.post(address, {"plan": plan, "reason": "r"})
    assert refused.status_code == 409
    assert owner.post(address, {"plan": plan_of(refused), "reason": "r"}).status_code == 302


def test_the_copy_goes_after_a_crash_in_its_withdrawal(bench, shadow, monkeypatch):
    number = shadow(*splitting())
    monkeypatch.setattr(publishing, "remove_unused_copies", crash)
    with pytest.raises(SystemExit):
        execute(publishing.RollBackRelease(Candidate.objects.get(id=number)), by=OPERATOR, reason="r")
    tend_releases()
    assert copies(bench) == []


@pytest.mark.parametrize("step", ["propose_branch", "commit_requested"])
def test_a_shadow_that_failed_to_start_leaves_no_copy_and_can_start_again(bench, shadow, monkeypatch, step):
    bench.put(OLD("apple"), note("apple"))
    number = shadow(*splitting())
    act(bench, number, "rollback", reason="r")
    Candidate.objects.update(stage=Stage.APPROVED, status="review_required", proposal=None, followed_version=0)
    with monkeypatch.context() as crashing:
        crashing.setattr(preview_branch, step, crash)
        with pytest.raises(SystemExit):
            start_shadow(Candidate.objects.get(id=number), by=OPERATOR)
    tend_releases()
    assert copies(bench) == []
    act(bench, number, "shadow")
    assert served(bench.on(copies(bench)[0].name), "apple") == {NEW("apple"): "apple"}


def test_a_task_starts_although_the_canary_cannot_rise(bench, shadow, monkeypatch):
    number = shadow(*splitting(), canary=[0.999999, 1])
    act(bench, number, "canary")
    bench.finish(bench.start())

    def refuse(*arguments, **options):
        raise canary.Conflict("Not now.")

    monkeypatch.setattr(canary, "set_share", refuse)
    assert ok(bench.post("/tasks", name="t"))["branch"] == "main"
    assert state(bench, number)["stage"] == "paused"
    assert len(state(bench, number)["windows"]) == 1


def test_a_running_task_keeps_its_view_when_the_copy_is_gone_and_the_store_is_pruned(bench, shadow):
    bench.put("plain.md", "then\n")
    act(bench, number := shadow(*splitting(), canary=[1]), "canary")
    task = bench.start(scope=BILLING)
    act(bench, number, "rollback", reason="r")
    bench.put("plain.md", "now\n")
    ok(bench.post("/prune", keep=1, reason="r"))
    assert bench.read("plain.md", task=task) == "then\n"


def test_the_copy_frees_a_path_and_takes_it_back_without_migrating_everything_again(bench, shadow, monkeypatch):
    bench.commit(put(OLD("apple"), note("apple")), put("berry.md", note("berry")))
    shadow(*splitting())
    on_copy, taken = bench.on(copies(bench)[0].name), [NEW("apple"), "berry.repo_convention.md"]
    monkeypatch.setattr(preview_branch, "released", crash)
    bench.commit(*(put(path, "Plain\n") for path in taken))
    tend_releases()
    assert [on_copy.read(path) for path in taken] == ["Plain\n", "Plain\n"]
    bench.commit(delete(taken[0]), rename(taken[1], "plain.md"))
    tend_releases()
    assert served(on_copy, "apple berry") == dict(zip(taken, ["apple", "berry"], strict=True))


def test_a_release_cannot_be_rolled_back_under_one_that_copied_its_records(bench, publish):
    bench.put(OLD("apple"), note("apple"))
    second = after_v1()
    second["retrieval"]["limit"] = 4
    first = publish("change_policy", second, {"from": "project_note", "to": "project_note", "set": {"value": "new"}})
    change, third, *rules = splitting()
    third["retrieval"]["limit"] = 4
    publish(change, third | {"version": "v3", "parent": "v2"}, *rules)
    assert refusal(bench.post(f"/candidates/{first}/rollback", reason="r")) == (409, "conflict")


def test_a_damaged_record_blocks_a_release(bench, shadow):
    bench.put(OLD("apple"), note("apple"))
    number = shadow(*splitting())
    payload = Revision.objects.get(path=OLD("apple")).payload
    payload.full_text = b"damaged"
    payload.save()
    assert [lost["path"] for lost in act(bench, number, "publish", dry_run=True)["lost"]] == [OLD("apple")]
