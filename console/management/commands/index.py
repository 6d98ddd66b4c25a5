from argparse import ArgumentParser, Namespace

from console.management.base import PastviewCommand, chosen_stores, progress_lines, say
from memory.ledger.read.views import head_of
from memory.search.index.indexer import catch_up, rebuild
from memory.search.index.upgrade import upgrade


class Command(PastviewCommand):
    help = "Bring the keyword index up to date now; a running server does this by itself."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--store", metavar="NAME", help="only this store (default: all)")
        parser.add_argument("--rebuild", action="store_true", help="rebuild it from the history; vectors are kept")

    def run(self, options: Namespace) -> None:
        for store in chosen_stores(options.store):
            head, progress = head_of(store.main), progress_lines(f"Indexing {store.name}")
            upgrade(store, progress_lines(f"Upgrading the index of {store.name}"))
            if options.rebuild:
                rebuild(store, progress)
            else:
                catch_up(store.main, head, progress)
            say(f"The keyword index of {store.name} is complete up to version {head}.")
