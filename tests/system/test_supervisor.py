"""The processes of one server, and what a web worker does with slow, large and waiting requests."""

import json
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from multiprocessing.connection import wait
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from filelock import FileLock

from tests.support import processes
from tests.support.api import ok, put
from tests.support.endpoint import Endpoint, WordVectors
from tests.support.processes import eventually, is_alive
from tests.support.waiting import connect_to, count_lock_waits


def connect(server):
    address = urlsplit(server.url)
    return socket.create_connection((address.hostname, address.port), timeout=60)


def send_request(server, route):
    connection = connect(server)
    head = f"GET /api/v1/stores/s{route} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.home.token}"
    connection.sendall(f"{head}\r\nConnection: close\r\n\r\n".encode())
    return connection


def answer_on(connection):
    with connection, connection.makefile("rb") as stream:
        head, _, body = stream.read().partition(b"\r\n\r\n")
    return int(head.split()[1]), body


def suspend(server, process):
    """Return once the process has stopped. One that is still starting must not stop with the database's lock."""
    with FileLock(server.home.path / "database.lock"):
        process.suspend()
        eventually(lambda: process.status() == "stopped", pause=0.005)


def ask_each_worker(server, route):
    """Return each worker's answer, by suspending the others."""
    answers, workers = [], server.workers()
    for worker in workers:
        with ExitStack() as stack:
            for other in set(workers) - {worker}:
                stack.callback(other.resume)
                suspend(server, other)
            answers.append(answer_on(send_request(server, route)))
    return answers


def count_reads(server):
    metrics = server.http.get("/metrics", headers={"Authorization": f"Bearer {server.home.token}"}).text
    assert "process_resident_memory_bytes" in metrics
    return float(re.search(r'pastview_requests_total\{[^}]*/memory",status="200"\} (\S+)', metrics).group(1))


def test_a_dead_process_is_restarted_and_metrics_add_up(home, tmp_path):
    (tmp_path / "a.md").write_text("one")
    server = home.serve(tmp_path, "--store", "s", "--workers", 3)
    assert [status for status, _ in ask_each_worker(server, "/memory?path=a.md")] == [200] * 3
    assert count_reads(server) == 3

    killed, restarted = [*server.workers(), server.background()], "was killed by signal 9, and is being restarted"
    for process in killed:
        process.kill()
    eventually(lambda: not any(map(is_alive, killed)))
    # The port stays open, so a request waits for the new workers.
    assert answer_on(send_request(server, "/memory?path=a.md"))[0] == 200
    eventually(lambda: server.output.count(restarted) >= 4)
    assert count_reads(server) == 4
    (tmp_path / "a.md").write_text("two")
    eventually(lambda: server.api("s").read("a.md") == "two")
    assert server.output.count(restarted) == 4

    running = server.processes()
    assert (server.stop(), home.postmaster(), any(map(is_alive, running))) == (0, None, False)
    assert list((home.path / "metrics").iterdir()) == []


def test_nothing_outlives_a_killed_supervisor(home, tmp_path):
    server = home.serve(tmp_path, "--store", "s")
    waiting = send_request(server, "/feed?wait=60")
    # A worker reads its connections in turn, so after these answers one of them has received that request.
    ask_each_worker(server, "/status")
    running = server.processes()
    server.popen.send_signal(signal.SIGKILL)
    eventually(lambda: not any(map(is_alive, running)) and home.postmaster() is None)
    assert answer_on(waiting)[0] == 200
    again = home.serve(port=urlsplit(server.url).port)
    assert (again.url, len(list((home.path / "metrics").iterdir()))) == (server.url, 1)
    assert "Traceback" not in server.output


def test_only_the_background_process_has_the_model(make_home, tmp_path):
    with closing(Endpoint(WordVectors(8))) as endpoint:
        server = make_home(**endpoint.variables).serve(tmp_path, "--store", "s")
        api = server.api("s")
        api.put("a.md", "zebra")
        eventually(lambda: api.status()["embedder"] == "ready" and api.status()["unembedded"] == 0)

        def modes():
            return [json.loads(body)["mode"] for _, body in ask_each_worker(server, "/search?q=zebra")]

        assert modes() == ["hybrid"] * 2

        # A worker embeds a task's own write once, however often the task searches. The job would embed a live one too.
        task = api.start(writes="private")
        ok(api.post("/batches", changes=[put("own.md", "okapi")], task=task))
        for _ in range(2):
            ask_each_worker(server, f"/search?q=zebra&task={task}")
        assert sum("okapi" in text for text in endpoint.texts) == 2

        suspend(server, background := server.background())
        try:
            answer = ok(api.get("/search", q="zebra"))
        finally:
            background.kill()
        assert (answer["mode"], "background process is not answering" in str(answer["notes"])) == ("words", True)
        eventually(lambda: api.status()["embedder"] == "ready")
        assert modes() == ["hybrid"] * 2


def test_waiting_clients_hold_no_thread_and_no_connection(make_home, tmp_path):
    server = make_home(PASTVIEW_MAX_WAITING_CLIENTS="150").serve(tmp_path, "--store", "s")
    api = server.api("s")
    route = f"/feed?wait=60&after={api.head()}"
    polls = [send_request(server, route) for _ in range(152)]
    # Two workers can take the last place at the same moment, so either one or two are refused.
    eventually(lambda: wait(polls, 0))
    assert api.get("/feed", wait=0.01).status_code == 429
    with connect_to(server.home) as database:
        assert database.execute("SELECT count(*) FROM pg_stat_activity WHERE datname = 'postgres'").fetchone()[0] < 50
    assert sum(worker.num_threads() for worker in server.workers()) < 50
    # A client that leaves makes room for another.
    for _ in range(5):
        polls.pop(0).close()
    eventually(lambda: api.get("/feed", wait=0.01).status_code == 200)

    version = api.put("a.md", "news")
    answers = [(status, json.loads(body)) for status, body in map(answer_on, polls)]
    versions = [body["data_version"] for status, body in answers if status != 429]
    assert (set(versions), len(versions) >= 145) == ({version}, True)


def test_odd_and_oversized_requests_get_an_answer(make_home, tmp_path):
    server = make_home(PASTVIEW_MAX_REQUEST_BYTES="2000").serve(tmp_path, "--store", "s", "--workers", 1)
    headers = {"Authorization": f"Bearer {server.home.token}", "Content-Type": "application/json"}

    def post_in_chunks(text):
        body = json.dumps({"changes": [put("a.md", text)]}).encode()
        return server.http.post("/api/v1/stores/s/batches", content=iter([body[:9], body[9:]]), headers=headers)

    assert [post_in_chunks("x" * size).status_code for size in (10, 3000, 9000)] == [200, 413, 413]
    assert server.api("s").read("a.md") == "x" * 10

    # Java's client offers HTTP/2 with every request. A body can arrive with its head, or later.
    body = json.dumps({"changes": [put("b.md", "offered")]})
    lines = ["POST /api/v1/stores/s/batches HTTP/1.1", "Host: localhost", *map(": ".join, headers.items())]
    offer = "\r\n".join([*lines, f"Content-Length: {len(body)}", "Upgrade: h2c", "Connection: Upgrade"])
    with connect(server) as connection, connection.makefile("rb") as answers:
        connection.sendall(f"{offer}\r\nExpect: 100-continue\r\n\r\n".encode())
        assert answers.readline() == b"HTTP/1.1 100 Continue\r\n"
        connection.sendall(f"{body}{offer}\r\n\r\n{body}{offer}, close\r\n\r\n{body}".encode())
        assert re.findall(rb"HTTP/1.1 (\d+)", answers.read()) == [b"200"] * 3
    assert server.api("s").read("b.md") == "offered"

    half_closed = send_request(server, "/memory?path=a.md")
    half_closed.shutdown(socket.SHUT_WR)
    assert answer_on(half_closed)[0] == 200

    with connect(server) as endless, pytest.raises(OSError, match=r"Broken pipe|reset"):  # noqa: PT012
        endless.sendall(b"GET /healthz HTTP/1.1\r\nX: ")
        for _ in range(1000):
            endless.sendall(b"x" * 65536)
    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        # Uploads that never finish keep no thread.
        for _ in range(20):
            stack.enter_context(connect(server)).sendall(b"POST /api/v1/stores HTTP/1.1\r\nContent-Length: 9\r\n\r\n{")
        assert pool.submit(server.api("s").put, "a.md", "two").result(60)
    assert httpx.head(f"{server.url}/static/pastview/css/base.css", trust_env=False).status_code == 200
    assert "--workers must be" in server.home.run("serve", "--workers", 0, status=1).stderr
    assert "connections for 16 web workers" in server.home.run("serve", "--workers", 17, "--port", -1, status=1).stderr
    assert "Traceback" not in server.output


def serve_patched(home, tmp_path, monkeypatch, patch):
    """Start a server with one worker and the store `s`, after running the line of Python `patch` in its supervisor."""
    command = tmp_path / "pastview"
    command.write_text(
        f"#!{Path(processes.COMMAND).with_name('python')}\n"
        "import os\n"
        "os.environ['DJANGO_SETTINGS_MODULE'] = 'console.settings'\n"
        "if __name__ == '__main__':\n"
        "    from console import cli\n"
        f"    {patch}\n"
        "    cli.main()\n"
    )
    command.chmod(0o755)
    (tmp_path / "s").mkdir()
    home.fork_server = None
    monkeypatch.setattr(processes, "COMMAND", str(command))
    return home.serve(tmp_path / "s", "--workers", 1)


def test_a_stuck_request_does_not_keep_the_server_from_stopping(make_home, tmp_path, monkeypatch):
    home = make_home(PASTVIEW_MAX_WAIT_SECONDS="600")
    patch = "import django; django.setup(); from console.runtime import web_worker; web_worker._FINISH_SECONDS = 0.1"
    server = serve_patched(home, tmp_path, monkeypatch, patch)
    server.api("s").head()
    with closing(connect_to(home)) as database:
        database.execute("BEGIN; LOCK access_token")
        with send_request(server, "/status"):
            eventually(lambda: count_lock_waits(database))
            assert (server.stop(), "Traceback" in server.output) == (0, False)


def test_the_children_also_start_without_a_fork(make_home, tmp_path, monkeypatch):
    """This is how they start on macOS."""
    home, patch = make_home(), "from console.runtime import supervisor; supervisor.START_METHOD = 'spawn'"
    server = serve_patched(home, tmp_path, monkeypatch, patch)
    server.api("s").put("a.md", "one")
    assert (server.api("s").read("a.md"), count_reads(server)) == ("one", 1)
    assert "spawn_main" in " ".join(server.workers()[0].cmdline())
    assert (server.stop(), home.postmaster(), "Traceback" in server.output) == (0, None, False)


def test_a_process_that_stalls_with_the_databases_lock_keeps_no_worker_from_connecting(home, tmp_path):
    (tmp_path / "a.md").write_text("one")
    server = home.serve(tmp_path, "--store", "s", "--workers", 1)
    api = server.api("s")
    with FileLock(home.path / "database.lock"):
        # Each kind of request has its own threads, so each of these opens a connection.
        assert api.read("a.md") == "one"
        api.put("a.md", "two")
