"""Forgetting reaches synced folders, and their copies do not bring the text back."""

import pytest

from memory.forgetting.models import ForgottenText
from memory.forgetting.plan import ForgetRequest, plan_forgetting
from memory.operations.base import execute
from memory.stores.removal import RemoveStore
from tests.support.api import ok, put
from tests.support.bench import OPERATOR
from tests.support.forgetting import forget

SECRET = "hunter2-9f3a"


def assert_gone(bench, machine):
    """Sync, and check that the phrase is on neither side."""
    machine.sync()
    assert not machine.has_anywhere(SECRET)
    assert SECRET not in str(bench.texts())
    assert not plan_forgetting(bench.store, ForgetRequest(phrase=SECRET), by=OPERATOR).found


def test_a_phrase_leaves_a_stale_copy_whose_other_edits_are_kept(bench, laptop, network):
    bench.commit(put("a.md", f"- key {SECRET} for staging\n- tea\n"), put(f"{SECRET}/b.md", "b\n"))
    laptop.sync()
    laptop.save("a.md", f"- key {SECRET} for production\n- tea\n- again {SECRET.upper()}\n- coffee\n")
    laptop.save("copy.md", f"copied {SECRET}\n")
    laptop.append(f"{SECRET}/b.md", "more\n")
    network.down = True
    laptop.failed_sync()
    network.down = False
    forget(bench, phrase=SECRET)
    assert_gone(bench, laptop)
    assert bench.all("/proposals", state="open") == []
    assert laptop.texts() == bench.texts()
    assert bench.texts() == {
        "a.md": "- key FORGOTTEN for production\n- tea\n- again FORGOTTEN\n- coffee\n",
        "copy.md": "copied FORGOTTEN\n",
        "FORGOTTEN/b.md": "b\nmore\n",
    }


@pytest.mark.parametrize("meanwhile", ["line removed", "pruned", "forgotten twice"])
def test_a_copy_of_an_older_version_is_cleaned_too(bench, laptop, meanwhile):
    bench.put("a.md", f"- key {SECRET}\n- green tea\n- private\n")
    laptop.sync()
    if meanwhile == "forgotten twice":
        forget(bench, phrase="private")
    else:
        bench.put("a.md", "- green tea\n" if meanwhile == "line removed" else f"- top\n- key {SECRET}\n- green tea\n")
    if meanwhile == "pruned":
        ok(bench.post("/prune", keep=1, reason="r"))
    forget(bench, phrase=SECRET)
    laptop.append("a.md", "- mine\n")
    assert_gone(bench, laptop)
    assert bench.all("/proposals", state="open") == []
    assert laptop.texts() == bench.texts()
    assert bench.read("a.md").endswith("- mine\n")
    assert bench.read("a.md").count("- green tea\n") == 1


@pytest.mark.parametrize(("added", "left"), [("", {}), ("- likes coffee\n", {"a.md": "- likes coffee\n"})])
def test_a_whole_memory_leaves_and_only_new_lines_stay(bench, laptop, added, left):
    bench.commit(put("a.md", f"# Person\n- the key is {SECRET}\n"), put("b.md", "b"))
    laptop.sync()
    laptop.append("a.md", added and f"- the key is {SECRET}!\n{added}")
    forget(bench, paths=["a.md"])
    assert_gone(bench, laptop)
    assert laptop.texts() == bench.texts() == {"b.md": "b", **left}


@pytest.mark.parametrize("what", [{"phrase": SECRET}, {"paths": ["p.md"]}])
def test_a_held_text_is_cleaned_while_it_waits(bench, laptop, what):
    bench.put("b.md", "b")
    ok(bench.post("/settings", protected_paths=["p.md"]))
    laptop.save("p.md", f"key {SECRET}\n")
    laptop.sync()
    forget(bench, **what)
    assert_gone(bench, laptop)
    assert laptop.texts().get("p.md") == ("key FORGOTTEN\n" if "phrase" in what else None)


def test_a_write_whose_answer_was_lost_is_cleaned(bench, laptop, network):
    bench.put("a.md", "- a\n")
    laptop.sync()
    laptop.append("a.md", f"- key {SECRET}\n")
    network.loses_answers = True
    laptop.failed_sync()
    network.loses_answers = False
    forget(bench, phrase=SECRET)
    laptop.append("a.md", "- b\n")
    assert_gone(bench, laptop)
    assert laptop.texts() == {"a.md": "- a\n- key FORGOTTEN\n- b\n"}


def test_an_old_copy_on_a_new_machine_does_not_bring_it_back(bench, laptop):
    texts = {"a.md": f"key {SECRET}\n", "whole.md": f"all about {SECRET}\n"}
    bench.commit(*(put(path, text) for path, text in texts.items()))
    forget(bench, paths=["whole.md"])
    forget(bench, phrase=SECRET)
    for path, text in texts.items():
        laptop.save(path, text)
    assert_gone(bench, laptop)
    assert laptop.texts() == {"a.md": "key FORGOTTEN\n"}


def test_starting_over_does_not_bring_it_back(bench, laptop):
    bench.put("a.md", f"- key {SECRET}\n")
    laptop.sync()
    laptop.append("a.md", "- mine\n")
    forget(bench, phrase=SECRET)
    laptop.sync("--start-over")
    assert_gone(bench, laptop)
    assert laptop.texts() == {"a.md": "- key FORGOTTEN\n- mine\n"}


def test_a_token_learns_nothing_about_texts_outside_its_prefix(bench):
    bench.put("bob/a.md", f"key {SECRET}")
    [file] = ok(bench.post("/folder-sync", machine="m"))["files"]
    forget(bench, phrase=SECRET)
    question = {"forgetting": 0, "texts": [{"memory": file["memory"], "data_version": file["data_version"]}]}
    assert ok(bench.post("/folder-sync/forgotten", **question))["removals"] == [
        {"index": 0, "spans": [[4, 16, b"FORGOTTEN".hex()]]}
    ]
    assert ok(bench.as_role("agent", prefix="ada/").post("/folder-sync/forgotten", **question))["removals"] == []
    nameless = {"forgetting": 0, "texts": [{"memory": None, "data_version": 0}]}
    assert ok(bench.as_role("agent", prefix="ada/").post("/folder-sync/forgotten", **nameless))["removals"] == []


def test_two_copies_of_one_revision_are_both_named(bench):
    bench.put("a.md", f"key {SECRET}")
    [file] = ok(bench.post("/folder-sync", machine="m"))["files"]
    forget(bench, paths=["a.md"])
    texts = [{"memory": file["memory"], "data_version": file["data_version"]}] * 2
    removals = ok(bench.post("/folder-sync/forgotten", forgetting=0, texts=texts))["removals"]
    assert [removal["index"] for removal in removals] == [0, 1]


def test_a_whole_memory_that_was_renamed_and_edited_does_not_come_back(bench, laptop):
    bench.commit(put("a.md", f"# Person\n- the key is {SECRET}\n"), put("b.md", "b"))
    laptop.sync()
    (laptop.folder / "a.md").rename(laptop.folder / "moved.md")
    laptop.append("moved.md", "- likes coffee\n")
    laptop.save("other.md", "# Person\n- someone else\n")
    forget(bench, paths=["a.md"])
    assert_gone(bench, laptop)
    assert bench.texts() == {"b.md": "b", "moved.md": "- likes coffee\n", "other.md": "# Person\n- someone else\n"}


def test_a_phrase_that_is_part_of_the_usual_replacement_is_cleaned(bench, laptop):
    bench.put("a.md", "- gotten\n")
    laptop.sync()
    laptop.append("a.md", "- mine\n")
    forget(bench, phrase="gotten")
    laptop.sync()
    assert laptop.texts() == bench.texts()
    assert bench.read("a.md").endswith("- mine\n")


def test_a_branch_and_then_the_store_can_be_removed_after_a_forgetting(bench, make_machine):
    bench.put("a.md", f"key {SECRET}\n")
    branch = bench.branch("mine")
    branch.put("b.md", f"also {SECRET}\n")
    machine = make_machine("m", branch_id=bench.store.branches.get(name="mine").id)
    machine.sync()
    machine.append("a.md", "mine\n")
    forget(bench, phrase=SECRET)
    assert_gone(bench, machine)
    assert branch.texts() == {"a.md": "key FORGOTTEN\nmine\n", "b.md": "also FORGOTTEN\n"}
    assert bench.delete("/branches/mine").is_success
    execute(RemoveStore(bench.store), by=OPERATOR)
    assert not ForgottenText.objects.exists()
