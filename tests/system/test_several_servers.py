"""Servers with homes of their own, on one external PostgreSQL and one volume."""

import json
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import psycopg
import pytest

from tests.support.api import ok, put
from tests.support.endpoint import Endpoint, WordVectors
from tests.support.load import Load, meanwhile, settle
from tests.support.mcp_http import McpClient
from tests.support.pages import submit_form
from tests.support.processes import eventually
from tests.support.receiver import Receiver

JOBS = {"watcher", "words", "replays", "releases", "webhooks"}


@pytest.fixture
def new_home(make_home, postgres, tmp_path):
    shared = {
        "PASTVIEW_DATABASE_URL": postgres.new_database(),
        "PASTVIEW_SECRET_KEY": "one key for all",
        "PASTVIEW_LOCK_ROOT": str(tmp_path / "locks"),
        "PASTVIEW_WEBHOOK_NETWORKS": "127.0.0.1",
        "PASTVIEW_LOG_FORMAT": "json",
        "PASTVIEW_LOG_LEVEL": "info",
    }
    return lambda **own: make_home(empty=True, **shared | own)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "s").mkdir()
    return tmp_path / "s"


def led_by(process):
    return {line["job"] for line in map(json.loads, re.findall(r"(?m)^\{.*\}$", process.output)) if "job" in line}


def add_one(api):
    """Loses a count unless the check and the write are under a lock that both servers share."""
    while True:
        read = ok(api.get("/memory", path="count.md"))
        change = put("count.md", str(int(read["text"]) + 1), expected_sha256=read["sha256"])
        if api.post("/batches", changes=[change]).status_code == 200:
            return


def test_two_work_as_one_and_one_takes_over_from_the_other(new_home, root, tmp_path):
    load = Load(root)
    with ThreadPoolExecutor(4) as pool, closing(Receiver()) as receiver:
        servers = list(pool.map(lambda home: home.serve(root), [new_home(), new_home()]))
        assert sum(server.output.count("Migrating the database") for server in servers) == 1
        eventually(lambda: set.union(*map(led_by, servers)) >= JOBS)
        assert not set.intersection(*map(led_by, servers))
        leader, other = sorted(servers, key=lambda server: "watcher" not in led_by(server))
        one, two = leader.api("s"), other.api("s")
        assert [store["name"] for store in two.server.all("/stores")] == ["s"]
        mcp_client = McpClient(one, "s").connect()
        mcp_client.call("list")
        mcp_client.http = other.http
        mcp_client.call("list")

        submit_form(
            leader.http,
            other.setup_link.removeprefix(other.url),
            username="ada",
            password1="correct horse",
            password2="correct horse",
        )
        assert httpx.get(f"{other.url}/stores", cookies=leader.http.cookies).status_code == 200

        one.commit(put("count.md", "0"), *(put(f"spare/{number}.md", "x") for number in range(3)))
        list(pool.map(add_one, [one, two] * 8))
        assert two.past_texts("count.md") == [str(number) for number in range(17)]

        since, secret = two.head(), ok(two.post("/webhooks", url=receiver.url))["secret"]
        writers = [lambda _, api=api, folder=folder: load.write(api, folder) for api in (one, two) for folder in "ab"]
        with meanwhile(*writers, lambda _: load.append()):
            eventually(lambda: len(load.acknowledged) > 10)
            leader.stop(signal.SIGKILL)
            eventually(lambda: led_by(other) >= JOBS)
            time.sleep(1)
        # No scan is asked for, so it is the new watcher that records the last lines.
        eventually(lambda: len(two.read("log.md").splitlines()) >= len(load.appended))
        load.check(two, since)
        settle(two, root, tmp_path / "locks")
        requested = {b["data_version"] for b in two.all("/batches", since_version=since + 1) if b["actor"] == "tester"}
        eventually(lambda: {event["data"]["data_version"] for event in receiver.events(secret)} == requested)
        assert len(receiver.requests) <= len(requested) + 1
    assert "traceback" not in leader.output + other.output


def test_a_worker_whose_model_fails_leaves_the_embedding_to_another(new_home, root):
    with closing(Endpoint(WordVectors(8))) as failing, closing(Endpoint(WordVectors(8))) as working:
        api = new_home(**failing.variables).serve(root).api("s")
        api.put("a.md", "first")
        eventually(lambda: "first" in failing.texts)
        new_home(**working.variables).start("serve", "--only", "worker").wait_for("ready")
        failing.interfere = lambda texts: 500
        api.put("b.md", "second")
        eventually(lambda: "second" in working.texts)
        assert "first" not in working.texts


def test_the_parts_run_as_separate_processes_and_the_doctor_knows_what_is_missing(new_home, root):
    home = new_home()
    assert "migrations are pending" in home.run("doctor").stdout
    web = home.serve(root, "--only", "web", wait=False)
    web.wait_for("Waiting for a watcher to scan s")
    watcher = new_home().start("serve", "--only", "watcher")
    api = web.ready().api("s")
    (root / "a.md").write_text("From outside")
    eventually(lambda: api.read("a.md") == "From outside")
    assert ("No worker is running" in home.run("doctor").stdout, api.status()["unindexed"]) == (True, 1)
    worker = new_home().start("serve", "--only", "worker")
    eventually(lambda: api.status()["unindexed"] == 0)
    assert (led_by(web), led_by(watcher), "watcher" in led_by(worker)) == (set(), {"watcher"}, False)
    assert [process.stop() for process in (watcher, worker)] == [0, 0]

    assert "another secret key" in new_home(PASTVIEW_SECRET_KEY="").serve("--only", "web").output
    root.rename(root.with_name("moved"))
    root.with_name("locks").rename(root.with_name("lost"))
    with psycopg.connect(home.env["PASTVIEW_DATABASE_URL"], autocommit=True) as database:
        database.execute(f"ALTER DATABASE {database.info.dbname} SET synchronous_commit = off")
        report = home.run("doctor", status=1).stdout
        for fault in ("synchronous_commit is off", "secret keys differ", "lock folder", "is missing"):
            assert re.search(f"(?m)^fault .*{fault}", report), report
        database.execute("INSERT INTO django_migrations (app, name, applied) VALUES ('ledger', '9999_later', now())")
    assert "A later release" in home.run("store", "list", status=1).stderr


def test_a_kept_directory_lies_on_the_shared_volume(new_home, tmp_path):
    first, second = (new_home().serve("--no-sample") for _ in range(2))
    ok(first.api("team").server.post("/stores", name="team"))
    second.api("team").put("a.md", "x")
    assert [file.read_text() for file in (tmp_path / "locks/stores").rglob("a.md")] == ["x"]
    assert (first.api("team").read("a.md"), first.api("team").findings()) == ("x", [])
