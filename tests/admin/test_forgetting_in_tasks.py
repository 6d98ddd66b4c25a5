import pytest

from tests.support.api import delete, ok, put, rename
from tests.support.forgetting import left_of, post_forget

SECRET = "zq7hunter2"
TEXT = f"one\ntwo\nkey {SECRET}\nthree\nfour\n"


@pytest.fixture
def task(bench):
    bench.commit(put("w.md", TEXT), put("other.md", "old"))
    return bench.start(writes="private")


def merge(bench, task, **body):
    return bench.post(f"/tasks/{task}/merge", **body)


def test_a_tasks_messages_lose_their_quotes_of_a_memory_that_it_renamed(bench, task):
    bench.commit(rename("w.md", "x.md"), task=task, message=f"Moved {SECRET}")
    bench.commit(put("other.md", "new"), task=task, message=f"Unlike {SECRET}")
    bench.commit(put("other.md", "newer"), task=task, message="Harmless")
    ok(post_forget(bench, paths=["w.md"]))
    assert left_of(bench, SECRET) == set()
    assert [step["query"] for step in bench.all(f"/tasks/{task}/steps")] == ["FORGOTTEN", "FORGOTTEN", "Harmless"]


@pytest.mark.parametrize("path", ["draft.md", "final.md"])
@pytest.mark.parametrize("merged", [False, True])
def test_a_text_that_a_task_created_and_renamed_leaves_under_either_name(bench, task, path, merged):
    bench.commit(put("draft.md", "pin zq8other"), put("other.md", "new"), task=task, message="Noted zq8other")
    bench.commit(rename("draft.md", "final.md"), task=task)
    if merged:
        ok(merge(bench, task, message="Has zq8other"))
    ok(post_forget(bench, paths=[path]))
    assert left_of(bench, "zq8other") == set()


def test_a_memory_can_be_named_as_a_private_task_renamed_it(bench, task):
    bench.commit(rename("w.md", "x.md"), task=task)
    assert [memory["path"] for memory in ok(post_forget(bench, paths=["x.md"]))["memories"]] == ["w.md"]
    assert left_of(bench, SECRET) == set()


def test_a_write_to_another_memory_at_a_former_path_stays(bench):
    bench.put("a.md", SECRET)
    bench.commit(rename("a.md", "w.md"))
    bench.put("a.md", "another memory")
    task = bench.start(writes="private")
    bench.commit(put("a.md", "edited"), task=task)
    ok(post_forget(bench, paths=["w.md"]))
    ok(merge(bench, task))
    assert bench.texts() == {"a.md": "edited"}


@pytest.mark.parametrize("offered_by", ["branch", "batch"])
def test_a_comment_on_another_file_of_the_proposal_loses_its_quote(bench, offered_by):
    bench.put("w.md", TEXT)
    changes = [put("w.md", f"{TEXT}pin zq8other\n"), put("other.md", "new")]
    if offered_by == "branch":
        branch = bench.branch()
        branch.commit(*changes)
        proposal = branch.propose()
    else:
        ok(bench.post("/settings", protected_paths=["w.md"]))
        proposal = bench.held(*changes)
    for text in (f"Unlike {SECRET}", "Unlike zq8other", "Harmless"):
        ok(bench.post(f"/proposals/{proposal['id']}/comments", text=text, path="other.md"))

    ok(post_forget(bench, paths=["w.md"]))

    assert left_of(bench, SECRET) == left_of(bench, "zq8other") == set()
    assert [comment["text"] for comment in bench.proposal(proposal["id"])["comments"]][2] == "Harmless"
    ok(bench.resolve(bench.proposal(proposal["id"])))
    assert bench.texts() == {"other.md": "new"}


def test_a_quote_of_a_text_in_another_encoding_goes_too(bench):
    bench.save("w.md", "用户喜欢喝绿茶\n".encode("gbk"))
    bench.scan()
    bench.commit(rename("w.md", "x.md"), put("other.md", "new"), message="关于绿茶")
    ok(post_forget(bench, paths=["x.md"]))
    assert left_of(bench, "绿茶") == set()


@pytest.mark.parametrize("change", [put("w.md", "edited"), rename("w.md", "x.md"), delete("w.md")], ids=str)
@pytest.mark.parametrize("written_again", [{}, {"w.md": "a fresh start"}], ids=["absent", "written again"])
@pytest.mark.slow
def test_a_task_merges_the_rest_after_one_of_its_memories_is_forgotten(bench, owner, task, change, written_again):
    bench.commit(change, put("other.md", "new"), task=task)
    ok(post_forget(bench, paths=["w.md"]))
    for path, text in written_again.items():
        bench.put(path, text)
    [step] = bench.all(f"/tasks/{task}/steps")
    for page in ("", f"/steps/{step['id']}"):
        assert owner.get(f"/stores/{bench.name}/tasks/{task}{page}").status_code == 200
    ok(merge(bench, task))
    assert bench.texts() == {"other.md": "new"} | written_again


def test_a_task_merges_its_edit_of_a_text_that_lost_two_phrases(bench, task):
    bench.commit(put("w.md", f"{TEXT}five\n"), task=task)
    ok(post_forget(bench, phrase=SECRET))
    ok(post_forget(bench, phrase="three"))
    ok(merge(bench, task))
    assert bench.read("w.md") == "one\ntwo\nkey FORGOTTEN\nFORGOTTEN\nfour\nfive\n"


def test_an_edit_whose_base_has_no_redacted_copy_goes_to_a_person(bench, task):
    bench.commit(put("w.md", f"{TEXT}five\n"), put("other.md", "new"), task=task)
    bench.put("w.md", f"zero\n{TEXT}")
    ok(post_forget(bench, phrase=SECRET))
    proposal = bench.proposal(merge(bench, task).json()["proposal"])
    ok(bench.resolve(proposal, {"path": "w.md", "take": "head"}))
    assert bench.read("other.md") == "new"
