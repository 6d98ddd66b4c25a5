"""PASTVIEW_EMBEDDER=openai against an endpoint that batches, fails, stalls and changes its model."""

import threading
import time
from types import SimpleNamespace

import pytest

from memory.search.embedding.embedder import embedder
from memory.search.embedding.encoders import EncoderFailed
from memory.search.embedding.vectors import embed_some
from memory.search.index.indexer import catch_up
from memory.search.models import Embedding
from memory.text import versions
from tests.support.api import ok, put
from tests.support.bench import embed_all
from tests.support.endpoint import WordVectors

WORDS = ["zebra", "grass", "lion", "river", "dust"]


@pytest.fixture
def bench(bench, endpoint):
    bench.commit(*(put(f"{word}.md", word) for word in WORDS))
    return bench


def nearest_of_each(bench):
    return [bench.found(word, mode="vector")[0].removesuffix(".md") for word in WORDS]


def test_batches_carry_the_settings_and_vectors_find_their_texts(bench, endpoint, settings):
    settings.EMBEDDING |= {"batch": 2, "dimensions": 1536, "key": "secret", "model": "large"}
    endpoint.encode = WordVectors(1536)
    embedder.load()
    embed_all(bench)
    assert [request["input"] for request in endpoint.requests[1::2]] == [
        ["dust", "river"],
        ["lion", "grass"],
        ["zebra"],
    ]
    assert {(r["model"], r["dimensions"], r["authorization"]) for r in endpoint.requests} == {
        ("large", 1536, "Bearer secret")
    }
    assert nearest_of_each(bench) == WORDS
    assert ok(bench.get("/search", q="x"))["model"] == "large (1536 dimensions)"


def test_passing_failures_are_retried(bench, endpoint):
    embedder.load()
    faults = iter([429, 500, 503])
    endpoint.interfere = lambda texts: next(faults, None)
    embed_all(bench)
    assert (bench.status()["unembedded"], len(endpoint.requests)) == (0, 6)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (401, "status 401"),
        (500, "status 500"),
        (b"<html>", "not one vector for each text"),
        (b'{"data": []}', "not one vector for each text"),
        (b'{"data": [{"index": 0, "embedding": [NaN]}]}', "not one vector for each text"),
        (b'{"data": [{"index": 0, "embedding": []}]}', "not one vector for each text"),
        (b"[" * 9999, "not one vector for each text"),
        ("stall", "did not answer within"),
    ],
    ids=lambda value: str(value)[:45],
)
@pytest.mark.slow
def test_while_it_fails_search_uses_words_and_nothing_is_lost(bench, endpoint, settings, fault, reason):
    embedder.load()
    released = threading.Event()
    if fault == "stall":
        settings.EMBEDDING["timeout"] = 0.05
    endpoint.interfere = lambda texts: (released.wait(), None)[1] if fault == "stall" else fault
    answer = ok(bench.get("/search", q="zebra"))
    assert (answer["mode"], answer["items"][0]["path"], reason in answer["notes"][0]) == ("words", "zebra.md", True)
    asked = len(endpoint.requests)
    assert (bench.found("lion"), reason in bench.status()["embedder"]) == (["lion.md"], True)
    assert fault == "stall" or len(endpoint.requests) == asked
    released.set()
    endpoint.interfere, settings.EMBEDDING["timeout"] = lambda texts: None, 30
    embedder.load()
    embed_all(bench)
    assert nearest_of_each(bench) == WORDS


def test_batches_shrink_to_what_the_endpoint_takes(bench, endpoint):
    embedder.load()
    endpoint.interfere = lambda texts: 413 if len(texts) > 20 else None
    bench.commit(*(put(f"{number}.md", str(number)) for number in range(195)))
    embed_all(bench)
    assert bench.status()["unembedded"] == 0
    assert sum(len(request["input"]) > 20 for request in endpoint.requests) <= 4


def test_a_limit_on_inputs_is_remembered(bench, endpoint):
    embedder.load()
    endpoint.interfere = lambda texts: 400 if len(texts) > 10 else None
    bench.commit(*(put(f"{number}.md", str(number)) for number in range(195)))
    embed_all(bench)
    assert sum(len(request["input"]) > 10 for request in endpoint.requests) <= 5
    endpoint.requests.clear()
    bench.commit(*(put(f"later/{number}.md", f"later {number}") for number in range(60)))
    embed_all(bench)
    assert [len(request["input"]) for request in endpoint.requests] == [10] * 6 + [1]


def test_a_remembered_limit_is_tried_again_later(bench, endpoint, monkeypatch):
    size = embedder.load().batch_size
    endpoint.interfere = lambda texts: 400 if len(texts) > 2 else None
    embed_all(bench)
    assert size.current == 2
    monkeypatch.setattr(
        "memory.search.embedding.encoders.time", SimpleNamespace(monotonic=lambda: time.monotonic() + 3601)
    )
    assert size.current == 64


def test_one_refused_passage_does_not_shrink_later_batches(bench, endpoint):
    embedder.load()
    endpoint.interfere = lambda texts: 400 if "lion" in texts else None
    embed_all(bench)
    endpoint.requests.clear()
    bench.commit(*(put(f"{number}.md", str(number)) for number in range(40)))
    embed_all(bench)
    assert len(endpoint.requests[0]["input"]) == 40


def test_a_tasks_own_long_text_is_embedded_within_the_limit(bench, endpoint):
    embedder.load()
    embed_all(bench)
    endpoint.interfere = lambda texts: 400 if len(texts) > 2 else None
    task = bench.start(writes="private")
    bench.commit(put("own.md", "".join(f"# Part {n}\n\n{'quagga ' * 60}{n}\n\n" for n in range(9))), task=task)
    answer = ok(bench.get("/search", q="quagga", mode="vector", task=task))
    assert (answer["mode"], answer["items"][0]["path"]) == ("vector", "own.md")


def test_the_address_keeps_its_query_and_openais_variables_are_not_sent(bench, endpoint, settings, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer ambient\nX-Team: ambient")
    for variable in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(variable, "ambient")
    settings.EMBEDDING["url"] += "?api-version=2024-10-21"
    embedder.load()
    assert endpoint.requests[0]["target"] == "/v1/embeddings?api-version=2024-10-21"
    assert "ambient" not in str(endpoint.requests)


def test_a_search_does_not_wait_out_a_long_retry_after(bench, endpoint):
    embedder.load()
    endpoint.interfere, endpoint.headers = lambda texts: 429, {"Retry-After": 60}
    assert ok(bench.get("/search", q="zebra"))["mode"] == "words"
    assert endpoint.texts.count("zebra") == 1


def test_an_outage_is_not_held_against_the_passages(bench, endpoint):
    embedder.load()
    endpoint.interfere = lambda texts: 500
    with pytest.raises(EncoderFailed):
        embed_all(bench)
    assert not Embedding.objects.exclude(failures=0).exists()


@pytest.mark.parametrize("status", [400, 500])
def test_a_passage_that_is_refused_holds_up_no_other_and_is_tried_again(bench, endpoint, monkeypatch, status):
    embedder.load()
    endpoint.interfere = lambda texts: status if "lion" in texts else None
    embed_all(bench)
    assert (bench.status()["unembedded"], bench.status()["embedder"]) == (1, "ready")
    assert (list(bench.problems()), bench.as_role("viewer", prefix="x").problems()) == (["lion.md"], {})
    endpoint.interfere, later = lambda texts: None, versions.now() + 60_000
    if status == 400:
        monkeypatch.setattr(versions, "now", lambda: later)
    else:
        monkeypatch.setattr(versions, "now", lambda: 0)
        endpoint.encode = WordVectors(48, seed=1)
        embedder.check()
    embed_all(bench)
    assert (nearest_of_each(bench), bench.problems()) == (WORDS, {})


def test_a_model_that_is_swapped_without_a_sign_stores_nothing_under_the_old_one(bench, endpoint):
    first, original = embedder.load(), endpoint.encode
    embed_all(bench)
    endpoint.encode = WordVectors(48, seed=1)
    bench.put("new.md", "rain")
    catch_up(bench.store.main, bench.head())
    embed_some(bench.store)
    assert (embedder.model().id != first.id, bench.status()["unembedded"]) == (True, 6)
    endpoint.encode = original
    embed_all(bench)
    assert (embedder.model().id, bench.found("rain", mode="vector")[0]) == (first.id, "new.md")


@pytest.mark.parametrize("change", ["name", "dimensions", "weights"])
def test_two_models_are_never_mixed(bench, endpoint, settings, change):
    settings.EMBEDDING["batch"] = 2
    embedder.load()
    embed_all(bench)
    if change == "name":
        settings.EMBEDDING["model"] = "another"
    else:
        endpoint.encode = WordVectors(32 if change == "dimensions" else 48, seed=1)
    if change == "dimensions":
        assert "changed its dimensions" in ok(bench.get("/search", q="zebra"))["notes"][0]
    else:
        embedder.__init__()
    embedder.load()
    assert (bench.status()["unembedded"], bench.found("zebra", mode="vector")) == (5, [])
    catch_up(bench.store.main, bench.head())
    embed_some(bench.store)
    halfway = ok(bench.get("/search", q="zebra", mode="vector"))
    assert (len(halfway["items"]), halfway["behind"], bench.found("zebra")[0]) == (2, True, "zebra.md")
    embed_all(bench)
    assert nearest_of_each(bench) == WORDS
    embedder.__init__()
    embedder.load()
    assert bench.status()["unembedded"] == 0
