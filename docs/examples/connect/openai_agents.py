"""Give an agent of the OpenAI Agents SDK a memory. It needs `pip install openai-agents`, and nothing of Pastview."""

import asyncio
import os

from agents import Agent, RunConfig, Runner, testing
from agents.mcp import MCPServerStreamableHttp

URL = f"{os.environ['PASTVIEW_URL']}/mcp/{os.environ['PASTVIEW_STORE']}"
HEADERS = {"Authorization": f"Bearer {os.environ['PASTVIEW_TOKEN']}"}
READ = "read", {"path": "examples/openai.md"}
WRITE = "write", {"path": "examples/openai.md", "text": "Ada prefers a window seat.\n"}
CALLS = [[testing.function_call(*call, call_id=str(number))] for number, call in enumerate([READ, WRITE, READ])]
MODEL = testing.ScriptedModel([*CALLS, [testing.assistant_message("Noted.")]])  # Put a real model's name here


async def main() -> None:
    async with MCPServerStreamableHttp({"url": URL, "headers": HEADERS}, client_session_timeout_seconds=60) as memory:
        agent = Agent("Assistant", model=MODEL, mcp_servers=[memory])
        result = await Runner.run(agent, "Remember my seat.", run_config=RunConfig(tracing_disabled=True))
        print(result.new_items[-2].output["text"])


asyncio.run(main())
