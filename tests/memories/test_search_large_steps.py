from memory.search.index import postings
from tests.support.api import put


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
