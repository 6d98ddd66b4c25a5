"""Start `pastview-mcp` as an MCP host does, and use its tools. It needs the `mcp` extra."""

import asyncio
import os

from mcp import Client, StdioServerParameters

SETTINGS = {name: value for name, value in os.environ.items() if name.startswith("PASTVIEW_")}


async def main() -> None:
    async with Client(StdioServerParameters(command="pastview-mcp", env=SETTINGS)) as memory:
        # If the memory exists, it must be read before it can be replaced.
        await memory.call_tool("read", {"path": "examples/bags.md"})
        await memory.call_tool("write", {"path": "examples/bags.md", "text": "Ada travels with one bag.\n"})
        print((await memory.call_tool("read", {"path": "examples/bags.md"})).content[0].text)


asyncio.run(main())
