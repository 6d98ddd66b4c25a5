import pytest

from memory.findings.inbox.listing import detail_of
from memory.ledger.models import Alert
from tests.support.findings import open_findings
from tests.support.forgetting import forget
from tests.support.suspicious import KEY, LINES, private_key


@pytest.mark.parametrize("kind", LINES)
def test_a_finding_names_its_line_and_only_a_secret_outlasts_it(bench, kind):
    bench.put("a.md", f"# Notes\r\n\r\n{LINES[kind]}\r\n")
    assert open_findings(bench, *LINES) == [(kind, "a.md", 3)]
    assert detail_of(Alert.findings.get(kind=kind)).startswith("This line")
    bench.put("a.md", "# Notes\n")
    assert len(open_findings(bench, *LINES)) == (kind == "secret")


def test_a_secret_is_one_finding_until_it_is_forgotten(bench):
    bench.put("a.md", f"# Notes\nUse {KEY} here\n")
    open_findings(bench)
    finding = Alert.findings.get(kind="secret")
    assert f"Use {KEY} here"[finding.span_start : finding.span_end] == KEY
    bench.put("a.md", f"# Notes\nDeploy with {KEY}\n")
    assert len(open_findings(bench, "secret")) == 1
    forget(bench, phrase=KEY)
    assert open_findings(bench, "secret") == []


def test_a_replaced_private_key_is_another_finding(bench):
    bench.put("a.md", private_key(1))
    bench.put("a.md", private_key(2))
    assert len(open_findings(bench, "secret")) == 2
