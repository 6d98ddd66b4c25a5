"""An index of an earlier tokenizer serves while the current one is built, and exact searches keep their promise."""

from dataclasses import replace

import pytest

from memory.core.limits import LIMITS
from memory.search.embedding.embedder import embedder
from memory.search.index import indexer
from memory.search.index.upgrade import is_upgrading, upgrade, upgrade_some
from memory.search.models import Embedding, ExactAnswer, FormerTokenizer, IndexCursor, Passage, PostingBlock
from memory.search.query import exactness
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.bench import embed_all
from tests.support.pages import shown, url

FENCED = "Run this:\n\n```sh\n# install it\npip install zebra\n```"


@pytest.fixture
def old(bench, monkeypatch):
    """A store that is indexed as release 0.1.0 did it, and whose new index grows by two revisions a step."""
    monkeypatch.setattr(indexer, "_REVISIONS_AT_ONCE", 2)
    FormerTokenizer.objects.create(store=bench.store, tokenizer=1)
    bench.commit(
        put("marisol.md", "tea"), put("a.md", "Marisol has a zebra"), put("b.md", "---\nk: 1\n---\nzebra grass")
    )
    bench.commit(put("c.md", FENCED), put("d.md", "a secret zebra"))
    return bench


def test_the_old_index_serves_and_follows_writes_until_the_new_one_is_complete(old):
    branch = old.branch()
    branch.commit(put("a.md", "zebra zebra"), rename("b.md", "grass.md"))
    versions, backlogs = [old.commit(delete("d.md"))], []
    while is_upgrading(old.store):
        versions.append(old.put(f"{len(versions)}.md", "---\nk: 1\n---\nzebra"))
        answer = ok(old.get("/search", q="marisol", mode="words"))
        assert ([hit["path"] for hit in answer["items"]], "being rebuilt" in answer["notes"][0]) == (["a.md"], True)
        assert len(old.found("zebra", field="k=1")) == len(versions)
        assert "grass.md" in branch.found("zebra")
        backlogs.append(old.status()["reindexing"])
        upgrade_some(old.store)
    assert (backlogs[:3], old.status()["reindexing"]) == ([7, 6, 5], 0)
    assert (old.found("marisol"), ok(old.get("/search", q="marisol", mode="words"))["notes"]) == (
        ["marisol.md", "a.md"],
        [],
    )

    def answers():
        asked = [{"data_version": version} for version in versions] + [{"branch": "try"}, {"field": "k=1"}]
        return [old.all("/search", q="zebra grass", mode="words", **query) for query in asked]

    upgraded = answers()
    indexer.rebuild(old.store)
    assert answers() == upgraded


def test_the_overview_shows_the_upgrade(old, owner):
    assert "Index upgrade 0 / 5 revisions" in shown(owner.get(url(old, "")))
    upgrade(old.store)
    assert "Index upgrade" not in shown(owner.get(url(old, "")))


def test_an_exact_keyword_search_of_an_earlier_version_ranks_as_it_did(old):
    def exactly(client, version):
        return client.all("/search", q='marisol "grass zebra"', mode="words", exact=True, data_version=version)

    branch = old.branch()
    on_branch = branch.put("a.md", "grass")
    version = old.put("e.md", "Marisol's grass")
    before = exactly(old, version), exactly(branch, on_branch)
    upgrade(old.store)
    later = old.put("f.md", "Marisol's grass zebra")
    assert (exactly(old, version), exactly(branch, on_branch)) == before
    assert "earlier rules" in ok(old.get("/search", q="x", mode="words", exact=True, data_version=version))["notes"][0]
    assert old.found("marisol", later, mode="words", exact=True)[0] == "marisol.md"

    old.put("g.md", "Bartholomew")
    ok(old.post("/forget", phrase="Bartholomew", reason="a request"))
    assert not IndexCursor.objects.filter(tokenizer=1).exists()
    assert (exactly(branch, on_branch), exactly(old, version)) == before[::-1]


@pytest.mark.parametrize("steps", [0, 3, 100])
def test_forgetting_reaches_both_indexes(old, steps):
    old.commit(*(put(f"{number}.md", "zebra") for number in range(4)))
    for _ in range(steps):
        upgrade_some(old.store)
    ok(old.post("/forget", phrase="secret", reason="a request"))
    assert not Passage.objects.filter(text__contains="secret").exists()
    assert not PostingBlock.objects.filter(term="secret").exists()
    upgrade(old.store)
    assert (old.found("secret"), len(old.found("zebra"))) == ([], 8)


def test_only_passages_that_changed_are_embedded_again(old, endpoint):
    old.put("d.md", "a tame zebra")
    embedder.load()
    embed_all(old)
    endpoint.requests.clear()
    while is_upgrading(old.store):
        answer = ok(old.get("/search", q="query"))
        assert (answer["mode"], answer["behind"], old.status()["unembedded"]) == ("hybrid", False, 0)
        upgrade_some(old.store)
    embed_all(old)
    assert [text for text in endpoint.texts if "zebra" in text] == [FENCED]
    old.put("a.md", "replaced")
    embed_all(old)
    kept = set(Embedding.objects.values_list("passage__text", flat=True))
    assert kept == {"tea", "replaced", "---\nk: 1\n---\nzebra grass", FENCED, "a tame zebra"}


def test_an_exact_hybrid_search_ranks_the_same_or_says_why_not(old, endpoint):
    def ask(query):
        return old.get("/search", q=query, exact=True, limit=1)

    embedder.load()
    embed_all(old)
    same = ok(ask("secret"))["items"][0]["path"]
    assert ok(ask("marisol"))["items"][0]["path"] == "a.md"
    upgrade(old.store)
    embed_all(old)
    assert ok(ask("secret"))["items"][0]["path"] == same
    assert (refusal(ask("marisol")), "tokenizer" in ask("marisol").text) == ((409, "inexact"), True)


def test_the_answers_are_capped_and_one_that_was_dropped_never_changes_silently(old, endpoint, monkeypatch):
    monkeypatch.setattr(exactness, "LIMITS", replace(LIMITS, exact_answers=2))
    embedder.load()
    embed_all(old)
    for query in ("marisol", "zebra", "tea", "grass", "marisol", "secret", "tea"):
        ok(old.get("/search", q=query, exact=True))
        assert ExactAnswer.objects.count() <= 2
    upgrade(old.store)
    embed_all(old)
    refused = old.get("/search", q="marisol", exact=True)
    assert (refusal(refused), "only the last 2" in refused.text) == ((409, "inexact"), True)
    old.put("e.md", "later")
    embed_all(old)
    assert old.found("marisol", exact=True)[0] == "marisol.md"
