"""The migration that corrects what earlier releases pruned and counted."""

from importlib import import_module

from django.db.migrations.loader import MigrationLoader

from memory.db.retention import erase_derived_data
from memory.ledger.models import Erasure, Revision
from memory.ledger.write.erase import erase
from tests.support.api import delete, ok, rename

migration = import_module("memory.ledger.migrations.0011_kept_texts_and_line_counts")
apps = MigrationLoader(None).project_state(("ledger", "0011_kept_texts_and_line_counts")).apps


def prune_as_released(bench, versions):
    ids = Revision.objects.filter(data_version__in=versions).values_list("id", flat=True)
    erase(bench.store.main, set(ids), Erasure.PRUNED)
    erase_derived_data(bench.store)


def counts(api):
    return [(item["lines_added"], item["lines_removed"]) for item in reversed(api.history("a.md"))]


def test_a_pruned_version_reads_again_if_its_text_is_kept(either_bench):
    bench, text = either_bench, "---\nkind: note\n---\nzebra"
    made = [bench.put("old.md", text), bench.commit(rename("old.md", "a.md")), bench.put("a.md", "horse")]
    bench.put("a.md", text)
    prune_as_released(bench, made)
    assert bench.found("zebra", made[0]) == []
    migration.restore_texts_that_are_kept(apps, None)
    assert [bench.texts(version) for version in made] == [{"old.md": text}, {"a.md": text}, {"a.md": "pruned"}]
    assert bench.found("zebra", made[0], field="kind=note") == ["old.md"]
    assert bench.found("zebra") == ["a.md"]
    assert bench.findings() == []


def test_a_text_that_was_forgotten_and_written_again_stays_out_of_the_past(bench):
    first = bench.put("a.md", "zebra")
    bench.put("a.md", "a zebra")
    prune_as_released(bench, [first])
    ok(bench.post("/forget", phrase="zebra", reason="why"))
    bench.put("a.md", "zebra")
    migration.restore_texts_that_are_kept(apps, None)
    assert bench.read("a.md", first) == "pruned"


def test_deletes_and_what_follows_them_are_counted_again(bench):
    bench.put("a.md", "1\n2\n")
    bench.commit(delete("a.md"))
    bench.append("a.md", "3\n")
    bench.scan()
    branch = bench.branch()
    branch.put("a.md", "1\n")
    branch.commit(delete("a.md"))
    bench.put("a.md", "1\n2\n3\n4\n")
    Revision.objects.update(lines_added=7, lines_removed=7)
    migration.recount_lines(apps, None)
    assert counts(bench) == [(7, 7), (0, 2), (7, 7), (4, 0)]
    assert counts(branch)[-2:] == [(1, 0), (0, 1)]
