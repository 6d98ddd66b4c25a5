"""How the stores are doing. These come from the database, so every server gives the same."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from memory.access.roles import PASTVIEW
from memory.ledger.coverage import watcher_lag
from memory.ledger.models import Alert, AlertKind, Store, TrackedFile
from memory.ledger.read.views import open_view
from memory.ledger.stores import all_stores
from memory.merging.proposals.lifecycle import count_open
from memory.search.embedding.vectors import count_unembedded
from memory.search.index.queries import count_unindexed
from memory.webhooks.events import count_waiting


def _unembedded(store: Store) -> int:
    if store.first_scan_version is None:
        return 0
    with open_view(store.main, PASTVIEW) as view:
        return count_unembedded(view)


_GAUGES = [
    ("watcher_lag_seconds", "Since the watcher last had nothing left to record", watcher_lag),
    ("index_backlog_revisions", "Revisions that the word index lacks", lambda store: count_unindexed(store.main)),
    ("embedding_backlog_passages", "Passages that wait for a vector", _unembedded),
    (
        "pending_writes",
        "Files that lag the ledger",
        lambda store: TrackedFile.objects.filter(store=store, pending=True).count(),
    ),
    ("open_proposals", "Proposals that wait for a decision", lambda store: count_open(store, PASTVIEW)),
    (
        "webhook_backlog_events",
        "Events that wait to be sent",
        lambda store: sum(map(count_waiting, store.webhooks.all())),
    ),
]


class StoreCollector(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        stores = list(all_stores())
        for name, meaning, measure in _GAUGES:
            gauge = GaugeMetricFamily(f"pastview_{name}", meaning, labels=["store"])
            for store in stores:
                gauge.add_metric([store.name], measure(store))
            yield gauge
        counts = Counter(Alert.objects.filter(closed_at=None).values_list("store_id", "kind"))
        alerts = GaugeMetricFamily("pastview_open_alerts", "Alerts that nobody has closed", labels=["store", "kind"])
        for store in stores:
            for kind in AlertKind.values:
                alerts.add_metric([store.name, kind], counts[store.id, kind])
        yield alerts
