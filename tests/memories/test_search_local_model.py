import json
import lzma
from pathlib import Path

import numpy as np
import pytest

from console.database.prepare import check_vectors
from memory.search.embedding.embedder import embedder
from memory.search.embedding.vectors import embed_some
from memory.search.models import Embedding, EmbeddingModel
from memory.text.passages import split_passages
from tests.support.api import delete, ok, put
from tests.support.bench import embed_all


def test_without_a_model_search_uses_words_and_says_so(bench, settings):
    bench.put("a.md", "zebra")
    answer = ok(bench.get("/search", q="zebra", mode="vector"))
    assert (answer["mode"], len(answer["items"]), bench.status()["unembedded"]) == ("words", 1, 0)
    assert "PASTVIEW_EMBEDDER" in answer["notes"][0]
    settings.EMBEDDER = "local"
    assert "not loaded yet" in ok(bench.get("/search", q="zebra"))["notes"][0]
    assert bench.status()["unembedded"] == 1


def test_pgvector_handles_long_vectors_on_this_processor(transactional_db):
    assert check_vectors() is None


def test_our_forward_pass_agrees_with_sentence_transformers(model):
    reference = json.loads((Path(__file__).parents[1] / "data/reference-vectors.json").read_text())["vectors"]
    *short, long = reference
    for text, ours in zip(short, embedder.encoder.encode(short), strict=True):
        # Quantisation accounts for the difference.
        assert np.dot(ours, reference[text]) > 0.995
    # Theirs ends with the window, and ours reads on.
    plain, with_an_end = embedder.encoder.encode([long, f"{long} The axolotl is a salamander."])
    assert np.dot(plain, reference[long]) > 0.9
    assert np.dot(plain, with_an_end) < 0.9999
    [axolotl] = embedder.encoder.encode(["The axolotl is a salamander."])
    assert np.dot(with_an_end, axolotl) > np.dot(plain, axolotl) + 0.02


def test_a_vector_does_not_depend_on_the_rest_of_its_batch(model):
    [alone], [_, among_others, _] = map(embedder.encoder.encode, (["a cat"], ["猫" * 90, "a cat", ""]))
    assert np.array_equal(alone, among_others)


@pytest.mark.parametrize("other_processor", [0, 0.01])
def test_the_vectors_of_the_first_release_stay_in_use(bench, model, other_processor):
    released = json.loads((Path(__file__).parents[1] / "data/unquantised-vectors.json").read_text())
    EmbeddingModel.objects.all().delete()
    # An endpoint may have served another model under the same name.
    EmbeddingModel.objects.create(name=model.name, probe=released["passages"]["Owns an old cat."])
    stored = EmbeddingModel.objects.create(name=model.name, probe=np.add(released["probe"], other_processor))
    bench.commit(*(put(f"{number}.md", text) for number, text in enumerate(released["passages"])))
    bench.found("cat", mode="words")
    for text, vector in released["passages"].items():
        assert Embedding.objects.filter(passage__text=text).update(model=stored.id, vector=vector) == 1
    embedder.__init__()
    assert (embedder.load().id, bench.status()["unembedded"], embed_some(bench.store)) == (stored.id, 0, False)
    assert bench.found("peanut allergy", mode="vector")[0] == "0.md"
    assert bench.found("养了一只猫", mode="vector", exact=True)[0] == "1.md"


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


def test_an_edit_on_disk_is_found_by_a_paraphrase_as_a_write_is(make_bench, model):
    start = {"food.md": "Likes noodles.", "travel.md": "Prefers trains."}
    on_disk, by_api = make_bench(start), make_bench(start)
    embed_all(on_disk)
    on_disk.save("food.md", "Peanuts make her very ill.")
    on_disk.scan()
    by_api.put("food.md", "Peanuts make her very ill.")
    answers = []
    for bench in (on_disk, by_api):
        embed_all(bench)
        answers.append([(h["path"], h["score"], h["snippet"]) for h in bench.all("/search", q="nut allergy")])
    assert answers[0] == answers[1]
    assert answers[0][0][0] == "food.md"


def test_real_passages_fit_the_window(model, histories):
    with lzma.open(histories / "engineering-notes.jsonl.xz") as lines:
        texts = [change.get("text", "") for line in lines for change in json.loads(line)["changes"]][::10]
    windows = [len(embedder.encoder._windows(passage)) for text in texts for passage in split_passages(text)]
    assert windows.count(1) > 0.99 * len(windows) > 1000
