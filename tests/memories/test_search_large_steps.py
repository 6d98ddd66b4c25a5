import pytest

from memory.search.index import indexer, postings
from memory.search.models import FieldKeys, Occurrence, PostingBlock, Totals
from tests.support.api import delete, put


def test_terms_that_are_sent_in_several_statements_are_all_found(bench, monkeypatch):
    monkeypatch.setattr(postings, "_TERMS_AT_ONCE", 2)
    monkeypatch.setattr(postings, "_WORDS_IN_MEMORY", 2)
    monkeypatch.setattr(postings, "_FEW_PASSAGES", 1)
    bench.put("a.md", "zebra apple mango")
    bench.put("b.md", "mango kiwi fig")
    found = {word: sorted(bench.found(word)) for word in ("zebra", "apple", "mango", "kiwi", "fig")}
    assert found == {"zebra": ["a.md"], "apple": ["a.md"], "mango": ["a.md", "b.md"], "kiwi": ["b.md"], "fig": ["b.md"]}


def test_a_step_that_fills_up_leaves_the_rest_to_the_next(bench, monkeypatch):
    monkeypatch.setattr(postings, "_TERMS_IN_MEMORY", 1)
    first = bench.commit(put("a.md", "zebra"), put("b.md", "zebra"))
    branch = bench.branch("try")
    branch.commit(put("a.md", "kiwi"), put("b.md", "kiwi"))
    assert (sorted(branch.found("kiwi")), branch.found("zebra")) == (["a.md", "b.md"], [])
    assert sorted(bench.found("zebra", first)) == ["a.md", "b.md"]


@pytest.fixture
def large_steps_of_two(monkeypatch):
    monkeypatch.setattr(indexer, "_REVISIONS_AT_ONCE", 2)
    monkeypatch.setattr(indexer, "_MANY_BYTES", 0)
    monkeypatch.setattr(postings, "_FEW_PASSAGES", 1)
    monkeypatch.setattr(indexer, "_SECONDS_AT_ONCE", 600)


def stored_index():
    return [
        sorted(Occurrence.objects.values_list("branch", "number", "memory", "passage", "valid_from", "valid_until")),
        sorted(Totals.objects.values_list("branch", "data_version", "passages", "terms")),
        sorted(FieldKeys.objects.values_list("revision", "keys")),
        sorted(PostingBlock.objects.values_list("branch", "term", "events")),
    ]


@pytest.mark.parametrize("terms_in_memory", [8, 1000])
def test_steps_that_overlap_build_the_same_index_as_one(bench, monkeypatch, request, terms_in_memory):
    bench.commit(*(put(f"{n}.md", f"---\nn: {n}\n---\nzebra zebra {n}\n\n# Shared\nkiwi") for n in range(7)))
    bench.commit(put("6.md", "mango"), delete("5.md"), put("0.md", "zebra"))
    bench.put("5.md", "kiwi")
    bench.branch("try").commit(*(put(f"{n}.md", f"fig {n}") for n in range(5)))
    indexer.rebuild(bench.store)
    expected = stored_index()
    request.getfixturevalue("large_steps_of_two")
    monkeypatch.setattr(postings, "_TERMS_IN_MEMORY", terms_in_memory)
    indexer.rebuild(bench.store)
    assert stored_index() == expected


@pytest.mark.usefixtures("large_steps_of_two")
def test_a_transaction_takes_large_steps_until_its_time_is_up_or_a_memory_comes_again(bench, monkeypatch):
    bench.commit(*(put(f"{n}.md", "zebra") for n in range(8)))
    bench.put("7.md", "kiwi")
    with monkeypatch.context() as patch:
        patch.setattr(indexer, "_SECONDS_AT_ONCE", 0)
        assert indexer.index_some(bench.store.main) == 2
    assert [indexer.index_some(bench.store.main) for _ in range(3)] == [6, 1, 0]
