"""The metrics of the stores and of the background jobs. They come from the database, so all servers report the same."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from memory.access.roles import PASTVIEW
from memory.jobs.models import job_statuses
from memory.ledger.coverage import watcher_lag
from memory.ledger.models import Alert, AlertKind, Store, TrackedFile
from memory.ledger.read.views import open_view
from memory.ledger.stores import all_stores
from memory.merging.proposals.lifecycle import count_open
from memory.search.embedding.vectors import count_unembedded
from memory.search.index.queries import count_unindexed
from memory.webhooks.events import count_waiting


def _count_pending(store: Store) -> int:
    return TrackedFile.objects.filter(store=store, pending=True).count()


def _count_undelivered(store: Store) -> int:
    return sum(map(count_waiting, store.webhooks.all()))


def _count_unembedded(store: Store) -> int:
    if store.first_scan_version is None:
        return 0
    with open_view(store.main, PASTVIEW) as view:
        return count_unembedded(view)


_GAUGES = [
    ("watcher_lag_seconds", "The time since the watcher last had nothing left to record", watcher_lag),
    ("index_backlog_revisions", "Revisions not yet in the keyword index", lambda store: count_unindexed(store.main)),
    ("embedding_backlog_passages", "Passages that wait for a vector", _count_unembedded),
    ("pending_writes", "Files that are behind the ledger", _count_pending),
    ("open_proposals", "Proposals that wait for a decision", lambda store: count_open(store, PASTVIEW)),
    ("webhook_backlog_events", "Events that wait to be sent", _count_undelivered),
]


class StoreCollector(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        stores = list(all_stores())
        for name, description, measure in _GAUGES:
            gauge = GaugeMetricFamily(f"pastview_{name}", description, labels=["store"])
            for store in stores:
                gauge.add_metric([store.name], measure(store))
            yield gauge
        counts = Counter(Alert.objects.filter(closed_at=None).values_list("store_id", "kind"))
        alerts = GaugeMetricFamily("pastview_open_alerts", "Alerts that nobody has closed", labels=["store", "kind"])
        for store in stores:
            for kind in AlertKind.values:
                alerts.add_metric([store.name, kind], counts[store.id, kind])
        yield alerts


class JobCollector(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        last_run = _job_gauge("last_run_timestamp_seconds", "When the job last ran, or 0")
        last_error = _job_gauge("last_error_timestamp_seconds", "When the job last failed, and with what", "error")
        failing = _job_gauge("failing", "1 if the job keeps failing")
        overdue = _job_gauge("overdue", "1 if the job should have run, and has not")
        for status, store in job_statuses(dict(Store.objects.values_list("id", "name"))):
            labels = [status.name, store]
            last_run.add_metric(labels, status.last_run_at.timestamp() if status.last_run_at else 0)
            failing.add_metric(labels, status.keeps_failing)
            overdue.add_metric(labels, status.overdue)
            if status.last_error_at:
                last_error.add_metric([*labels, status.last_error], status.last_error_at.timestamp())
        yield from (last_run, last_error, failing, overdue)


def _job_gauge(name: str, description: str, *labels: str) -> GaugeMetricFamily:
    # The label is `name`, because Prometheus reserves `job` for the scraped target.
    return GaugeMetricFamily(f"pastview_job_{name}", description, labels=["name", "store", *labels])
