"""Forgetting through the API, in the test's own process."""

from unittest.mock import patch

from tests.support.api import ok
from tests.support.traces import traces


def post_forget(api, **request):
    """Return the response. If a file was just replaced, this waits a second for late writes to it, as a server does."""
    return api.post("/forget", **{"reason": "a request"} | request)


def forget(api, **request):
    """Forget successfully and without that wait, for tests in which no other program writes to the store's files."""
    with patch("memory.ledger.worktree.swaps.GRACE_MS", 0):
        return ok(post_forget(api, **request))


def left_of(bench, secret):
    """Return the columns and the files that still contain the secret."""
    return traces(secret, bench.root, bench.store.lock_folder)
