import asyncio
import json
import threading
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import httpx2
import pytest
from django.db import connection

from pastview_client import AsyncClient, Client, Unavailable
from pastview_client.command.agents import hook, upload
from pastview_client.command.server import Server
from pastview_client.errors import BY_STATUS
from tests.support.machines import Machine


def answer_in_process(bench, request):
    answer = bench.http.request(
        request.method, request.url.raw_path.decode(), content=request.content, headers=dict(request.headers)
    )
    # The MCP server calls each tool in a thread of its own.
    if threading.current_thread() is not threading.main_thread():
        connection.close()
    return httpx2.Response(answer.status_code, content=answer.content)


@pytest.fixture
def client_as(bench):
    """Makes a real client with the token of a `StoreApi`. Its requests reach the bench's API in this process."""

    def make(api, **options):
        client = Client("http://localhost", bench.name, api.token, **options)
        client._transport._http._transport = httpx2.MockTransport(partial(answer_in_process, bench))
        return client

    return make


@pytest.fixture
def client(bench, client_as):
    with client_as(bench, retries=0) as client:
        yield client


@pytest.fixture
def async_client(bench):
    client = AsyncClient("http://localhost", bench.name, bench.token, retries=0)
    client._sync._transport._http._transport = httpx2.MockTransport(
        partial(asyncio.to_thread, answer_in_process, bench)
    )
    return client


@pytest.fixture(params=["client", "task"])
def memories(request, client):
    """Call it once the files are written, since a task's view is pinned at its start."""
    return lambda: client if request.param == "client" else client.task("edits")


@pytest.fixture
def network(bench, monkeypatch):
    """Takes the command's requests to the bench's API in this process. `down` and `loses_answers` make it fail."""
    network = SimpleNamespace(down=False, loses_answers=False, most_bytes=None, requests=[])

    def send(server, method, route, body=None, **options):
        if network.down:
            raise Unavailable("Pastview can't be reached.")
        if network.most_bytes and len(json.dumps(body)) > network.most_bytes:
            raise BY_STATUS[413]("The proxy answered 413.", "error", 413)
        network.requests.append(body)
        answer = bench.http.request(
            method, f"/api/v1/{route}", json=body, headers={"Authorization": f"Bearer {server.token}"}
        )
        if network.loses_answers:
            raise Unavailable("Pastview can't be reached.")
        if not answer.is_success:
            raise BY_STATUS[answer.status_code](answer.json()["detail"], answer.json()["code"], answer.status_code)
        return answer.json()

    monkeypatch.setattr(Server, "send", send)
    return network


@pytest.fixture
def uploads(monkeypatch):
    """Makes a hook's upload in this process, and at once. While `postponed` is set, those in the background are not."""
    uploads = SimpleNamespace(postponed=False)

    def upload_now(connection, moment):
        lines = []
        with patch.object(upload, "_report", lines.append), patch.object(upload, "_report_if_silent"):
            upload.upload(connection, moment)
        return lines[0]

    monkeypatch.setattr(hook, "start_uploader", lambda each: uploads.postponed or upload_now(each, "background"))
    monkeypatch.setattr(hook, "upload_and_wait", upload_now)
    return uploads


@pytest.fixture
def make_machine(bench, network, tmp_path):
    return lambda name, role="agent", **confinement: Machine(tmp_path / name, bench.as_role(role, **confinement))


@pytest.fixture
def laptop(make_machine):
    return make_machine("laptop")


@pytest.fixture
def desktop(make_machine):
    return make_machine("desktop")
