"""Write and read a memory with the official MCP client. It needs `pip install mcp`, and nothing of Pastview."""

import asyncio
import os

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

URL = f"{os.environ['PASTVIEW_URL']}/mcp/{os.environ['PASTVIEW_STORE']}"
HEADERS = {"Authorization": f"Bearer {os.environ['PASTVIEW_TOKEN']}"}


async def main() -> None:
    http = httpx2.AsyncClient(headers=HEADERS, timeout=60)
    async with http, Client(streamable_http_client(URL, http_client=http)) as memory:
        # If the memory exists, it must be read before it can be replaced.
        await memory.call_tool("read", {"path": "examples/mcp.md"})
        await memory.call_tool("write", {"path": "examples/mcp.md", "text": "Ada prefers a window seat.\n"})
        print((await memory.call_tool("read", {"path": "examples/mcp.md"})).content[0].text)


asyncio.run(main())
