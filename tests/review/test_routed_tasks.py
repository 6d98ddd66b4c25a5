"""Tasks that a rollout sent to a branch, also after that branch is merged and deleted."""

import html
import re

import pytest

from tests.support.api import ok, put
from tests.support.pages import shown, url


@pytest.fixture
def proposal(bench):
    bench.commit(put("a.md", "Paint it blue\n"), put("b.md", "Shared\n"))
    branch = bench.as_role("agent").branch()
    branch.put("a.md", "Paint it green\n")
    ok(bench.reviewer.approve(proposal := branch.propose()))
    return proposal


def reading_task(bench, proposal, share, *paths, **more):
    ok(bench.post(f"/proposals/{proposal['id']}/rollout", share=share))
    task = bench.start(**more)
    for path in paths:
        bench.read(path, task=task)
    return task


def end(bench, proposal):
    ok(bench.merge(proposal))
    ok(bench.delete("/branches/try"))


def links(response, screen):
    return [html.unescape(link) for link in re.findall(rf'href="([^"]*/{screen}\?[^"]*)"', response.text)]


def groups(bench, **about):
    return {
        group["standing"]: group["tasks"]
        for group in ok(bench.get("/attribution", **about))["groups"]
        if group["tasks"]
    }


def test_every_link_to_what_a_task_consumed_opens_the_text_that_it_read(bench, proposal, owner):
    task = reading_task(bench, proposal, 1, "a.md")
    bench.found("paint", task=task)
    end(bench, proposal)
    bench.put("a.md", "Paint it red\n")
    bench.branch("try").put("a.md", "Paint it black\n")
    page = owner.get(url(bench, f"tasks/{task}"))
    [address] = set(links(page, "memory"))
    text = shown(owner.get(address))
    assert "Paint it green" in text
    assert "Restore" not in text
    assert "changed since" in shown(page)

    search = ok(bench.get(f"/tasks/{task}/steps"))["items"][-1]["id"]
    then, now = links(owner.get(url(bench, f"tasks/{task}/steps/{search}")), "memory")
    assert "Paint it green" in shown(owner.get(then))
    assert "Paint it red" in shown(owner.get(now))


def test_what_a_task_consumed_is_compared_with_the_main_line_once_its_branch_is_gone(bench, proposal):
    task = reading_task(bench, proposal, 1, "a.md", "b.md")
    end(bench, proposal)
    bench.put("b.md", "Changed\n")
    assert [used["changed"] for used in ok(bench.get(f"/tasks/{task}"))["consumed"]] == [False, True]


def test_private_writes_can_be_merged_in_the_console_after_the_branch_is_gone(bench, proposal, owner):
    bench.commit(put("c.md", "Learned\n"), task=(task := reading_task(bench, proposal, 1, writes="private")))
    end(bench, proposal)
    assert "Merge 1 file" in shown(owner.get(url(bench, f"tasks/{task}")))


def test_only_a_deleted_branch_of_the_same_store_goes_by_its_number(bench, make_bench, proposal, owner):
    other, number = make_bench(), bench.store.branches.get(name="try").id
    assert owner.get(url(bench, "files", branch=f"~{number}")).status_code == 404
    end(bench, proposal)
    assert owner.get(url(bench, "files", branch=f"~{number}")).status_code == 200
    assert owner.get(url(other, "files", branch=f"~{number}")).status_code == 404


def test_attribution_counts_both_sides_of_a_rollout_by_what_each_could_see(bench, proposal, owner):
    for share, paths in ((0, ["a.md", "b.md"]), (1, ["a.md", "b.md"]), (1, ["a.md"]), (1, [])):
        reading_task(bench, proposal, share, *paths)
    bench.start(branch="try")
    assert groups(bench, path="b.md") == {"consumed": 2, "not_retrieved": 2}
    assert groups(bench, path="a.md", revision=True) == {"consumed": 1, "already_removed": 3}
    assert len(bench.all("/attribution/tasks", path="a.md", standing="consumed")) == 3
    assert ok(bench.get("/attribution", path="a.md"))["on_branches"] == 1
    assert "count in that branch’s attribution: 1." in shown(owner.get(url(bench, "attribution", path="a.md")))

    end(bench, proposal)
    bench.put("later.md", "x")
    assert groups(bench, path="a.md", line=1) == {"did_not_exist_yet": 1, "consumed": 2, "not_retrieved": 1}
    assert groups(bench, path="later.md") == {"did_not_exist_yet": 4}


def test_a_rollback_names_the_routed_tasks_that_read_the_bad_text(bench, proposal):
    bad = bench.put("b.md", "Shared\nWrong\n")
    task = reading_task(bench, proposal, 1, "b.md")
    preview = ok(bench.post("/rollbacks", roots=[{"path": "b.md", "data_version": bad}], dry_run=True))
    assert [item["id"] for item in preview["tasks"]] == [task]
