"""The table in which processes save how their jobs last ran."""

from datetime import datetime, timedelta

from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from memory.jobs.registry import Job, all_jobs

NO_STORE = 0
MANY_FAILURES = 3
# Well above the minute for which a process may leave a row unsaved.
_GRACE = timedelta(minutes=5)


class JobStatus(models.Model):
    """A job's last run and last error, in any process. It contains no user text, and backups leave it out."""

    name = models.TextField()
    store_id = models.BigIntegerField(default=NO_STORE)
    created_at = models.DateTimeField(db_default=Now())
    last_run_at = models.DateTimeField(null=True)
    last_error_at = models.DateTimeField(null=True)
    last_error = models.TextField(default="")
    failures = models.BigIntegerField(default=0)  # Failed runs since the last successful one

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "store_id"], name="one_status_for_each_job")]

    @property
    def job(self) -> Job:
        return all_jobs()[self.name]

    @property
    def overdue(self) -> bool:
        return (self.last_run_at or self.created_at) < self._cutoff()

    @property
    def keeps_failing(self) -> bool:
        """Whether the last few runs all failed, and recently. Older failures are those of a process that has ended."""
        return self.failures >= MANY_FAILURES and self.last_error_at is not None and self.last_error_at > self._cutoff()

    def _cutoff(self) -> datetime:
        return timezone.now() - timedelta(seconds=self.job.every) - _GRACE


def job_statuses(stores: dict[int, str]) -> list[tuple[JobStatus, str]]:
    """Return the status of each job with the name of its store, or "". `stores` has the names by id."""
    statuses = JobStatus.objects.filter(name__in=all_jobs(), store_id__in=[NO_STORE, *stores])
    return [(status, stores.get(status.store_id, "")) for status in statuses.order_by("name", "store_id")]
