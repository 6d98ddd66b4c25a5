"""The errors, logs and metrics of the memory stores API."""

import json
import logging

from console.http.middleware import QUEUED_AT
from tests.support.memory_stores import (
    INVALID,
    NOT_FOUND,
    refused,
)


def test_bad_requests_get_errors_in_anthropics_format(bench, store, settings):
    def send(method, address, body=None, key=None):
        response = bench.http.request(method, address, content=body, headers={"x-api-key": key or bench.token})
        assert response.json()["request_id"] == response.headers["request-id"]
        return response.status_code, response.json()["error"]["type"]

    memories = f"/v1/memory_stores/{store.id}/memories"
    paths = ["a.md", "//a.md", "/", "/a/../b.md", "/a\0.md", "/\ud800.md", "/.hidden.md", "/a.txt", "/" + "a/" * 600]
    bodies = [json.dumps({"path": path, "content": ""}) for path in paths]
    bodies += [json.dumps({"path": "/a.md", "content": content}) for content in (None, 1, "\ud800")]
    bodies += ["{", "[]", b"\xff", "[" * 5000, "", '{"path": "/a.md", "content": "", "more": 1}']
    for body in bodies:
        assert send("POST", memories, body) == INVALID, body
    assert send("DELETE", f"{memories}/x?expected_sha256=0") == send("GET", f"{memories}?page=%00é") == INVALID
    for address in ("/v1/messages", f"{memories}/", f"{memories}/%00", "/v1/memory_stores/memstore_" + "9" * 30):
        assert send("GET", address) == NOT_FOUND
    assert send("GET", f"/v1/memory_stores/memstore_{'0' * 12}{bench.store.id}") == NOT_FOUND
    assert send("PUT", memories) == (405, INVALID[1])
    assert send("GET", memories, key="wrong") == (401, "authentication_error")
    assert bench.http.get(memories).json()["error"]["type"] == "authentication_error"
    assert bench.http.get(memories, headers=bench.headers).json() == {"data": [], "next_page": None}
    assert refused(store.create, "/a.md", "a" * 5_000_000) == (413, INVALID[1])
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 10
    assert send("POST", memories, bodies[0]) == (413, INVALID[1])


def test_a_request_that_queued_for_too_long_gets_a_503_that_the_sdk_may_retry(client):
    response = client.get("/v1/memory_stores", **{QUEUED_AT: float("-inf")})
    assert (response.status_code, response.json()["error"]["type"]) == (503, "api_error")
    assert "x-should-retry" not in response.headers


def test_logs_and_metrics_name_the_route_and_the_store(bench, store, caplog):
    with caplog.at_level(logging.INFO, "console.middleware"):
        store.create("/a.md", "a")
    [fields] = [record.fields for record in caplog.records if record.name == "console.middleware"]
    assert (fields["route"], fields["store"]) == ("/v1/memory_stores/<store_id>/memories", bench.name)
    assert fields["actor"].startswith("token:")
    metrics = bench.http.get("/metrics", headers=bench.headers).text
    assert f'pastview_write_duration_seconds_count{{store="{bench.name}"}}' in metrics
