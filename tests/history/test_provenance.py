from tests.support.api import ok, put, refusal


def edges(bench, path, **query):
    graph = ok(bench.get("/provenance", path=path, **query))
    return {(edge["source"]["path"], edge["kind"], edge["derived"]["path"]) for edge in graph["edges"]}


def test_declared_consumed_and_linked_edges(bench):
    first = bench.commit(put("root.md", "fact"), put("seen.md", "other"))
    task = bench.start()
    bench.read("seen.md", task=task)
    bench.put("root.md", "newer fact")
    said = {"source": {"conversation": "c-1", "url": "https://example.org/a"}, "confidence": 0.7, "tags": ["住址"]}
    version = bench.commit(put("summary.md", "summary", derived_from=["root.md"], **said), task=task)
    bench.put("linking.md", "---\nrelated: [summary.md]\n---\ntext")
    assert edges(bench, "summary.md") == {
        ("root.md", "declared", "summary.md"),
        ("seen.md", "consumed", "summary.md"),
        ("summary.md", "link", "linking.md"),
    }
    graph = ok(bench.get("/provenance", path="summary.md"))
    assert graph["revisions"] == [said | {"data_version": version}]
    assert {edge["source"]["data_version"] for edge in graph["edges"] if edge["kind"] == "declared"} == {first}
    assert edges(bench, "root.md", depth=1) == {("root.md", "declared", "summary.md")}
    assert edges(bench, "root.md", data_version=first) == set()


def test_what_cannot_be_a_source_is_refused_and_a_prefix_hides_the_rest(bench):
    bench.put("secret.md", "s")
    for wrong in ({"derived_from": ["absent.md"]}, {"confidence": 2}, {"source": {"other": "x"}}):
        assert refusal(bench.post("/batches", changes=[put("d/a.md", "a", **wrong)]))[0] in (404, 422)
    confined = bench.as_role("agent", prefix="d")
    assert confined.post("/batches", changes=[put("d/a.md", "a", derived_from=["secret.md"])]).status_code == 403
    bench.commit(put("d/a.md", "a", derived_from=["secret.md"]))
    assert "secret" not in confined.get("/provenance", path="d/a.md").text


def test_a_description_finds_the_revision_that_wrote_it(bench):
    bench.commit(put("me.md", "Likes tea.\nLives at 3 Elm Road.\n"), put("x.md", "Deploys on Friday."))
    moved = bench.put("me.md", "Likes tea.\nThe new address is 9 Harbour Street. 搬到了海港街\n")
    bench.put("me.md", "Likes coffee.\nThe new address is 9 Harbour Street. 搬到了海港街\n")
    bench.put("me.md", "Likes coffee.\n")
    for description in ("before it learned the new address", "海港街"):
        best = ok(bench.get("/revisions/search", q=description))["items"][0]
        assert (best["path"], best["data_version"]) == ("me.md", moved)
    bench.restore(best["before"], paths=["me.md"])
    assert "Elm Road" in bench.read("me.md")


def test_a_description_finds_the_writer_of_an_identifier_by_its_parts(bench):
    bench.put("code.md", "Likes tea.\n")
    written = bench.put("code.md", "Likes tea.\nCall fetchInvoiceTotal first.\n")
    assert ok(bench.get("/revisions/search", q="invoice total"))["items"][0]["data_version"] == written
