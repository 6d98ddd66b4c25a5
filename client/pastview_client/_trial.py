"""Keeps an eval from changing the store that it tests. Hooks use this module, so it imports only what loads quickly."""

import os

from pastview_client.errors import Forbidden


def trial_task() -> str | None:
    """Return the id of the trial's task if this process is part of an eval that `bisect` or `ablate` runs."""
    return (os.environ.get("PASTVIEW_DIR") and os.environ.get("PASTVIEW_TASK")) or None


def refuse_change_during_trial(url: str, store: str, task: object = None) -> None:
    """Raise Forbidden if a trial is testing this store, unless the change is made in the trial's `task`."""
    tested = os.environ.get("PASTVIEW_URL", "").rstrip("/"), os.environ.get("PASTVIEW_STORE")
    if (own := trial_task()) and (url.rstrip("/"), store) == tested and str(task) != own:
        raise Forbidden(
            f"An eval can't change the store {store}, which it tests, or start a task in it. Use the trial's task, "
            'which is `client.resume_task(int(os.environ["PASTVIEW_TASK"]))`, or the folder PASTVIEW_DIR.',
            "forbidden",
        )
