"""The overview of one store, and the status fragments that pages poll."""

from dataclasses import dataclass, replace
from typing import Any

from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.http.address import server_url
from console.http.targets import Target
from console.web.common.context import StoreContext
from console.web.common.decorators import console_view
from console.web.common.inbox_rows import rows_of
from memory.digest.rows import preview_batches
from memory.findings.inbox.listing import fold, visible_findings, visible_items
from memory.history.activity import Bucket, Period, activity, fitting_period, most_changed
from memory.history.log import count_newer, list_batches
from memory.history.tags import tags_by_version
from memory.ledger.read.views import View
from memory.search.embedding.embedder import embedder
from memory.search.embedding.vectors import refused_passages
from memory.search.reranking.reranker import reranker
from memory.search.status import index_status
from memory.stores.status import store_status

_RECENT_BATCHES, _RECENT_ALERTS, _BUSIEST = 8, 3, 6
_BUCKETS = {Period.HOUR: 24, Period.DAY: 30, Period.WEEK: 52}
_RANGES = {Period.HOUR: _("24 hours"), Period.DAY: _("30 days"), Period.WEEK: _("1 year")}
_HEIGHT, _MIN_HEIGHT = 1000, 20


@dataclass(frozen=True)
class Bar:
    bucket: Bucket
    segments: list[tuple[str, int, int]]
    """Each segment's op, top and height, in thousandths of the chart's height."""


def _bar(bucket: Bucket, peak: int) -> Bar:
    segments, top = [], _HEIGHT
    for op, count in (("create", bucket.creates), ("update", bucket.updates), ("delete", bucket.deletes)):
        if count:
            height = max(_MIN_HEIGHT, count * (_HEIGHT - 2 * _MIN_HEIGHT) // peak)
            segments.append((op, top := top - height, height))
    return Bar(bucket, segments)


def _in_pairs(buckets: list[Bucket]) -> list[Bucket]:
    """Join each two buckets into one. A bar for each week of a year would be too narrow to click."""
    return [
        Bucket(
            a.since, b.until, a.batches + b.batches, a.creates + b.creates, a.changes + b.changes, a.deletes + b.deletes
        )
        for a, b in zip(buckets[::2], buckets[1::2], strict=True)
    ]


@console_view(Target.REF, "overview", versioned=True)
def overview(page: StoreContext) -> HttpResponse:
    with page.reading() as view:
        period = page.choice("period", ["", *Period]) or fitting_period(view, _BUCKETS)
        buckets = activity(view, period, _BUCKETS[period], timezone.get_current_timezone())
        if period == Period.WEEK:
            buckets = _in_pairs(buckets)
        peak = max(bucket.changes for bucket in buckets)
        state, batches = store_status(view), list_batches(view, limit=_RECENT_BATCHES).items
        alerts = visible_items(page.store, page.caller).filter(memory=None).order_by("-id")
        return page.render(
            "memories/overview.html",
            view=view,
            server_url=server_url(page.request),
            period=period,
            ranges=_RANGES,
            bars=[_bar(bucket, peak) for bucket in buckets],
            ticks=[buckets[index * (len(buckets) - 1) // 3] for index in range(4)],
            peak=peak,
            busiest=most_changed(view, since=buckets[0].since, limit=_BUSIEST),
            alerts=rows_of(page, list(alerts[:_RECENT_ALERTS])).values(),
            findings=fold(visible_findings(page.store, page.caller), shown=0),
            state=replace(state, problems=[*state.problems, *refused_passages(view)]),
            batches=batches,
            previews=preview_batches(view, batches, by=page.caller),
            tags=tags_by_version(view, [summary.batch.data_version for summary in batches]),
            **_search_services(view),
        )


@console_view(Target.REF, "overview")
def services(page: StoreContext) -> HttpResponse:
    with page.reading() as view:
        return page.render("memories/partials/services.html", **_search_services(view))


def _search_services(view: View) -> dict[str, Any]:
    return {
        "index": index_status(view),
        "words_only": embedder.unavailable,
        "has_reranker": reranker.enabled,
        "not_reranked": reranker.unavailable,
    }


@console_view(Target.REF, "status")
def health(page: StoreContext) -> HttpResponse:
    """Render the header's status, which every page polls. `seen` is the head at which that page was rendered."""
    seen, newer = page.number("seen") or 0, 0
    if 0 < seen < page.health.head:
        with page.reading() as view:
            newer = count_newer(view, seen)
    response = page.render("memories/partials/health_swap.html", newer=newer, since=seen + 1)
    if page.text("scanning") and page.store.first_scan_version is not None:
        response["HX-Refresh"] = "true"
    return response
