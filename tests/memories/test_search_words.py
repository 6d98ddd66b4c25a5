import math
import random
from collections import Counter

import pytest

from memory.ledger.models import Payload
from memory.search.embedding.embedder import embedder
from memory.search.index import indexer
from memory.search.models import FieldKeys, Passage, PostingBlock
from memory.search.query import recall
from memory.text.passages import split_passages
from memory.text.terms import text_terms
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.bench import embed_all
from tests.support.fields import with_raw_fields
from tests.support.jobs import running
from tests.support.processes import eventually


def test_words_match_only_while_the_text_held_them(bench):
    first = bench.put("a.md", 'a zebra\n\n<!-- MEMORY_FIELDS\n{"k": 1}\n-->')
    second = bench.put("a.md", "a horse")
    moved = bench.commit(rename("a.md", "b.md"))
    gone = bench.commit(delete("b.md"))
    versions = (first - 1, first, second, moved, gone)
    assert [bench.found("Zebras", version) for version in versions] == [[], ["a.md"], [], [], []]
    assert [bench.found("horse", version) for version in versions] == [[], [], ["a.md"], ["b.md"], []]
    [hit] = ok(bench.get("/search", q="zebra", data_version=first))["items"]
    assert (hit["data_version"], hit["snippet"], hit["text"]) == (first, "a zebra", bench.read("a.md", first))


def test_word_scores_at_a_version_never_change(bench):
    version = bench.commit(
        put("a.md", "zebra zebra grass"), put("b.md", "zebra and much else here"), put("c.md", "grass")
    )
    then = ok(bench.get("/search", q="zebra grass", data_version=version))["items"]
    bench.commit(put("c.md", "zebra " * 9), delete("a.md"), *(put(f"{n}.md", f"grass {n}") for n in range(20)))
    assert ok(bench.get("/search", q="zebra grass", data_version=version))["items"] == then
    assert then[0]["path"] == "a.md"
    bench.restore(version)
    assert [hit["score"] for hit in bench.all("/search", q="zebra grass", limit=1)] == [hit["score"] for hit in then]


def test_chinese_is_found_by_any_part(bench):
    bench.commit(put("a.md", "今天玩成语接龙游戏"), put("b.md", "明天出差"))
    assert [bench.found(query) for query in ("成语接龙", "成语", "龙")] == [["a.md"]] * 3


def test_the_end_of_a_long_file_is_found(bench):
    bench.put("a.md", "".join(f"filler line number {n}\n" for n in range(3200)) + "the axolotl\n")
    [hit] = ok(bench.get("/search", q="axolotl"))["items"]
    assert hit["snippet"].endswith("the axolotl")


def test_later_matches_do_not_crowd_out_the_past(bench):
    five = [f"old/{number}.md" for number in range(5)]
    first = bench.commit(*(put(path, f"a zebra among other animals {path}") for path in five))
    bench.commit(*(put(f"new/{number}.md", f"zebra {number}") for number in range(500)))
    assert sorted(bench.found("zebra", limit=5, prefix="old/")) == five
    third = bench.commit(*(delete(f"new/{number}.md") for number in range(500)))
    assert sorted(bench.found("zebra", first, limit=5)) == sorted(bench.found("zebra", third, limit=5)) == five


def textbook_bm25(texts, terms):
    passages = [(path, Counter(text_terms(part))) for path, text in texts.items() for part in split_passages(text)]
    scores = {}
    for path, counts in passages:
        damping = 1.2 * (0.25 + 0.75 * counts.total() * len(passages) / sum(c.total() for _, c in passages))
        spreads = {term: sum(term in other for _, other in passages) for term in terms if term in counts}
        if score := sum(
            math.log(1 + (len(passages) - spread + 0.5) / (spread + 0.5)) * counts[t] * 2.2 / (counts[t] + damping)
            for t, spread in spreads.items()
        ):
            scores[path] = max(score * math.sqrt(len(spreads) / len(terms)), scores.get(path, 0))
    return scores


@pytest.mark.parametrize(("seed", "bytes_at_once"), [(1, 1), (2, 300), (3, 10**6)])
@pytest.mark.slow
def test_every_version_scores_as_its_texts_alone_would(bench, monkeypatch, seed, bytes_at_once):
    monkeypatch.setattr(indexer, "_BYTES_AT_ONCE", bytes_at_once)
    chance, words = random.Random(seed), ["zebra", "grass", "lion", "river", "dust"]
    sections = [f"# {' '.join(chance.choices(words, k=chance.randint(1, 9)))}\nzebra\n" for _ in range(12)]
    paths, live, states = [f"{folder}/{name}.md" for folder in "ab" for name in "xyz"], {}, {}
    for _ in range(40):
        first, second, third = chance.sample(paths, 3)
        live[first] = "".join(chance.sample(sections, chance.randint(0, 5)))
        changes = [put(first, live[first])]
        if second in live and chance.random() < 0.6:
            text = live.pop(second)
            changes.append(delete(second) if third in live else rename(second, third))
            live.setdefault(third, text)
        states[bench.commit(*changes)] = dict(live)
    confined = bench.as_role("viewer", prefix="a")
    for version, texts in reversed(states.items()):
        for client, scope in ((bench, ""), (confined, "a/")):
            hits = client.all("/search", q="zebra lion", data_version=version)
            expected = textbook_bm25({p: text for p, text in texts.items() if p.startswith(scope)}, ["zebra", "lion"])
            assert {hit["path"]: hit["score"] for hit in hits} == pytest.approx(expected, abs=1e-6)
            assert hits == sorted(hits, key=lambda hit: (-hit["score"], hit["path"]))
    assert PostingBlock.objects.filter(term="zebra").exclude(block_id=0).exists()


def test_japanese_korean_case_and_width(bench):
    bench.commit(
        put("ja.md", "ﾃﾞｰﾀを東京へ送る"), put("ko.md", "사용자는 커피를 좋아한다"), put("en.md", "ＲＵＮＮＩＮＧ Straße")
    )
    queries = ("データ", "東京", "커피", "runs", "STRASSE")
    assert [bench.found(query) for query in queries] == [["ja.md"], ["ja.md"], ["ko.md"], ["en.md"], ["en.md"]]


def test_filler_words_count_only_alone(bench):
    bench.commit(put("a.md", "to be"), put("b.md", "a zebra"))
    assert (bench.found("to be"), bench.found("to the zebra"), bench.found("?!")) == (["a.md"], ["b.md"], [])


def test_status_is_that_of_the_version(bench):
    first = bench.commit(put("kept.md", "zebra"), put("gone.md", "zebra zebra"))
    bench.commit(delete("gone.md"))
    assert [bench.found("zebra", status=status) for status in ("active", "deleted", "any")] == [
        ["kept.md"],
        ["gone.md"],
        ["gone.md", "kept.md"],
    ]
    assert bench.found("zebra", first, status="deleted") == []
    assert ok(bench.get("/search", q="zebra", status="deleted"))["items"][0]["status"] == "deleted"


def test_fields_are_those_of_the_version(bench):
    first = bench.commit(
        put("a.md", with_raw_fields("zebra", '{"kind": "fact", "n": 2, "tags": ["x", "偏好"], "by": {"id": null}}')),
        put("b.md", "---\nkind: rule\nurl: a=b\ndone: true\n---\nzebra"),
        put("c.md", "zebra"),
    )
    bench.put("a.md", with_raw_fields("zebra", '{"kind": "rule"}'))
    for conditions, paths in [
        (["kind=fact"], ["a.md"]),
        (["kind"], ["a.md", "b.md"]),
        (["n=2", "tags=偏好", "by.id=null"], ["a.md"]),
        (["url=a=b", "done=true"], ["b.md"]),
        (["kind=fact", "done"], []),
        (["kind="], []),
    ]:
        assert sorted(bench.found("zebra", first, field=conditions)) == paths, conditions
    assert sorted(bench.found("zebra", field="kind=rule")) == ["a.md", "b.md"]
    assert refusal(bench.get("/search", q="zebra", field="=x")) == (422, "invalid_input")
    assert refusal(bench.get("/search", q="zebra", field=[f"k{n}" for n in range(21)])) == (413, "limit_exceeded")


@pytest.mark.parametrize("few_memories", [0, 2000])
def test_each_filter_comes_before_the_limit(make_bench, monkeypatch, few_memories):
    monkeypatch.setattr(recall, "_FEW_MEMORIES", few_memories)
    bench = make_bench({f"loud/{n}.md": "zebra " * 5 + "x " * (n // 2) for n in range(150)})
    bench.commit(
        put("quiet/a.md", with_raw_fields("zebra" + " x" * 99, '{"k": 1}')), put("quiet/b.md", "zebra" + " x" * 99)
    )
    version = bench.commit(delete("quiet/b.md"))
    assert bench.found("zebra", limit=1, prefix="quiet/") == ["quiet/a.md"]
    assert bench.found("zebra", limit=1, field="k=1") == ["quiet/a.md"]
    assert bench.found("zebra", limit=1, status="deleted") == ["quiet/b.md"]
    assert bench.found("zebra", version, limit=1) == ["quiet/a.md"]
    assert "include_legacy=true" in ok(bench.get("/search", q="zebra", data_version=version))["notes"][-1]
    assert bench.as_role("viewer", prefix="quiet").found("zebra", limit=1) == ["quiet/a.md"]
    paged = [hit["path"] for hit in bench.all("/search", q="zebra", limit=40)]
    assert (len(set(paged)), paged) == (151, bench.found("zebra", limit=1000))


def test_pruning_leaves_no_term_or_field_and_changes_no_kept_version(bench):
    old = bench.commit(put("a.md", with_raw_fields("secret zebra", '{"k": 1}')), put("b.md", "zebra grass"))
    kept = bench.put("a.md", "zebra zebra")
    before = bench.all("/search", q="zebra", data_version=kept)
    bench.put("b.md", "grass")
    bench.put("a.md", "lion")
    ok(bench.post("/prune", keep=2, reason="r"))
    of_paths = {"/a", "/b", ":a", ":b", ":md", ":amd", ":bmd"}
    assert set(PostingBlock.objects.values_list("term", flat=True)) - of_paths == {"zebra", "grass", "lion"}
    assert not FieldKeys.objects.exists()
    assert bench.all("/search", q="zebra", data_version=kept) == before
    for prefix in ("", "b"):
        asked = bench.get("/search", q="zebra", data_version=old, mode="words", exact=True, prefix=prefix)
        assert refusal(asked) == (410, "pruned")


def test_the_indexer_cleans_up_after_an_interrupted_pruning(bench, monkeypatch):
    for text in ("secret", "public"):
        bench.found(text, bench.put("a.md", text))
    with monkeypatch.context() as interrupted:
        interrupted.setattr("memory.operations.prune.erase_derived_data", lambda store: None)
        ok(bench.post("/prune", keep=1, reason="r"))
    assert Passage.objects.filter(text="secret").exists()
    with running("cleaning"):
        eventually(lambda: not Passage.objects.filter(text="secret").exists())


def test_a_rebuilt_index_ranks_as_before_and_finds_what_was_repaired(bench, endpoint, monkeypatch):
    def answers():
        asked = [{"data_version": version} for version in versions] + [{"branch": "try"}, {"field": "k=1"}]
        return [bench.all("/search", q="zebra grass", mode="words", **query) for query in asked]

    bench.put("a.md", "a pruned zebra")
    versions = [bench.commit(put("a.md", "zebra"), put("b.md", with_raw_fields("grass zebra", '{"k": 1}')))]
    bench.branch().commit(put("a.md", "grass grass"), put("c.md", "a zebra on a branch"))
    versions.append(bench.commit(put("a.md", "zebra grass zebra"), put("d.md", "grass")))
    ok(bench.post("/prune", keep=2, reason="r"))
    embedder.load()
    embed_all(bench)
    before = answers()
    monkeypatch.setattr(indexer, "_BYTES_AT_ONCE", 1)
    indexer.rebuild(bench.store)
    assert (all(before), answers(), bench.status()["unembedded"]) == (True, before, 0)

    Payload.objects.filter(revision__data_version=bench.put("e.md", "axolotl")).update(full_text=b"garbage")
    indexer.catch_up(bench.store.main, bench.head())
    assert (bench.findings(repair=True), bench.found("axolotl", mode="words")) == ([], [])
    indexer.rebuild(bench.store)
    assert bench.found("axolotl", mode="words") == ["e.md"]
