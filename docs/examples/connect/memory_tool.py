"""Call Anthropic's memory tool as a model would. It needs the `anthropic` extra."""

from pastview_client import Client
from pastview_client.memory_tool import MemoryTool

# The client reads PASTVIEW_URL, PASTVIEW_STORE and PASTVIEW_TOKEN.
with Client() as client, client.task("Book a hotel") as task:
    # With a model, pass this in the `tools` of the SDK's tool runner.
    tool = MemoryTool(task, folder="examples")
    # A model may replace only a memory that it has read.
    if "/memories/hotel.md" in tool.call({"command": "view", "path": "/memories"}):
        tool.call({"command": "view", "path": "/memories/hotel.md"})
    tool.call({"command": "create", "path": "/memories/hotel.md", "file_text": "Ada wants a quiet room.\n"})
    print(tool.call({"command": "view", "path": "/memories/hotel.md"}))
