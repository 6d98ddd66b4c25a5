"""A deep agent that keeps its files in Pastview. It needs the `deepagents` extra."""

from deepagents import create_deep_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from pastview_client import Client
from pastview_client.deepagents import PastviewBackend


class ScriptedModel(GenericFakeChatModel):  # Stands in for your own model.
    def bind_tools(self, tools: object, **options: object) -> "ScriptedModel":
        return self


save = {"id": "1", "name": "write_file", "args": {"file_path": "/AGENTS.md", "content": "Prefers the aisle seat.\n"}}
model = ScriptedModel(messages=iter([AIMessage("", tool_calls=[save]), AIMessage("Noted.")]))

with Client() as client, client.task("Remember a preference") as task:
    agent = create_deep_agent(model, backend=PastviewBackend(task, folder="deep-agent"), memory=["/AGENTS.md"])
    agent.invoke({"messages": [{"role": "user", "content": "I prefer the aisle seat."}]})
    print(client.read_memory("deep-agent/AGENTS.md").text)
