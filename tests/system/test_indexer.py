"""The indexer in a real server."""

import threading
from contextlib import closing

import pytest

from tests.support.endpoint import Endpoint, WordVectors
from tests.support.files import write_file
from tests.support.load import meanwhile
from tests.support.processes import eventually


def test_a_stalled_endpoint_blocks_no_write_and_a_new_model_embeds_anew(make_home, tmp_path):
    with closing(Endpoint(WordVectors(64))) as endpoint:
        home = make_home(**endpoint.variables, OPENAI_API_KEY="for-openai-only", PASTVIEW_EMBEDDING_TIMEOUT="999")
        server, released = home.serve(tmp_path, "--store", "s"), threading.Event()
        api = server.api("s")
        eventually(lambda: api.status()["embedder"] == "ready")
        endpoint.interfere = lambda texts: released.wait() and None
        api.put("a.md", "zebra")
        eventually(lambda: "zebra" in endpoint.texts)
        api.put("b.md", "grass")
        assert (api.found("grass", mode="words"), api.status()["unembedded"]) == (["b.md"], 2)
        assert server.stop() == 0
        released.set()

        endpoint.encode = WordVectors(96)
        home.run("store", "set", "s", "--history-vectors")
        api = home.serve().api("s")
        eventually(lambda: api.status()["unembedded"] == 0)
        assert (api.found("grass", mode="vector")[0], api.status()["history_vectors"]) == ("b.md", True)
        assert "for-openai-only" not in str(endpoint.requests)


def test_a_large_backlog_is_indexed_without_being_searched(home, tmp_path):
    for number in range(600):
        write_file(tmp_path, f"{number}.md", f"note n{number}")
    server = home.serve(tmp_path, "--store", "s")
    api = server.api("s")
    eventually(lambda: api.status()["unindexed"] == 0)
    found = []
    with meanwhile(lambda _: found.append(api.found("n599"))):
        home.run("index", "--rebuild")
    assert {*map(tuple, found)} == {("599.md",)}
    assert (server.stop(), "Traceback" in server.output, "WARNING" in server.output) == (0, False, False)
    assert home.postmaster() is None


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({}, "needs PASTVIEW_EMBEDDING_URL"),
        ({"PASTVIEW_EMBEDDING_URL": "localhost:1"}, "must look like"),
        ({"PASTVIEW_EMBEDDING_URL": "http://localhost:1", "PASTVIEW_EMBEDDING_BATCH": "0"}, "_BATCH must be"),
    ],
)
def test_bad_endpoint_settings_are_named(make_home, variables, complaint):
    home = make_home(empty=True, PASTVIEW_EMBEDDER="openai", OPENAI_API_KEY="", OPENAI_BASE_URL="", **variables)
    assert complaint in home.run("store", "list", status=1).stderr
