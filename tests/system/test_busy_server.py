"""Every wait of a request has a deadline, and reads and health checks get through meanwhile."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path

from memory.db.locks import LockSpace
from memory.disk.locks import lock_paths
from tests.support.api import put, refusal
from tests.support.processes import eventually
from tests.support.waiting import connect_to, count_lock_waits

MANY = 30


def serve(make_home, root, wait_seconds):
    (root / "a.md").write_text("one")
    return make_home(PASTVIEW_MAX_WAIT_SECONDS=str(wait_seconds)).serve(root, "--store", "s")


@contextmanager
def advisory_lock(database, space):
    with database.transaction():
        database.execute("SELECT pg_advisory_xact_lock(%s::int, id::int) FROM ledger_store", [space.value])
        yield


@contextmanager
def row_lock(database):
    with database.transaction():
        database.execute("UPDATE ledger_store SET clock = clock")
        yield


def path_lock(database):
    return lock_paths(Path(database.execute("SELECT lock_folder FROM ledger_store").fetchone()[0]), ["a.md"])


def write(api):
    return api.post("/batches", changes=[put("a.md", "two")])


def test_reads_and_health_checks_pass_searches_and_writes_that_wait(make_home, tmp_path):
    server = serve(make_home, tmp_path, 600)
    api = server.api("s")
    with connect_to(server.home) as database, ThreadPoolExecutor(2 * MANY) as pool:
        with advisory_lock(database, LockSpace.WORD_INDEX):
            api.put("b.md", "zebra")
            with row_lock(database):
                writes = [pool.submit(write, api) for _ in range(MANY)]
                searches = [pool.submit(api.get, "/search", q="zebra") for _ in range(MANY)]
                assert "index is being updated or rebuilt" in next(as_completed(searches, 60)).result().text
                assert server.http.get("/healthz").status_code == 200
                assert api.read("a.md") == "one"
                assert not any(write.done() for write in writes)
        assert {write.result().status_code for write in writes} == {200}
        assert {search.result().status_code for search in searches} == {200, 503}


def test_a_request_gives_up_on_each_kind_of_lock(make_home, tmp_path):
    server = serve(make_home, tmp_path, 1)
    api = server.api("s")
    with connect_to(server.home) as database, ThreadPoolExecutor(MANY) as pool:
        for lock in (row_lock(database), advisory_lock(database, LockSpace.AUDIT)):
            with lock:
                assert "holds a lock" in write(api).json()["detail"]
        with advisory_lock(database, LockSpace.RUN):
            assert "A replay is running" in api.post("/forget", paths=["a.md"], reason="why").json()["detail"]
        with path_lock(database):
            answers = list(pool.map(write, [api] * MANY))
        assert set(map(refusal, answers)) == {(503, "unavailable")}
        assert {answer.json()["detail"].partition(". ")[0] for answer in answers} == {
            "Another writer is still holding a.md",
            "The server was too busy to start this request",
        }
    assert api.read("a.md") == "one"
    assert write(api).status_code == 200
    assert "Traceback" not in server.output


def test_a_server_stops_while_its_indexer_waits_for_a_rebuild(make_home, tmp_path):
    server = serve(make_home, tmp_path, 1)
    with connect_to(server.home) as database:
        database.execute("SELECT pg_advisory_lock(%s::int, id::int) FROM ledger_store", [LockSpace.WORD_INDEX.value])
        server.api("s").put("b.md", "zebra")
        eventually(lambda: count_lock_waits(database))
        assert server.stop() == 0
