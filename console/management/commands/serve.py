from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.urls import reverse

from console import health, sample, sample_release
from console.database.prepare import check_vectors
from console.management.base import PastviewCommand, command_caller, say
from console.management.indexing import IndexProcess
from console.management.registering import add_store_options, register
from console.management.running import running_watcher, stop_on_signals, wait_until_caught_up
from console.server import HttpServer
from memory.access.accounts import new_setup_secret
from memory.errors import Unavailable
from memory.ledger.reach import history_reach
from memory.ledger.stores import all_stores
from memory.releases.service import start_release_workers
from memory.search import local_model
from memory.search.embedder import embedder
from memory.search.service import IndexerService


class Command(PastviewCommand):
    help = "Run the watcher, the indexer, the console and the API."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", nargs="?", type=Path, metavar="DIR", help="a directory of memories to watch")
        add_store_options(parser)
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
        parser.add_argument("--port", type=int, default=8000, help="0 picks a free one (default: %(default)s)")

    def handle(self, *args: Any, **options: Any) -> None:
        stopping = stop_on_signals()
        check_vectors()
        server = HttpServer(options["host"], options["port"])
        store = register(options)
        is_new = store is not None and store.first_scan_version is None
        sample_store = None if all_stores().exists() else sample.add_sample_store(by=command_caller())
        if embedder.is_local and local_model.cached_folder() is None:
            say(
                f"Downloading the embedding model {local_model.NAME} (about {local_model.MEGABYTES} MB, once) "
                "in the background. Search uses words until it is there. To skip it, set PASTVIEW_EMBEDDER=none."
            )
        health.starting.set()
        index_process = IndexProcess()
        indexer = IndexerService(index_process.take)
        with running_watcher() as watcher, server.running():
            if not wait_until_caught_up(watcher, stopping):
                return
            if store and is_new:
                with suppress(Unavailable):
                    say(history_reach(store).summary)
            if sample_store:
                sample.write_history(sample_store)
                sample_release.load_material(sample_store)
                sample_release.propose_examples(sample_store)
                say("That is a sample to explore. To watch your own memories: pastview serve DIR, or make run DIR=path")
            indexer.start()
            start_release_workers(stopping)
            say(f"Pastview is ready at {server.url} (its state is in {settings.HOME}).")
            if secret := new_setup_secret():
                say(
                    f"Create the owner's account with this one-time link: {server.url}{reverse('setup', args=[secret])}"
                )
            health.starting.clear()
            stopping.wait()
        index_process.stop()
        indexer.stop()
