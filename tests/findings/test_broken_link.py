"""Findings about links that lead nowhere."""

from memory.findings import changes
from memory.ledger.models import Alert
from tests.support.api import delete, put, rename
from tests.support.findings import check_all, open_findings
from tests.support.forgetting import forget
from tests.support.sessions import Laptop

LINKS = "---\nrelated: b.md\n---\n[B](b.md)\n[[B]]\n- b.md: about B\n"


def lines(bench):
    return [line for *_, line in open_findings(bench, "broken_link")]


def test_a_finding_follows_the_target(bench):
    bench.put("x/MEMORY.md", LINKS)
    assert lines(bench) == [2, 4, 5, 6]
    bench.put("x/b.md", "B")
    assert lines(bench) == []
    bench.commit(rename("x/b.md", "y/b.md"))
    assert lines(bench) == [2, 4, 6]
    bench.commit(rename("x/MEMORY.md", "y/MEMORY.md"))
    assert lines(bench) == []
    bench.commit(delete("y/b.md"))
    assert lines(bench) == [2, 4, 5, 6]


def test_forgetting_the_target_breaks_the_link(bench):
    bench.commit(put("a.md", "[B](b.md)"), put("b.md", "B"))
    check_all()
    forget(bench, paths=["b.md"])
    assert lines(bench) == [1]


def test_what_cannot_be_a_memory_or_is_outside_the_synced_folder_is_not_reported(bench):
    bench.put("x/a.md", "[a](run.py) [b](.git/b.md) [c](../../c.md) [d](node_modules/d.md) [[e.png]]\n[f](../f.md)\n")
    assert lines(bench) == [2]
    Laptop(bench.as_role("agent", prefix="x/"))
    assert lines(bench) == []


def test_a_target_that_a_later_step_examines_raises_nothing(bench):
    bench.commit(*(put(f"{n:04}.md", "[[last]]") for n in range(changes.REVISIONS_AT_ONCE + 1)), put("z/last.md", ""))
    check_all()
    assert not Alert.findings.filter(kind="broken_link").exists()


def test_a_restricted_reader_cannot_probe_for_files_elsewhere(bench):
    bench.put("x/a.md", "[own](b.md)\n[other](../y/b.md)\n[[anywhere]]\n")
    assert lines(bench) == [1, 2, 3]
    assert [item["line"] for item in bench.as_role("viewer", prefix="x/").all("/findings", kind="broken_link")] == [1]


def test_a_link_to_a_heading_breaks_when_the_heading_goes(bench):
    bench.commit(put("a.md", "[B](b.md#first-steps)"), put("b.md", "## First steps\n"))
    assert lines(bench) == []
    bench.put("b.md", "## Setup\n")
    assert lines(bench) == [1]
