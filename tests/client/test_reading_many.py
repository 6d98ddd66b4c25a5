import pytest

from pastview_client import InvalidInput, Match, Put


def test_many_memories_come_back_under_the_names_that_were_asked(bench, client, memories):
    client.batch([Put("é.md", "one"), Put("d/b.md", "two\nthree")])
    source, uri = memories(), f"pastview://{bench.name}/d/b.md"
    read = source.read_memories(["e\u0301.md", "none.md", uri])
    assert read == {"e\u0301.md": source.read_memory("é.md"), uri: source.read_memory(uri)}
    assert read[uri].created_at.tzinfo
    assert read[uri].updated_at == next(source.list_memories()).updated_at == source.search("two")[0].updated_at
    assert list(source.read_all("d/")) == [read[uri]]
    assert list(source.grep("THR", ignore_case=True)) == [Match(path="d/b.md", line=2, text="three")]
    assert source.read_memories([]) == {}
    with pytest.raises(InvalidInput, match="a list of paths"):
        source.read_memories("a.md")


def test_a_long_list_is_read_at_one_version(bench, client, monkeypatch):
    paths = [f"{number:02}{'记' * 70}.md" for number in range(25)]
    client.batch([Put(path, "old") for path in paths])
    get, versions = client._transport.get, []

    def get_and_write(route, **query):
        answer = get(route, **query)
        versions.append((query.get("include_legacy"), bench.put(paths[-1], f"new {len(versions)}")))
        return answer

    monkeypatch.setattr(client._transport, "get", get_and_write)
    assert {path: memory.text for path, memory in client.read_memories(paths).items()} == dict.fromkeys(paths, "old")
    assert [legacy for legacy, _ in versions] == [None, True, True]


def test_an_erased_text_is_left_out_with_a_warning(bench, client, caplog):
    first = bench.put("a.md", "one")
    bench.put("a.md", "two")
    bench.post("/prune", keep=1, reason="space").raise_for_status()
    assert client.read_memories(["a.md"], first) == {}
    assert "such as a.md" in caplog.text
