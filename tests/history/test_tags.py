from tests.support.api import ok, refusal


def test_a_tag_stands_for_its_version_in_every_read_and_in_a_restore(bench):
    first = bench.put("a.md", "zebra")
    assert ok(bench.post("/tags", name="发布-1.0"))["data_version"] == first
    bench.put("a.md", "horse")
    assert bench.read("a.md", tag="发布-1.0") == "zebra"
    assert bench.found("zebra", tag="发布-1.0") == ["a.md"]
    assert [item["op"] for item in bench.all("/compare", old="发布-1.0")] == ["update"]
    ok(bench.post("/restores", tag="发布-1.0", reason="why"))
    assert bench.read("a.md") == "zebra"
    assert refusal(bench.get("/memories", tag="发布-1.0", data_version=1)) == (422, "invalid_input")
    assert refusal(bench.get("/memories", tag="other")) == (404, "not_found")
    assert refusal(bench.post("/restores", reason="why")) == (422, "invalid_input")


def test_a_tag_never_moves_and_never_names_the_future(bench, make_bench):
    first = bench.put("a.md", "one")
    assert ok(bench.post("/tags", name="t", data_version=10**15))["data_version"] == first
    bench.put("a.md", "two")
    assert refusal(bench.post("/tags", name="t")) == (409, "conflict")
    assert ok(bench.post("/tags", name="t", data_version=first))["data_version"] == first
    for name in ("", "123", "a b", "a/b", "..", "x" * 101, "t\n"):
        assert refusal(bench.post("/tags", name=name)) == (422, "invalid_input")
    assert refusal(make_bench().get("/memories", tag="t")) == (404, "not_found")
    assert (bench.as_role("viewer", prefix="d").all("/tags"), len(bench.all("/tags"))) == ([], 1)
    ok(bench.delete("/tags/t"))
    assert refusal(bench.delete("/tags/t")) == (404, "not_found")
    assert [entry["action"] for entry in bench.all("/audit", action="tag")] == ["tag.delete", "tag.create"]


def test_pruning_spares_what_a_tag_shows(bench):
    first, second, _ = (bench.put("a.md", text) for text in ("one", "two", "three"))
    ok(bench.post("/tags", name="t", data_version=first))
    assert ok(bench.post("/prune", keep=1, reason="why"))["spared"] == 1
    assert (bench.read("a.md", tag="t"), bench.read("a.md", second)) == ("one", "pruned")
