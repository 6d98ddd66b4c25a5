"""Forgetting erases no more and no less because of a release, and does not spoil its rollback."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from memory.db import sql
from memory.operations.base import Execution
from memory.releases.jobs import tend_releases
from tests.support.api import delete, ok, put, rename
from tests.support.notes import NEW, OLD, adding_in_place, edited, fields_of, note, roll_back, served, splitting
from tests.support.processes import eventually
from tests.support.releasing import act


def forget(bench, **what):
    return ok(bench.post("/forget", reason="r", **what))


def test_a_record_that_is_forgotten_during_the_switch_does_not_come_back_as_its_copy(bench, shadow, monkeypatch):
    bench.put(OLD("apple"), note("apple", "Ann earns zillions"))
    number, check, started = shadow(*splitting()), Execution.check, []

    def forgetting():
        forget(bench, paths=[OLD("apple")])
        connection.close()

    def checking(*arguments):
        if not started:
            started.append(pool.submit(forgetting))
            eventually(lambda: started[0].done() or sql.value("SELECT count(*) FROM pg_locks WHERE NOT granted", []))
        return check(*arguments)

    monkeypatch.setattr(Execution, "check", checking)
    with ThreadPoolExecutor(1) as pool:
        version = act(bench, number, "publish", reason="r")["data_version"]
        started[0].result()
    assert bench.read(NEW("apple"), version) == "forgotten"


def replace_apple(bench):
    bench.commit(rename(OLD("apple"), "moved.md"))
    bench.put(OLD("apple"), note("other", "zebra other"))


@pytest.mark.parametrize("when", ["in the shadow", "between two releases"])
def test_a_record_that_took_over_a_path_is_not_forgotten_with_the_one_that_left(bench, shadow, when):
    bench.put(OLD("apple"), note("apple", "zebra apple"))
    number = shadow(*splitting())
    if when == "between two releases":
        act(bench, number, "publish", reason="r")
        roll_back(bench, number)
    replace_apple(bench)
    number = shadow(*splitting()) if when == "between two releases" else number
    tend_releases()
    act(bench, number, "publish", reason="r")
    forget(bench, paths=["moved.md"])
    assert served(bench, "zebra") == {NEW("apple"): "zebra other"}
    assert bench.findings() == []


@pytest.mark.parametrize(
    ("change", "left"),
    [
        (lambda bench: [], ["zebra FORGOTTEN"]),
        (lambda bench: [edited(bench, NEW("apple"), "zebra zillions, edited")], ["zebra FORGOTTEN, edited"]),
        (lambda bench: [delete(NEW("apple"))], []),
    ],
    ids=["untouched", "edited", "deleted"],
)
def test_a_rollback_after_a_phrase_was_forgotten_leaves_one_record(bench, publish, change, left):
    bench.put(OLD("apple"), note("apple", "zebra zillions"))
    number = publish(*splitting())
    bench.commit(put("other.md", "x"), *change(bench))
    forget(bench, phrase="zillions")
    roll_back(bench, number)
    assert NEW("apple") not in bench.listing()
    assert served(bench, "zebra") == dict(zip([OLD("apple")], left, strict=False))


def test_a_rollback_after_a_phrase_was_forgotten_takes_out_the_added_field(bench, publish):
    bench.put("a.md", note("apple", "zebra zillions"))
    number = publish(*adding_in_place())
    forget(bench, phrase="zillions")
    roll_back(bench, number)
    assert "owner" not in fields_of(bench, "a.md")
