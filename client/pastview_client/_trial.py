"""Keeps an eval from changing the store that it tests. Hooks use this module, so it imports only what loads quickly."""

import os
import re

from pastview_client.errors import Forbidden

_LOOPBACK = re.compile(r"//(?:localhost|\[::1\])(?=[:/]|$)")


def trial_task() -> str | None:
    """Return the id of the trial's task if this process is part of an eval that `bisect` or `ablate` runs."""
    return (os.environ.get("PASTVIEW_DIR") and os.environ.get("PASTVIEW_TASK")) or None


def refuse_change_during_trial(url: str, store: str, task: object = None) -> None:
    """Raise Forbidden if a trial is testing this store, unless the change is made in the trial's `task`."""
    if not (own := trial_task()) or str(task) == own:
        return
    tested = _normalised(os.environ.get("PASTVIEW_URL", "")), os.environ.get("PASTVIEW_STORE")
    if (_normalised(url), store) == tested:
        raise Forbidden(
            f"An eval can't change the store {store}, which it tests, or start a task in it. Use the trial's task, "
            'which is `client.resume_task(int(os.environ["PASTVIEW_TASK"]))`, or the folder PASTVIEW_DIR.',
            "forbidden",
        )


def _normalised(url: str) -> str:
    """Return a server's address in one spelling, so that `localhost` equals `127.0.0.1`."""
    return _LOOPBACK.sub("//127.0.0.1", url.lower().rstrip("/"))
