"""MCP over HTTP, with real clients against a server that has two web workers."""

import asyncio
import runpy
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx
import httpx2
import psutil
import pytest

from tests.support.mcp_http import McpClient
from tests.support.processes import eventually

EXAMPLES = Path(__file__).parents[2] / "docs/examples/connect"


@pytest.fixture
def home(make_home):
    # On a busy machine, a call could otherwise give up while it waits for its session's turn.
    return make_home(PASTVIEW_MAX_WAIT_SECONDS="600")


@pytest.fixture
def server(home, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.md").write_text("one\n")
    server = home.serve(tmp_path / "notes", "--workers", 2)
    yield server
    assert "Traceback" not in server.output


@asynccontextmanager
async def official_client(server, **options):
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    async with (
        httpx2.AsyncClient(headers=server.api("notes").headers, timeout=120, trust_env=False) as http,
        Client(streamable_http_client(f"{server.url}/mcp/notes", http_client=http), **options) as client,
    ):
        yield client


async def check_separate_state(reader, other):
    replace = {"path": "a.md", "text": "two\n"}
    await reader.call_tool("read", {"path": "a.md"})
    assert (await other.call_tool("write", replace)).is_error
    assert (await reader.call_tool("write", replace)).content[0].text == "Saved a.md."


def test_the_official_client_and_the_agents_sdk(server, monkeypatch, capsys):
    from agents.mcp import MCPServerStreamableHttp

    api = server.api("notes")
    monkeypatch.setenv("NO_PROXY", "*")

    async def converse():
        for mode in ("auto", "legacy"):
            async with official_client(server, mode=mode) as one, official_client(server, mode=mode) as two:
                assert len((await one.list_tools()).tools) == 8
                await check_separate_state(one, two)

        address = {"url": f"{server.url}/mcp/notes", "headers": api.headers, "timeout": 120}
        one, two = (MCPServerStreamableHttp(address, client_session_timeout_seconds=120) for _ in range(2))
        async with one, two:
            await check_separate_state(one, two)

        async with official_client(server, mode="2026-07-28") as sessionless:
            assert len((await sessionless.list_tools()).tools) == 8
            assert (await sessionless.call_tool("read", {"path": "a.md"})).content[0].text == "two\n"
            assert (await sessionless.call_tool("write", {"path": "a.md", "text": "blind\n"})).is_error

        # These are more calls than there are threads. Unless they took turns, they would conflict.
        async with official_client(server) as client:
            edits = [{"path": "a.md", "old_text": "two", "new_text": f"{number} two"} for number in range(15)]
            results = await asyncio.gather(*(client.call_tool("edit", edit) for edit in edits))
            assert {result.content[0].text for result in results} == {"Saved a.md."}

    asyncio.run(converse())
    assert set(api.read("a.md").split()) == {"two", *map(str, range(15))}

    for name, value in {"URL": server.url, "STORE": "notes", "TOKEN": server.home.token}.items():
        monkeypatch.setenv(f"PASTVIEW_{name}", value)
    for example in ("mcp_http.py", "openai_agents.py") * 2:
        runpy.run_path(EXAMPLES / example)
        assert capsys.readouterr().out == "Ada prefers a window seat.\n\n"


@contextmanager
def served_without(worker, server, client):
    """Gives the client a new connection, which the stopped worker can't have accepted."""
    worker.suspend()
    try:
        eventually(lambda: worker.status() == psutil.STATUS_STOPPED)
        with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client.http:
            yield
    finally:
        worker.resume()


def test_a_read_counts_in_another_worker_and_after_a_restart(server, home, tmp_path):
    api = server.api("notes")
    client = McpClient(api, "notes").connect()
    first, second = eventually(lambda: len(workers := server.workers()) == 2 and workers)
    with served_without(first, server, client):
        assert client.may_not_replace("a.md")
        client.call("read", path="a.md")
    with served_without(second, server, client):
        client.call("write", path="a.md", text="one\ntwo\nthree\n")
    api.put("a.md", "zero\none\ntwo\nthree\n")

    server.stop()
    restarted = home.serve(tmp_path / "notes")
    client.http = restarted.http
    assert "merged" in client.call("write", path="a.md", text="one\ntwo\nthree\nfour\n")
    assert restarted.api("notes").read("a.md") == "zero\none\ntwo\nthree\nfour\n"
