import random

import pytest

from memory.core.errors import Pruned
from memory.db import sql
from memory.ledger.models import Revision
from memory.ledger.worktree.render import render
from memory.text.format.file_history import read_file_at
from memory.text.format.history_block import Block, HistoryEntry, Op, write_block
from tests.support.api import delete, ok, refusal
from tests.support.files import tree


def chinese(seed, lines):
    rng = random.Random(seed)
    return "".join("".join(chr(rng.randrange(0x4E00, 0x9FA5)) for _ in range(33)) + "\n" for _ in range(lines))


def rewrite(bench, times, lines):
    return {bench.put("a.md", text): text for text in (chinese(seed, lines) for seed in range(times))}


def test_a_block_is_at_most_one_megabyte_by_default(bench):
    texts = rewrite(bench, 6, 500)
    file = bench.parsed("a.md")
    assert 700_000 < len(file.block_source) <= 1_000_000
    assert file.block.truncated
    assert bench.past_texts("a.md") == list(texts.values())


def test_a_large_text_may_have_a_block_of_four_times_its_size(bench):
    kept = chinese(-1, 4000)
    for seed in range(7):
        bench.put("a.md", kept + chinese(seed + 2, 500))
    file = bench.parsed("a.md")
    assert 1_000_000 < len(file.block_source) <= 4 * len(file.text)


@pytest.fixture
def texts(bench):
    ok(bench.post("/settings", max_block_bytes=3000))
    return rewrite(bench, 9, 1)


def test_a_truncated_file_answers_for_the_versions_that_it_has(bench, texts):
    file = bench.parsed("a.md")
    assert 1 < len(file.block.versions) < len(texts)
    assert all(read_file_at(file, version).decode() == texts[version] for version in file.block.versions)
    with pytest.raises(Pruned):
        read_file_at(file, file.block.versions[-1] - 1)
    assert bench.findings() == []


def test_a_truncated_file_is_imported_as_far_as_it_reaches(bench, texts, make_bench):
    bench.commit(delete("a.md"))
    copy, oldest = make_bench(tree(bench.root)), bench.parsed("a.md").block.versions[-1]
    assert copy.read("a.md", oldest) == texts[oldest]
    assert copy.get("/memory", path="a.md", data_version=oldest - 1).json()["code"] == "pruned"
    assert (copy.problems(), copy.findings()) == ({}, [])


def test_a_lower_limit_shrinks_existing_blocks_without_a_new_version(bench, texts):
    ok(bench.post("/settings", max_block_bytes=1000))
    assert bench.scan() == max(texts)
    assert len(bench.parsed("a.md").block_source) <= 1000


def test_a_higher_limit_brings_old_versions_back_with_the_next_write(bench, texts):
    ok(bench.post("/settings", max_block_bytes=0))
    last = bench.put("a.md", "short")
    assert bench.parsed("a.md").block.versions == [last, *reversed(texts)]


def test_rendering_loads_no_diffs_past_the_limit(bench, texts, monkeypatch):
    store, head, loaded, rows_among = bench.store, Revision.objects.latest("id"), [], sql.rows_among

    def counting(statement, *arguments):
        rows = rows_among(statement, *arguments)
        loaded.extend(len(row[8] or b"") for row in rows if "carriedhistory" in statement)
        return rows

    monkeypatch.setattr(sql, "rows_among", counting)
    render(store, [head])
    assert 0 < sum(loaded) <= 3000


@pytest.mark.parametrize("limit", [-1, 999, 10**12])
def test_a_limit_out_of_range_is_refused(bench, limit):
    assert refusal(bench.post("/settings", max_block_bytes=limit)) == (422, "invalid_input")


def test_a_block_never_exceeds_its_limit():
    entries = [HistoryEntry(version, Op.UPDATE, "字-->" * version, "0" * 64) for version in range(30, 0, -1)]
    block = Block(30, False, entries)
    assert all(len(write_block(block, limit).encode()) <= limit for limit in range(400, 9000, 7))
