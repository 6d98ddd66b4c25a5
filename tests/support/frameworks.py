"""Helpers for the tests of the deepagents backend and the LangGraph store."""

from pastview_client import Client
from tests.support.api import ok


def client_with(client, api, **options):
    """Return a client that reaches the same store in this process, with the token of `api`."""
    other = Client("http://localhost", client._transport.store, api.headers["Authorization"].split()[1], **options)
    other._transport._http._transport = client._transport._http._transport
    return other


def consumed(bench, task):
    return sorted({read["path"] for read in ok(bench.get(f"/tasks/{task.id}"))["consumed"]})


def protect(bench, pattern):
    ok(bench.post("/settings", protected_paths=[pattern]))
