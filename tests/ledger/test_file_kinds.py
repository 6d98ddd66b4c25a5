"""Only Markdown gets a history block."""

from importlib import import_module

import pytest
from django.apps import apps

from memory.ledger.models import Mode
from memory.operations.base import preview
from memory.stores.modes import SwitchMode
from memory.text.format import history_block
from tests.support.api import delete, put, rename
from tests.support.bench import OPERATOR
from tests.support.files import tree

PATTERNS = ["*.md", "*.json", "*.jsonl", "*.yaml"]


@pytest.fixture
def bench(make_bench):
    return make_bench({"old.json": "{}"}, patterns=PATTERNS)


def write_with_blocks(bench, monkeypatch):
    """Write JSON files as the release that gave every file a block did."""
    with monkeypatch.context() as patch:
        patch.setattr(history_block, "_MARKDOWN_SUFFIXES", ("",))
        versions = [bench.put("a.json", "[1]"), bench.commit(put("a.json", "[2]"), put("gone.json", "[3]"))]
        bench.commit(delete("gone.json"))
    assert bench.parsed("gone.json").block.deleted
    return versions


def test_other_files_hold_their_text_alone(bench):
    first = bench.commit(put("a.json", "[1]"), put("a.MD", "note"))
    bench.save("log.jsonl", "{}\n")
    bench.scan()
    bench.append("log.jsonl", "[]\n")
    bench.scan()
    bench.put("a.json", "[2]")
    assert (bench.on_disk("a.json"), bench.on_disk("log.jsonl")) == (b"[2]", b"{}\n[]\n")
    assert bench.parsed("a.MD").block.versions == [first]
    assert bench.read("a.json", first) == "[1]"
    assert (bench.problems(), bench.findings()) == ({}, [])


def test_a_yaml_file_is_not_taken_for_unclosed_front_matter(bench):
    bench.commit(put("a.yaml", "---\na: 1\n"), put("a.md", "---\na: 1\n"))
    assert list(bench.problems()) == ["a.md"]


def test_a_file_that_never_gets_a_block_is_not_legacy(bench):
    assert bench.read("old.json", bench.head()) == "{}"


def test_a_delete_removes_the_file_and_a_restore_brings_it_back(bench):
    version = bench.put("a.json", "[1]")
    bench.commit(delete("a.json"))
    assert not (bench.root / "a.json").exists()
    bench.restore(version)
    assert bench.on_disk("a.json") == b"[1]"


def test_a_rename_takes_the_block_away_or_brings_it(bench):
    first = bench.put("a.md", "[1]")
    bench.commit(rename("a.md", "a.json"))
    assert bench.on_disk("a.json") == b"[1]"
    bench.commit(rename("a.json", "b.md"))
    assert bench.parsed("b.md").block.versions[-1] == first


def test_a_switch_to_inline_counts_only_markdown(make_bench):
    bench = make_bench({"a.md": "a", "a.json": "{}"}, patterns=PATTERNS, mode=Mode.OBSERVE)
    assert preview(SwitchMode(bench.store, Mode.INLINE), by=OPERATOR).rewrites == 1


def test_an_upgrade_removes_existing_blocks_without_a_new_version(bench, monkeypatch):
    write_with_blocks(bench, monkeypatch)
    head = bench.head()
    import_module("memory.ledger.migrations.0007_encodings_and_block_limit").queue_updates(apps, None)
    assert bench.scan() == head
    assert tree(bench.root) == {"old.json": b"{}", "a.json": b"[2]"}
    assert bench.findings() == []


def test_a_first_scan_imports_such_blocks_and_then_removes_them(bench, make_bench, monkeypatch):
    first, second = write_with_blocks(bench, monkeypatch)
    copy = make_bench(tree(bench.root), patterns=PATTERNS)
    head = copy.head()
    assert copy.scan() == head
    assert tree(copy.root) == {"old.json": b"{}", "a.json": b"[2]"}
    assert (copy.read("a.json", first), copy.read("gone.json", second)) == ("[1]", "[3]")
