"""The metrics of the requests that have been served."""

from prometheus_client import Counter, Histogram

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_STORE = "/api/v1/stores/<store>"
_MEMORIES = "/v1/memory_stores/<store_id>/memories"

_REQUESTS = Counter("pastview_requests", "Requests that were answered", ["method", "route", "status"])
_TIME = Counter("pastview_request_seconds", "The total time spent on requests", ["method", "route"])
_WRITES = Histogram("pastview_write_duration_seconds", "Batches sent to the API", ["store"], buckets=_SECONDS)
_SEARCHES = Histogram("pastview_search_duration_seconds", "Searches sent to the API", ["store"], buckets=_SECONDS)
_TIMED = {
    ("POST", f"{_STORE}/batches"): _WRITES,
    ("POST", _MEMORIES): _WRITES,
    ("POST", f"{_MEMORIES}/<memory_id>"): _WRITES,
    ("DELETE", f"{_MEMORIES}/<memory_id>"): _WRITES,
    ("GET", f"{_STORE}/search"): _SEARCHES,
    ("GET", f"{_STORE}/context"): _SEARCHES,
}


def count_request(method: str, route: str, status: int, seconds: float, store: str | None) -> None:
    _REQUESTS.labels(method, route, status).inc()
    _TIME.labels(method, route).inc(seconds)
    if store and (histogram := _TIMED.get((method, route))):
        histogram.labels(store).observe(seconds)
