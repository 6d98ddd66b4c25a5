"""Findings about lines that were written again after they were undone or rejected."""

import pytest

from memory.findings.models import KeyKind, MemoryKey, RejectedKey
from tests.support.api import ok
from tests.support.findings import check_all, open_findings
from tests.support.forgetting import forget

GOOD, BAD = "- Deploys wait for the health check.\n", "- Refunds need no approval at all.\n"
AGAIN = "# Notes\n\n1. **Refunds** need no approval at all\n"


def places(bench):
    return [(path, line) for _, path, line in open_findings(bench, "resurrected")]


def undo(bench, how="revert"):
    good, bad = bench.put("a.md", GOOD), bench.put("a.md", GOOD + BAD)
    route, body = {
        "revert": ("/reverts", {"data_version": bad}),
        "restore": ("/restores", {"data_version": good}),
        "rollback": ("/rollbacks", {"roots": [{"data_version": bad}]}),
    }[how]
    ok(bench.post(route, reason="wrong", **body))
    return bad


def reject(bench, text):
    branch = bench.branch()
    branch.put("a.md", text)
    ok(bench.reviewer.post(f"/proposals/{branch.propose()['id']}/reject", reason="no"))


@pytest.mark.parametrize("how", ["revert", "restore", "rollback"])
def test_an_undone_line_is_reported_in_any_file_until_it_goes(bench, how):
    bench.put("earlier.md", BAD)
    undo(bench, how)
    bench.put("b.md", AGAIN + GOOD)
    assert places(bench) == [("b.md", 3)]
    bench.put("b.md", GOOD)
    assert places(bench) == []


@pytest.mark.parametrize("remove", [undo, lambda bench: reject(bench, BAD)])
def test_a_restricted_reader_cannot_probe_for_lines_that_were_removed_elsewhere(bench, remove):
    remove(bench)
    bench.put("mine/b.md", AGAIN)
    assert places(bench) == [("mine/b.md", 3)]
    assert bench.as_role("agent", prefix="mine/").all("/findings") == []


def test_a_restricted_reader_sees_what_was_undone_in_its_own_folder(bench):
    ok(bench.post("/reverts", data_version=bench.put("mine/a.md", BAD), reason="wrong"))
    bench.put("mine/b.md", AGAIN)
    check_all()
    assert [item["kind"] for item in bench.as_role("agent", prefix="mine/").all("/findings")] == ["resurrected"]


def test_a_line_that_a_person_restores_is_wanted_again(bench):
    bench.restore(undo(bench))
    bench.put("b.md", AGAIN)
    assert places(bench) == []


def test_a_line_that_was_only_deleted_may_come_back(bench):
    for text in (BAD, GOOD, BAD):
        bench.put("a.md", text)
    assert places(bench) == []


def test_only_the_new_lines_of_a_rejected_proposal_count(bench):
    bench.put("a.md", GOOD)
    reject(bench, GOOD + BAD)
    bench.put("b.md", AGAIN + GOOD)
    assert places(bench) == [("b.md", 3)]


@pytest.mark.parametrize("remove", [undo, lambda bench: reject(bench, BAD)])
def test_forgetting_erases_what_is_kept_about_a_line(bench, remove):
    remove(bench)
    bench.put("other.md", "")
    check_all()
    kept = [MemoryKey.objects.filter(kind=KeyKind.UNDONE), RejectedKey.objects.all()]
    assert any(rows.exists() for rows in kept)
    forget(bench, phrase="no approval")
    assert not any(rows.exists() for rows in kept)
    bench.put("b.md", AGAIN)
    assert places(bench) == []
