"""Syncs and merges after paths were renamed, reused and swapped."""

import random

import pytest

from tests.support.api import delete, ok, put, rename


def sync(bench):
    return bench.post("/syncs", branch="try").status_code


def merge(bench, branch):
    ok(bench.reviewer.approve(proposal := branch.propose()))
    ok(bench.merge(proposal))


def in_turn(api, *changes):
    for change in changes:
        api.commit(change)


def test_a_branch_s_edit_follows_its_memory_when_the_old_path_is_reused(bench):
    bench.put("a.md", "one\ntwo\nthree\n")
    branch = bench.branch()
    branch.put("a.md", "ONE\ntwo\nthree\n")
    in_turn(bench, rename("a.md", "b.md"), put("a.md", "one\ntwo\nother\n"))
    assert sync(bench) == 200
    in_turn(bench, rename("b.md", "c.md"), put("c.md", "one\ntwo\nTHREE\n"))
    assert sync(bench) == 200
    assert branch.texts() == {"a.md": "one\ntwo\nother\n", "c.md": "ONE\ntwo\nTHREE\n"}


def test_a_true_conflict_in_a_moved_memory_asks_for_a_person(bench):
    bench.put("a.md", "one\n")
    bench.branch().put("a.md", "branch\n")
    in_turn(bench, rename("a.md", "b.md"), put("a.md", "other\n"), put("b.md", "main\n"))
    assert sync(bench) == 202


def test_a_merge_brings_a_moved_memory_whose_old_path_got_the_same_text_again(bench):
    bench.put("a.md", "same\n")
    branch = bench.branch()
    in_turn(branch, rename("a.md", "b.md"), put("a.md", "same\n"))
    merge(bench, branch)
    assert bench.texts() == {"a.md": "same\n", "b.md": "same\n"}


@pytest.mark.parametrize("seed", range(3))
def test_lines_that_take_turns_at_moving_memories_stay_equal_with_no_conflict(bench, seed):
    chance, paths = random.Random(seed), [f"{name}.md" for name in "abcd"]
    bench.commit(put("a.md", "a\n"), put("b.md", "b\n"))
    branch = bench.branch()
    for turn in range(8):
        writer = chance.choice([bench, branch])
        live = writer.listing().keys() - {"turn.md"}
        for number in range(4):
            taken, free = sorted(live), sorted(set(paths) - live)
            way = chance.choice(["rename", "rename", "rename", "new", "new", "edit", "delete"])
            if way == "rename" and taken and free:
                writer.commit(rename(path := chance.choice(taken), to := chance.choice(free)))
                live ^= {path, to}
            elif way == "delete" and len(taken) > 1:
                writer.commit(delete(path := chance.choice(taken)))
                live.remove(path)
            else:
                writer.put(path := chance.choice((way == "new" and free) or taken), f"{turn} {number}\n")
                live.add(path)
        writer.put("turn.md", f"{turn}\n")
        wanted = writer.listing()
        if writer is bench:
            assert sync(bench) == 200
        else:
            merge(bench, branch)
        assert (bench.listing(), branch.listing()) == (wanted, wanted)
