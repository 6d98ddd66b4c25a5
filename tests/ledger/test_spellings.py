"""A path that the disk spells in one Unicode form, and a caller in the other."""

import io
import zipfile
from functools import partial
from unicodedata import normalize

import pytest
from django.db import connection

from tests.support.api import delete, ok, put, refusal, rename
from tests.support.files import tree

PATH, FOLDER = "équipe/café.md", "équipe/"
nfc, nfd = partial(normalize, "NFC"), partial(normalize, "NFD")


@pytest.fixture(params=[(nfd, nfc), (nfc, nfd)], ids=["NFD on disk", "NFC on disk"])
def forms(request):
    return request.param


@pytest.fixture
def stored(forms):
    return forms[0]


@pytest.fixture
def typed(forms):
    return forms[1]


@pytest.fixture
def bench(make_bench, stored):
    return make_bench({stored(PATH): "zebra\n", "other.md": "zebra\n"}, mode="observe")


def paths(items):
    return [item["path"] for item in items]


def test_reads_find_the_memory(bench, stored, typed):
    first = bench.head()
    bench.put(stored(PATH), "later\n")
    assert ok(bench.get("/memory", path=typed(PATH)))["path"] == stored(PATH)
    assert bench.raw(typed(PATH), first) == b"zebra\n"
    assert bench.past_texts(typed(PATH)) == ["zebra\n", "later\n"]
    assert bench.branch().read(typed(PATH)) == "later\n"
    for route in ("/blame", "/provenance", "/attribution"):
        assert bench.get(route, path=typed(PATH)).status_code == 200, route


def test_filters_find_the_memory(bench, stored, typed):
    first, expected, prefix = bench.head(), [stored(PATH)], typed(FOLDER)
    version = bench.put(stored(PATH), "zebra again\n")
    assert list(bench.listing(prefix=prefix)) == expected
    assert list(bench.listing(prefix=typed("équipe/café"))) == expected
    assert list(bench.listing(name=typed("CAFÉ"))) == expected
    assert bench.found("zebra", prefix=prefix) == expected
    assert paths(bench.all("/compare", old=first, prefix=prefix)) == expected
    assert stored(PATH) in str(ok(bench.get("/report", prefix=prefix)))
    assert len(bench.all("/phrase", q="again", prefix=prefix)) == 1
    assert zipfile.ZipFile(io.BytesIO(bench.get("/export", prefix=prefix).content)).namelist() == expected
    assert bench.all("/batches", prefix=prefix)[0]["data_version"] == version
    assert [item["data_version"] for item in ok(bench.get("/feed", after=first, prefix=prefix))["items"]] == [version]
    assert [entry["data_version"] for entry in bench.all("/audit", path=prefix, action="memory.write")] == [version]


@pytest.mark.parametrize(("screen", "name"), [("files", "prefix"), ("memory", "path"), ("history", "path")])
def test_the_console_finds_the_memory(bench, owner, stored, typed, screen, name):
    page = owner.get(f"/stores/{bench.name}/{screen}", {name: typed(FOLDER if name == "prefix" else PATH)})
    assert stored("café.md") in page.content.decode()


@pytest.mark.parametrize("way", ["plain", "with a base", "in a task", "in a private task", "on a branch"])
def test_a_write_makes_no_twin(bench, stored, typed, way):
    line = bench.branch() if way == "on a branch" else bench
    task = bench.start(**({"writes": "private"} if "private" in way else {})) if "task" in way else None
    more = {"src_version": bench.head()} if way == "with a base" else {"task": task}
    line.commit(put(typed(PATH), "edited"), put(typed("équipe/thé.md"), "new"), **more)
    expected = {stored(PATH): "edited", stored(FOLDER) + typed("thé.md"): "new"}
    assert line.texts(prefix=typed(FOLDER), task=task) == expected
    assert line.read(stored("équipe/thé.md"), task=task) == "new"


def test_a_file_that_is_not_recorded_yet_gets_no_twin(bench, stored, typed):
    bench.save(stored("thé.md"), "on disk")
    bench.put(typed("thé.md"), "written")
    assert bench.past_texts(stored("thé.md")) == ["on disk", "written"]


def test_a_file_whose_spelling_has_just_changed_on_disk_gets_no_twin(bench, stored, typed):
    bench.put(stored("thé.md"), "old")
    (bench.root / stored("thé.md")).rename(bench.root / typed("thé.md"))
    bench.put(stored("thé.md"), "new")
    assert bench.texts(prefix="th") == {typed("thé.md"): "new"}


def test_a_batch_spells_a_new_folder_one_way_and_names_a_memory_once(bench, stored, typed):
    bench.commit(put(typed("né/a.md"), "a"), put(stored("né/b.md"), "b"))
    assert list(bench.listing(prefix="n")) == [typed("né/a.md"), typed("né/b.md")]
    twice = [put(typed("thé.md"), "a"), put(stored("thé.md"), "b")]
    assert refusal(bench.post("/batches", changes=twice)) == (422, "invalid_input")


def test_renames_deletes_and_restores(bench, stored, typed):
    first = bench.head()
    assert refusal(bench.post("/batches", changes=[rename("other.md", typed(PATH))])) == (409, "conflict")
    bench.commit(rename(typed(PATH), "moved.md"))
    bench.restore(first, paths=[typed(PATH)])
    bench.commit(delete(typed(PATH)))
    assert bench.read(typed(PATH)) == "deleted"
    bench.restore(first, prefix=typed(FOLDER))
    assert sorted(tree(bench.root)) == sorted([stored(PATH), "other.md"])


def test_a_rename_can_change_the_spelling(bench, stored, typed):
    first = bench.head()
    request = partial(bench.post, "/batches", {"Idempotency-Key": "k"}, changes=[rename(stored(PATH), typed(PATH))])
    assert ok(request()) == ok(request())
    assert paths(bench.history(stored(PATH))) == [typed(PATH), stored(PATH)]
    assert bench.read(typed(PATH), first) == "zebra\n"


def test_two_spellings_on_disk_are_two_memories(bench, stored, typed):
    bench.save(typed(PATH), "twin")
    bench.scan()
    bench.put(typed(PATH), "twin, edited")
    assert (bench.read(stored(PATH)), bench.read(typed(PATH))) == ("zebra\n", "twin, edited")
    confined = bench.as_role("viewer", prefix=typed(FOLDER))
    assert confined.texts() == {typed(PATH): "twin, edited"}
    assert confined.read(stored(PATH)) == "twin, edited"
    for _ in range(2):
        bench.commit(delete(typed(PATH)))
    assert bench.read(typed(PATH)) == "zebra\n"
    assert bench.ops(typed(PATH))[0] == "delete"


def test_a_tokens_folder(bench, stored, typed):
    confined = bench.as_role("owner", prefix=typed(FOLDER))
    confined.put(typed(PATH), "edited")
    assert confined.texts() == {stored(PATH): "edited"}
    assert confined.read(typed(PATH)) == "edited"
    assert list(confined.listing(prefix=typed(FOLDER))) == [stored(PATH)]
    assert confined.read(typed("équipes/café.md")) == "forbidden"


def test_protection(bench, stored, typed):
    ok(bench.post("/settings", protected_paths=[typed(FOLDER)]))
    for form in (stored, typed):
        assert bench.post("/batches", changes=[put(form(PATH), "edited")]).status_code == 202
    bench.save(stored(PATH), "on disk")
    bench.scan()
    assert [alert["kind"] for alert in bench.alerts()] == ["protected_edit"]


def test_excludes(make_bench, stored, typed):
    assert make_bench({stored(PATH): "x"}, excludes=[typed(FOLDER)]).listing() == {}


def test_a_hold(bench, stored, typed):
    ok(bench.post("/holds", prefix=typed(FOLDER), reason="lawsuit"))
    assert refusal(bench.post("/forget", paths=[stored(PATH)], reason="asked")) == (409, "conflict")


def test_forgetting(bench, stored, typed):
    first = bench.head()
    ok(bench.post("/forget", paths=[typed(PATH)], reason="asked"))
    assert bench.read(stored(PATH), first) == "forgotten"


def test_forgetting_what_only_a_task_has_written(bench, stored, typed):
    task = bench.start(writes="private")
    bench.commit(put(stored("thé.md"), "secret"), task=task)
    ok(bench.post("/forget", paths=[typed("thé.md")], reason="asked"))
    assert bench.read(stored("thé.md"), task=task) == "deleted"


def test_derivations_and_links_lead_to_the_memory(bench, stored, typed):
    linking = stored(FOLDER) + "linking.md"
    bench.commit(put("derived.md", "d", derived_from=[typed(PATH)]), put(linking, typed("---\nsee: café.md\n---\n")))
    graph = str(ok(bench.get("/provenance", path=typed(PATH))))
    assert "derived.md" in graph
    assert "linking.md" in graph
    assert stored(PATH) in str(ok(bench.get("/provenance", path=linking)))


def test_only_a_path_with_other_spellings_costs_a_query(make_bench):
    bench = make_bench()

    def lookups(path):
        statements = []

        def note(execute, statement, *rest):
            statements.append(statement)
            return execute(statement, *rest)

        with connection.execute_wrapper(note):
            bench.read(path)
            bench.put(path, "text")
            bench.listing(prefix=path)
        return sum("BETWEEN low AND high" in statement for statement in statements)

    assert (lookups("plain.md"), lookups("记忆/用户.md")) == (0, 0)
    assert lookups("é.md") > 0


def test_the_choices_of_a_revert_and_the_correction_of_a_rollback(bench, stored, typed):
    wrong = bench.put(stored(PATH), "wrong\n")
    bench.put(stored(PATH), "wrong, reworded\n")
    plan = ok(bench.post("/reverts", data_version=wrong, force=[typed(PATH)], dry_run=True))
    assert paths(plan["changes"]) == [stored(PATH)]
    roots = [{"path": typed(PATH)}]
    assert ok(bench.post("/rollbacks", roots=roots, exclude=[typed(PATH)], dry_run=True))["changes"] == []
    ok(bench.post("/rollbacks", roots=roots, correction={"path": typed(PATH), "text": "right"}, reason="why"))
    assert bench.texts(prefix=typed(FOLDER)) == {stored(PATH): "right"}


def test_a_protected_type(bench, stored, typed):
    ok(bench.post("/settings", protected_types=[typed("règle")]))
    assert bench.post("/batches", changes=[put("a.md", stored("---\nkind: règle\n---\n"))]).status_code == 202


def test_a_field_filter(bench, stored, typed):
    bench.put("a.md", stored("---\nprénom: Zoé\n---\n"))
    assert list(bench.listing(field=typed("prénom=Zoé"))) == ["a.md"]


def test_forgetting_a_path_reaches_a_deleted_memory_of_the_other_spelling(bench, stored, typed):
    first = bench.head()
    bench.commit(delete(stored(PATH)))
    bench.save(typed(PATH), "a new start")
    bench.scan()
    ok(bench.post("/forget", paths=[typed(PATH)], reason="asked"))
    assert bench.read(stored(PATH), first, include_legacy=True) == "forgotten"


def test_forgetting_a_path_spares_a_live_memory_of_the_other_spelling(bench, stored, typed):
    bench.save(typed(PATH), "twin")
    bench.scan()
    ok(bench.post("/forget", paths=[typed(PATH)], reason="asked"))
    assert bench.read(stored(PATH)) == "zebra\n"
