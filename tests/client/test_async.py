import asyncio
import inspect
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import aclosing, asynccontextmanager, closing
from typing import get_origin

import pytest

from pastview_client import AsyncClient, AsyncMemories, AsyncTask, Client, Memories, NotFound, Put, Task
from tests.support.endpoint import JsonServer


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 60))


@asynccontextmanager
async def client_of(answer):
    """Yield a client of a server in the same event loop, which could never answer a client that blocks the loop."""

    async def serve(reader, writer):
        with closing(writer):
            await reader.readuntil(b"\r\n\r\n")
            status, body = await answer(reader, writer)
            writer.write(f"HTTP/1.1 {status} -\r\nConnection: close\r\n\r\n{json.dumps(body)}".encode())

    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=200)
    async with server, AsyncClient(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", "s", "token") as client:
        yield client


@pytest.mark.parametrize(("plain", "twin"), [(Memories, AsyncMemories), (Client, AsyncClient), (Task, AsyncTask)])
def test_every_public_method_has_its_twin(plain, twin):
    def methods(kind):
        return {name: value for name, value in inspect.getmembers(kind, inspect.isfunction) if name[0] != "_"}

    assert {name: value.__wrapped__ for name, value in methods(twin).items()} == methods(plain)
    for name, method in methods(plain).items():
        yields = get_origin(inspect.signature(method).return_annotation) is Iterator
        assert inspect.isasyncgenfunction(getattr(twin, name)) == yields, name


def test_the_twins_have_the_same_arguments_and_attributes():
    assert inspect.signature(AsyncClient) == inspect.signature(Client)
    task = Task(None, {"id": 1, "data_version": 2, "branch": "main", "outcome": None})
    public = {name: value for name, value in vars(task).items() if name[0] != "_"}
    assert {name: getattr(AsyncTask(task), name) for name in public} == public


def test_the_plain_client_loads_nothing_for_async_code():
    code = "import sys; from pastview_client import Client, Tag; assert 'greenback' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_package_offers_its_modules_and_lists_its_names_before_they_are_imported():
    code = "import pastview_client as p; assert 'Client' in dir(p); assert p.errors.NotFound is p.NotFound"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_reads_writes_and_tasks(async_client):
    async def main(client):
        await client.batch([Put("a.md", "one\u2028two"), Put("b.md", "two")])
        assert [match.path async for match in client.grep("two")] == ["a.md", "b.md"]
        with pytest.raises(NotFound):
            await client.read_memory("none.md")
        with pytest.raises(NotFound):
            await anext(client.history("none.md"))
        async with client.task("wins") as task:
            await task.write_memory("c.md", (await task.read_memory("a.md")).text)
        assert task.outcome == (await asyncio.create_task(client.resume_task(task.id))).outcome == "success"
        with pytest.raises(NotFound):
            async with await client.task("fails") as task:
                await task.read_memory("none.md")

        async def be_cancelled():
            async with client.task("cancelled"):
                asyncio.current_task().cancel()
                await asyncio.Event().wait()

        await asyncio.wait([asyncio.create_task(be_cancelled())])
        assert [task["outcome"] async for task in client.export_tasks()] == ["success", "failure", None]

    run(main(async_client))


def test_a_hundred_calls_wait_at_once_and_pause_without_blocking(monkeypatch):
    monkeypatch.delattr(time, "sleep")

    async def main():
        everyone = asyncio.Barrier(100)
        statuses = iter([503] * 100 + [200] * 100)

        async def answer(reader, writer):
            await everyone.wait()
            return next(statuses), {"data_version": 7}

        async with client_of(answer) as client:
            assert await asyncio.gather(*(client.head() for _ in range(100))) == [7] * 100

    run(main())


def test_a_cancelled_long_poll_and_an_abandoned_stream_hang_up():
    async def main():
        arrivals, hangups = asyncio.Queue(), asyncio.Queue()

        async def answer(reader, writer):
            writer.write(b'HTTP/1.1 200 -\r\n\r\n{"id": 1}\n')
            await arrivals.put(None)
            await hangups.put(await asyncio.gather(reader.read(), return_exceptions=True))
            return 200, {}

        async def follow(client):
            return [batch async for batch in client.changes(0, follow=True)]

        async with client_of(answer) as client:
            following = asyncio.create_task(follow(client))
            await arrivals.get()
            following.cancel()
            await asyncio.wait([following])
            assert following.cancelled()
            await hangups.get()
            async with aclosing(client.export_tasks()) as tasks:
                assert await anext(tasks) == {"id": 1}
            await hangups.get()

    run(main())


class ParallelCaller(JsonServer):
    """A stand-in for the Messages API, whose model makes all its calls of the memory tool in its first turn."""

    def __init__(self, calls):
        super().__init__()
        self.blocks = [{"type": "tool_use", "id": f"t{n}", "name": "memory", "input": c} for n, c in enumerate(calls)]

    def answer(self, request):
        self.requests.append(request)
        content, self.blocks = self.blocks, []
        message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": content}
        usage = {"input_tokens": 1, "output_tokens": 1}
        return 200, json.dumps(
            message | {"stop_reason": "tool_use" if content else "end_turn", "usage": usage}
        ).encode()


def test_the_async_memory_tool_through_the_real_sdk(bench, async_client):
    import anthropic
    import httpx2

    from pastview_client.memory_tool import AsyncMemoryTool

    script = [
        ({"command": "create", "path": "/memories/a.md", "file_text": "window\n"}, "Saved"),
        ({"command": "str_replace", "path": "/memories/a.md", "old_str": "window", "new_str": "aisle"}, "Saved"),
        ({"command": "insert", "path": "/memories/a.md", "insert_line": 0, "insert_text": "# Seat"}, "Saved"),
        ({"command": "rename", "old_path": "/memories/a.md", "new_path": "/memories/b.md"}, "Renamed"),
        ({"command": "view", "path": "/memories/b.md"}, "2\taisle"),
        ({"command": "delete", "path": "/memories/a.md"}, "does not exist"),
        ({"command": "create", "path": "/memories/a.txt", "file_text": "x"}, "Error: /memories/a.txt"),
        ({"command": "create", "path": "/memories/c.md"}, "needs file_text"),
    ]

    async def main(url):
        sdk = anthropic.AsyncAnthropic(base_url=url, api_key="none", http_client=httpx2.AsyncClient(trust_env=False))
        async with sdk, async_client.task("Plan") as task:
            tools, messages = [AsyncMemoryTool(task, folder="ada")], [{"role": "user", "content": "Go"}]
            await sdk.beta.messages.tool_runner(model="m", max_tokens=9, tools=tools, messages=messages).until_done()

    with closing(ParallelCaller(call for call, _ in script)) as model:
        run(main(model.url.removesuffix("/v1")))
    assert model.requests[0]["tools"] == [{"type": "memory_20250818", "name": "memory"}]
    for (call, expected), result in zip(script, model.requests[1]["messages"][-1]["content"], strict=True):
        assert expected in result["content"], call
    assert bench.texts() == {"ada/b.md": "# Seat\naisle\n"}


def test_the_async_memory_tool_takes_parallel_calls_in_turn(bench, client, async_client):
    from pastview_client.memory_tool import AsyncMemoryTool, MemoryTool

    bench.put("a.md", "0")
    tool = AsyncMemoryTool(async_client)

    async def main():
        edit = {"command": "str_replace", "path": "/memories/a.md"}
        return await asyncio.gather(*(tool.call(edit | {"old_str": f"{n}", "new_str": f"{n + 1}"}) for n in range(5)))

    assert (run(main()), bench.read("a.md")) == (["Saved /memories/a.md."] * 5, "5")
    with pytest.raises(TypeError, match="use AsyncMemoryTool"):
        MemoryTool(async_client)
    with pytest.raises(TypeError, match="use MemoryTool"):
        AsyncMemoryTool(client)


def test_the_async_memory_tools_of_one_task_take_turns(bench, async_client):
    from pastview_client.memory_tool import AsyncMemoryTool

    bench.put("a.md", "a b c")

    async def main():
        task, edit = await async_client.task("run"), {"command": "str_replace", "path": "/memories/a.md"}
        await asyncio.gather(*(AsyncMemoryTool(task).call(edit | {"old_str": c, "new_str": c.upper()}) for c in "abc"))

    run(main())
    assert bench.read("a.md") == "A B C"
