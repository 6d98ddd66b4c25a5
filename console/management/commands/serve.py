import ctypes
import gc
import logging
import multiprocessing
import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.urls import reverse

from console.database.prepare import check_vectors
from console.database.presence import key_fingerprint, web_key_fingerprints
from console.database.requirements import BACKGROUND_CONNECTIONS, WORKER_CONNECTIONS, max_connections
from console.management.base import PastviewCommand, command_caller, say
from console.management.registering import add_store_options, register
from console.metrics.workers import metrics_folder
from console.runtime.listener import Listener
from console.runtime.shared import Shared, WebResources
from console.runtime.signals import stop_on_signals, stopping
from console.runtime.supervisor import Child, stop, supervise
from console.runtime.web_worker import import_pages
from console.sample.store import add_sample_store
from memory.access.accounts import new_setup_secret
from memory.core import heap
from memory.core.errors import InvalidInput
from memory.db.locks import LockSpace, locked
from memory.jobs.registry import Part, all_jobs
from memory.ledger.stores import all_stores
from memory.search.embedding import local_model
from memory.search.embedding.embedder import embedder
from memory.search.reranking.reranker import RERANKER_MODEL, reranker

logger = logging.getLogger(__name__)

_MOST_WORKERS = 64


class Command(PastviewCommand):
    help = "Run the console, the API, the watcher and the background work."
    runs_server = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", nargs="?", type=Path, metavar="DIR", help="a directory of memories to watch")
        add_store_options(parser)
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
        parser.add_argument("--port", type=int, default=8000, help="0 picks a free one (default: %(default)s)")
        parser.add_argument(
            "--workers",
            type=int,
            default=2,
            metavar="N",
            help="the number of processes that answer requests (default: %(default)s)",
        )
        parser.add_argument(
            "--only",
            action="append",
            choices=[part.value for part in Part],
            help="run only the console and the API (web), the watcher, or the other background work (worker); "
            "may be repeated",
        )
        parser.add_argument(
            "--no-sample", action="store_true", help="create no sample store when there is no store yet"
        )

    def run(self, options: Namespace) -> None:
        stop_on_signals()
        parts = set(map(Part, options.only or Part))
        _check_worker_count(options.workers, parts)
        heap.use_one_malloc_arena()
        check_vectors()
        listener = Listener(options.host, options.port) if Part.WEB in parts else None
        store = register(options)
        new_store = store.name if store and store.first_scan_version is None else ""
        sample_store = "" if options.only or options.no_sample else _add_sample_if_empty()
        _announce_downloads(parts)
        with ExitStack() as stack:
            web = None
            if listener:
                waiting_clients = multiprocessing.RawArray(ctypes.c_int, options.workers)
                web = WebResources(listener, stack.enter_context(metrics_folder()), waiting_clients)
            shared = Shared(web)
            background = _start_background(shared, parts, new_store, sample_store)
            stack.callback(stop, [background])
            workers = _start_workers(shared, options.workers) if listener else []
            # The background process stops last, since a request may still need its model.
            stack.callback(stop, workers)
            if listener:
                stack.callback(listener.socket.close)
            children = [background, *workers]
            supervise(children, until=lambda: shared.is_ready.value or _failed(background), every=0.02)
            if stopping.is_set():
                return
            if not shared.is_ready.value:
                sys.exit("pastview: the background process could not start.")
            _announce_ready(listener, parts)
            connection.close()
            supervise(children)


def _check_worker_count(workers: int, parts: set[Part]) -> None:
    """Refuse more workers than the embedded database has connections for. With an external database, only warn."""
    if not 1 <= workers <= _MOST_WORKERS:
        raise InvalidInput(f"--workers must be between 1 and {_MOST_WORKERS}.")
    allowed, needed = max_connections(), BACKGROUND_CONNECTIONS + WORKER_CONNECTIONS * workers
    if Part.WEB not in parts or needed <= allowed:
        return
    if not settings.DATABASE_URL:
        most = (allowed - BACKGROUND_CONNECTIONS) // WORKER_CONNECTIONS
        raise InvalidInput(
            f"The embedded database has enough connections for {most} web workers. "
            f"For {workers}, set PASTVIEW_DATABASE_URL to a PostgreSQL that allows {needed:,} connections."
        )
    logger.warning("max_connections is %s, and under load this server may need %s. Raise it.", allowed, needed)


def _add_sample_if_empty() -> str:
    """Add the sample store if there is no store yet, and return its name. Otherwise return ""."""
    with locked(LockSpace.STORES):
        return "" if all_stores().exists() else add_sample_store(by=command_caller()).name


def _start_background(shared: Shared, parts: set[Part], new_store: str, sample_store: str) -> Child:
    # What is imported before a fork is shared, as long as the garbage collector does not write to it.
    all_jobs()
    gc.freeze()
    background = Child("background process", "console.runtime.background.run", shared, parts, new_store, sample_store)
    # A restart must not fill the sample again.
    background.arguments = (parts,)
    return background


def _start_workers(shared: Shared, count: int) -> list[Child]:
    gc.disable()
    import_pages()
    gc.freeze()
    gc.enable()
    return [Child("web worker", "console.runtime.web_worker.run", shared, number) for number in range(count)]


def _failed(child: Child) -> bool:
    """Return whether the child ended with an error of its own, rather than by a signal."""
    return (child.process.exitcode or 0) > 0


def _announce_ready(listener: Listener | None, parts: set[Part]) -> None:
    if not listener:
        say(f"Pastview is ready, as the {' and the '.join(sorted(parts))}.")
        return
    if web_key_fingerprints() - {key_fingerprint()}:
        logger.warning("Another server has another secret key, so logins won't work on both. Set PASTVIEW_SECRET_KEY.")
    say(f"Pastview is ready at {listener.url} (its state is in {settings.HOME}).")
    if settings.SSO:
        address = f"{settings.PUBLIC_URL or listener.url}{reverse('sso_callback')}"
        say(f"For single sign-on, {settings.SSO.issuer} must allow the redirect address {address}")
    if secret := new_setup_secret():
        link = f"{settings.PUBLIC_URL or listener.url}{reverse('setup', args=[secret])}"
        say(f"Create the owner's account with this one-time link: {link}")


def _announce_downloads(parts: set[Part]) -> None:
    if parts != {Part.WATCHER} and embedder.is_local and not local_model.MODEL.is_downloaded:
        say(
            f"Downloading the embedding model {local_model.MODEL.name} (about {local_model.MODEL.megabytes} MB, once) "
            "in the background. Search uses words until it is there. To skip it, set PASTVIEW_EMBEDDER=none."
        )
    if Part.WEB in parts and reranker.enabled and not RERANKER_MODEL.is_downloaded:
        say(
            f"Downloading the reranker {RERANKER_MODEL.name} (about {RERANKER_MODEL.megabytes} MB, once) "
            "in the background. Searches are not reranked until it is there."
        )
