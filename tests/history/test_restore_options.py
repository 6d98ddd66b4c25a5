"""Restoring the text only, and undeleting."""

import pytest

from tests.support.api import delete, ok, put, refusal, rename


def undelete(api, **more):
    return ok(api.post("/restores", undelete=True, reason="why", **more))


@pytest.fixture
def early(either_bench):
    """The first version of a memory that was then renamed and edited, and whose path a new memory took."""
    version = either_bench.put("team.md", "early")
    either_bench.commit(rename("team.md", "org/team.md"))
    either_bench.commit(put("org/team.md", "late"), put("team.md", "newcomer"))
    return version


@pytest.mark.parametrize(
    "selection", [{"paths": ["team.md"]}, {"paths": ["org/team.md"]}, {"prefix": "org/"}, {}], ids=str
)
def test_the_text_alone_comes_back_where_the_memory_is_now(either_bench, early, selection):
    preview = either_bench.restore(early, text_only=True, dry_run=True, **selection)
    assert [(change["op"], change["path"]) for change in preview["changes"]] == [("put", "org/team.md")]
    assert either_bench.restore(early, text_only=True, **selection)["changes"] == preview["changes"]
    assert either_bench.texts() == {"org/team.md": "early", "team.md": "newcomer"}
    assert either_bench.live_texts_on_disk() == either_bench.texts()


def test_a_text_only_restore_lists_what_had_no_text_and_is_audited(either_bench, early):
    skipped = either_bench.restore(early, text_only=True)["skipped"]
    assert skipped == [{"path": "team.md", "detail": "It had no text at that version."}]
    assert either_bench.all("/audit", action="memory.restore")[0]["details"]["text_only"] is True


def test_a_text_only_restore_changes_one_memory_of_two_that_swapped_paths(bench):
    then = bench.commit(put("a.md", "a1"), put("b.md", "b1"))
    for path, to in [("a.md", "c.md"), ("b.md", "a.md"), ("c.md", "b.md")]:
        bench.commit(rename(path, to))
    bench.commit(put("b.md", "a2"), put("a.md", "b2"))
    bench.restore(then, paths=["a.md"], text_only=True)
    assert bench.texts() == {"a.md": "b2", "b.md": "a1"}


def test_a_text_only_restore_leaves_a_memory_that_took_a_deleted_ones_path(bench):
    then = bench.commit(put("a.md", "a"), put("b.md", "b1"))
    bench.commit(delete("a.md"), put("b.md", "b2"))
    bench.commit(rename("b.md", "a.md"))
    assert refusal(bench.post("/restores", data_version=then, text_only=True, paths=["a.md"], dry_run=True))[0] == 409
    skipped = bench.restore(then, text_only=True)["skipped"]
    assert skipped == [{"path": "a.md", "detail": "Another memory has taken the path a.md."}]
    assert bench.texts() == {"a.md": "b1"}


def test_a_text_only_restore_works_on_a_branch(either_bench, early):
    branch = either_bench.branch()
    branch.restore(early, paths=["team.md"], text_only=True)
    assert branch.texts() == {"org/team.md": "early", "team.md": "newcomer"}
    assert either_bench.read("org/team.md") == "late"


def test_a_prefix_token_gets_no_text_from_outside_its_folder(either_bench, early):
    answer = either_bench.as_role("owner", prefix="org/").restore(early, paths=["org/team.md"], text_only=True)
    assert answer["changes"] == []
    assert [skipped["path"] for skipped in answer["skipped"]] == ["org/team.md"]


@pytest.fixture
def edited_while_deleted(bench):
    """The version at which junk.md was deleted. A line was appended to its file afterwards."""
    bench.put("junk.md", "first\n")
    version = bench.commit(delete("junk.md"))
    bench.append("junk.md", "second\n")
    bench.scan()
    return version


def test_an_undelete_keeps_what_was_written_to_the_deleted_file(bench, edited_while_deleted):
    undelete(bench, paths=["junk.md"])
    assert bench.texts() == {"junk.md": "first\nsecond\n"}
    assert bench.live_texts_on_disk() == bench.texts()


def test_reverting_the_delete_keeps_what_was_written_since(bench, edited_while_deleted):
    ok(bench.post("/reverts", data_version=edited_while_deleted, reason="why"))
    assert bench.texts() == {"junk.md": "first\nsecond\n"}


def test_the_restore_of_a_mass_delete_keeps_what_was_written_since(bench):
    paths = ["a.md", "b.md", "c.md"]
    bench.commit(*(put(path, "first\n") for path in paths))
    bench.commit(*map(delete, paths))
    [alert] = bench.alerts()
    bench.append("a.md", "second\n")
    ok(bench.post(f"/alerts/{alert['id']}/restore", reason="why"))
    assert bench.texts() == {"a.md": "first\nsecond\n", "b.md": "first\n", "c.md": "first\n"}


def test_a_read_names_the_version_of_the_delete(bench, edited_while_deleted):
    assert str(edited_while_deleted) in bench.get("/memory", path="junk.md").json()["detail"]


def test_an_undelete_of_a_folder_leaves_live_and_forgotten_memories_alone(either_bench):
    bench = either_bench
    bench.commit(
        put("d/a.md", "a"), put("d/empty.md", ""), put("d/live.md", "l"), put("d/secret.md", "s"), put("e.md", "e")
    )
    bench.commit(delete("d/a.md"), delete("d/empty.md"), delete("e.md"))
    ok(bench.post("/forget", paths=["d/secret.md"], reason="why"))
    assert undelete(bench, prefix="d/")["skipped"] == [{"path": "d/secret.md", "detail": "It was forgotten."}]
    assert bench.texts() == {"d/a.md": "a", "d/empty.md": "", "d/live.md": "l"}


def test_an_undelete_does_not_bring_back_a_forgotten_phrase(bench, edited_while_deleted):
    ok(bench.post("/forget", phrase="first", reason="why"))
    undelete(bench, paths=["junk.md"])
    assert "first" not in bench.read("junk.md")
    assert bench.read("junk.md").endswith("second\n")


def test_an_undelete_takes_no_version(bench):
    assert refusal(bench.post("/restores", undelete=True, data_version=1, reason="r")) == (422, "invalid_input")
