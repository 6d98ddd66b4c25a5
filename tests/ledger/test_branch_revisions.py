"""The queryset of a branch's revisions shows the branch's own version ranges, and not those of main."""

import re
from pathlib import Path

import pytest
from django.db.models import Q

from memory.ledger.branch_sql import rows_on
from memory.ledger.models import OPEN, Branch, Revision
from memory.ledger.refs import revisions_of
from tests.support.api import delete, put, rename

ROOT = Path(__file__).parents[2]


@pytest.fixture
def ref(bench):
    """A branch on which it and main each replace inherited memories, and which takes the path of a deleted one."""
    bench.commit(*(put(f"{name}.md", name) for name in ("kept", "on-main", "on-branch", "old", "deleted", "moved")))
    bench.commit(put("old.md", "replaced before the fork"), delete("deleted.md"))
    branch = bench.branch("b")
    bench.put("on-main.md", "changed")
    branch.commit(put("on-branch.md", "changed"), rename("moved.md", "deleted.md"))
    return bench.store.ref(Branch.objects.get(name="b"))


def test_instances_have_the_values_that_raw_sql_sees(ref):
    rows = rows_on(ref, "SELECT id, line_id, valid_until, path_until FROM ledger_revision", [])
    assert {(r.id, r.branch_id, r.valid_until, r.path_until) for r in revisions_of(ref)} == set(rows)


def test_queries_use_the_values_that_instances_have(ref):
    revisions = revisions_of(ref)
    ends = {revision.id: revision.path_until for revision in revisions}
    current = {key for key, end in ends.items() if end == OPEN}
    assert {r.path for r in revisions if r.id in current} == {
        "kept.md",
        "on-main.md",
        "on-branch.md",
        "old.md",
        "deleted.md",
    }
    assert set(revisions.filter(path_until=OPEN).in_bulk()) == current
    assert set(revisions.filter(~Q(path_until__lt=OPEN) | Q(id=0)).in_bulk()) == current
    assert set(revisions.exclude(path_until__lt=OPEN).in_bulk()) == current
    assert set(Revision.objects.filter(id__in=revisions.filter(path_until=OPEN)).in_bulk()) == current
    assert dict(revisions.values_list("id", "path_until")) == ends
    assert [r.path_until for r in revisions.order_by("-path_until")] == sorted(ends.values(), reverse=True)


def test_only_code_about_the_stored_rows_names_a_range_in_an_expression():
    """In an expression the name means the stored column. Add a module here only if it does not apply it to a ref."""
    expression = re.compile(r'\b(F|OuterRef|Max|Min|values)\([^()]*"(valid|path)_until"')
    modules = {
        path.relative_to(ROOT).as_posix()
        for path in (ROOT / "memory").rglob("*.py")
        if expression.search(path.read_text())
    }
    assert modules <= {
        "memory/forgetting/version_records.py",
        "memory/ledger/migrations/0001_initial.py",
        "memory/ledger/models/revisions.py",
        "memory/ledger/retention.py",
        "memory/releases/retention.py",
        "memory/search/index/vector_rows.py",
    }
