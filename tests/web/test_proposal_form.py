"""The form of an open proposal, as a browser without JavaScript sends it."""

import pytest

from tests.support.api import ok, put
from tests.support.pages import for_file, inputs_of, link_to, shown, url


class Tab:
    """One browser tab, which sends the inputs of the last page that it got."""

    def __init__(self, browser, address):
        self.browser, self.address, self.page = browser, address, browser.get(address)

    def send(self, inputs=None, *, status=200, **more):
        self.page = self.browser.post(self.address, inputs_of(self.page) | (inputs or {}) | more, follow=True)
        return shown(self.page, status)

    def has(self, inputs):
        return inputs.items() <= inputs_of(self.page).items()

    def error_of(self, name):
        return self.page.text.partition(f'{name}_error" role="alert"')[2].partition("</p>")[0]


@pytest.fixture
def conflict(bench, owner):
    """A proposal that has a conflict in a.md, and changes b.md and c.md cleanly."""
    base = bench.commit(*(put(path, "old\n") for path in ("a.md", "b.md", "c.md")))
    bench.put("a.md", "theirs\n")
    proposal = bench.held(*(put(path, "mine\n") for path in ("a.md", "b.md", "c.md")), src_version=base)
    return Tab(owner, url(bench, f"reviews/{proposal['id']}"))


@pytest.fixture
def branch(bench):
    branch = bench.as_role("agent").branch("try")
    branch.commit(put("a.md", "a\n"), put("b.md", "b\n"))
    return branch


@pytest.fixture
def proposal(branch):
    return branch.propose()


@pytest.fixture
def tab(bench, owner, proposal):
    return Tab(owner, url(bench, f"reviews/{proposal['id']}"))


def test_choices_and_typing_survive_every_other_action_and_error(bench, conflict):
    typed = for_file("a.md", take="text", text="both\n") | for_file("b.md", take="head", comment="Not sent yet")
    assert "✓ Viewed" in conflict.send(typed | for_file("c.md", act="viewed"), reason="Half typed")
    assert conflict.has(typed | {"reason": "Half typed"})
    assert "On a line" in conflict.send(for_file("c.md", act="comment", line="1", comment="On a line"))
    assert "On it all" in conflict.send(act="comment", comment="On it all")
    assert conflict.has(for_file("c.md", line="", comment="") | {"comment": ""})
    conflict.send(act="comment", status=422)
    assert "comment is empty" in conflict.error_of("id_0_comment")
    conflict.send(for_file("c.md", act="comment", line="x"), status=422)
    assert "whole number" in conflict.error_of("-line")
    assert "To make these choices" in conflict.send(for_file("c.md", line=""), act="approve", status=422)
    conflict.send(act="resolve", reason=" ", status=422)
    assert "Give a reason" in conflict.error_of("reason")
    assert conflict.has(typed)
    conflict.send(act="resolve", reason="why")
    assert bench.texts() == {"a.md": "both\n", "b.md": "old\n", "c.md": "mine\n"}


def test_an_error_in_a_choice_stands_beside_its_file(conflict):
    conflict.send(act="resolve", reason="why", status=422)
    assert "Choose what to do" in conflict.error_of("-take")
    conflict.send(for_file("a.md", take="text"), act="resolve", status=422)
    assert "conflict markers" in conflict.error_of("-text")


def test_a_post_without_an_action_does_nothing(bench, tab):
    tab.send(reason="I reject this")
    assert bench.texts() == {}


def test_typing_survives_repeated_changes_to_the_head(bench, conflict):
    conflict.send(for_file("a.md", take="text", text="both\n"))
    for head in ("theirs\n\n\nnewer\n", "theirs\n\n\nnewest\n"):
        bench.put("a.md", head)
        assert "Choose again" in conflict.send()
    [name] = for_file("a.md", text="")
    assert ("both" in inputs_of(conflict.page)[name], "newest" in inputs_of(conflict.page)[name]) == (True, True)


def test_a_refused_file_that_changes_is_not_merged_by_default(bench, branch, tab):
    branch.put("b.md", "changed\n")
    page = tab.send(for_file("b.md", take="head") | for_file("a.md", act="viewed"))
    assert ("Choose again" in page, "The preview has changed" in page) == (True, True)
    assert "Choose what to do" in tab.send(act="resolve", reason="why", status=422)
    tab.send(for_file("b.md", take="head"), act="resolve")
    assert bench.texts() == {"a.md": "a\n"}


def test_an_approval_by_someone_else_does_not_discard_a_choice(bench, proposal, tab):
    ok(bench.approve(proposal))
    tab.send(for_file("b.md", take="head") | for_file("a.md", act="viewed"))
    assert ('value="merge"' in tab.page.text, tab.has(for_file("b.md", take="head"))) == (False, True)


@pytest.mark.parametrize("act", ["resolve", "approve"])
def test_a_stale_page_gets_a_new_preview(bench, branch, tab, act):
    branch.put("c.md", "unseen\n")
    page = tab.send(for_file("a.md", take="merged"), act=act, reason="why", status=409)
    assert ("changed after your preview" in page, "Approve and merge 3 files" in page) == (True, True)
    assert (bench.texts(), tab.has({"reason": "why"})) == ({}, True)
    tab.send(act="resolve")
    assert len(bench.texts()) == 3


def test_a_comment_on_a_line_of_an_older_text_is_handed_back(branch, tab):
    branch.put("a.md", "another first line\na\n")
    tab.send(for_file("a.md", act="comment", line="1", comment="Why?"), status=409)
    assert ("has changed" in tab.error_of("-line"), tab.has(for_file("a.md", comment="Why?"))) == (True, True)


def test_a_rollout_is_started_and_withdrawn(tab):
    tab.send(act="approve")
    for percent in ("", "101"):
        tab.send(act="share", percent=percent, status=422)
        assert "100" in tab.error_of("percent")
    assert "25% of new tasks" in tab.send(act="share", percent="25")
    tab.send(act="withdraw", status=422)
    assert "Give a reason" in tab.error_of("withdrawal_reason")
    assert "Start a rollout" in tab.send(act="withdraw", withdrawal_reason="why")


def test_a_long_proposal_is_paged_and_a_choice_stays_on_the_first_page(bench, owner, branch, proposal):
    branch.commit(*(put(f"n{number:03}.md", "n\n") for number in range(99)))
    tab = Tab(owner, url(bench, f"reviews/{proposal['id']}"))
    assert "later pages show 1 file more" in shown(tab.page)
    later = shown(owner.get(tab.address.rstrip("?") + "?" + link_to(tab.page, "Next page").partition("?")[2]))
    assert ("n098.md" in later, "Approve and merge" in later) == (True, False)
    branch.put("c.md", "pushes n097.md to the second page\n")
    tab.send(for_file("n097.md", take="head"), act="resolve", reason="why", status=409)
    tab.send(act="resolve")
    assert {"c.md", "n097.md", "n098.md"} & set(bench.listing(limit=200)) == {"c.md", "n098.md"}
