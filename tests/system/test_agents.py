"""The client, the MCP server and the memory tool, against a running server."""

import asyncio
import json
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import anthropic
import httpx2
import mcp
import pandas
import pytest
from anthropic.tools import ToolError

from pastview_client import Client, Conflict, Forbidden, NotFound, Put, Rename, Unavailable
from pastview_client.backend import MemoryBackend
from pastview_client.memory_tool import MemoryTool
from tests.support.api import put
from tests.support.endpoint import ChatEndpoint, JsonServer
from tests.support.processes import eventually


@pytest.fixture
def server(home, tmp_path):
    (tmp_path / "notes").mkdir()
    with closing(ChatEndpoint()) as chat:
        home.env |= chat.variables
        server = home.serve(tmp_path / "notes")
        server.chat = chat
        yield server
    assert "Traceback" not in server.output


@pytest.fixture
def client(server):
    with Client(server.url, token=server.home.token) as client:
        yield client


def test_the_client_reads_writes_runs_tasks_and_exports_them(server, client, monkeypatch):
    first = client.write_memory("用户/a b.md", "window\u2028seat\n", message="Learned").data_version
    client.batch([Put("b.md", "b"), Rename("pastview://notes/用户/a%20b.md", "a.md")])
    client.delete_memory("b.md")
    assert client.read_memory("用户/a b.md", data_version=first).text == "window\u2028seat\n"
    assert [hit.path for hit in client.search("seat", data_version=first)] == ["用户/a b.md"]
    assert [batch.changes[0].op for batch in client.changes(first)] == ["create", "delete"]
    with pytest.raises(NotFound, match="was deleted") as caught:
        client.read_memory("b.md")
    assert (caught.value.code, caught.value.status) == ("deleted", 404)
    with pytest.raises(Conflict):
        client.batch([Put("a.md", "x", expected_absent=True)])
    with pytest.raises(Forbidden):
        Client(server.url, "notes", "pv_wrong").head()

    with client.task("wins", group="g") as task:
        client.write_memory("a.md", "aisle\n")
        assert task.search("window")[0].text == "window\u2028seat\n"
        assert task.write_memory("a.md", "middle\n").held
    with pytest.raises(ZeroDivisionError), client.task("crashes", group="g", writes="private") as task:
        task.write_memory("c.md", str(1 / len(list(task.list_memories("none/")))))
    client.task("past", at=datetime.now(UTC)).finish("success", score=3)
    tasks = list(client.export_tasks(group="g"))
    assert tasks == [json.loads(line) for line in server.home.run("export-tasks", "--group", "g").stdout.splitlines()]
    assert pandas.DataFrame(tasks).outcome.tolist() == ["success", "failure"]
    items = pandas.json_normalize(tasks, ["steps", "items"], meta=["name", ["steps", "query"]])
    assert items[["name", "steps.query", "text"]].values.tolist()[0] == ["wins", "window", "window\u2028seat\n"]

    # The first answer to each request is lost after the server has acted on it.
    send, lost = httpx2.Client.send, []

    def lossy(self, request, **options):
        response = send(self, request, **options)
        if request not in lost:
            lost.append(request)
            raise httpx2.ReadTimeout("lost")
        return response

    monkeypatch.setattr(httpx2.Client, "send", lossy)
    with client.task("retried", group="lossy") as task:
        task.rename_memory("a.md", "z.md")
    assert [task["outcome"] for task in server.api("notes").all("/tasks", group="lossy")] == ["success"]
    with pytest.raises(Unavailable):
        Client(server.url, "notes", server.home.token, retries=0).head()


def test_parallel_learners_lose_no_line(client):
    client.write_memory("lessons.md", "# Lessons\n")
    tasks = [client.task(f"rollout {n}", writes="private" if n % 2 else "live") for n in range(24)]

    def learn(task):
        task.write_memory("lessons.md", task.read_memory("lessons.md").text + f"- {task.id}\n")
        assert task.read_memory("lessons.md").text == f"# Lessons\n- {task.id}\n"
        return tasks.index(task) % 2 and task.merge().held

    with ThreadPoolExecutor(8) as pool:
        assert not any(pool.map(learn, tasks))
    assert sorted(client.read_memory("lessons.md").text.splitlines()[1:]) == sorted(f"- {task.id}" for task in tasks)


def test_the_client_on_a_branch_and_with_sources(server, client):
    api = server.api("notes")
    client.write_memory("a.md", "a")
    api.branch("ada")
    with Client(server.url, token=server.home.token, branch="ada") as own, own.task("sums up") as task:
        task.batch([Put("b.md", "b", derived_from=["a.md"])])
        assert own.read_memory("b.md").text == "b"
    assert api.read("b.md") == "not_found"
    assert api.on("ada").get("/provenance", path="b.md").json()["edges"][0]["source"]["path"] == "a.md"


@pytest.mark.parametrize("writes", ["live", "private"])
def test_a_models_parallel_calls_lose_nothing_and_a_renamed_path_is_free(client, writes):
    client.write_memory("a.md", "".join(f"line {n}\n" for n in range(8)))
    task = client.task("edits", writes=writes)
    tool = MemoryTool(task)

    def replace(n):
        tool.call({"command": "str_replace", "path": "/memories/a.md", "old_str": f"line {n}", "new_str": f"done {n}"})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(replace, range(8)))
    tool.call({"command": "view", "path": "/memories/a.md"})
    tool.call({"command": "rename", "old_path": "/memories/a.md", "new_path": "/memories/b.md"})
    tool.call({"command": "create", "path": "/memories/a.md", "file_text": "new"})
    assert writes == "live" or not task.merge().held
    assert [client.read_memory(path).text for path in ("a.md", "b.md")] == [
        "new",
        "".join(f"done {n}\n" for n in range(8)),
    ]


def test_the_two_call_backend(server, client):
    schema = "{version: v1, kinds: {episode: {write: [{events: [tool_result]}]}}, retrieval: {limit: 1}}"
    server.api("notes").post("/schema", source=schema)
    backend = MemoryBackend(client)
    trajectory = {"goal": "Find an order", "states": [{"page": "Orders are under Sales.", "action": "click"}]}
    for sent in (trajectory, trajectory, ["The logo is blue."]):
        backend.insert(sent)
    assert backend.query("Where are the orders?") == [{"type": "text", "value": "page: Orders are under Sales."}]
    assert len(list(client.list_memories())) == 2


def test_those_who_wait_for_changes_or_for_the_model_starve_nobody(server, client):
    base = client.batch([Put(f"{n}.md", "base") for n in range(15)]).data_version
    head = client.batch([Put(f"{n}.md", "head") for n in range(15)]).data_version

    def wait(prefix):
        connection = socket.create_connection(("127.0.0.1", httpx2.URL(server.url).port), timeout=50)
        connection.sendall(
            f"GET /api/v1/stores/notes/feed?after={head}&wait=60&prefix={prefix} HTTP/1.0\r\nHost: localhost\r\n"
            f"Authorization: Bearer {server.home.token}\r\n\r\n".encode()
        )
        return connection

    def answer(connection):
        with connection, connection.makefile("rb") as stream:
            return json.loads(stream.read().partition(b"\r\n\r\n")[2])

    # More than the server has threads, and than PostgreSQL has connections.
    waiting, elsewhere = [wait("news/") for _ in range(150)], wait("quiet/")
    gate = threading.Event()
    server.chat.reply = lambda question: gate.wait() and {"decision": "keep_head", "reason": "Newer."}
    with ThreadPoolExecutor(15) as pool:
        writes = [pool.submit(client.write_memory, f"{n}.md", "mine", src_version=base) for n in range(15)]
        eventually(lambda: len(server.chat.requests) == 15)
        news = client.write_memory("news/a.md", "x").data_version
        assert [answer(connection)["items"][0]["data_version"] for connection in waiting] == [news] * 150
        gate.set()
        assert {write.result().merges[0].decision for write in writes} == {"kept_head"}
    assert next(client.changes(head, follow=True)).data_version == news
    assert (server.stop(), answer(elsewhere)["items"]) == (0, [])


def test_the_mcp_server_through_the_real_client(server, client, tmp_path):
    token = server.home.run("token", "create", "assistant", "--role", "agent").stdout.strip()
    command = mcp.StdioServerParameters(
        command=str(Path(sys.executable).with_name("pastview-mcp")),
        env={"PASTVIEW_URL": server.url, "PASTVIEW_TOKEN": token},
    )
    first = client.write_memory("a.md", "one\ntwo\n").data_version

    async def converse():
        async with mcp.Client(command) as session:

            async def call(tool, fails=False, **arguments):
                result = await session.call_tool(tool, arguments)
                assert result.is_error == fails, result
                return result.content[0].text

            tools = {tool.name for tool in (await session.list_tools()).tools}
            assert tools == {"read", "search", "list", "write", "edit", "delete", "history", "diff"}
            assert "Read it before" in await call("write", fails=True, path="a.md", text="blind")
            assert await call("read", path="a.md") == "one\ntwo\n"
            client.write_memory("a.md", "one\ntwo\nother\n")
            assert "merged" in await call("write", path="a.md", text="一\ntwo\n", reason="Translate")
            assert "more than once" in await call("edit", fails=True, path="a.md", old_text="o", new_text="0")
            await call("edit", path="a.md", old_text="two", new_text="2")
            assert b"VERSION_HISTORY" in (tmp_path / "notes/a.md").read_bytes()
            assert await call("read", path="a.md") == "一\n2\nother\n"
            assert await call("search", query="two", data_version=first) == "1. a.md\none\ntwo"
            assert "update by assistant: 'Translate'" in await call("history", path="a.md")
            assert "-one\n-two\n+一\n+2\n+other\n" in await call("diff", path="a.md", old=first)
            client.write_memory("a.md", "changed again\n")
            assert "proposal" in await call("delete", path="a.md")
            await call("read", path="a.md")
            await call("delete", path="a.md")
            assert "was deleted" in await call("read", fails=True, path="a.md")
            assert await call("list") == "There are none."

    asyncio.run(converse())


class ScriptedClaude(JsonServer):
    """Speaks the Messages API, and makes the given tool calls in turn."""

    def __init__(self, calls):
        super().__init__()
        self.calls = list(calls)

    def answer(self, request):
        self.requests.append(request)
        use = {"type": "tool_use", "id": f"toolu_{len(self.calls)}", "name": "memory"}
        content, stop = (
            (use | {"input": self.calls.pop(0)}, "tool_use")
            if self.calls
            else ({"type": "text", "text": "Done."}, "end_turn")
        )
        message = {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "content": [content],
            "stop_reason": stop,
        }
        return 200, json.dumps(message | {"usage": {"input_tokens": 1, "output_tokens": 1}}).encode()


def test_the_memory_tool_through_the_real_sdk(server, client):
    api, note = server.api("notes"), "/memories/trips/osaka.md"
    api.commit(put("users/ada/crlf.md", "a\r\nb"), put("users/bob/secret.md", "x"))
    script = [
        ({"command": "create", "path": note, "file_text": "靠窗\nquiet\n"}, "Saved"),
        ({"command": "str_replace", "path": note, "old_str": "靠窗", "new_str": "aisle"}, "Saved"),
        ({"command": "insert", "path": note, "insert_line": 0, "insert_text": "# Osaka"}, "Saved"),
        ({"command": "view", "path": note, "view_range": [2, -1]}, "     2\taisle\n     3\tquiet"),
        ({"command": "insert", "path": "/memories/crlf.md", "insert_line": 2, "insert_text": "c\n"}, "Saved"),
        ({"command": "rename", "old_path": "/memories/trips", "new_path": "/memories/past/trips"}, "Renamed"),
        ({"command": "view", "path": "/memories"}, "/memories/crlf.md\n20\t/memories/past/\n20\t/memories/past/trips/"),
        ({"command": "view", "path": note}, "renamed"),
        ({"command": "create", "path": "/memories/tmp/a.md", "file_text": "x"}, "Saved"),
        ({"command": "delete", "path": "/memories/tmp"}, "Deleted"),
    ]
    with client.task("Plan") as task, closing(ScriptedClaude(call for call, _ in script)) as claude:
        tool = MemoryTool(task, folder="users/ada")
        sdk = anthropic.Anthropic(
            base_url=claude.url.removesuffix("/v1"), api_key="none", http_client=httpx2.Client(trust_env=False)
        )
        sdk.beta.messages.tool_runner(
            model="m", max_tokens=9, tools=[tool], messages=[{"role": "user", "content": "Go"}]
        ).until_done()
    assert claude.requests[0]["tools"] == [{"type": "memory_20250818", "name": "memory"}]
    for (call, expected), request in zip(script, claude.requests[1:], strict=True):
        assert expected in request["messages"][-1]["content"][0]["content"], call
    assert api.texts(prefix="users/ada/") == {
        "users/ada/crlf.md": "a\r\nb\r\nc\r\n",
        "users/ada/past/trips/osaka.md": "# Osaka\naisle\nquiet\n",
    }
    assert {(item["actor"], item["message"]) for item in api.history("users/ada/crlf.md")[:1]} == {
        ("tester", "Memory tool: insert")
    }
    for call, cause in [
        ({"command": "view", "path": "/memories/../bob/secret.md"}, "not under"),
        ({"command": "view", "path": "/memoriesx"}, "not under"),
        ({"command": "delete", "path": "/memories/"}, "itself"),
        ({"command": "create", "path": "/memories/a.txt", "file_text": "x"}, r"\*\.md"),
        ({"command": "create", "path": "/memories/crlf.md", "file_text": "x"}, "Read it before"),
        ({"command": "insert", "path": "/memories/crlf.md", "insert_line": 9, "insert_text": "x"}, "from 0 to 3"),
        ({"command": "create", "path": "/memories/a.md"}, "file_text"),
    ]:
        with pytest.raises(ToolError, match=cause):
            MemoryTool(client, folder="users/ada").call(call)
