"""Quotation marks in a query ask for an exact phrase."""

import pytest

from memory.search.embedding.embedder import embedder
from memory.search.query import phrase_filter
from tests.support.api import ok, put
from tests.support.bench import embed_all


@pytest.mark.parametrize("mode", ["words", "hybrid", "vector"])
def test_only_memories_with_the_phrase_are_hits(bench, endpoint, mode):
    first = bench.commit(
        put("a.md", "She wants a **Window\nseat** on long flights"),
        put("b.md", "A seat by the window, a window, a seat"),
        put("c.md", "Window seats"),
    )
    embedder.load()
    embed_all(bench)
    assert bench.found('"window seat"', mode=mode) == bench.found("“window seat” flights", mode=mode) == ["a.md"]
    assert len(bench.found('"window seat', mode=mode)) == 3
    assert bench.found('"window seat" "by the window"', mode=mode) == []
    bench.commit(put("a.md", "A seat, and a window"), put("b.md", "A window seat"))
    embed_all(bench)
    assert [bench.found('"window seat"', version, mode=mode) for version in (first, None)] == [["a.md"], ["b.md"]]


def test_a_phrase_is_found_across_passages_in_fields_and_in_a_task(bench):
    lines = [f"word{number} {'filler ' * 30}end{number}" for number in range(6)]
    bench.commit(
        put("long.md", "\n".join(lines)),
        put("fields.md", 'A note\n\n<!-- MEMORY_FIELDS\n{"dish": "\\u5bff\\u53f8\\u5377"}\n-->'),
        put("other.md", "司卷，寿司"),
        put("stop.md", "To be, or not to be"),
    )
    assert [bench.found(f'"end{number} word{number + 1}"') for number in range(5)] == [["long.md"]] * 5
    assert (bench.found("「寿司卷」"), bench.found('"not to be"')) == (["fields.md"], ["stop.md"])
    task = bench.start(writes="private")
    ok(bench.post("/batches", changes=[put("x.md", "green tea"), put("y.md", "tea, green")], task=task))
    assert bench.found('"green tea"', task=task) == ["x.md"]
    assert "Quotation marks" in ok(bench.get("/search", q='"green tea"', mode="words"))["notes"][0]


def test_pages_of_phrase_hits_and_the_limit_on_texts_that_are_read(bench, monkeypatch):
    right = [f"right/{number:02}.md" for number in range(25)]
    bench.commit(*(put(f"wrong/{number}.md", "tea green") for number in range(30)))
    bench.commit(*(put(path, "some green tea today") for path in right))
    assert [hit["path"] for hit in bench.all("/search", q='"green tea"', mode="words", limit=7)] == right
    monkeypatch.setattr(phrase_filter, "MOST_SKIPPED", 10)
    answer = ok(bench.get("/search", q='"green tea"', mode="words"))
    assert (answer["items"], answer["approximate"], "not all were read" in answer["notes"][0]) == ([], True, True)
    assert bench.found('"green tea"', mode="words", prefix="right/") == right[:10]


def test_a_question_for_context_may_quote_words_that_no_record_has_in_that_order(bench):
    bench.put("a.md", "Deploys go to the blue servers")
    task, question = bench.start(), 'What is a "blue deploy"?'
    assert [item["path"] for item in ok(bench.get("/context", q=question, task=task))["items"]] == ["a.md"]
    [step] = bench.all(f"/tasks/{task}/steps")
    again = ok(bench.get(f"/tasks/{task}/steps/{step['id']}/rerun"))
    assert [len(again[side]["items"]) for side in ("then", "now")] == [1, 1]
