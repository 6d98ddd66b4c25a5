"""The client and the MCP server ask for reranking, also of a server that does not know it."""

import asyncio

import mcp

from console.api import routing
from pastview_client.mcp_server import create_server
from tests.support.api import put

QUESTION = "What is the capital of France?"


def search_by_mcp(client):
    async def converse():
        async with mcp.Client(create_server(client)) as session:
            return await session.call_tool("search", {"query": QUESTION})

    return asyncio.run(converse()).content[0].text


def test_the_client_reranks_when_asked_and_the_mcp_server_always(bench, client, reranking):
    bench.commit(put("a.md", "France taxes capital gains."), put("b.md", "Paris is the capital of France."))
    best = [client.search(QUESTION, rerank=asked)[0] for asked in (False, True)]
    assert [(hit.path, hit.reranked) for hit in best] == [("a.md", False), ("b.md", True)]
    assert search_by_mcp(client).startswith("1. b.md")


def test_a_server_without_the_parameter_still_answers(bench, client, monkeypatch):
    refuse = routing._refuse_unknown_parameters
    monkeypatch.setattr(
        routing, "_refuse_unknown_parameters", lambda request, known: refuse(request, {*known} - {"rerank"})
    )
    bench.put("a.md", "France")
    assert bench.get("/search", q=QUESTION, rerank=True).status_code == 422
    assert [(hit.path, hit.reranked) for hit in client.search(QUESTION, rerank=True)] == [("a.md", False)]
    assert search_by_mcp(client).startswith("1. a.md")
