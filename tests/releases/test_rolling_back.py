"""Whatever is written around a release is still there after its rollback."""

import pytest

from memory.text.format.fields import read_document
from tests.support.api import delete, ok, put, rename
from tests.support.notes import (
    ADA,
    FRUITS,
    NEW,
    OLD,
    RULES,
    after_v1,
    edited,
    fields_of,
    note,
    roll_back,
    served,
    split,
    splitting,
    with_field,
)
from tests.support.releases import record
from tests.support.releasing import BILLING, act


def test_each_way_of_changing_a_copy_or_its_original(bench, publish):
    bench.commit(*(put(OLD(fruit), note(fruit)) for fruit in FRUITS))
    first = publish(*splitting())
    bench.commit(
        delete(OLD("apple")),
        edited(bench, NEW("berry"), scope=BILLING | {"user": "ann"}),
        put("rival.md", note("rival", "cherry again", "repo_convention", supersedes=NEW("cherry"))),
        rename(OLD("date"), "archive/date.md"),
        edited(bench, NEW("date"), "date, dried"),
        edited(bench, NEW("elder"), "elder flower"),
        delete(NEW("fig")),
        edited(bench, NEW("grape"), "grape, green"),
        rename(NEW("kiwi"), "private/kiwi.md"),
        edited(bench, NEW("mango"), "mango, once", kind="task_episode"),
        put("z.md", note("melon", "melon, unripe", "repo_convention")),
    )
    bench.put("a.md", note("melon", "melon, ripe", "repo_convention"))
    bench.save(OLD("elder"), note("elder", "elder berries"))
    bench.save(OLD("olive"), note("olive", "olive, black"))
    bench.scan()

    # A later release rewrites every copy, and so does its rollback.
    owner = {"from": "repo_convention", "to": "repo_convention", "default": {"owner": "none"}}
    roll_back(
        bench, publish("add_field", with_field(split(version="v3", parent="v2"), "repo_convention", "owner"), owner)
    )
    assert ok(bench.post("/prune", keep=1, reason="r"))["revisions"]
    roll_back(bench, first)

    documents = {path: read_document(text.encode()) for path, text in bench.texts().items() if "/t" not in path}
    assert {path: document.prose.strip() for path, document in documents.items()} == {
        NEW("apple"): "apple",
        OLD("berry"): "berry",
        OLD("cherry"): "cherry",
        "rival.md": "cherry again",
        "archive/date.md": "date, dried",
        OLD("elder"): "elder berries",
        NEW("elder"): "elder flower",
        OLD("grape"): "grape, green",
        "private/kiwi.md": "kiwi",
        OLD("lime"): "lime",
        OLD("mango"): "mango, once",
        OLD("olive"): "olive, black",
        "z.md": "melon, unripe",
        "a.md": "melon, ripe",
    }
    assert {document.fields["kind"] for document in documents.values()} == {"project_note"}
    assert (documents[OLD("berry")].fields["scope"]["user"], bench.read(OLD("lime"))) == ("ann", note("lime"))
    assert (bench.found("cherry"), bench.found("melon"), bench.findings()) == (["rival.md"], ["a.md"], [])


@pytest.mark.parametrize("undoing", ["restore", "revert"])
def test_undoing_the_batch_of_a_release_does_not_cost_the_originals(bench, publish, undoing):
    bench.put(OLD("apple"), note("apple"))
    before, head = bench.texts(), bench.head()
    number = publish(*splitting())
    if undoing == "restore":
        bench.restore(head)
    else:
        ok(bench.post("/reverts", data_version=bench.head(), reason="r"))
    assert (roll_back(bench, number)["changes"], bench.texts()) == ([], before)


def test_a_copy_is_superseded_and_forgotten_as_its_original_is(bench, publish):
    pitfall = record("plum", kind="failure_pattern", scope=BILLING | {"environment": "ci"}, symptom="s", topic="t")
    bench.commit(
        put(OLD("kiwi"), note("kiwi")),
        put("fact.md", record("kiwi, gold", kind="fact", supersedes=OLD("kiwi"))),
        put("old.md", record("lime", kind="fact")),
        put(OLD("lime"), note("lime", supersedes="old.md")),
        put(OLD("salary"), note("salary", "Ann earns zillions")),
        put("pitfall.md", pitfall),
    )
    into_an_old_kind = {"from": "project_note", "to": "failure_pattern", "when": {"topic": "pitfall"}}
    number = publish("split_slot", split(), into_an_old_kind | {"rename": {"value": "symptom"}}, *RULES)
    assert (bench.found("kiwi"), bench.found("lime")) == (["fact.md"], [NEW("lime")])
    erased = ok(bench.post("/forget", paths=[NEW("salary")], reason="r"))["memories"]
    assert sorted(memory["path"] for memory in erased) == [OLD("salary"), NEW("salary")]

    # It can't go while a later release weighs a kind of its own.
    weighted = split(version="v3", parent="v2")
    weighted["retrieval"]["weights"] = {"repo_convention": 1.1}
    later = publish("change_policy", weighted)
    assert "weights.repo_convention too" in bench.post(f"/candidates/{number}/rollback", dry_run=True).json()["detail"]
    roll_back(bench, later)
    roll_back(bench, number)
    assert (bench.found("zillions"), bench.found("kiwi"), bench.read("pitfall.md")) == ([], ["fact.md"], pitfall)


@pytest.mark.parametrize("order", [1, -1])
def test_records_that_were_changed_in_place_come_back_in_either_order(bench, publish, order):
    front = (
        "---\nmemory_type: preference  # mine\nscope: {user: ada}\nsubject: tea\nvalid_from: '2026-01-01'\n---\nTea.\n"
    )
    bench.commit(put("tea.md", front), put("jam.md", record("Jam.", **ADA, subject="jam", note="old")))
    before, rule = bench.texts(), {"from": "preference", "to": "preference"}
    second = with_field(after_v1(), "preference", "strength")
    numbers = [publish("add_field", second, rule | {"default": {"strength": "mild"}, "drop": ["note"]})]
    third = with_field(second | {"version": "v3", "parent": "v2"}, "preference", "owner")
    numbers.append(publish("add_field", third, rule | {"default": {"owner": "none"}}))
    assert "# mine" in bench.read("tea.md")
    bench.commit(edited(bench, "jam.md", note="written since"))
    ok(bench.post("/prune", keep=1, reason="r"))
    for number in numbers[::order]:
        roll_back(bench, number)
    jam = fields_of(bench, "jam.md")
    assert (jam["note"], jam.keys() & {"strength", "owner", "migration"}) == ("written since", set())
    assert fields_of(bench, "tea.md").keys() & {"strength", "owner", "migration"} == set()
    assert order == 1 or bench.read("tea.md") == before["tea.md"]
    assert bench.problems() == {}


def test_what_has_no_way_back_stays_and_is_listed(bench, publish):
    schema = after_v1()
    schema["kinds"]["decision"] = {"scope": ["team"]}
    deciding = publish("split_slot", schema)
    bench.put("d.md", record("We chose kumquat", kind="decision", scope={"team": "acme"}))
    schema["skills"]["rotate"] = {"description": "Rotate", "steps": ["issue_key", "update_vault", "restart"]}
    rotating = publish("add_skill_contract", schema | {"version": "v3", "parent": "v2"})
    bench.commit(edited(bench, skill := "records/procedure/t29-rotate.md", "Warn on-call first"))
    assert roll_back(bench, rotating)["lost"] == [{"path": skill, "reason": "Schema v2 has no such skill."}]
    assert {"path": "d.md", "reason": "Schema v1 has no kind decision."} in roll_back(bench, deciding)["lost"]
    assert ("on-call" in bench.read(skill), "kumquat" in bench.read("d.md")) == (True, True)


def test_a_live_record_that_would_be_overwritten_or_stop_fitting_blocks_a_release(bench, shadow):
    bench.commit(
        put("seen.md", record("x", **ADA, subject="a", strength="firm", provenance={"basis": "reviewed"})),
        put("word.md", record("x", **ADA, subject="b", strength="firm")),
        put("fine.md", record("x", **ADA, subject="c")),
    )
    rule = {"from": "preference", "to": "preference", "when": {"subject": "a"}, "set": {"strength": 1}}
    number = shadow("add_field", with_field(after_v1(), "preference", "strength", type="integer"), rule)
    assert act(bench, number, "publish", dry_run=True)["lost"] == [
        {"path": "seen.md", "reason": "The transform would replace a value that a person had reviewed."},
        {"path": "word.md", "reason": "strength must be of the type integer."},
    ]
    assert bench.post(f"/candidates/{number}/publish", reason="r").status_code == 409


def test_a_delete_and_a_move_are_passed_back_through_two_releases(bench, publish):
    bench.commit(*(put(OLD(fruit), note(fruit, f"zebra {fruit}")) for fruit in FRUITS[:3]))
    first, third = publish(*splitting()), split(version="v3", parent="v2")
    third["kinds"]["convention"] = third["kinds"].pop("repo_convention")
    second = publish("split_slot", third, {"from": "repo_convention", "to": "convention"})
    bench.commit(delete("records/convention/apple.md"), rename("records/convention/berry.md", "private/berry.md"))
    roll_back(bench, second)
    roll_back(bench, first)
    assert served(bench, "zebra") == {"private/berry.md": "zebra berry", OLD("cherry"): "zebra cherry"}


def test_a_second_release_does_not_overwrite_a_restored_copy(bench, publish, shadow):
    bench.commit(*(put(OLD(fruit), note(fruit)) for fruit in FRUITS[:2]))
    number = publish(*splitting())
    edit = bench.commit(edited(bench, NEW("apple"), "apple, baked"))
    roll_back(bench, number)
    bench.restore(edit)
    preview = act(bench, shadow(*splitting()), "publish", dry_run=True)
    assert (preview["changes"], [lost["path"] for lost in preview["lost"]]) == ([], [OLD("apple")])
