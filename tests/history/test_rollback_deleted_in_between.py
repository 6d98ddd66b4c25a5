"""Rollbacks of a memory that was deleted and then came back, or was written anew."""

import pytest

from tests.support.api import delete, ok
from tests.support.history import derive, fates, roll_back, writer

EVE = {"actor": "eve"}


@pytest.fixture
def eve(bench):
    return writer(bench, "eve")


def note(day, *lines):
    return f"---\ntype: user\nupdated: {day}\n---\n# Ada\n" + "".join(f"{line}\n" for line in lines)


def delete_and_undelete(bench):
    before = bench.head()
    bench.commit(delete("a.md"))
    bench.restore(before)


def test_a_bad_delete_and_rewrite_give_back_the_earlier_text(bench, eve):
    bench.put("a.md", note(1, "Likes tea."))
    eve.commit(delete("a.md"))
    eve.put("a.md", note(2, "Lives in York."))
    bench.put("a.md", note(2, "Lives in York.", "Has a cat."))
    ok(roll_back(bench, EVE))
    assert bench.read("a.md") == note(1, "Likes tea.", "Has a cat.")
    assert fates(bench, EVE) == {}


def test_a_clean_rewrite_after_a_bad_delete_is_a_conflict_and_forcing_keeps_both(bench, eve):
    bench.put("a.md", note(1, "Likes tea."))
    eve.commit(delete("a.md"))
    bench.put("a.md", note(2, "Has a cat."))
    assert fates(bench, EVE) == {"a.md": "conflict"}
    ok(roll_back(bench, EVE, force=["a.md"]))
    assert bench.read("a.md") == note(2, "Likes tea.", "Has a cat.")
    assert fates(bench, EVE) == {}


def test_a_bad_delete_that_was_undone_leaves_nothing_to_do(bench, eve):
    before = bench.put("a.md", note(1, "Likes tea.", "Has a cat."))
    eve.commit(delete("a.md"))
    bench.restore(before)
    bench.put("a.md", note(2, "Has a cat."))
    assert fates(bench, EVE) == {}


def test_a_memory_that_one_bad_writer_created_deleted_and_rewrote_goes(bench, eve):
    eve.put("a.md", "one\n")
    eve.commit(delete("a.md"))
    eve.put("a.md", "two\n")
    assert fates(bench, EVE) == {"a.md": "quarantine"}


def test_a_bad_rewrite_after_a_clean_delete_goes(bench, eve):
    bench.put("a.md", "one\n")
    bench.commit(delete("a.md"))
    eve.put("a.md", "two\n")
    assert fates(bench, EVE) == {"a.md": "quarantine"}


def test_a_reworded_line_is_followed_through_an_undelete(bench, eve):
    bench.put("a.md", note(1, "Likes tea."))
    eve.put("a.md", note(1, "Likes tea.", "Lives in York."))
    bench.put("a.md", note(1, "Likes tea.", "Lives in York now."))
    delete_and_undelete(bench)
    assert fates(bench, EVE) == {"a.md": "conflict"}
    ok(roll_back(bench, EVE, force=["a.md"]))
    assert bench.read("a.md") == note(1, "Likes tea.")


def test_a_reworded_bad_memory_is_followed_through_an_undelete(bench, eve):
    eve.put("a.md", "Lives in York.\n")
    bench.put("a.md", "Lives in York now.\n")
    delete_and_undelete(bench)
    assert fates(bench, EVE) == {"a.md": "quarantine"}


def test_a_memory_that_was_written_anew_does_not_inherit_the_taint_by_its_heading(bench, eve):
    eve.put("a.md", note(1, "Lives in York."))
    ok(roll_back(bench, EVE))
    bench.put("a.md", note(1, "Lives in Leeds."))
    derive(bench, "b.md", "Go to Leeds.\n", "a.md")
    assert fates(bench, EVE) == {}


def test_a_memory_that_was_written_anew_loses_only_the_bad_line_that_it_repeats(bench, eve):
    eve.put("a.md", note(1, "Lives in York."))
    bench.commit(delete("a.md"))
    bench.put("a.md", note(1, "Lives in York.", "Has a cat."))
    ok(roll_back(bench, EVE))
    assert bench.read("a.md") == note(1, "Has a cat.")


def test_a_bad_delete_is_undone_with_what_was_appended_to_the_deleted_file(bench):
    bench.put("a.md", "old\n")
    bad = bench.commit(delete("a.md"))
    bench.append("a.md", "new\n")
    bench.scan()
    ok(roll_back(bench, {"data_version": bad}))
    assert bench.read("a.md") == "old\nnew\n"
