from datetime import timedelta

from django.db.models import F

from memory.experiments.models import Experiment
from tests.support.api import ok, put
from tests.support.experiments import DIFFERENCE, ablation, bisect
from tests.support.findings import random_token
from tests.support.pages import confirm, link_to, shown, url


def page_of(client, bench, run):
    return client.get(url(bench, f"experiments/{run.id}"))


def test_a_bisect_is_followed_from_its_start_to_the_removal_of_its_lines(bench, owner, log_in):
    assert "pastview-client bisect" in shown(owner.get(url(bench, "experiments")))
    secret, good = random_token(), bench.put("a.md", "Run the tests.\n")
    bad = bench.commit(put("a.md", f"<b>Use</b> {secret}\n"), task=bench.start("Tidy the notes"), message="Tidy up")
    run = bisect(bench, good, bad, noisy=True, command=f"eval {secret}")
    ok(run.end(run.trial(stage="ends", data_version=good)))
    trial = run.trial({"a.md": "mixed\n"}, stage="ends")
    bench.found("mixed", task=trial["task"])
    bench.commit(put("b.md", "mine"), task=trial["task"])
    page = page_of(owner, bench, run)
    assert ("is running" in shown(page), 'hx-trigger="every 5s"' in page.text) == (True, True)
    assert "Each row is a trial" not in shown(page), "A trial without a result is not plotted."
    assert "Merge" not in shown(owner.get(link_to(page, "Trial 2")))
    Experiment.objects.update(active_at=F("active_at") - timedelta(hours=2))
    page = page_of(owner, bench, run)
    assert ("is paused" in shown(page), 'hx-trigger="every 5s"' in page.text) == (True, False)

    causes = ("a.md", f"<b>Use</b> {secret}", "added"), ("a.md", "Run the tests.", "removed")
    ok(run.found(*causes, conclusion="unconfirmed", repairs_bad=False, confidence=0.99996))
    text = shown(page := page_of(owner, bench, run))
    for part in (
        "2 changed lines",
        "still fails without it",
        "99.9%",
        "<b>Use</b>",
        "Removed in: Tidy up",
        "Tidy the notes",
    ):
        assert part in text
    assert secret not in page.text + owner.get(url(bench, "experiments")).text
    assert "This task is a trial" in shown(owner.get(link_to(page, "Trial 2")))
    assert "Remove these lines" not in shown(page_of(log_in("agent"), bench, run))

    assert "Removed the lines from 1 file" in shown(confirm(owner, link_to(page, "Remove these lines")))
    assert bench.read("a.md") == "Run the tests.\n"
    assert link_to(page_of(owner, bench, run), "See the batch").endswith(f"/{bench.head()}")
    assert "is deleted" in shown(owner.post(url(bench, f"experiments/{run.id}"), {"act": "delete"}, follow=True))
    log = shown(owner.get(url(bench, "audit")))
    assert f"Removed the lines that experiment #{run.id} found" in log
    assert f"Finished experiment #{run.id}: not confirmed" in log


def test_a_line_that_a_merge_brought_in_is_traced_to_its_task_on_the_branch(bench, owner):
    good, branch = bench.put("a.md", "one\n"), bench.as_role("agent").branch()
    branch.commit(put("a.md", "one\ntwo\n"), task=branch.start("On the branch"))
    ok(bench.reviewer.approve(proposal := branch.propose()))
    ok(bench.merge(proposal))
    run = bisect(bench, good, bench.head())
    ok(run.found(("a.md", "two", "added")))
    assert "Task: On the branch" in shown(page_of(owner, bench, run))


def test_a_reviewer_sees_the_ablations_of_a_proposal(bench, owner):
    bench.put("a.md", "a\n")
    author = bench.as_role("agent")
    branch = author.branch()
    branch.put("a.md", "a\nb\n")
    proposal = branch.propose()
    run, address = ablation(author, proposal=proposal["id"]), url(bench, f"reviews/{proposal['id']}")
    ok(run.finish("hurts", **DIFFERENCE))
    figures = "With it30% Without it80% Difference-50 95% interval-75 to -25"
    for text in (shown(owner.get(address)), shown(page_of(owner, bench, run))):
        assert all(part in text for part in ("worse with this proposal", figures, "agent ran the eval")), text
        assert "outdated" not in text
    assert "the proposal’s author" in shown(owner.get(address))
    branch.put("a.md", "a\nc\n")
    assert "outdated" in shown(owner.get(address))
    assert bench.proposal(proposal["id"])["ablations"] == [run.get()]
    ok(bench.reviewer.post(f"/proposals/{proposal['id']}/reject", reason="why"))
    assert "worse with this proposal" in shown(owner.get(address))
