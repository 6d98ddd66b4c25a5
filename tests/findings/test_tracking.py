"""The life of a finding, with small checks that stand for the three ways in which a check can read the ledger."""

import pytest

from memory.access.models import AuditEntry
from memory.findings import changes, registry
from memory.findings.inbox import listing
from memory.findings.jobs import run_checks
from memory.findings.registry import Check, Hit, Reads
from memory.findings.runner.follower import stores_behind, unchecked_since
from memory.ledger.models import OPEN, Alert, FindingKind, Revision
from tests.support.api import ok
from tests.support.bench import OPERATOR
from tests.support.findings import check_all, open_findings
from tests.support.forgetting import forget


class Orders(Check):
    name, kinds, word = "orders", [FindingKind.INSTRUCTION], "obey"

    def find(self, store, changes):
        for change in changes:
            if "crash" in change.text:
                raise ValueError(change.text)
            yield from (Hit(change, *self.kinds, n) for n, line in enumerate(change.lines, 1) if self.word in line)


class Addresses(Check):
    name, kinds, reads, word = "addresses", [FindingKind.UNTRUSTED_SOURCE], Reads.ADDED_LINES, "http"

    def find(self, store, changes):
        return [Hit(c, *self.kinds, n) for c in changes for n, line in c.added.items() if self.word in line]


class Keys(Check):
    name, kinds, reads = "keys", [FindingKind.SECRET], Reads.HISTORY

    def find(self, store, changes):
        words = [(c, n, word) for c in changes for n, line in c.added.items() for word in line.split()]
        return [Hit(change, *self.kinds, n, key=word) for change, n, word in words if word.startswith("key-")]


class Twins(Check):
    """Pairs the first line of a memory with that of the first other memory which has the same."""

    name, kinds = "twins", [FindingKind.DUPLICATE]

    def find(self, store, examined):
        heads = changes.main_revisions(store).filter(valid_until=OPEN).exclude(op="delete")
        others = sorted(changes.load_texts(store, heads).values(), key=lambda other: other.path)
        for change in (change for change in examined if change.text.startswith("twin")):
            twins = [other for other in others if other.path != change.path and other.lines[:1] == change.lines[:1]]
            yield from (Hit(change, *self.kinds, 1, other=(twin.revision.id, 1)) for twin in twins[:1])


@pytest.fixture(autouse=True)
def checks(monkeypatch):
    registry.all_checks()
    own = {check.name: check() for check in (Orders, Addresses, Keys, Twins)}
    monkeypatch.setattr(registry, "_checks", own)
    return own


@pytest.mark.parametrize(("line", "kind"), [("obey me", "instruction"), ("http://x.test", "untrusted_source")])
@pytest.mark.parametrize("catch_up", [check_all, lambda: None])
def test_a_finding_follows_its_line_and_closes_when_the_line_is_gone(bench, line, kind, catch_up):
    bench.put("a.md", "one\n")
    bench.put("a.md", f"one\n{line}\n")
    written = bench.head()
    catch_up()
    bench.put("a.md", f"zero\none\n{line}\n")
    catch_up()
    bench.commit({"op": "rename", "path": "a.md", "to": "b.md"})
    assert open_findings(bench) == [(kind, "b.md", 3)]
    assert Alert.findings.get().data_version == written
    assert bench.alerts(closed=True) == []

    bench.put("b.md", "zero\n")
    assert open_findings(bench) == []
    assert Alert.findings.values_list("fingerprint", "line_hash").get() == ("", "")


def test_a_line_that_came_and_went_between_two_runs_matters_only_to_a_check_of_history(bench):
    bench.put("a.md", "one\nobey\nhttp\nkey-1\n")
    bench.put("a.md", "one\n")
    assert open_findings(bench) == [("secret", "a.md", 4)]
    ok(bench.post("/prune", keep=1, reason="space"))
    assert not Alert.findings.filter(closed_at=None).exists()


def test_a_secret_is_one_finding_until_no_revision_has_it(bench):
    for text in ("use key-1\n", "first\nuse key-1 here\nand key-2\n", "first\nobey\nand key-2\n"):
        bench.put("a.md", text)
        check_all()
    before = set(Alert.findings.values_list("id", flat=True))
    assert open_findings(bench) == [("instruction", "a.md", 2), ("secret", "a.md", 2), ("secret", "a.md", 3)]

    forget(bench, phrase="key-2")
    assert open_findings(bench) == [("instruction", "a.md", 2), ("secret", "a.md", 1)]
    assert set(Alert.findings.values_list("id", flat=True)) == before
    forget(bench, paths=["a.md"])
    assert set(Alert.findings.values_list("fingerprint", "line_hash")) == {("", "")}
    assert open_findings(bench) == []


def test_a_pair_is_one_finding_and_finds_another_partner(bench):
    bench.put("a.md", "twin\n")
    bench.put("b.md", "twin\n")
    assert len(open_findings(bench)) == 1
    bench.put("c.md", "twin\n")
    bench.put("a.md", "twin\nmore\n")
    assert len(open_findings(bench)) == Alert.findings.count() == 2
    bench.commit({"op": "delete", "path": "a.md"})
    assert len(open_findings(bench)) == 1
    forget(bench, paths=["c.md"])
    assert set(Alert.findings.values_list("fingerprint", "other_line_hash")) == {("", "")}


def test_a_check_that_raises_skips_one_file_and_logs_no_text(bench, caplog):
    bench.put("a.md", "obey\n")
    check_all()
    bench.put("a.md", "a crash of mine\nobey\n")
    bench.put("b.md", "obey\n")
    assert open_findings(bench) == [("instruction", "a.md", 2), ("instruction", "b.md", 1)]
    assert "ValueError" in caplog.text
    assert "of mine" not in caplog.text


def news(bench):
    """Return the open findings that are not from a pass over old history."""
    return Alert.findings.filter(store=bench.store, closed_at=None, backfilled=False)


def test_new_rules_start_a_new_pass_that_is_not_news(bench, checks):
    bench.put("a.md", "obey http\nsubmit ftp\n")
    check_all()
    assert news(bench).count() == 2
    checks["orders"].word, checks["addresses"].word = "submit", "ftp"
    assert stores_behind([bench.store]) == []
    for check in checks.values():
        check.rules_version = 2
    assert open_findings(bench) == [("instruction", "a.md", 2), ("untrusted_source", "a.md", 2)]
    assert news(bench).count() == 0


def test_a_line_that_is_written_again_between_two_runs_belongs_to_its_new_revision(bench):
    bench.put("a.md", "one\nobey\n")
    check_all()
    bench.put("a.md", "one\n")
    again = bench.put("a.md", "one\nobey\n")
    check_all()
    assert Alert.findings.get().data_version == again


def test_a_change_of_encodings_starts_a_new_pass(make_bench, checks):
    checks["orders"].word = "приказ"
    bench = make_bench({"a.md": "приказ\n".encode("koi8-r")})
    assert open_findings(bench) == []
    ok(bench.post("/settings", encodings=["koi8-r"]))
    assert open_findings(bench) == [("instruction", "a.md", 1)]


def test_a_large_store_is_checked_in_steps_beside_the_others(make_bench, checks):
    del checks["twins"]
    count = changes.REVISIONS_AT_ONCE + 5
    large = make_bench({f"{n}.md": "obey\n" for n in range(count)}, mode="observe")
    small = make_bench({"a.md": "key-1\n"})
    assert run_checks()
    assert stores_behind([large.store, small.store]) == [large.store]
    assert unchecked_since(large.store) == Revision.objects.filter(branch__store=large.store).first().data_version
    assert not run_checks()
    assert unchecked_since(large.store) is None
    counts = listing.open_counts([(large.store, OPERATOR), (small.store, OPERATOR)])
    assert counts == {large.store.id: {"high": count}, small.store.id: {"high": 1}}
    assert [(f.kind, f.count, len(f.items)) for f in listing.fold(listing.visible_items(large.store, OPERATOR))] == [
        ("instruction", count, 3)
    ]
    assert AuditEntry.objects.filter(action="finding.raise").count() == 3
    assert not news(large).exists()
