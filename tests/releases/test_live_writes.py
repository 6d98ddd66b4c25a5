"""Writers go on through the shadow, the canary, the release and the rollback."""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from django.db import connection

from memory.operations.base import Execution
from memory.releases.deploy import publish
from memory.releases.jobs import tend_releases
from memory.releases.models import Candidate
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.notes import NEW, OLD, adding_in_place, edited, fields_of, note, roll_back, served, splitting
from tests.support.releases import record
from tests.support.releasing import BILLING, act, context

SEEDS = range(int(os.environ.get("PASTVIEW_TEST_ROUNDS", "1")))
PATHS = [*map(OLD, "abcd"), "x.md", "y.md", "folder/z.md"]


class RandomWriter:
    def __init__(self, bench, seed):
        self.bench, self.random, self.numbers = bench, random.Random(seed), count()

    def write(self, times, kind):
        start = self.bench.head()
        for _ in range(times):
            live, taken = sorted(served(self.bench, "zebra")), self.bench.listing()
            free = [path for path in PATHS if path not in taken] or [f"{next(self.numbers)}.md"]
            self.random.shuffle(live)
            self._step(live, self.random.choice(free), kind, start)

    def _step(self, live, free, kind, start):
        bench, number = self.bench, next(self.numbers)
        body, ways = f"zebra {number}", "new edit outside delete rename replace swap forget restore tend tend"
        match self.random.choice(ways.split()) if len(live) > 1 else "new":
            case "new":
                bench.put(free, note(f"t{number}", body, kind))
            case "edit":
                bench.commit(edited(bench, live[0], body))
            case "outside":
                bench.save(live[0], edited(bench, live[0], body)["text"])
                bench.scan()
            case "delete":
                bench.commit(delete(live[0]))
            case "rename":
                bench.commit(rename(live[0], free))
            case "replace":
                bench.commit(rename(live[0], free))
                bench.put(live[0], note(f"t{number}", body, kind))
            case "swap":
                for path, to in ((live[0], free), (live[1], live[0]), (free, live[1])):
                    bench.commit(rename(path, to))
            case "forget":
                ok(bench.post("/forget", paths=live[:1], reason="r"))
                bench.put(live[0], note(f"t{number}", body, kind))
            case "restore":
                assert bench.post("/restores", data_version=start, reason="r").status_code in (200, 409, 410)
            case "tend":
                tend_releases()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("release", "kind"), [(splitting, "repo_convention"), (adding_in_place, "project_note")])
def test_each_note_is_served_once_on_the_copy_and_after_each_switch(bench, shadow, release, kind, seed):
    def bodies(api):
        return sorted(served(api, "zebra").values())

    writer = RandomWriter(bench, seed)
    writer.write(4, "project_note")
    number = shadow(*release())
    writer.write(12, "project_note")
    tend_releases()
    before = bodies(bench)
    assert bodies(bench.on(Candidate.objects.get(id=number).preview.name)) == before
    act(bench, number, "publish", reason="r")
    assert bodies(bench) == before
    assert {fields_of(bench, path)["schema_version"] for path in served(bench, "zebra")} == {"v2"}
    writer.write(8, kind)
    before = bodies(bench)
    roll_back(bench, number)
    assert (bodies(bench), bench.findings()) == (before, [])


def meanwhile(monkeypatch, write):
    """Once, when a plan is made and its batch is about to be written."""
    check, pending = Execution.check, [write]

    def writing():
        pending.pop()()
        connection.close()

    def checking(execution, plan):
        if pending:
            with ThreadPoolExecutor(1) as pool:
                pool.submit(writing).result()
        return check(execution, plan)

    monkeypatch.setattr(Execution, "check", checking)


def test_what_is_written_during_a_switch_is_carried_over_even_after_a_crash(bench, shadow, monkeypatch):
    bench.commit(*(put(OLD(fruit), note(fruit, f"zebra {fruit}")) for fruit in ("apple", "berry", "cherry")))
    number, unfit = shadow(*splitting()), note("unfit", "zebra unfit").replace(', "project": "billing"', "")
    late = [put(OLD("plum"), note("plum", "zebra plum")), put("unfit.md", unfit), delete(OLD("berry"))]
    meanwhile(monkeypatch, lambda: bench.commit(*late, edited(bench, OLD("apple"), "zebra cider")))
    with monkeypatch.context() as crashing:
        crashing.setattr(publish, "settle", lambda candidate: {})
        act(bench, number, "publish", reason="r")
    tend_releases()
    now = {NEW("apple"): "zebra cider", NEW("cherry"): "zebra cherry", NEW("plum"): "zebra plum"}
    assert (served(bench, "zebra"), "scope.project is missing" in bench.problems()["unfit.md"]) == (now, True)
    assert Candidate.objects.get(id=number).preview.branch.deleted_at

    meanwhile(monkeypatch, lambda: bench.put("fig.md", note("fig", "zebra fig", "repo_convention")))
    act(bench, number, "rollback", reason="r")
    assert sorted(served(bench, "zebra").values()) == sorted([*now.values(), "zebra fig", "zebra unfit"])


def in_the_canary(bench, number, *writes):
    act(bench, number, "canary")
    return [bench.start(scope=BILLING, writes=way) for way in writes]


def test_a_canary_task_sees_its_own_writes_and_can_change_a_copy_once_that_is_published(bench, shadow):
    bench.commit(*(put(OLD(fruit), note(fruit)) for fruit in ("apple", "berry", "cherry")))
    task, late = in_the_canary(bench, number := shadow(*splitting(), canary=[1]), "live", "live")
    bench.commit(edited(bench, OLD("apple"), "apple, baked"), delete(OLD("berry")), task=task)
    assert [context(bench, word, task=task) for word in ("apple", "berry")] == [["apple, baked"], []]
    naming = put("f.md", record("x", kind="fact", supersedes=NEW("cherry")))
    assert refusal(bench.post("/batches", changes=[naming], task=task)) == (409, "conflict")
    bench.finish(task)
    act(bench, number, "publish", reason="r")
    bench.commit(edited(bench, NEW("cherry"), "cherry, sour"), task=late)
    assert served(bench, "cherry") == {NEW("cherry"): "cherry, sour"}


def test_a_canary_task_writes_its_own_changes_and_not_the_transform_s(bench, shadow):
    bench.commit(*(put(f"{fruit}.md", note(fruit)) for fruit in ("apple", "berry", "cherry")))
    live, private = in_the_canary(bench, shadow(*adding_in_place(), canary=[1]), "live", "private")

    def changed(path, old, new, task):
        return put(path, bench.get("/raw", path=path, task=task).text.replace(old, new, 1))

    bench.commit(delete("apple.md"), task=live)
    refused = bench.post("/batches", changes=[changed("berry.md", '"none"', '"ann"', live)], task=live)
    assert "only the canary has" in refused.json()["detail"]
    bench.commit(changed("cherry.md", "cherry", "sour cherry", private), task=private)
    ok(bench.post(f"/tasks/{private}/merge"))
    assert (served(bench, "apple"), served(bench, "cherry")) == ({}, {"cherry.md": "sour cherry"})
    assert fields_of(bench, "cherry.md") == fields_of(bench, "berry.md") | {"topic": "cherry"}
