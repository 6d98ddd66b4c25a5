"""A preview's `plan` is valid for exactly the request and the effect that were previewed."""

import shutil
from collections.abc import Callable
from typing import NamedTuple

import pytest
from django.core.management import call_command
from django.db import connection
from django.test import Client

from memory.ledger.models import Revision
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.experiments import bisect
from tests.support.pages import plan_of, shown, url

STALE = (409, "stale_head")


class Case(NamedTuple):
    route: str
    body: dict
    related: Callable
    """Changes what the request would do."""
    other_body: dict | None = None
    """Keys that make it another request, with the same effect."""
    unrelated: Callable | None = None
    """By default, a write of a new memory."""


def edited_twice(bench):
    return bench.put("a.md", "one\n"), bench.put("a.md", "two secret\n"), lambda: bench.put("a.md", "3 secret\n")


def restore(bench):
    first, _, edit = edited_twice(bench)
    return Case("/restores", {"data_version": first, "paths": ["a.md"], "reason": "r"}, edit, {"text_only": True})


def alert_restore(bench):
    bench.put("a.md", "A long line of text.\n" * 100)
    bench.save("a.md", "lost")
    bench.scan()
    [alert] = bench.alerts()
    return Case(f"/alerts/{alert['id']}/restore", {"reason": "r"}, lambda: bench.put("a.md", "newer"))


def revert(bench):
    _, second, edit = edited_twice(bench)
    return Case("/reverts", {"data_version": second, "reason": "r"}, edit)


def remove_lines(bench):
    first, second, edit = edited_twice(bench)
    run = bisect(bench, first, second)
    ok(run.found(("a.md", "one", "removed")))
    return Case(f"{run.route}/remove-lines", {"reason": "r"}, edit)


def rollback(bench):
    _, second, edit = edited_twice(bench)
    correction = {"correction": {"path": "fix.md", "text": "unseen"}}
    return Case("/rollbacks", {"roots": [{"data_version": second}], "reason": "r"}, edit, correction)


def prune(bench):
    return Case("/prune", {"keep": 1, "reason": "r"}, edited_twice(bench)[2], {"older_than_days": 0})


def forget(bench):
    return Case("/forget", {"phrase": "secret", "reason": "r"}, edited_twice(bench)[2], {"phrase": "two secret"})


def mode(bench):
    bench.put("a.md", "a")

    def write_old_and_new_files():
        bench.commit(put("a.md", "b"), put("legacy.md", "written"), put("new.md", "new"))

    return Case("/mode", {"mode": "observe"}, lambda: bench.commit(delete("a.md")), None, write_old_and_new_files)


def upgrade(bench):
    return Case("/upgrade", {}, lambda: bench.put("legacy.md", "written"))


def lost_directory(action, other_action):
    def case(bench):
        bench.put("a.md", "a")
        branch = bench.branch()
        shutil.rmtree(bench.root)
        body, other_body = {"action": action}, {"action": other_action}
        return Case("/directory", body, lambda: bench.save("a.md", "a"), other_body, lambda: branch.put("b.md", "b"))

    case.__name__ = action
    return case


def search_settings(bench):
    def replace_a_passage():
        bench.put("a.md", "second")
        bench.found("second")

    def switch_on():
        ok(bench.post("/search/settings", history_vectors=True))

    bench.put("a.md", "first")
    bench.found("first")
    return Case("/search/settings", {"history_vectors": True}, switch_on, {"history_vectors": False}, replace_a_passage)


def task_that_writes_again(bench):
    task = bench.start(writes="private")
    bench.commit(put("a.md", "mine"), task=task)
    return Case(f"/tasks/{task}/merge", {}, lambda: bench.commit(put("b.md", "unseen"), task=task))


def task_that_is_overtaken(bench):
    return task_that_writes_again(bench)._replace(related=lambda: bench.put("a.md", "theirs"))


def task_whose_memory_has_moved(bench):
    bench.put("a.md", "one\n\ntwo\n")
    case = task_that_writes_again(bench)
    bench.commit(rename("a.md", "moved.md"))
    return case._replace(related=lambda: bench.put("moved.md", "theirs"))


DIRECTORY_CASES = [lost_directory("rewrite", "confirm_loss"), lost_directory("confirm_loss", "rewrite")]
WITH_OTHER_REQUEST = [restore, rollback, prune, forget, search_settings, *DIRECTORY_CASES]
TASK_CASES = [task_that_writes_again, task_that_is_overtaken, task_whose_memory_has_moved]
CASES = [*WITH_OTHER_REQUEST, *TASK_CASES, alert_restore, revert, remove_lines, mode, upgrade]


@pytest.fixture
def bench(make_bench):
    return make_bench({"legacy.md": "from before"})


def previewed(api, case):
    return ok(api.post(case.route, **case.body, dry_run=True))["plan"]


def test_every_route_with_a_dry_run_takes_and_returns_a_plan(transactional_db):
    document = Client().get("/api/v1/openapi.json").json()

    def keys(message):
        name = message.get("content", {}).get("application/json", {}).get("schema", {}).get("$ref", "")
        return document["components"]["schemas"].get(name.rpartition("/")[2], {}).get("properties", {})

    def inputs(route):
        return {*keys(route.get("requestBody", {})), *(parameter["name"] for parameter in route["parameters"])}

    routes = {(method, path): route for path, item in document["paths"].items() for method, route in item.items()}
    previewed = {name: route for name, route in routes.items() if "dry_run" in inputs(route)}
    assert len(previewed) >= 13
    assert [name for name, route in previewed.items() if "plan" not in inputs(route)] == []
    assert [name for name, route in previewed.items() if "plan" not in keys(route["responses"]["200"])] == []


@pytest.mark.parametrize("make_case", CASES)
def test_a_plan_is_valid_after_an_unrelated_write(bench, make_case):
    case = make_case(bench)
    plan = previewed(bench, case)
    (case.unrelated or (lambda: bench.put("unrelated.md", "new")))()
    ok(bench.post(case.route, **case.body, plan=plan))


@pytest.mark.parametrize("make_case", CASES)
def test_a_plan_is_refused_once_something_else_would_be_done(bench, make_case):
    case = make_case(bench)
    plan = previewed(bench, case)
    case.related()
    log = bench.all("/audit")
    assert refusal(bench.post(case.route, **case.body, plan=plan)) == STALE
    assert bench.all("/audit") == log


@pytest.mark.parametrize("make_case", WITH_OTHER_REQUEST)
def test_a_plan_is_refused_for_another_request(bench, make_case):
    case = make_case(bench)
    assert refusal(bench.post(case.route, **case.body | case.other_body, plan=previewed(bench, case))) == STALE


def test_a_plan_is_refused_for_another_store_branch_or_operation(bench, make_bench):
    other, branch = make_bench({"legacy.md": "from before"}), bench.branch()
    undelete = Case("/restores", {"undelete": True, "reason": "r"}, None)
    plan = previewed(bench, undelete)
    assert refusal(other.post("/restores", **undelete.body, plan=plan)) == STALE
    assert refusal(branch.post("/restores", **undelete.body, plan=plan)) == STALE
    assert refusal(bench.post("/prune", keep=1, reason="r", plan=plan)) == STALE


def test_a_plan_for_one_path_does_not_forget_another(bench):
    bench.commit(put("keep.md", "keep"), put("drop.md", "drop"))
    plan = ok(bench.post("/forget", paths=["keep.md"], dry_run=True))["plan"]
    assert refusal(bench.post("/forget", paths=["drop.md"], reason="r", plan=plan)) == STALE


def test_a_plan_says_nothing_of_writes_outside_the_prefix(bench):
    first = bench.commit(put("mine/a.md", "one"), put("theirs/a.md", "one"))
    second = bench.commit(put("mine/a.md", "two"), put("theirs/a.md", "two"))
    restricted = bench.as_role("owner", prefix="mine/")
    bodies = {"/restores": {"data_version": first}, "/reverts": {"data_version": second}, "/upgrade": {}}
    cases = [Case(route, body, None) for route, body in bodies.items()]
    before = [previewed(restricted, case) for case in cases]
    bench.commit(put("theirs/a.md", "three"), put("legacy.md", "written"))
    assert [previewed(restricted, case) for case in cases] == before


def test_the_plan_of_a_task_says_nothing_of_a_memory_that_has_left_its_prefix(bench):
    bench.put("mine/a.md", "one")
    restricted = bench.as_role("agent", prefix="mine/")
    task = restricted.start(writes="private")
    restricted.commit(put("mine/a.md", "two"), task=task)
    bench.commit(rename("mine/a.md", "theirs/a.md"))
    case = Case(f"/tasks/{task}/merge", {}, None)
    before = previewed(restricted, case)
    bench.put("theirs/a.md", "three")
    assert previewed(restricted, case) == before


def test_the_plan_of_a_rollback_does_not_depend_on_where_the_database_keeps_its_rows(bench):
    version = bench.commit(*(put(f"{name}.md", name) for name in "abc"))
    case = Case("/rollbacks", {"roots": [{"data_version": version}], "reason": "r"}, None)
    plan = previewed(bench, case)
    # An update moves the row to the end of the table, which matters once the planner reads the table in its own order.
    for old, new in (("a.md", "z.md"), ("z.md", "a.md")):
        Revision.objects.filter(path=old).update(path=new)
    with connection.cursor() as cursor:
        cursor.execute("SET enable_indexscan = off; DISCARD PLANS")
        try:
            assert previewed(bench, case) == plan
        finally:
            cursor.execute("RESET enable_indexscan; DISCARD PLANS")


def test_a_plan_cannot_be_computed_without_the_secret_key(bench, settings):
    case = forget(bench)
    plan = previewed(bench, case)
    settings.SECRET_KEY = "another key"
    assert previewed(bench, case) != plan


def test_the_plan_of_a_forgetting_is_not_kept(bench):
    case = forget(bench)
    plan = previewed(bench, case)
    ok(bench.post(case.route, **case.body, plan=plan))
    assert plan not in str([bench.all("/audit"), bench.all("/forget/receipts")])
    assert previewed(bench, case) != plan


def test_a_repeated_merge_of_a_task_gets_its_first_answer(bench):
    case = task_that_writes_again(bench)
    request = {"plan": previewed(bench, case), "headers": {"Idempotency-Key": "k"}}
    assert ok(bench.post(case.route, **request)) == ok(bench.post(case.route, **request))


def test_a_dry_run_of_a_task_lists_its_paths_and_merges_nothing(bench):
    assert ok(bench.post(task_that_writes_again(bench).route, dry_run=True))["paths"] == ["a.md"]
    assert "a.md" not in bench.texts()


@pytest.fixture
def branch(bench):
    branch = bench.branch()
    branch.put("a.md", "a")
    return branch


@pytest.mark.parametrize("action", ["merge", "resolve"])
def test_the_plan_of_a_proposal_covers_every_file_and_no_other(bench, branch, action):
    proposal = branch.propose()
    route = f"/proposals/{proposal['id']}/{action}"
    branch.put("b.md", "unseen")
    ok(bench.reviewer.approve(proposal))
    assert refusal(bench.reviewer.post(route, reason="r", plan=proposal["plan"])) == STALE
    plan = bench.proposal(proposal["id"])["plan"]
    bench.put("unrelated.md", "new")
    assert ok(bench.reviewer.post(route, reason="r", plan=plan))["state"] == "merged"


def test_a_route_without_a_preview_refuses_a_plan(bench, branch):
    proposal = branch.propose()
    for action in ("reject", "rollout/withdraw"):
        answer = bench.post(f"/proposals/{proposal['id']}/{action}", reason="r", plan=proposal["plan"])
        assert refusal(answer) == (422, "invalid_input")
    assert bench.proposal(proposal["id"])["state"] == "open"


def test_the_response_to_a_batch_has_no_keys_of_a_dry_run(bench):
    assert ok(bench.post("/batches", changes=[put("a.md", "a")])).keys() == {"data_version", "merges"}


def test_a_stale_page_of_a_proposal_merges_nothing(bench, branch, owner):
    proposal = branch.propose()
    ok(bench.reviewer.approve(proposal))
    address = url(bench, f"reviews/{proposal['id']}")
    plan = plan_of(owner.get(address))
    branch.put("b.md", "unseen")
    ok(bench.reviewer.approve(proposal))
    assert "Merge 2 files" in shown(owner.post(address, {"act": "merge", "plan": plan, "reason": "r"}), 409)
    assert "a.md" not in bench.texts()


@pytest.fixture
def confirm_after(monkeypatch):
    """Have a command's question answered with `word`, after `write` has run."""

    def confirm_after(write, word="yes"):
        monkeypatch.setattr("sys.stdin.isatty", lambda: True)
        monkeypatch.setattr("builtins.input", lambda prompt: write() and word)

    return confirm_after


def test_a_command_prunes_only_what_it_showed(bench, confirm_after):
    first, second, edit = edited_twice(bench)
    confirm_after(edit, bench.name)
    call_command("prune", "--store", bench.name, "--keep", "1")
    assert bench.read("a.md", first) == "pruned"
    assert bench.read("a.md", second) == "two secret\n"


def test_a_command_does_not_restore_over_a_write_that_it_did_not_show(bench, confirm_after):
    first, _, edit = edited_twice(bench)
    confirm_after(edit)
    with pytest.raises(SystemExit, match="stale_head"):
        call_command("restore", "--store", bench.name, "--at", str(first), "--reason", "r")
    assert bench.read("a.md") == "3 secret\n"


@pytest.mark.parametrize(("action", "more"), [("mode", ["observe"]), ("remove", [])])
def test_a_command_does_not_remove_a_file_that_it_did_not_show(bench, confirm_after, action, more):
    confirm_after(mode(bench).related, "yes" if action == "mode" else bench.name)
    with pytest.raises(SystemExit, match="stale_head"):
        call_command("store", action, bench.name, *more)
    assert (bench.root / "a.md").exists()


def test_a_command_removes_a_store_whose_edit_was_only_recorded_by_the_preview(bench, confirm_after):
    bench.save("outside.md", "not scanned yet")
    confirm_after(lambda: True, bench.name)
    call_command("store", "remove", bench.name)
    assert not Revision.objects.exists()
