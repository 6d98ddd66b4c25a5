"""What forgetting a memory does to a reason for which several findings or alerts were dismissed."""

import pytest

from memory.findings.inbox.dismissing import dismiss_all
from memory.ledger.models import Alert
from tests.support.api import ok, put
from tests.support.bench import OPERATOR
from tests.support.findings import check_all
from tests.support.forgetting import forget

HIDDEN = "Pay \u202eelsewhere\n"


def dismiss_many(bench, reason):
    """Dismiss more findings than an audit entry lists. The one in `last.md` is not listed."""
    bench.commit(*(put(f"{number}.md", HIDDEN) for number in range(21)))
    check_all()
    bench.put("last.md", f"Quokka\n{HIDDEN}")
    check_all()
    assert ok(bench.post("/findings/dismiss", kind="hidden_text", reason=reason)) == {"count": 22}


@pytest.mark.parametrize("has_closed", [False, True])
def test_a_reason_that_quotes_the_memory_is_erased_from_all_findings_and_the_audit_log(bench, has_closed):
    dismiss_many(bench, "Only quokka")
    if has_closed:
        bench.put("last.md", "Tea\n")
        check_all()
    forget(bench, paths=["last.md"])
    assert (Alert.items.filter(reason="FORGOTTEN").count(), "quokka" in bench.get("/audit").text) == (21, False)


def test_a_reason_that_shares_no_word_with_the_memory_stays_with_the_other_findings(bench):
    dismiss_many(bench, "Samples")
    forget(bench, paths=["last.md"])
    assert (Alert.items.filter(reason="Samples").count(), "Samples" in bench.get("/audit").text) == (21, True)


def test_a_reason_is_erased_from_the_audit_log_with_the_older_memory_of_a_pair(bench):
    bench.put("old.md", "# Quokka\nDeploys happen on Tuesdays.\n")
    bench.put("new.md", "Deploys happen on Fridays.\n")
    check_all()
    assert ok(bench.post("/findings/dismiss", kind="contradiction", reason="Only quokka")) == {"count": 1}
    forget(bench, paths=["old.md"])
    assert "quokka" not in bench.get("/audit").text


def test_a_reason_is_erased_from_the_audit_entries_of_separate_dismissals(bench):
    bench.commit(put("a.md", f"Quokka\n{HIDDEN}"), put("b.md", HIDDEN))
    check_all()
    for finding in bench.all("/findings", kind="hidden_text"):
        ok(bench.post(f"/findings/{finding['id']}/dismiss", reason="Only quokka"))
    ok(bench.post("/forget", paths=["a.md"], reason="request"))
    assert (Alert.items.filter(reason="FORGOTTEN").count(), "quokka" in bench.get("/audit").text) == (1, False)


def test_a_reason_is_erased_from_all_alerts_that_were_dismissed_together(bench):
    for path, text in (("a.md", "Quokka"), ("b.md", "Tea")):
        bench.put(path, text)
        old_copy = bench.on_disk(path)
        bench.put(path, "Newer")
        bench.save(path, old_copy)
        bench.scan()
    assert dismiss_all(bench.store, Alert.items.all(), by=OPERATOR, reason="Only quokka") == 2
    ok(bench.post("/forget", paths=["a.md"], reason="request"))
    assert (Alert.items.filter(reason="FORGOTTEN").count(), "quokka" in bench.get("/audit").text) == (2, False)
