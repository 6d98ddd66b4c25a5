"""How the background jobs last ran. These come from the database, so every server gives the same values."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from memory.jobs.models import job_statuses
from memory.ledger.models import Store


class JobCollector(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        last_run = _gauge("last_run_timestamp_seconds", "When the job last ran, or 0")
        last_error = _gauge("last_error_timestamp_seconds", "When the job last failed, and with what", "error")
        failing = _gauge("failing", "1 if the job keeps failing")
        overdue = _gauge("overdue", "1 if the job should have run, and has not")
        for status, store in job_statuses(dict(Store.objects.values_list("id", "name"))):
            labels = [status.name, store]
            last_run.add_metric(labels, status.last_run_at.timestamp() if status.last_run_at else 0)
            failing.add_metric(labels, status.keeps_failing)
            overdue.add_metric(labels, status.overdue)
            if status.last_error_at:
                last_error.add_metric([*labels, status.last_error], status.last_error_at.timestamp())
        yield from (last_run, last_error, failing, overdue)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    # Prometheus keeps the label `job` for the scraped target.
    return GaugeMetricFamily(f"pastview_job_{name}", meaning, labels=["name", "store", *labels])
