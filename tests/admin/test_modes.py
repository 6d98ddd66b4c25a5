"""Switching modes, and removing a store."""

from pathlib import Path
from unittest.mock import ANY

import pytest

from memory.access.models import AuditEntry
from memory.core.errors import Conflict
from memory.ledger.models import Revision
from memory.ledger.stores import configure_store
from memory.ledger.worktree.scan import pending_paths
from memory.operations.base import execute
from memory.stores import modes
from memory.stores.removal import RemoveStore
from memory.text.format.file_history import read_file_at
from tests.support import base_format
from tests.support.api import delete, ok, put, rename
from tests.support.bench import OPERATOR
from tests.support.files import tree


def test_switching_either_way_changes_files_and_no_past_view(make_bench):
    bench = make_bench({"legacy.md": "legacy"})
    made = [bench.head(), bench.commit(put("a.md", "one"), put("gone.md", "x"))]
    made.append(bench.commit(put("a.md", "two"), delete("gone.md")))
    past, files = [bench.texts(version) for version in made], tree(bench.root)
    preview = ok(bench.post("/mode", mode="observe", dry_run=True))
    assert preview == {"mode": "observe", "rewrites": 1, "removals": 1, "upgrades": 1, "plan": ANY}
    assert tree(bench.root) == files
    ok(bench.post("/mode", mode="observe"))
    assert tree(bench.root) == {"a.md": b"two", "legacy.md": b"legacy"}
    head = bench.scan()
    assert (bench.read("legacy.md", head), bench.findings()) == ("legacy", [])
    ok(bench.post("/mode", mode="inline"))
    assert read_file_at(bench.parsed("a.md"), made[1]) == b"one"
    assert (bench.scan(), [bench.texts(version) for version in made], bench.findings()) == (head, past, [])
    assert [entry["action"] for entry in bench.all("/audit")].count("store.mode") == 2


def test_an_interrupted_switch_is_resumed(bench, monkeypatch):
    bench.commit(*(put(f"{name}.md", name) for name in "abc"))
    monkeypatch.setattr("memory.ledger.worktree.scan.PATHS_AT_ONCE", 1)
    with pytest.raises(ZeroDivisionError):
        execute(modes.SwitchMode(bench.store, "observe"), by=OPERATOR, progress=lambda done, total: 1 / 0)
    assert sorted(len(data) == 1 for data in tree(bench.root).values()) == [False, False, True]
    modes.finish_switch(bench.store)
    assert (tree(bench.root), bench.store.switching) == ({f"{name}.md": name.encode() for name in "abc"}, False)


def test_a_file_that_is_held_open_during_a_switch_follows_later(bench):
    bench.put("a.md", "a\n")
    with (bench.root / "a.md").open("ab", buffering=0) as held:
        ok(bench.post("/mode", mode="observe"))
        held.write(b"more\n")
        bench.scan()
    bench.scan()
    assert tree(bench.root) == {"a.md": b"a\nmore\n"}


@pytest.mark.parametrize("mode", ["inline", "observe"])
def test_removing_a_store_leaves_the_tree_that_plain_file_operations_would_have(make_bench, mode):
    original = {
        "untouched.md": b"\xef\xbb\xbfno final newline\r\nat all",
        "foreign.md": base_format.with_history("one", "two").encode(),
        "picture.png": b"\x89PNG",
        "edited.md": b"old\n",
        "deleted.md": b"x",
        "renamed.md": b"moves",
    }
    bench, other = make_bench(original, mode=mode), make_bench()
    other.put("a.md", "another store")
    (bench.root / "edited.md").chmod(0o600)
    bench.commit(delete("deleted.md"), rename("renamed.md", "sub/new.md"), put("drafts/a.md", "excluded later"))
    bench.found("moves")
    store = configure_store(bench.store, by=OPERATOR, excludes=["drafts"])
    bench.append("edited.md", "not recorded yet\n")
    confined = bench.as_role("viewer", store_id=store.id)
    execute(RemoveStore(store), by=OPERATOR)
    expected = {path: data for path, data in original.items() if path not in ("deleted.md", "renamed.md")}
    expected |= {"edited.md": b"old\nnot recorded yet\n", "sub/new.md": b"moves", "drafts/a.md": b"excluded later"}
    assert tree(bench.root) == expected
    assert (bench.root / "edited.md").stat().st_mode & 0o777 == 0o600
    assert (Path(store.lock_folder).exists(), Revision.objects.count(), other.findings()) == (False, 1, [])
    assert (bench.get("/status").status_code, confined.get("/status").status_code) == (404, 401)
    assert AuditEntry.objects.filter(chain=store.id).last().action == "store.remove"


def test_a_store_is_kept_while_a_file_cannot_be_cleaned(bench, monkeypatch):
    # Removal would wait this long for the file to be free.
    monkeypatch.setattr("memory.stores.removal._DRAIN_SECONDS", 0.5)
    bench.put("a.md", "a")
    (bench.root / "a.md").chmod(0o444)
    with pytest.raises(Conflict, match=r"a\.md.*read-only"):
        execute(RemoveStore(bench.store), by=OPERATOR)
    files = tree(bench.root)
    assert bench.read("a.md") == "a"
    execute(RemoveStore(bench.store, keep_files=True), by=OPERATOR)
    assert tree(bench.root) == files


def test_removal_keeps_what_was_written_to_a_deleted_file(bench):
    bench.put("a.md", "old\n")
    bench.commit(delete("a.md"))
    bench.append("a.md", "the only copy\n")
    execute(RemoveStore(bench.store), by=OPERATOR)
    assert tree(bench.root) == {"a.md": b"old\nthe only copy\n"}


def test_removing_a_store_that_was_only_observed_touches_nothing(bench, make_bench):
    bench.commit(put("a.md", "a"), put("b.md", "b"))
    bench.commit(delete("b.md"))
    observed = make_bench(tree(bench.root), mode="observe")
    execute(RemoveStore(observed.store), by=OPERATOR)
    assert tree(observed.root) == tree(bench.root)


def test_a_block_in_a_file_that_cannot_be_read_stops_the_removal(bench):
    bench.put("a.md", "a")
    bench.save("a.md", b"x" * 5_000_000 + bench.on_disk("a.md"))
    with pytest.raises(Conflict, match="limit"):
        execute(RemoveStore(bench.store), by=OPERATOR)
    assert bench.store.inline


def test_a_switch_neither_counts_nor_touches_excluded_files(bench):
    bench.commit(put("a.md", "a"), put("drafts/b.md", "b"))
    configure_store(bench.store, by=OPERATOR, excludes=["drafts"])
    assert ok(bench.post("/mode", mode="observe"))["rewrites"] == 1
    assert (bool(bench.parsed("drafts/b.md").block), pending_paths(bench.store)) == (True, set())
