"""PASTVIEW_RERANKER=local, with the real model."""

import socket
from itertools import pairwise

import pytest
from django.core.management import call_command
from django.db import connection

from memory.core.remote import Remote
from memory.search.query.reranking import RERANKED_HITS
from memory.search.reranking.cross_encoder import TOKENS_A_SEARCH
from memory.search.reranking.reranker import reranker
from tests.support.api import ok, put, refusal
from tests.support.releases import record

QUESTION = "What is the capital of France?"
ANSWER, OTHER = "Paris is the capital of France.", "France taxes capital gains."


def search(api, q=QUESTION, **query):
    return ok(api.get("/search", q=q, **{"mode": "words", "rerank": True} | query))


def paths(answer):
    return [hit["path"] for hit in answer["items"]]


@pytest.fixture
def version(bench):
    """A version at which keyword search prefers a.md, and the reranker b.md."""
    return bench.commit(put("a.md", OTHER), put("b.md", ANSWER))


@pytest.fixture
def runs(reranking, monkeypatch):
    """The number of tokens of each pair that the model reads, which it must not do in a transaction."""
    transformer, lengths = reranking._model._transformer, []
    run = transformer.run

    def counted(batch):
        assert not connection.in_atomic_block
        lengths.extend(map(len, batch))
        return run(batch)

    monkeypatch.setattr(transformer, "run", counted)
    return lengths


def test_the_answer_rises_only_when_asked_and_as_it_was_at_the_version(bench, version, runs):
    plain, reranked = ok(bench.get("/search", q=QUESTION)), search(bench)
    assert (paths(plain), plain["reranked"]) == (["a.md", "b.md"], False)
    assert (paths(reranked), reranked["reranked"], reranked["notes"]) == (["b.md", "a.md"], True, [])
    bench.commit(put("a.md", ANSWER), put("b.md", OTHER))
    then = search(bench, data_version=version)["items"]
    assert [(hit["path"], hit["score"], hit["snippet"]) for hit in then] == [
        (hit["path"], hit["score"], hit["snippet"]) for hit in reranked["items"]
    ]
    assert (paths(search(bench)), bench.status()["reranker"]) == (["a.md", "b.md"], "ready")
    assert (paths(search(bench, "zebra")), search(bench, "zebra")["reranked"]) == ([], True)


def test_pages_are_cut_from_one_ranking(bench, version, reranking):
    bench.commit(*(put(f"{n}.md", f"France has {n} capital gains" + " taxes" * n) for n in range(RERANKED_HITS + 2)))
    whole = [(hit["path"], hit["score"]) for hit in search(bench, limit=100)["items"]]
    assert (len(dict(whole)), whole[0][0]) == (RERANKED_HITS + 4, "b.md")
    assert all(first[1] >= second[1] for first, second in pairwise(whole))
    for limit in (3, RERANKED_HITS):
        hits = bench.all("/search", q=QUESTION, mode="words", rerank=True, limit=limit)
        assert [(hit["path"], hit["score"]) for hit in hits] == whole


def test_the_tokens_of_a_search_are_bounded_whatever_the_lengths(bench, runs):
    texts = ["France " * 3000, "France " + "法国的首都" * 2000, "France </s> " + "x" * 20_000, "France\n" * 2000]
    bench.commit(*(put(f"{'long-name-' * 20}{n}.md", texts[n % len(texts)]) for n in range(RERANKED_HITS + 1)))
    assert search(bench, "France " + " ".join(f"word{n}" for n in range(400)))["reranked"]
    assert 0 < sum(runs) <= TOKENS_A_SEARCH


def test_the_words_around_a_match_are_read_wherever_it_is_in_the_passage(bench, reranking):
    filler = " ".join(f"w{n}" for n in range(60))
    bench.commit(
        *(put(f"{n}.md", f"{filler} {OTHER}") for n in range(RERANKED_HITS - 1)), put("b.md", f"{filler} {ANSWER}")
    )
    assert paths(search(bench, rerank=False))[-1] == "b.md"
    best = search(bench)["items"][0]
    assert (best["path"], ANSWER in best["snippet"]) == ("b.md", True)


def test_a_hit_by_its_path_or_its_fields_is_not_overtaken(bench, reranking):
    bench.commit(
        put("people/marisol.md", "Takes tea at four."),
        put("plan.md", 'Ship on Friday.\n<!-- MEMORY_FIELDS\n{"owner": "Quillon"}\n-->\n'),
        put("story.md", "Marisol is a Spanish name for girls, and a quillon is the crossguard of a sword, they say."),
    )
    for query, found in (("marisol", "people/marisol.md"), ("quillon", "plan.md")):
        plain, reranked = (paths(search(bench, query, rerank=asked)) for asked in (False, True))
        assert reranked.index(found) <= plain.index(found)
    assert paths(search(bench, "marisol"))[0] == "people/marisol.md"


def test_retrieval_weights_still_count(bench, reranking):
    bench.commit(put("a.md", record(OTHER, kind="fact")), put("b.md", ANSWER))
    assert paths(search(bench)) == ["b.md", "a.md"]
    ok(bench.post("/schema", source="version: v1\nkinds: {fact: {}}\nretrieval: {weights: {fact: 5}}"))
    assert paths(search(bench)) == ["a.md", "b.md"]


def test_a_task_reranks_its_own_writes_and_runs_the_search_again_as_it_was_asked(bench, reranking):
    bench.put("a.md", OTHER)
    task = bench.start(writes="private")
    bench.commit(put("b.md", ANSWER), task=task)
    assert [paths(search(bench, task=task, rerank=asked))[0] for asked in (True, False)] == ["b.md", "a.md"]
    steps = [step for step in bench.all(f"/tasks/{task}/steps") if step["kind"] == "search"]
    again = [ok(bench.get(f"/tasks/{task}/steps/{step['id']}/rerun"))["then"] for step in steps]
    assert [(paths(answer)[0], answer["reranked"]) for answer in again] == [("b.md", True), ("a.md", False)]


def test_a_token_reranks_only_what_it_may_read(bench, reranking):
    bench.commit(put("mine/a.md", OTHER), put("mine/b.md", ANSWER))
    confined = bench.as_role("agent", prefix="mine/")
    before = [(hit["path"], hit["score"]) for hit in search(confined)["items"]]
    bench.commit(*(put(f"theirs/{n}.md", f"{QUESTION} Paris.") for n in range(RERANKED_HITS)))
    assert [(hit["path"], hit["score"]) for hit in search(confined)["items"]] == before
    assert list(dict(before)) == ["mine/b.md", "mine/a.md"]


def test_an_exact_search_is_not_reranked(bench, version):
    answer = bench.get("/search", q=QUESTION, mode="words", exact=True, rerank=True)
    assert (refusal(answer)[0], "Leave out exact or rerank" in answer.json()["detail"]) == (422, True)


def assert_answers_without_it(bench, reason):
    for answer in (search(bench), ok(bench.get("/revisions/search", q=QUESTION, rerank=True))):
        assert (paths(answer), answer["reranked"]) == (["a.md", "b.md"], False)
        assert answer["notes"] == [f"The results were not reranked, because {reason}."]


def test_search_answers_while_the_reranker_is_off_or_loading(bench, version, settings):
    assert_answers_without_it(bench, "PASTVIEW_RERANKER is not set to local")
    settings.RERANKER = "local"
    assert_answers_without_it(bench, "the reranker is not loaded yet")
    assert bench.status()["reranker"] == "the reranker is not loaded yet"


def test_search_answers_while_the_reranker_is_busy_failing_or_silent(bench, version, reranking, monkeypatch):
    monkeypatch.setattr("memory.search.reranking.reranker._QUEUE_SECONDS", 0)
    monkeypatch.setattr("memory.search.reranking.reranker._ANSWER_SECONDS", 0.01)
    with reranker._running:
        assert_answers_without_it(bench, "the reranker is busy with other searches")
    with monkeypatch.context() as broken:
        broken.setattr(reranker._model._transformer, "run", lambda batch: 1 / 0)
        assert_answers_without_it(bench, "the reranker failed (ZeroDivisionError)")
    assert search(bench)["reranked"]
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    with ours, theirs:
        reranker.remote = Remote(ours)
        assert_answers_without_it(bench, "the background process is not answering")


def test_a_described_change_is_reranked(bench, version, owner, runs):
    plain, reranked = (ok(bench.get("/revisions/search", q=QUESTION, rerank=asked, limit=1)) for asked in (False, True))
    assert [(paths(answer), answer["reranked"]) for answer in (plain, reranked)] == [
        (["a.md"], False),
        (["b.md"], True),
    ]
    page = owner.get(f"/stores/{bench.name}/writings", {"q": QUESTION}).text
    assert (">reranked<" in page, page.index(">b.md<") < page.index(">a.md<")) == (True, True)


def test_the_console_reranks_by_default_if_the_server_can(bench, version, owner, reranking, settings):
    def shown(**query):
        page = owner.get(f"/stores/{bench.name}/search", {"q": QUESTION, "mode": "words", **query}).text
        return 'name="order"' in page, ">reranked<" in page, page.index(">b.md<") < page.index(">a.md<")

    assert shown() == (True, True, True)
    assert shown(order="plain") == shown(exact="true") == (True, False, False)
    assert "<dt>Reranker</dt>" in owner.get(f"/stores/{bench.name}/", follow=True).text
    settings.RERANKER = "none"
    assert shown() == shown(order="reranked") == (False, False, False)


def test_the_command_loads_the_reranker_itself(bench, version, reranking, capsys):
    reranker.__init__()
    call_command("search", QUESTION, "--mode", "words", "--rerank")
    assert capsys.readouterr().out.startswith("b.md")
