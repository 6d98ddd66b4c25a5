"""The job that saves the status of this process's jobs, so that `doctor` and `/metrics` see it from any process."""

import time
from collections import defaultdict
from typing import Any
from weakref import WeakKeyDictionary

from django.db import connection
from django.utils import timezone

from memory.jobs.models import MANY_FAILURES, JobStatus
from memory.jobs.registry import Part, job
from memory.jobs.runner import JobState, current_job

_REFRESH_SECONDS = 60
_saved = WeakKeyDictionary[JobState, dict[str, Any]]()


@job("status", every=1, parts=list(Part), early=True)
def save_statuses() -> None:
    """Save each status once a minute, and at once when its job first runs, starts to fail or recovers."""
    due, by_columns = {}, defaultdict(list)
    minute, now = time.monotonic() // _REFRESH_SECONDS, timezone.now()
    for state in (state for thread in current_job().runner.threads() for state in [thread, *thread.store_states]):
        status = state.status | {"minute": minute}
        if state.in_run and state.job.long_running:
            status["last_run_at"] = now
        saved = _saved.get(state, {})
        if _summary(status) != _summary(saved):
            due[state] = status
            # Write only the changed columns, so that an idle or healthy process can't overwrite another's failures.
            changed = {column: value for column, value in status.items() - saved.items() if column != "minute"}
            by_columns[frozenset(changed)].append(JobStatus(name=state.job.name, store_id=state.store_id, **changed))
    for columns, rows in by_columns.items():
        # With no column to change, this only creates the row.
        JobStatus.objects.bulk_create(
            rows, update_conflicts=True, unique_fields=["name", "store_id"], update_fields=columns or ["name"]
        )
    _saved.update(due)
    connection.close()


def _summary(status: dict[str, Any]) -> tuple[object, ...]:
    """Return the parts of a status whose change is worth a write."""
    failures = min(status["failures"], MANY_FAILURES) if "failures" in status else None
    return status.get("minute"), "last_run_at" in status, failures, status.get("last_error")
