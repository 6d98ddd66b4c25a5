import json
from pathlib import Path

import numpy as np
import pytest

from console.database.prepare import check_vectors
from memory.search.embedder import Embedder
from memory.search.indexing import catch_up
from memory.search.models import Embedding
from memory.search.vectors import embed_some
from tests.support.api import delete, ok, put, rename


def embed_all(bench):
    catch_up(bench.store, bench.head())
    while embed_some(bench.store):
        pass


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


def test_without_a_model_search_uses_words_and_says_so(bench, settings, monkeypatch):
    bench.put("a.md", "zebra")
    answer = ok(bench.get("/search", q="zebra", mode="vector"))
    assert (answer["mode"], len(answer["items"]), bench.status()["unembedded"]) == ("words", 1, 0)
    assert "PASTVIEW_EMBEDDER" in answer["notes"][0]
    settings.EMBEDDER = "local"
    monkeypatch.setattr("memory.search.query.embedder", Embedder())
    assert "not loaded yet" in ok(bench.get("/search", q="zebra"))["notes"][0]
    assert bench.status()["unembedded"] == 1


def test_pgvector_handles_long_vectors_on_this_processor(transactional_db):
    assert check_vectors() is None


def test_our_forward_pass_agrees_with_sentence_transformers(model):
    reference = json.loads((Path(__file__).parents[1] / "data/reference-vectors.json").read_text())["vectors"]
    *short, long = reference
    for text, ours in zip(short, model.encoder.encode(short), strict=True):
        assert np.dot(ours, reference[text]) > 0.9999
    # Theirs ends with the window, and ours reads on.
    plain, with_an_end = model.encoder.encode([long, f"{long} The axolotl is a salamander."])
    assert np.dot(plain, reference[long]) > 0.9
    assert np.dot(plain, with_an_end) < 0.9999


@pytest.mark.parametrize("mode", ["hybrid", "vector"])
def test_meaning_is_found_across_languages_and_rebuilt_at_the_version(bench, model, mode):
    then = bench.commit(
        put("food.md", "用户对花生过敏。"),
        put("travel.md", "Prefers a window seat."),
        put("pet.md", "Owns an old cat."),
    )
    bench.commit(
        put("travel.md", "Prefers an aisle seat on planes."), delete("pet.md"), put("later.md", "Flying is fun.")
    )
    assert bench.status()["unembedded"] > 0
    embed_all(bench)
    assert bench.status()["unembedded"] == 0
    assert bench.found("peanut allergy", mode=mode)[0] == "food.md"
    assert bench.found("养了一只猫", then, mode=mode)[0] == "pet.md"
    assert "pet.md" not in bench.found("养了一只猫", mode=mode)
    answer = ok(bench.get("/search", q="which seat on a flight", data_version=then, mode=mode))
    assert (answer["mode"], answer["approximate"]) == (mode, True)
    assert answer["items"][0]["snippet"] == answer["items"][0]["text"] == "Prefers a window seat."
    assert "later.md" not in [hit["path"] for hit in answer["items"]]


def test_only_head_passages_have_vectors(bench, model):
    bench.commit(put("a.md", "first"), put("b.md", "deleted"))
    embed_all(bench)
    bench.save("a.md", "second")
    bench.commit(delete("b.md"))
    bench.scan()
    embed_all(bench)
    assert set(Embedding.objects.exclude(vector=None).values_list("passage__text", flat=True)) == {"second", "deleted"}
