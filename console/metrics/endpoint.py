"""GET /metrics, for Prometheus."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import disable_created_metrics, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from console.http.errors import error_response, explain
from console.http.middleware import actor_of, set_actor
from console.http.refusals import note_refusal
from console.metrics.collectors import JobCollector, StoreCollector
from console.metrics.workers import server_collectors
from memory.access.roles import Permission, Source
from memory.access.tokens import find_token, token_actor, token_caller, use_token
from memory.core.errors import Unauthenticated
from memory.core.messages import Message

disable_created_metrics()  # type: ignore[no-untyped-call]


@login_not_required
def metrics(request: HttpRequest) -> HttpResponse:
    try:
        _require_access(request)
        collectors = [*server_collectors(), StoreCollector(), JobCollector()]
        return HttpResponse(b"".join(map(generate_latest, collectors)), CONTENT_TYPE_PLAIN_0_0_4)
    except Exception as failure:
        note_refusal(request, error := explain(request, failure), actor_of(request), Source.API)
        return error_response(error)


def _require_access(request: HttpRequest) -> None:
    """Require PASTVIEW_METRICS_TOKEN, or a token that reaches every store, because the metrics name every store."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret:
        raise Unauthenticated("Send PASTVIEW_METRICS_TOKEN, or a token for every store, as a bearer token.")
    if not constant_time_compare(secret, settings.METRICS_TOKEN):
        set_actor(request, token_actor(token := find_token(secret)))
        act = Message("read the metrics, which cover every store")
        token_caller(use_token(token), None).require_whole_store(Permission.READ, act)
