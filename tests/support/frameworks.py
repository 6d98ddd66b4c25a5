"""Helpers for the tests of the deepagents backend and the LangGraph store."""

from tests.support.api import ok


def consumed(bench, task):
    return sorted({read["path"] for read in ok(bench.get(f"/tasks/{task.id}"))["consumed"]})


def protect(bench, pattern):
    ok(bench.post("/settings", protected_paths=[pattern]))
