"""Tags, blame, restores and proposals in the client."""

import httpx2
import pytest

from pastview_client import Conflict, Forbidden, InvalidInput, NotFound, PastviewError, Put, Unavailable
from tests.support.api import ok


def test_tags_and_blame(client):
    first = client.write_memory("a.md", "one\n", message="Start").data_version
    tag = client.create_tag("第一-v1.0")
    with client.task("adds") as task:
        task.write_memory("a.md", "one\ntwo\n")
    assert (tag.data_version, tag.actor, list(client.list_tags())) == (first, "tester", [tag])
    assert tag.created_at.tzinfo
    runs = [(run.first_line, run.revision.message, run.revision.task) for run in client.blame("a.md")]
    assert runs == [(1, "Start", None), (2, "", task.id)]
    assert [len(run.lines) for run in client.blame("a.md", tag.data_version)] == [1]
    with pytest.raises(NotFound, match="no tag named"):
        client.delete_tag("..")
    assert (client.delete_tag(tag.name), list(client.list_tags())) == (tag, [])


def test_a_restore_applies_only_what_was_previewed(bench, client, client_as):
    first = client.batch([Put("a.md", "one"), Put("b.md", "one")]).data_version
    client.create_tag("good")
    client.write_memory("a.md", "two")
    preview = client.preview_restore(tag="good")
    assert ([(change.op, change.path) for change in preview.changes], bench.read("a.md")) == ([("put", "a.md")], "two")
    client.delete_memory("b.md")
    with pytest.raises(Conflict):
        client.restore(tag="good", reason="Undo", plan=preview.plan)
    preview = client.preview_restore(first, paths=["a.md"])
    restored = client.restore(first, paths=["a.md"], reason="Undo", plan=preview.plan)
    assert (restored.data_version, restored.skipped, bench.texts()) == (client.head(), {}, {"a.md": "one"})
    assert [change.path for change in client.restore(undelete=True, reason="Undo").changes] == ["b.md"]
    for paths in ([], "a.md"):
        with pytest.raises(InvalidInput):
            client.restore(first, paths=paths, reason="Undo")
    with pytest.raises(Forbidden):
        client_as(bench.as_role("agent")).preview_restore(first)


def test_a_branch_is_proposed_reviewed_and_merged(bench, client_as):
    token, reviewer = bench.as_role("agent"), client_as(bench.reviewer)
    agent = client_as(token)
    on_branch = client_as(token, branch=agent.create_branch("tidy").name)
    on_branch.write_memory("a.md", "one\n")
    proposal = on_branch.open_proposal("tidy", message="Tidy up")
    assert (proposal.state, proposal.source, proposal.changes[0].candidate) == ("open", "tidy", "one\n")
    assert [listed.id for listed in reviewer.list_proposals()] == [proposal.id]
    comment = reviewer.comment_on_proposal(proposal.id, "Why?", path="a.md", line=1)
    with pytest.raises(Forbidden):
        agent.approve_proposal(proposal.id, result=proposal.result)
    approval = reviewer.approve_proposal(proposal.id, result=proposal.result)
    read = agent.read_proposal(proposal.id)
    assert (read.approved, read.comments, read.approvals) == (True, [comment], [approval])
    merged = agent.merge_proposal(proposal.id, reason="Approved", plan=read.plan)
    assert (merged.state, merged.data_version, bench.read("a.md")) == ("merged", agent.head(), "one\n")
    assert merged.decided_at >= merged.created_at
    assert (list(agent.list_proposals()), len(list(agent.list_proposals("merged")))) == ([], 1)


def test_an_agent_learns_the_fate_of_a_write_that_waited_for_review(bench, client_as):
    agent, reviewer = client_as(bench.as_role("agent", prefix="d")), client_as(bench.reviewer)
    base = agent.batch([Put("d/a.md", "one"), Put("d/b.md", "one")]).data_version
    agent.batch([Put("d/a.md", "two"), Put("d/b.md", "two")])
    rejected, resolved = (
        agent.batch([Put("d/a.md", text), Put("d/b.md", text)], src_version=base).proposal for text in ("3", "4")
    )
    reviewer.reject_proposal(rejected, reason="Wrong")
    fate = agent.read_proposal(rejected)
    assert (fate.state, fate.decider, fate.reason) == ("rejected", "reviewer", "Wrong")
    proposal = reviewer.read_proposal(resolved)
    assert all(change.conflict for change in proposal.changes)
    reviewer.resolve_proposal(
        resolved, reason="Both", plan=proposal.plan, take={"d/a.md": "head"}, texts={"d/b.md": "5"}
    )
    assert (agent.read_proposal(resolved).state, bench.texts()) == ("merged", {"d/a.md": "two", "d/b.md": "5"})


def test_a_request_that_is_unsafe_to_repeat_is_sent_once(bench, client_as, monkeypatch):
    ok(bench.post("/settings", protected_paths=["a.md"]))
    client = client_as(bench.as_role("agent"))
    proposal, send = client.write_memory("a.md", "one").proposal, httpx2.Client.send

    def lose_the_answer(*arguments, **options):
        send(*arguments, **options)
        raise httpx2.ReadTimeout("lost")

    monkeypatch.setattr(httpx2.Client, "send", lose_the_answer)
    with pytest.raises(Unavailable):
        client.comment_on_proposal(proposal, "Please")
    assert len(bench.proposal(proposal)["comments"]) == 1


def test_a_server_without_a_route_is_not_taken_for_missing_memories(client):
    answer = httpx2.Response(404, json={"code": "not_found", "detail": "The API has no route /api/v1/stores/s/texts."})
    client._transport._http._transport = httpx2.MockTransport(lambda request: answer)
    with pytest.raises(PastviewError, match="too old") as caught:
        client.read_memories(["a.md"])
    assert (type(caught.value), caught.value.code) == (PastviewError, "unsupported")
