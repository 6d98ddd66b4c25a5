"""A scripted LangChain chat model. Import this inside a test, since LangChain is slow to import."""

import asyncio
from itertools import count

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langsmith import tracing_context


class FakeModel(GenericFakeChatModel):
    prompts: list = []

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *arguments, **options):
        self.prompts.append(messages)
        return super()._generate(messages, *arguments, **options)


def scripted(*turns):
    """A turn is a list of parallel (tool, arguments) calls, a closing text, or a function to run between two turns."""

    def answers():
        numbers = count()
        for turn in [*turns, "Done."]:
            if callable(turn):
                turn()
            elif isinstance(turn, str):
                yield AIMessage(turn)
            else:
                yield AIMessage("", tool_calls=[{"id": f"c{next(numbers)}", "name": n, "args": a} for n, a in turn])

    return FakeModel(messages=answers())


def run(agent, is_async=False, **settings):
    """Return the texts of the tools' results."""
    arguments = {"messages": [{"role": "user", "content": "Go."}]}, {"configurable": settings}
    with tracing_context(enabled=False):
        state = asyncio.run(agent.ainvoke(*arguments)) if is_async else agent.invoke(*arguments)
    return [message.text for message in state["messages"] if message.type == "tool"]
