"""A web worker: a process that answers HTTP requests, with uvicorn."""

import gc
import os
import socket
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module

import uvicorn
import uvloop
from django.conf import settings

from console.http import health
from console.metrics.workers import count_in
from console.runtime.application import SILENT_SECONDS, Application
from console.runtime.listener import BACKLOG
from console.runtime.protocol import HttpProtocol
from console.runtime.shared import Shared
from console.runtime.signals import stopping
from memory.core.limits import LIMITS
from memory.core.remote import Remote
from memory.disk.locks import allow_descriptors
from memory.jobs.registry import Part, all_jobs
from memory.jobs.runner import Runner
from memory.ledger.read.subscriptions import hub
from memory.search.embedding.embedder import embedder
from memory.search.reranking.reranker import reranker

_FINISH_SECONDS = 30
# With the default, the garbage collector runs every few requests, and keeps examining those that are in progress.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def import_pages() -> None:
    """Import the routes and pages. Django would leave that to the first request, which would then take seconds."""
    import_module(settings.ROOT_URLCONF)


def run(shared: Shared, number: int) -> None:
    """Answer requests until told to stop. `number` is the worker's index, which its replacement gets too."""
    assert shared.web
    import_pages()
    # Each client needs a descriptor, so raise the limit of open files now.
    allow_descriptors(0)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, shared.web.listener.host]
    health.is_starting = lambda: not shared.is_ready.value
    embedder.remote = Remote(shared.embedder_calls[0])
    reranker.remote = Remote(shared.reranker_calls[0])
    hub.share_limit(shared.web.waiting_clients, number)
    count_in(shared.web.metrics_folder, number)
    # Every process runs the job `status`, which saves the state of its other jobs.
    jobs = [job for job in all_jobs().values() if job.in_web_workers or job.name == "status"]
    with Runner([Part.WEB]).running(jobs):
        uvloop.run(_serve(shared.web.listener.socket))


async def _serve(listening: socket.socket) -> None:
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # Connections inherit this. It closes one whose client has stopped reading a download.
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, SILENT_SECONDS * 1000)
    server = _Server(Application())
    await server.serve([listening])
    if server.server_state.tasks:
        # These requests did not finish in time. A normal exit would wait for their threads, however long they take.
        os._exit(1)


class _Server(uvicorn.Server):
    def __init__(self, application: Application) -> None:
        config = uvicorn.Config(
            application,
            interface="asgi3",
            http=HttpProtocol,
            ws="none",
            lifespan="off",
            backlog=BACKLOG,
            # Even when the most clients allowed are waiting on the feed, as many others can connect.
            limit_concurrency=2 * LIMITS.waiting_clients + 100,
            timeout_keep_alive=SILENT_SECONDS,
            timeout_graceful_shutdown=_FINISH_SECONDS,
            # console/http/proxy.py reads these headers, and console/http/middleware.py logs the requests.
            proxy_headers=False,
            access_log=False,
            log_config=None,
            headers=[("Server", "Pastview")],
        )
        super().__init__(config)
        self._pools = application.pools

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Leave the signals to console/runtime/signals.py."""
        return nullcontext()

    async def on_tick(self, counter: int) -> bool:
        self._pools.end_idle_threads()
        if stopping.is_set():
            hub.close()
            return True
        return await super().on_tick(counter)
