"""MCP over HTTP: the protocol, access, and each session's record of what it has read."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from django.db import connection
from django.http import HttpResponse
from django.test import RequestFactory
from django.utils import timezone

from console.runtime.mcp_calls import session_queue
from console.runtime.threads import Pools
from memory.access.models import Token
from memory.jobs.registry import all_jobs
from memory.mcp import sessions
from memory.mcp.models import McpSession
from memory.operations.base import execute
from memory.stores.removal import RemoveStore
from tests.support.api import ok
from tests.support.bench import OPERATOR
from tests.support.forgetting import forget
from tests.support.mcp_http import McpClient

LINES = "one\ntwo\nthree\nfour\nfive\n"


@pytest.fixture
def bench(make_bench):
    bench = make_bench()
    bench.put("a.md", LINES)
    return bench


@pytest.fixture
def connect(bench):
    return lambda api=bench, **query: McpClient(api, bench.name, **query).connect()


def failure(response):
    return response.status_code, response.json()["error"]["code"]


def test_the_tools_are_those_of_the_command(connect):
    from pastview_client import Client
    from pastview_client.mcp_server import create_server

    with Client("http://127.0.0.1", "store", "token") as client:
        expected = asyncio.run(create_server(client).list_tools())
    listed = ok(connect().send("tools/list"))["result"]["tools"]
    assert listed == [tool.model_dump(by_alias=True, exclude_none=True) for tool in expected]


def test_every_tool_works_and_writes_have_an_actor_and_an_audit_entry(bench, connect):
    client, first = connect(bench.as_role("agent")), bench.head()
    assert client.call("write", path="用户/b c.md", text="靠窗 seat\n", reason="Learned") == "Saved 用户/b c.md."
    client.call("edit", path="a.md", old_text="two", new_text="2")
    assert client.call("read", path=f"pastview://{bench.name}/a.md", data_version=first) == LINES
    assert client.call("list") == "a.md\n用户/b c.md"
    assert client.call("search", query="seat").startswith("1. 用户/b c.md")
    assert "create by agent: 'Learned'" in client.call("history", path="用户/b c.md")
    assert "-two\n+2\n" in client.call("diff", path="a.md", old=first)
    client.call("delete", path="a.md")
    assert "was deleted" in client.call("read", fails=True, path="a.md")
    entries, agent = bench.all("/audit", action="memory")[:3], Token.objects.get(name="agent")
    assert {(entry["actor"], entry["source"]) for entry in entries} == {(f"token:{agent.id}", "api")}


def test_two_clients_of_one_token_have_separate_state_and_bases(bench, connect):
    one, two = connect(), connect()
    one.call("read", path="a.md")
    assert two.may_not_replace("a.md")
    two.call("read", path="a.md")
    two.call("write", path="a.md", text=LINES.replace("five", "5"))
    assert "merged" in one.call("write", path="a.md", text=LINES.replace("one", "1"))
    assert bench.read("a.md") == "1\ntwo\nthree\nfour\n5\n"
    assert one.may_not_replace("a.md")


def test_parts_add_up_and_the_table_has_no_path_text_or_id(bench, connect):
    client = connect()
    client.call("read", path="a.md", start_line=3)
    assert "only part" in client.call("write", fails=True, path="a.md", text="new\n")
    client.call("read", path="a.md", end_line=2)
    stored = str(list(McpSession.objects.values()))
    digest = ok(bench.get("/memory", path="a.md"))["sha256"][:32]
    assert [part for part in ("a.md", "three", digest, client.headers["Mcp-Session-Id"]) if part in stored] == []
    client.call("write", path="a.md", text="new\n")
    client.call("write", path="a.md", text="newer\n")
    assert bench.read("a.md") == "newer\n"


def test_a_client_without_a_session_can_create_and_edit_but_not_replace(bench):
    client = McpClient(bench, bench.name)
    client.call("read", path="a.md")
    assert "no MCP session" in client.call("write", fails=True, path="a.md", text="blind\n")
    client.call("edit", path="a.md", old_text="one", new_text="1")
    client.call("write", path="b.md", text="new\n")
    assert not McpSession.objects.exists()


def test_a_session_belongs_to_its_token_and_store_until_it_is_ended(bench, make_bench, connect):
    client = connect()
    assert client.send("ping", headers=bench.as_role("owner").headers).status_code == 404
    session = {"Mcp-Session-Id": client.headers["Mcp-Session-Id"]}
    assert McpClient(bench, make_bench().name).send("ping", headers=session).status_code == 404
    assert bench.http.delete(client.address, headers=bench.headers).status_code == 400
    assert bench.http.delete(client.address, headers=client.headers).status_code == 204
    assert client.send("ping").status_code == 404


def test_sessions_are_removed_with_their_store(bench, connect):
    connect().call("read", path="a.md")
    execute(RemoveStore(bench.store, keep_files=True), by=OPERATOR)
    assert not McpSession.objects.exists()


def test_idle_sessions_expire_and_both_sessions_and_readings_are_bounded(bench, connect, monkeypatch):
    monkeypatch.setattr(sessions, "MOST_SESSIONS", 2)
    monkeypatch.setattr(sessions, "MOST_READINGS", 2)
    other, evicted, idle, busy = connect(bench.as_role("agent")), connect(), connect(), connect()
    assert (other.send("ping").status_code, evicted.send("ping").status_code) == (200, 404)
    McpSession.objects.update(last_used_at=timezone.now() - sessions.IDLE_LIMIT - timedelta(seconds=1))
    for path in ("b.md", "c.md", "d.md"):
        busy.call("write", path=path, text="first\n")
    all_jobs()["mcp-sessions"].function()
    assert idle.send("ping").status_code == 404
    assert busy.may_not_replace("b.md")
    busy.call("write", path="c.md", text="second\n")


@pytest.mark.parametrize("column", ["revoked_at", "expires_at"])
def test_the_token_is_checked_at_every_request(connect, column):
    client = connect()
    Token.objects.update(**{column: timezone.now()})
    response = client.send("tools/list")
    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_roles_prefixes_and_stores_limit_a_token_and_refusals_are_audited(bench, make_bench, connect):
    assert bench.http.post(f"/mcp/{bench.name}", json={}).headers["WWW-Authenticate"] == "Bearer"
    for api in (bench.as_role("runner"), bench.as_role("agent", store_id=make_bench().store.id)):
        assert McpClient(api, bench.name).send("initialize").status_code == 403
    assert McpClient(bench, "missing").send("initialize").status_code == 404
    connect(bench.as_role("viewer")).call("write", fails=True, path="b.md", text="new\n")
    confined = connect(bench.as_role("agent", prefix="own/"))
    confined.call("write", path="own/b.md", text="new\n")
    assert confined.call("list") == "own/b.md"
    assert "three" not in confined.call("read", fails=True, path="a.md")
    assert f"token:{Token.objects.get(name='viewer').id}" in {
        entry["actor"] for entry in bench.all("/audit", action="access.refused")
    }


def test_only_the_servers_own_origin_is_accepted(connect, settings):
    client, settings.PUBLIC_URL = connect(), "http://memory.example"
    origins = {"http://testserver": 200, "http://memory.example": 200, "http://testserver:81": 403, "null": 403}
    assert {origin: client.send("ping", headers={"Origin": origin}).status_code for origin in origins} == origins


def test_a_branch_has_its_own_writes_and_readings(bench, connect):
    branch, client = bench.branch("try"), connect()
    client.call("read", path="a.md")
    client.query = {"branch": "try"}
    assert client.may_not_replace("a.md")
    client.call("read", path="a.md")
    client.call("write", path="a.md", text="tried\n")
    assert (bench.read("a.md"), branch.read("a.md")) == (LINES, "tried\n")
    confined = bench.as_role("agent", store_id=bench.store.id, branch_id=bench.store.branches.get(name="try").id)
    assert connect(confined).call("read", path="a.md") == "tried\n"
    assert McpClient(confined, bench.name, branch="main").send("initialize").status_code == 403


def test_a_task_reads_its_pinned_view_and_its_reads_are_recorded(bench, connect):
    task = bench.start()
    bench.put("a.md", LINES.replace("five", "5"))
    client = connect(task=task)
    assert client.may_not_replace("a.md")
    assert client.call("read", path="a.md") == LINES
    client.call("write", path="a.md", text=LINES.replace("one", "1"))
    assert bench.read("a.md") == "1\ntwo\nthree\nfour\n5\n"
    assert [read["path"] for read in ok(bench.get(f"/tasks/{task}"))["consumed"]] == ["a.md"]


def test_two_clients_of_one_task_keep_each_others_writes(bench, connect, monkeypatch):
    from console.mcp import endpoint

    task = bench.start()
    one, two = connect(task=task), connect(task=task)
    one.call("read", path="a.md")
    two.call("edit", path="a.md", old_text="five", new_text="5")
    assert "Read it again" in one.call("write", fails=True, path="a.md", text=LINES.replace("one", "1"))
    assert "Read it again" in one.call("delete", fails=True, path="a.md")

    monkeypatch.setattr(endpoint, "_wait_for_turn", lambda request: HttpResponse(status=503))

    def status_of(tool):
        with closing(connection):
            return one.send("tools/call", name=tool, arguments={"path": "a.md"}).status_code

    with ThreadPoolExecutor(1) as pool, sessions.take_turn_in_task(task):
        assert list(pool.map(status_of, ["read", "delete"])) == [200, 503]
    assert bench.read("a.md") == LINES.replace("five", "5")


def test_a_conflicting_write_is_held_for_review(bench, connect):
    client = connect()
    client.call("read", path="a.md")
    bench.put("a.md", LINES.replace("one", "uno"))
    assert "kept as proposal" in client.call("write", path="a.md", text=LINES.replace("one", "1"))


def test_after_a_forgetting_a_client_must_read_again(bench, connect):
    client = connect()
    client.call("read", path="a.md")
    forget(bench, phrase="three")
    assert client.may_not_replace("a.md")
    assert "three" not in client.call("read", path="a.md")


def test_a_write_whose_base_was_pruned_loses_nothing(bench, connect):
    client = connect()
    client.call("read", path="a.md")
    bench.put("a.md", "theirs\n")
    ok(bench.post("/prune", keep=1, reason="Space"))
    assert "Read the memory again" in client.call("write", fails=True, path="a.md", text="mine\n")
    assert client.call("read", path="a.md") == "theirs\n"
    client.call("write", path="a.md", text="theirs\nmine\n")


def test_the_console_shows_the_address_with_a_new_token_and_where_it_says_how_to_connect(bench, owner):
    address, token = f"http://testserver/mcp/{bench.name}", {"name": "new", "role": "agent"}
    assert address in owner.get(f"/stores/{bench.name}/machines").text
    assert address not in owner.get(f"/stores/{bench.name}/tokens").text
    assert address in owner.post(f"/stores/{bench.name}/tokens", token).text
    assert address not in owner.post(f"/stores/{bench.name}/tokens", token | {"role": "runner"}).text
    assert address in owner.post("/server/tokens", token | {"store": bench.name}).text
    assert "http://testserver/mcp/STORE" in owner.post("/server/tokens", token).text


def test_a_call_waits_for_the_running_one_of_its_session_only(bench, connect, monkeypatch):
    from console.mcp import endpoint

    client, other, waiting, wait = connect(), connect(), threading.Event(), endpoint._wait_for_turn
    monkeypatch.setattr(endpoint, "_wait_for_turn", lambda request: waiting.set() or wait(request))

    def in_thread(caller, path):
        try:
            return caller.call("write", path=path, text="new\n")
        finally:
            connection.close()

    session = sessions.use_session(client.headers["Mcp-Session-Id"], Token.objects.get(), bench.store)
    with ThreadPoolExecutor(2) as pool:
        with session.take_turn():
            call = pool.submit(in_thread, client, "b.md")
            assert waiting.wait(60)
            pool.submit(in_thread, other, "c.md").result()
            assert list(bench.texts()) == ["a.md", "c.md"]
        assert call.result() == "Saved b.md."


def test_each_tool_runs_in_the_threads_for_its_kind_of_work():
    from console.mcp.tools import DESCRIPTIONS

    async def check():
        pools, requests = Pools(), RequestFactory()

        def pool_of(body):
            return pools.choose(requests.post("/mcp/notes", body, content_type="application/json"))

        for tool in DESCRIPTIONS:
            method = "GET" if tool["annotations"]["readOnlyHint"] else "POST"
            like = requests.generic(method, f"/api/v1/stores/notes/{tool['name']}")
            assert pool_of(json.dumps({"params": {"name": tool["name"]}})) is pools.choose(like)
        for body in ("{", "[]", "[" * 9000, b"\xff", '{"params": {"name": []}}'):
            assert pool_of(body) is pools.choose(requests.get("/"))

    asyncio.run(check())


def test_a_worker_queues_only_the_tool_calls_of_one_session_together():
    def queue_of(session, params):
        headers = {"Mcp-Session-Id": session}
        return session_queue(RequestFactory().post("/mcp/s", {"params": params}, "application/json", headers=headers))

    queue = queue_of("one", {"name": "read"})
    assert queue_of("one", {"name": "write", "arguments": {"text": "long " * 9000}}) is queue
    assert queue not in (queue_of("two", {"name": "read"}), queue_of("one", {}))


def test_versions_are_negotiated_towards_one_with_sessions(bench):
    client = McpClient(bench, bench.name)
    for asked, agreed in [("2024-11-05",) * 2, ("2025-06-18",) * 2, ("2026-07-28", "2025-11-25"), ([], "2025-11-25")]:
        response = client.send("initialize", protocolVersion=asked)
        assert ok(response)["result"]["protocolVersion"] == agreed
        assert response.headers["Mcp-Session-Id"]
    response = client.send("server/discover", headers={"MCP-Protocol-Version": "2099-01-01"})
    assert failure(response) == (400, -32022)
    assert max(response.json()["error"]["data"]["supported"]) == "2025-11-25"


def test_bad_input_gets_a_clear_error(bench, connect):
    client = connect()

    def post(body, kind="application/json"):
        return bench.http.post(client.address, content=body, headers=client.headers | {"Content-Type": kind})

    assert post('{"jsonrpc": "2.0", "method": "notifications/initialized"}').status_code == 202
    assert {failure(post(body)) for body in ("{", "[" * 9000, b"\xff", '{"method": "\\ud800"}')} == {(400, -32700)}
    assert {failure(post(body)) for body in ("[]", "{}", '{"jsonrpc": "2.0", "method": 1}')} == {(400, -32600)}
    assert post("{}", "text/plain").status_code == 415
    assert bench.http.get(client.address, headers=client.headers).status_code == 405
    assert failure(client.send("resources/list")) == (200, -32601)
    assert failure(client.send("tools/call", name="read", arguments=[1])) == (400, -32602)
    assert failure(client.send("tools/call", headers={"Mcp-Name": "read"}, name="delete")) == (400, -32020)
    assert "no such tool" in client.call("erase", fails=True)
    assert "and not lines" in client.call("read", fails=True, path="a.md", lines=3)
    assert "path: Field required" in client.call("read", fails=True)
    for path in ("", "../a.md", "a\0.md", "x" * 70_000):
        assert "went wrong" not in client.call("read", fails=True, path=path)
    for query, status in [({"brunch": "x"}, 422), ({"task": "x"}, 422), ({"task": 9}, 404), ({"branch": "x"}, 404)]:
        assert McpClient(bench, bench.name, **query).send("initialize").status_code == status
