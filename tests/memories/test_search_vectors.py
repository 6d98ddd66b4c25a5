"""Which passages have vectors, and what a search says of itself, with a stand-in for the model."""

from collections import Counter
from unittest.mock import ANY

import pytest
from django.db import connection

from memory.search.embedding import hnsw
from memory.search.embedding.embedder import embedder
from memory.search.models import Embedding
from memory.search.query import recall
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.bench import embed_all
from tests.support.endpoint import WordVectors

THEN = {"a.md": "zebra grass river", "b.md": "lion dust river", "c.md": "zebra lion", "d.md": "rain"}


@pytest.fixture(autouse=True)
def _loaded(endpoint, transactional_db):
    embedder.load()


def embedded():
    return set(Embedding.objects.exclude(vector=None).values_list("passage__text", flat=True))


def scores(bench, version=None, **more):
    return [(hit["path"], hit["score"]) for hit in bench.all("/search", q="zebra river", data_version=version, **more)]


def flags(bench, version=None, **more):
    answer = ok(bench.get("/search", q="zebra river", data_version=version, **more))
    assert bool(answer["notes"]) == answer["approximate"]
    return answer["approximate"], answer["behind"]


@pytest.fixture
def then(bench):
    version = bench.commit(*(put(*item) for item in THEN.items()))
    embed_all(bench)
    return version


def move_on(bench):
    bench.commit(put("a.md", "sand"), delete("b.md"), put("e.md", "zebra river"))
    embed_all(bench)


def test_only_head_passages_have_vectors_and_each_is_embedded_once(bench, endpoint):
    bench.commit(put("a.md", "# Same\nx\n# Old\nx"), put("b.md", "# Same\nx"), put("c.md", "deleted"))
    embed_all(bench)
    bench.save("a.md", "# Same\nx\n# New\nx")
    bench.commit(delete("c.md"))
    bench.scan()
    embed_all(bench)
    assert embedded() == {"# Same\nx", "# New\nx", "deleted"}
    probe = endpoint.texts[0]
    assert set(Counter(text for text in endpoint.texts if text != probe).values()) == {1}
    endpoint.requests.clear()
    bench.found("a query", 1)
    assert endpoint.texts == ["a query"]


def test_a_search_says_when_it_is_approximate_or_behind(bench, then):
    assert flags(bench) == flags(bench, mode="vector") == (False, False)
    bench.put("later.md", "zebra")
    assert (flags(bench), flags(bench, then), flags(bench, mode="words")) == (
        (True, True),
        (False, False),
        (False, False),
    )
    move_on(bench)
    assert (flags(bench), flags(bench, then), flags(bench, then, mode="vector")) == (
        (False, False),
        *[(True, False)] * 2,
    )


def test_a_passage_that_lost_its_vector_is_not_punished_and_later_text_does_not_count(bench, then):
    first = scores(bench)[0]
    bench.commit(put("a.md", "sand"), put("d.md", "zebra river"))
    embed_all(bench)
    assert scores(bench, then)[0][0] == first[0] == "a.md"
    assert "d.md" not in bench.found("zebra river", then)
    assert bench.found("zebra river", then, mode="vector")[0] == "d.md"


@pytest.mark.parametrize("mode", ["hybrid", "vector"])
def test_history_vectors_give_the_very_scores_of_then(bench, then, mode):
    expected = scores(bench, mode=mode, exact=True)
    move_on(bench)
    assert refusal(bench.get("/search", q="zebra river", data_version=then, mode=mode, exact=True)) == (409, "inexact")

    preview = ok(bench.post("/search/settings", history_vectors=True, dry_run=True))
    assert preview == {"history_vectors": False, "replaced_passages": 1, "plan": ANY}
    assert bench.status()["unembedded"] == 0
    ok(bench.post("/search/settings", history_vectors=True))
    assert (bench.status()["history_vectors"], bench.status()["unembedded"]) == (True, 1)
    assert refusal(bench.get("/search", q="zebra river", data_version=then, mode=mode, exact=True))[0] == 503
    bench.put("c.md", "brief")
    bench.put("c.md", "last")
    embed_all(bench)
    assert scores(bench, then, mode=mode) == scores(bench, then, mode=mode, exact=True) == expected
    assert flags(bench, then, mode=mode) == (False, False)
    assert "brief" in embedded()

    ok(bench.post("/search/settings", history_vectors=False))
    assert embedded() == {"sand", "lion dust river", "last", "rain", "zebra river"}
    changes = [entry for entry in bench.all("/audit") if entry["action"] == "store.set"]
    assert len(changes) == 2


def test_pruning_drops_history_vectors_too(bench, then):
    ok(bench.post("/search/settings", history_vectors=True))
    move_on(bench)
    ok(bench.post("/prune", keep=1, reason="r"))
    assert (Embedding.objects.count(), THEN["a.md"] in embedded()) == (5, False)


def test_exact_fails_where_it_would_rank_otherwise(bench, then, endpoint, settings):
    def ask(**more):
        return bench.get("/search", q="zebra river", data_version=then, mode="vector", exact=True, **more)

    ranking = [hit["path"] for hit in ok(ask())["items"]]
    assert [hit["path"] for hit in ok(ask(limit=1))["items"]] == ranking[:1]
    faithful = endpoint.encode
    endpoint.encode = lambda texts: faithful(["rain"])
    assert "other vectors" in ask().json()["detail"]

    endpoint.encode = WordVectors(48, seed=1)
    embedder.check()
    embed_all(bench)
    assert (refusal(ask()), "another model" in ask().json()["detail"]) == ((409, "inexact"), True)
    settings.EMBEDDER = "none"
    assert refusal(ask()) == (503, "unavailable")
    assert ok(bench.get("/search", q="zebra", mode="words", exact=True))["items"]


def test_a_token_learns_nothing_of_what_a_memory_says_after_it_left(bench):
    then = bench.commit(put("ada/moved.md", "zebra"), put("ada/kept.md", "zebra grass"))
    bench.commit(
        rename("ada/moved.md", "bob/moved.md"), put("ada/kept.md", "zebra river"), put("ada/guess.md", "merger")
    )
    ada, answers = bench.as_role("viewer", prefix="ada"), []
    for secret in ("merger", "no deal"):
        bench.put("bob/moved.md", secret)
        embed_all(bench)
        answers.append(ok(ada.get("/search", q="merger", mode="vector", data_version=then)))
    assert answers[0] == answers[1]
    assert [hit["snippet"] for hit in answers[0]["items"]] == ["zebra grass"]


def test_a_token_cannot_tell_that_a_replaced_passage_lives_on_elsewhere(bench):
    bench.put("bob/a.md", "pin 4711")
    guesses = {guess: bench.put("ada/a.md", guess) for guess in ("pin 1234", "pin 4711")}
    bench.put("ada/a.md", "over")
    embed_all(bench)
    ada = bench.as_role("viewer", prefix="ada")
    wrong, right = (ok(ada.get("/search", q=guess, data_version=version)) for guess, version in guesses.items())
    assert (wrong["items"][0]["score"], wrong["notes"]) == (right["items"][0]["score"], right["notes"])


def vector_indexes():
    with connection.cursor() as cursor:
        cursor.execute("SELECT indexname FROM pg_indexes WHERE indexname LIKE 'search_nearest%'")
        return [name for (name,) in cursor]


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.slow
def test_later_and_closer_matches_crowd_out_nothing(bench, monkeypatch, endpoint, indexed):
    if indexed:
        monkeypatch.setattr(hnsw, "MANY_PASSAGES", 3)
        monkeypatch.setattr(recall, "_FEW_MEMORIES", 0)
    five = [f"old/{number}.md" for number in range(5)]
    first = bench.commit(*(put(path, f"zebra among other animals {path}") for path in five))
    second = bench.commit(*(put(f"new/{number}.md", f"zebra {number}") for number in range(500)))
    third = bench.commit(*(delete(f"new/{number}.md") for number in range(500)))
    embed_all(bench)
    hnsw.keep_indexes(embedder.model())
    ok(bench.post("/search/settings", history_vectors=True))
    for mode in ("hybrid", "vector"):
        for version, more in ((first, {}), (third, {}), (second, {"prefix": "old/"})):
            assert sorted(bench.found("zebra", version, limit=5, mode=mode, **more)) == five
        quick, exact = (
            ok(bench.get("/search", q="zebra 7", data_version=second, mode=mode, exact=e)) for e in (False, True)
        )
        assert quick["items"][0] == exact["items"][0]
        assert (quick["items"][0]["path"], quick["approximate"], exact["approximate"]) == ("new/7.md", indexed, False)
    assert len(vector_indexes()) == indexed
    endpoint.encode = WordVectors(32)
    hnsw.keep_indexes(embedder.check())
    assert len(vector_indexes()) == indexed
    Embedding.objects.all().delete()
    hnsw.keep_indexes(embedder.model())
    assert vector_indexes() == []
