"""The MCP server's tools: ranges, size limits, paging, and unknown arguments."""

import asyncio
import re

import mcp
import pytest

from pastview_client.mcp_server import create_server
from tests.support.api import put, rename

LONG = "".join(f"line {number} of a long memory\n" for number in range(1, 1501))


def call(server, tool, fails=False, **arguments):
    async def converse():
        async with mcp.Client(server) as session:
            return await session.call_tool(tool, arguments)

    result = asyncio.run(converse())
    assert result.is_error == fails, result
    assert len(result.content[0].text) <= 16_000
    return result.content[0].text


def parts_to_the_end(server, tool, **arguments):
    """Follows the notes, as a model would, and returns each result without its note."""
    parts, place = [], {}
    while True:
        result = call(server, tool, **arguments, **place)
        text, note = re.fullmatch(r"(?s)(.*?)(?:\n\[([^\n]*)\])?", result).groups("")
        parts.append(text)
        place = {name: int(value) if value.isdigit() else value for name, value in re.findall(r"(\w+)=([\w=-]+)", note)}
        if not place:
            return parts


@pytest.mark.parametrize(
    "part", [{}, {"end_line": 2}, {"start_line": 1400}, {"start_column": 2, "end_line": 1}], ids=str
)
def test_reading_a_part_does_not_allow_replacing_the_memory(bench, memories, part):
    bench.put("a.md", LONG)
    server = create_server(memories())
    call(server, "read", path="a.md", **part)
    assert "only part" in call(server, "write", fails=True, path="a.md", text="short\n")
    assert bench.read("a.md") == LONG


def test_a_past_text_a_hit_and_a_diff_are_no_read_of_the_memory(bench, client):
    first = bench.put("a.md", "one\n")
    bench.put("a.md", "one\ntwo\n")
    server = create_server(client)
    call(server, "read", path="a.md", data_version=first)
    call(server, "search", query="two")
    call(server, "diff", path="a.md", old=first)
    assert "Read it before" in call(server, "write", fails=True, path="a.md", text="short\n")


def test_a_task_can_not_replace_an_unread_memory_by_its_uri(bench, client):
    bench.put("a.md", "one\n")
    server = create_server(client.task("edits"))
    assert "Read it before" in call(server, "write", fails=True, path=f"pastview://{bench.name}/a.md", text="short\n")


def test_a_range_says_which_lines_it_is(bench, client):
    bench.put("a.md", "one\ntwo\nthree\n")
    assert call(create_server(client), "read", path="a.md", start_line=2, end_line=2) == "two\n\n[Lines 2 to 2 of 3.]"


@pytest.mark.parametrize("text", [LONG, f"a\r\n{'长' * 40_000}\r\nb", ""], ids=["many lines", "one long line", "empty"])
@pytest.mark.slow
def test_the_parts_of_a_memory_add_up_to_a_whole_read(bench, memories, text):
    bench.put("a.md", text)
    server = create_server(memories())
    assert "".join(parts_to_the_end(server, "read", path="a.md")) == text
    call(server, "write", path="a.md", text="short\n")
    assert bench.read("a.md") == "short\n"


@pytest.mark.parametrize(("count", "padding"), [(210, 0), (100, 200)])
def test_a_listing_is_paged(bench, memories, count, padding):
    paths = [f"f/{'n' * padding}{number:03}.md" for number in range(count)]
    bench.commit(*(put(path, "x") for path in [*paths, "other.md"]))
    pages = parts_to_the_end(create_server(memories()), "list", prefix="f/")
    assert len(pages) == 2
    assert "\n".join(pages).splitlines() == paths


def test_a_long_diff_and_a_long_history_can_be_read_on(bench, client):
    versions = [bench.commit(put("old.md", str(number)), message="why " * 1500) for number in range(4)]
    versions += [bench.commit(rename("old.md", "a.md")), bench.put("a.md", LONG)]
    server = create_server(client)
    diff = parts_to_the_end(server, "diff", path="a.md", old=versions[-2])
    assert "".join(diff) == client.diff("a.md", *versions[-2:])
    history = "\n".join(parts_to_the_end(server, "history", path="a.md"))
    assert [int(line.split()[0]) for line in history.splitlines()] == versions[::-1]


def test_hits_that_do_not_fit_are_counted(bench, client):
    bench.commit(*(put(f"{'n' * 200}{number}.md", "zebra") for number in range(90)))
    assert "more do not fit" in call(create_server(client), "search", query="zebra", limit=90)


def test_unknown_arguments_are_refused(bench, client):
    bench.put("a.md", "one\n")
    server = create_server(client)
    assert "and not view_range" in call(server, "read", fails=True, path="a.md", view_range=[1, 2])
    assert "and not dry_run" in call(server, "delete", fails=True, path="a.md", dry_run=True)
    assert bench.read("a.md") == "one\n"
    assert {tool.input_schema["additionalProperties"] for tool in asyncio.run(server.list_tools())} == {False}


def test_a_hit_is_shown_under_its_headings(bench, client):
    bench.put("a.md", "# Ada\nBorn.\n## Drinks\n**Green** tea")
    [hit] = client.search("tea")
    assert (hit.headings, hit.passage) == (("Ada", "Drinks"), "## Drinks\n**Green** tea")
    assert call(create_server(client), "search", query="tea") == "1. a.md\nAda > Drinks\nGreen tea"


def test_a_hit_of_an_older_server_has_its_snippet_as_the_passage(bench, client, monkeypatch):
    bench.put("a.md", "tea")
    answer = client._transport.get("search", q="tea")
    del answer["items"][0]["passage"], answer["items"][0]["headings"]
    monkeypatch.setattr(client._transport, "get", lambda *_route, **_query: answer)
    assert [(hit.passage, hit.headings) for hit in client.search("tea")] == [("tea", ())]
    assert call(create_server(client), "search", query="tea") == "1. a.md\ntea"
