"""A LangGraph graph that keeps its long-term memory in Pastview. It needs the `langgraph` extra."""

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime

from pastview_client import Client
from pastview_client.langgraph import PastviewStore


def remember(state: MessagesState, runtime: Runtime) -> None:
    runtime.store.put(("users", "ada"), "seat", {"text": state["messages"][-1].text, "topic": "travel"})


with Client() as client, client.task("Remember a preference") as task:
    store = PastviewStore(task, folder="langgraph")
    graph = StateGraph(MessagesState).add_node(remember).add_edge(START, "remember").compile(store=store)
    graph.invoke({"messages": [{"role": "user", "content": "Prefers the aisle seat."}]})
    print(store.search(("users", "ada"), query="seat")[0].value["text"])
