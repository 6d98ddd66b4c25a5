"""An index of an earlier tokenizer serves while the current one is built, and exact searches keep their promise."""

from dataclasses import replace

import pytest

from memory.core.limits import LIMITS
from memory.search.embedding.embedder import embedder
from memory.search.index import indexer
from memory.search.index import upgrade as upgrading
from memory.search.index.queries import count_unindexed
from memory.search.index.upgrade import is_upgrading, upgrade, upgrade_some
from memory.search.models import Embedding, ExactAnswer, FormerTokenizer, IndexCursor, Passage, PostingBlock
from memory.search.query import exactness
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.bench import embed_all
from tests.support.forgetting import forget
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

    old.put("g.md", "Bartholomew")
    old.put("g.md", "Nobody")
    branch = old.branch()
    on_branch = branch.put("a.md", "grass")
    version = old.put("e.md", "Marisol's grass")
    before = exactly(old, version), exactly(branch, on_branch)
    upgrade(old.store)
    later = old.put("f.md", "Marisol's grass zebra")
    assert (exactly(old, version), exactly(branch, on_branch)) == before
    assert "earlier rules" in ok(old.get("/search", q="x", mode="words", exact=True, data_version=version))["notes"][0]
    assert old.found("marisol", later, mode="words", exact=True)[0] == "marisol.md"

    forget(old, phrase="Bartholomew")
    assert not IndexCursor.objects.filter(tokenizer=1).exists()
    assert (exactly(branch, on_branch), exactly(old, version)) == before[::-1]


def test_an_exact_keyword_search_scores_a_tasks_own_writes_as_it_did(old):
    task = old.start(writes="private")
    old.commit(put("own.md", FENCED), task=task)
    upgrade(old.store)
    hits = old.all("/search", q="pip", mode="words", exact=True, task=task)
    assert [hit["path"] for hit in hits] == ["c.md", "own.md"]
    assert len({(hit["passage"], hit["score"]) for hit in hits}) == 1


def test_a_search_that_a_task_made_before_the_upgrade_runs_again_with_a_note(old):
    task = old.start()
    assert old.found('"grass zebra"', mode="words", task=task)[0] == "b.md"
    upgrade(old.store)
    old.found("zebra", mode="words", task=task)
    before, after = (ok(old.get(f"/tasks/{task}/steps/{step['id']}/rerun")) for step in old.all(f"/tasks/{task}/steps"))
    assert [before[side]["items"][0]["path"] for side in ("then", "now")] == ["b.md"] * 2
    assert (before["then"]["approximate"], "before an upgrade" in before["then"]["notes"][0]) == (True, True)
    assert (after["then"]["approximate"], after["then"]["notes"]) == (False, [])


def rerun_on_a_deleted_branch(store):
    """Delete a branch whose text a task has found. Return a function that runs its search again."""
    store.branch().put("kept.md", "---\nk: 2\n---\nokapi")
    task = store.start(branch="try")
    assert store.found("okapi", task=task) == ["kept.md"]
    ok(store.delete("/branches/try"))
    [step] = store.all(f"/tasks/{task}/steps")
    return lambda: [hit["path"] for hit in ok(store.get(f"/tasks/{task}/steps/{step['id']}/rerun"))["then"]["items"]]


def test_a_deleted_branch_is_searched_after_the_upgrade(old):
    rerun = rerun_on_a_deleted_branch(old)
    upgrade(old.store)
    assert rerun() == ["kept.md"]


def test_an_earlier_index_is_built_for_a_branch_whose_serving_index_is_dropped_meanwhile(old):
    branch = old.branch()
    version = branch.put("a.md", "okapi")
    upgrade(old.store)
    ref, rounds = old.store.ref(old.store.branches.get(name="try")), iter(range(20))
    indexer.rebuild(old.store)

    def drop_once(_done, _total):
        if next(rounds) == 0:
            indexer.drop_index(old.store.branches.filter(name="try"))

    indexer.catch_up(ref, version, drop_once, tokenizer=1)
    assert count_unindexed(ref, tokenizer=1) == 0


@pytest.mark.parametrize("pruned_before", [False, True])
def test_deleting_a_branch_neither_restarts_the_upgrade_nor_drops_the_old_index(old, pruned_before):
    def delete_a_branch(name):
        old.branch(name).put("x.md", name)
        assert old.on(name).found(name) == ["x.md"]
        ok(old.delete(f"/branches/{name}"))
        assert not Passage.objects.filter(text=name).exists()

    old.commit(put("a.md", "replaced"), put("marisol.md", "coffee"))
    if pruned_before:
        ok(old.post("/prune", keep=1, reason="old"))
    upgrade_some(old.store)
    waiting = old.status()["reindexing"]
    delete_a_branch("okapi")
    assert old.status()["reindexing"] == waiting == 5
    upgrade(old.store)
    delete_a_branch("quagga")
    assert count_unindexed(old.store.main, tokenizer=1) == 0


def test_one_transaction_of_the_upgrade_does_not_index_all_branches(old, monkeypatch):
    monkeypatch.setattr(upgrading, "MANY_REVISIONS", 2)
    for name in "abcdef":
        old.branch(name).put("x.md", name)
        assert old.on(name).found("x zebra")
    sizes = []
    while is_upgrading(old.store):
        sizes.append(upgrade_some(old.store))
    assert sizes == [2, 2, 2, 2, 2, 1]


@pytest.mark.parametrize("steps", [3, 100])
def test_a_forgotten_field_value_or_path_leaves_the_new_index(old, steps):
    old.put("b.md", 'grass\n\n<!-- MEMORY_FIELDS\n{"by": "Ingrid"}\n-->')
    old.commit(rename("marisol.md", "moved.md"), put("a.md", "zebra"))
    for _ in range(steps):
        if is_upgrading(old.store):
            upgrade_some(old.store)
    for word in ("ingrid", "marisol"):
        forget(old, phrase=word)
        assert not Passage.objects.filter(text__icontains=word).exists()
        assert not PostingBlock.objects.filter(term__contains=word).exists()


@pytest.mark.parametrize("steps", [0, 3, 100])
def test_forgetting_reaches_both_indexes(old, steps):
    old.commit(*(put(f"{number}.md", "zebra") for number in range(4)))
    for _ in range(steps):
        upgrade_some(old.store)
    forget(old, phrase="secret")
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
