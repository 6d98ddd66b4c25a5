"""Lines that repeat or contradict each other, and the findings about them."""

from memory.findings.checks.pairs import Pairs
from tests.support.findings import open_findings

TUESDAY, FRIDAY = "Deploys happen on Tuesdays.\n", "Deploys happen on Fridays.\n"
OTHER = "The printer is beside the kitchen.\n"


def pairs(bench):
    return open_findings(bench, *Pairs.kinds)
