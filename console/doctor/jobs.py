"""Reports how each background job last ran."""

from collections.abc import Collection, Iterator
from datetime import datetime

from django.utils import timezone

from console.doctor.findings import Finding, fault, ok, warning
from memory.jobs.models import job_statuses
from memory.ledger.models import Store


def check_jobs(running_parts: Collection[str]) -> Iterator[Finding]:
    for status, store in job_statuses(dict(Store.objects.values_list("id", "name"))):
        subject = f"job {status.name} of {store}" if store else f"job {status.name}"
        detail = f"It last ran {_ago(status.last_run_at)}." if status.last_run_at else "It has not run yet."
        if status.last_error_at:
            detail += f" It last failed {_ago(status.last_error_at)}, with {status.last_error}."
        if not any(part in running_parts for part in status.job.parts):
            # The check of the processes already warns about the missing part.
            yield ok(subject, f"No process runs it now. {detail}")
        elif status.keeps_failing:
            yield fault(subject, f"It keeps failing. {detail} The server's log has the cause.")
        elif status.overdue:
            yield warning(subject, f"It is overdue. {detail} Read the server's log, and restart the server if stuck.")
        else:
            yield ok(subject, detail)


def _ago(moment: datetime) -> str:
    seconds = max(0, (timezone.now() - moment).total_seconds())
    return f"{seconds:.0f} s ago" if seconds < 300 else f"at {moment:%Y-%m-%d %H:%M} UTC"
