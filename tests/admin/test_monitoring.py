import json
import logging
from collections import defaultdict

import pytest
from django.db.models import F
from prometheus_client.parser import text_string_to_metric_families

from console.http.logs import JsonFormatter, TextFormatter
from memory.ledger.models import WatchPeriod
from tests.support.api import put


def scrape(bench, headers):
    response = bench.http.get("/metrics", headers=headers)
    assert response.status_code == 200
    found = defaultdict(float)
    for sample in (sample for family in text_string_to_metric_families(response.text) for sample in family.samples):
        found[sample.name.removeprefix("pastview_")] += sample.value * (sample.labels.get("store") == bench.name)
    return found


def test_metrics_move_with_the_store(bench, settings):
    settings.METRICS_TOKEN, scraper = "for-the-scraper", {"Authorization": "Bearer for-the-scraper"}
    before = scrape(bench, scraper)
    old = bench.put("a.md", "a long text " * 50)
    bench.found("text")
    bench.put("a.md", "short")
    bench.held(put("a.md", "clash"), src_version=old)
    WatchPeriod.objects.update(until=F("until") - 3_600_000)
    after = scrape(bench, bench.headers)
    moved = {"write_duration_seconds_count": 3, "search_duration_seconds_count": 1, "index_backlog_revisions": 1}
    moved |= {"open_alerts": 1, "open_proposals": 1}
    assert {name: after[name] - before[name] for name in moved} == moved
    assert before["watcher_lag_seconds"] < 3600 <= after["watcher_lag_seconds"]
    confined = [bench.as_role("owner", store_id=bench.store.id), bench.as_role("owner", prefix="d")]
    for headers, status in [({}, 401), ({"Authorization": "Bearer x"}, 401), *((c.headers, 403) for c in confined)]:
        assert bench.http.get("/metrics", headers=headers).status_code == status
    assert bench.http.get(f"{bench.base}/status", headers=scraper).status_code == 401


@pytest.mark.parametrize("formatter", [JsonFormatter(), TextFormatter()])
def test_logs_have_request_ids_and_no_text_or_token(bench, owner, caplog, monkeypatch, formatter):
    caplog.set_level(logging.INFO, "console")
    caplog.handler.setFormatter(formatter)
    secret = "hun" + "ter2"
    written = bench.post("/batches", changes=[put(f"{secret}.md", secret)], message=secret)
    bench.found(secret)
    owner.get(f"/setup/{secret}")
    owner.get(f"/stores/{secret}/")
    monkeypatch.setattr("memory.ledger.write.staging.read_document", lambda text, encodings: int(text))
    failed = bench.post("/batches", changes=[put("b.md", secret)])
    assert (failed.status_code, secret in caplog.text, "pv_" in caplog.text) == (500, False, False)
    assert (caplog.text.count(failed.headers["X-Request-ID"]), "ValueError" in caplog.text) == (2, True)
    if isinstance(formatter, JsonFormatter):
        first, *_ = map(json.loads, caplog.text.splitlines())
        expected = {"request_id": written.headers["X-Request-ID"], "status": 200, "store": bench.name}
        assert first.items() >= (expected | {"route": "/api/v1/stores/<store>/batches"}).items()
