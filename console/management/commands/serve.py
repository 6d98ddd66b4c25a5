import logging
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path

from django.conf import settings
from django.urls import reverse

from console.database.prepare import check_vectors
from console.database.presence import key_fingerprint, web_key_fingerprints
from console.http import health
from console.management.base import PastviewCommand, command_caller, say
from console.management.registering import add_store_options, register
from console.runtime.server import HttpServer
from console.runtime.signals import stop_on_signals, wait_until_stopping
from console.runtime.startup import running_early_jobs, wait_for_scans
from console.sample import release
from console.sample.calendar import days_ago
from console.sample.sessions import write_sessions
from console.sample.store import add_sample_store, write_history
from memory.access.accounts import new_setup_secret
from memory.core import heap
from memory.core.errors import Unavailable
from memory.db.locks import LockSpace, locked
from memory.history.extent import history_extent
from memory.jobs.registry import Part
from memory.ledger.models import Store
from memory.ledger.stores import all_stores
from memory.search.embedding import local_model
from memory.search.embedding.embedder import embedder

logger = logging.getLogger(__name__)

_ENDPOINT_SECONDS = 3


class Command(PastviewCommand):
    help = "Run the console, the API, the watcher and the background work."
    runs_server = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", nargs="?", type=Path, metavar="DIR", help="a directory of memories to watch")
        add_store_options(parser)
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
        parser.add_argument("--port", type=int, default=8000, help="0 picks a free one (default: %(default)s)")
        parser.add_argument(
            "--only",
            action="append",
            choices=[part.value for part in Part],
            help="run this part, and leave the others to other processes; may be repeated",
        )
        parser.add_argument("--no-sample", action="store_true", help="create no sample when there is no store yet")

    def run(self, options: Namespace) -> None:
        stop_on_signals()
        parts = set(map(Part, options.only or Part))
        heap.use_one_malloc_arena()
        check_vectors()
        server = HttpServer(options.host, options.port) if Part.WEB in parts else None
        store = register(options)
        is_new = store is not None and store.first_scan_version is None
        sample_store = None if options.only or options.no_sample else _sample_if_empty()
        if parts != {Part.WATCHER} and embedder.is_local and local_model.cached_folder() is None:
            say(
                f"Downloading the embedding model {local_model.NAME} (about {local_model.MEGABYTES} MB, once) "
                "in the background. Search uses words until it is there. To skip it, set PASTVIEW_EMBEDDER=none."
            )
        health.starting.set()
        with ExitStack() as stack:
            runner = stack.enter_context(running_early_jobs(parts))
            if server:
                stack.enter_context(server.running())
            if not wait_for_scans(runner):
                return
            if store and is_new:
                with suppress(Unavailable):
                    say(history_extent(store).summary)
            if sample_store:
                _fill_sample(sample_store)
            stack.enter_context(runner.running_parts(early=False))
            if not embedder.is_local:
                # Wait, so that the first status can say whether the endpoint's model made the stored embeddings.
                for thread in runner.threads("model"):
                    thread.has_run.wait(_ENDPOINT_SECONDS)
            if server:
                # Django would leave this to the first request, which would then take longer than an agent's hook waits.
                import_module(settings.ROOT_URLCONF)
            health.starting.clear()
            if server:
                _announce_ready(server)
            else:
                say(f"Pastview is ready, as the {' and the '.join(sorted(parts))}.")
            wait_until_stopping()


def _sample_if_empty() -> Store | None:
    with locked(LockSpace.STORES):
        return None if all_stores().exists() else add_sample_store(by=command_caller())


def _fill_sample(store: Store) -> None:
    write_history(store)
    with days_ago(store, 22):
        release.load_material(store)
    write_sessions(store)
    release.propose_examples(store)
    say("That is a sample to explore. To watch your own memories: pastview serve DIR, or make run DIR=path")


def _announce_ready(server: HttpServer) -> None:
    if web_key_fingerprints() - {key_fingerprint()}:
        logger.warning("Another server has another secret key, so logins won't work on both. Set PASTVIEW_SECRET_KEY.")
    say(f"Pastview is ready at {server.url} (its state is in {settings.HOME}).")
    if secret := new_setup_secret():
        link = f"{settings.PUBLIC_URL or server.url}{reverse('setup', args=[secret])}"
        say(f"Create the owner's account with this one-time link: {link}")
