"""A memory is found by its path and by its field values."""

import pytest

from memory.search.embedding.embedder import embedder
from memory.search.models import Embedding, Passage, PostingBlock
from tests.support.api import delete, ok, put, rename
from tests.support.bench import embed_all
from tests.support.fields import with_raw_fields
from tests.support.forgetting import forget


@pytest.fixture(params=["words", "hybrid"])
def find(request, bench, endpoint):
    def find(query, version=None, client=bench, **options):
        embedder.load()
        embed_all(bench)
        return client.found(query, version, mode=request.param, **options)

    return find


def test_a_memory_is_found_by_the_path_that_it_had(bench, find):
    first = bench.commit(put("people/marisol.md", "Likes tea"), put("empty/quentin.md", ""))
    moved = bench.commit(rename("people/marisol.md", "people/rosalind.md"))
    gone = bench.commit(delete("people/rosalind.md"))
    assert [find("marisol", version) for version in (first, moved)] == [["people/marisol.md"], []]
    assert [find("rosalind", version) for version in (first, moved, gone)] == [[], ["people/rosalind.md"], []]
    assert find("rosalind", status="deleted") == ["people/rosalind.md"]
    assert find("quentin") == find("empty/") == ["empty/quentin.md"]


def test_a_file_comes_before_those_that_mention_its_name(bench, find):
    bench.commit(
        put("people/marisol.md", "Likes tea, and flies from Lisbon every other week"),
        put("meetings/budget-with-marisol-and-tom.md", "Nothing was decided"),
        put("index.md", "See people/marisol.md"),
        put("a.md", "Marisol called"),
        *(put(f"daily/2031-{day}.md", "Quiet") for day in ("04-09", "09-04", "04-10")),
    )
    assert [find(query)[0] for query in ("marisol", "people/marisol.md", "Marisol.md")] == ["people/marisol.md"] * 3
    assert find("2031-04-09")[0] == "daily/2031-04-09.md"


def test_words_of_the_path_and_of_the_body_add_up(bench, find):
    texts = {"plan": "# Scope\n\nSmall\n\n# Dates\n\nThe deadline is in May", "team": "Ada and Grace"}
    bench.commit(*(put(f"{project}/{name}.md", texts[name]) for project in ("atlas", "borealis") for name in texts))
    assert find("borealis deadline")[0] == "borealis/plan.md"
    assert "deadline" in ok(bench.get("/search", q="borealis deadline"))["items"][0]["snippet"]


def test_a_quoted_passage_comes_before_the_file_that_it_links_to(bench, find):
    bench.commit(
        put("index.md", "Before any release, read [this](deploy-rollback-plan-for-staging-servers.md)"),
        put("deploy-rollback-plan-for-staging-servers.md", "# Rollback\n\nDrain the queue"),
        put("servers.md", "Ada and Grace"),
    )
    index, plan, name = (
        "index.md",
        "deploy-rollback-plan-for-staging-servers.md",
        "deploy rollback plan staging servers",
    )
    assert find(f"release, read {name}") == [index, plan, "servers.md"]
    assert find(name)[0] == find(f"{name} queue")[0] == plan


def test_a_quoted_passage_outside_a_prefix_changes_no_score(bench):
    bench.put("open/rollback-plan.md", "Drain the queue")
    confined, query = bench.as_role("viewer", prefix="open"), "read rollback plan before draining any queue"
    [before] = confined.all("/search", q=query, mode="words")
    bench.put("closed/index.md", query)
    assert confined.all("/search", q=query, mode="words") == [before]


def test_a_memory_is_found_by_the_field_values_that_it_had(bench, find):
    fields = '{"owner": "Ingrid", "tags": ["\\u5bff\\u53f8", {"ticket": 4711}], "done": true}'
    first = bench.commit(put("a.md", with_raw_fields("A note", fields)))
    second = bench.put("a.md", with_raw_fields("A note", '{"owner": "Bertil"}'))
    assert [find(query, first) for query in ("ingrid", "寿司", "4711")] == [["a.md"]] * 3
    assert [find(query, first) for query in ("owner", "true", "bertil")] == [[]] * 3
    assert (find("ingrid", second), find("bertil", second)) == ([], ["a.md"])


def test_names_on_a_branch_in_a_task_and_outside_a_prefix(bench, find):
    bench.commit(put("open/marisol.md", "tea"), put("closed/marisol.md", "tea"))
    branch = bench.branch()
    branch.commit(rename("open/marisol.md", "open/rosalind.md"))
    assert (find("marisol", client=branch), find("rosalind", client=branch)) == (
        ["closed/marisol.md"],
        ["open/rosalind.md"],
    )
    task = bench.start(writes="private")
    ok(bench.post("/batches", changes=[put("quentin.md", with_raw_fields("tea", '{"by": "Ingrid"}'))], task=task))
    assert find("quentin tea", task=task)[0] == find("ingrid", task=task)[0] == "quentin.md"

    confined = bench.as_role("viewer", prefix="open")
    [before] = confined.all("/search", q="marisol closed", mode="words")
    bench.commit(*(put(f"closed/{number}/marisol.md", "marisol") for number in range(5)))
    assert confined.all("/search", q="marisol closed", mode="words") == [before]


def test_names_and_fields_are_never_embedded(bench, endpoint):
    embedder.load()
    bench.put("marisol.md", with_raw_fields("tea", '{"by": "Ingrid"}'))
    bench.put("marisol.md", with_raw_fields("coffee", '{"by": "Bertil"}'))
    ok(bench.post("/search/settings", history_vectors=True))
    embed_all(bench)
    assert sorted(Embedding.objects.values_list("passage__text", flat=True)) == ["coffee", "tea"]
    answer = ok(bench.get("/search", q="marisol", exact=True))
    assert (len(answer["items"]), answer["approximate"]) == (1, False)


@pytest.mark.parametrize("text", ["tea", "Marisol likes tea"])
def test_a_forgotten_name_leaves_the_index(bench, text):
    first = bench.commit(put("people/marisol.md", text), put("b.md", with_raw_fields("tea", '{"by": "Marisol"}')))
    bench.branch().put("people/marisol.md", "coffee")
    assert len(bench.found("marisol")) == 2
    forget(bench, phrase="marisol")
    assert not Passage.objects.filter(text__icontains="marisol").exists()
    assert not PostingBlock.objects.filter(term__contains="marisol").exists()
    assert (bench.found("marisol"), bench.found("marisol", first), len(bench.found("tea"))) == ([], [], 2)
