"""Runs the checks in the test's own process, and reads their findings."""

from memory.findings.jobs import run_checks
from memory.ledger.models import Alert
from tests.support.suspicious import generated


def random_token():
    return f"ghp_{generated(36, seed=0)}"


def check_all():
    """Run the checks until they have caught up with every store."""
    while run_checks():
        pass


def open_findings(bench, *kinds):
    """Catch up, and return (kind, path, line) for each open finding of these kinds, or of all kinds, sorted."""
    check_all()
    findings = Alert.findings.filter(store=bench.store, closed_at=None)
    return sorted((findings.filter(kind__in=kinds) if kinds else findings).values_list("kind", "seen_in__path", "line"))
