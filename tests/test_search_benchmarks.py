"""The scoring and the checks of the benchmarks of search quality."""

from contextlib import closing
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import question_sets
from benchmarks.cached_model import CachedModel
from benchmarks.question_sets import Question, by_group, engineering_questions
from benchmarks.questions import all_odd_and_even, misses_cell, share_cell
from benchmarks.search_peers import check_out_each_version, patterns_of, rank_by_bm25
from benchmarks.search_stores import keys_with_other_text, top_five
from tests.support.files import tree


def question(number, batch=0):
    return Question(number, "Why?", "current", batch, frozenset({"right.md", "also.md"}))


def test_the_questions_are_those_that_were_fixed_before_tuning():
    content = Path(question_sets.__file__).with_name("engineering-notes.questions.jsonl").read_bytes()
    assert sha256(content).hexdigest()[:16] == "07b3fbe7c27e3fd4"
    groups = by_group(engineering_questions())
    assert [len(part) for group in groups.values() for part in all_odd_and_even(group)] == [200, 100, 100, 100, 50, 50]


def test_a_new_miss_counts_against_the_reranker():
    questions = [question(number) for number in range(1, 6)]
    first, fifth, sixth = ["also.md"], [*"abcd", "right.md"], [*"abcde", "right.md"]
    hybrid = dict(zip(questions, [fifth, sixth, sixth, sixth, []], strict=True))
    reranked = dict(zip(questions, [sixth, first, fifth, sixth, []], strict=True))
    assert share_cell(questions, reranked) == "20.0%, 40.0%"
    assert misses_cell(questions, hybrid, reranked) == "25.0% (4 misses, 2 mended, 1 new)"
    assert [[q.number for q in part] for part in all_odd_and_even(questions)[1:]] == [[1, 3, 5], [2, 4]]


@pytest.mark.parametrize(
    ("key", "later"),
    [("text", "# Seats\n"), ("passage", "An **aisle** seat"), ("snippet", "An aisle seat"), ("headings", ["Meals"])],
)
def test_later_text_is_noticed_in_each_key_of_a_hit(key, later):
    text = "# `Seats`\n\nA **window** seat\n"
    hit = {"text": text, "passage": "A **window** seat", "snippet": "A window seat", "headings": ["Seats"]}
    assert keys_with_other_text(hit, text) == []
    assert key in keys_with_other_text(hit | {key: later}, text)


def test_a_search_is_checked_against_its_version_and_its_mode(bench):
    texts = {"seat.md": "# Seats\n\nA **window** seat\n"}
    version = bench.put("seat.md", texts["seat.md"])
    bench.put("seat.md", "# Seats\n\nAn aisle seat\n")
    assert top_five(bench, "seat", texts, version, mode="words") == ["seat.md"]
    with pytest.raises(AssertionError, match="aisle"):
        top_five(bench, "seat", texts, mode="words")
    with pytest.raises(AssertionError, match="words only"):
        top_five(bench, "seat", texts, version, mode="hybrid")


def test_the_peers_get_the_files_of_each_version(tmp_path):
    states = [{"a.md": "1", "b.md": "1", "c.md": "1"}, {}, {"a.md": "1", "b.md": "2"}]
    seen = [
        (tree(tmp_path), changed, [q.number for q in asked])
        for _, changed, asked in check_out_each_version(tmp_path, states, [question(1, 2), question(2), question(3, 2)])
    ]
    assert seen == [
        ({"a.md": b"1", "b.md": b"1", "c.md": b"1"}, ["a.md", "b.md", "c.md"], [2]),
        ({"a.md": b"1", "b.md": b"2"}, ["b.md", "c.md"], [1, 3]),
    ]


def test_ripgrep_looks_for_stems_and_prefers_rare_words_and_short_files():
    assert patterns_of("A temporary drafts 科幻片?") == [r"\bdraft", r"\btemporar", "幻片", "科幻"]
    texts = {"long.md": "x" * 20, "rare.md": "x" * 20, "short.md": "x" * 10, "other.md": "x"}
    matches = [{"long.md": 1, "short.md": 1}, {"rare.md": 1, "elsewhere.md": 9}]
    assert rank_by_bm25(matches, texts) == ["rare.md", "short.md", "long.md"]


def test_vectors_are_reused_only_by_the_same_implementation(tmp_path):
    def vector_from(value):
        encoded = []
        encoder = SimpleNamespace(encode=lambda texts: encoded.extend(texts) or [np.full(1, value, np.float32)])
        with closing(CachedModel(encoder, tmp_path)) as model:
            return model(["seat"])[0][0], "seat" in encoded

    assert [vector_from(value) for value in (1, 1, 2)] == [(1, True), (1, False), (2, True)]
