from argparse import ArgumentParser, Namespace

from console.management.base import PastviewCommand, chosen_stores, progress_lines, say
from memory.ledger.worktree.scan import tidy_up
from memory.operations.base import execute
from memory.stores.importers.first_scan import first_scan
from memory.stores.upgrade import UpgradeLegacy


class Command(PastviewCommand):
    help = "Give a version and a history block to each file that has no history yet (a legacy file)."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--store", metavar="NAME", help="only this store (default: all)")
        parser.add_argument("--dry-run", action="store_true", help="list the files and change nothing")

    def run(self, options: Namespace) -> None:
        stores = chosen_stores(options.store)
        if not stores:
            say("There is no store yet. Add one with: pastview store add DIR")
        for store in stores:
            first_scan(store, progress_lines(f"Scanning {store.name}"))
            progress = progress_lines(f"Upgrading {store.name}")
            paths = execute(UpgradeLegacy(store), by=self.caller, dry_run=options.dry_run, progress=progress).paths
            if options.dry_run:
                say("\n  ".join([f"{store.name}: legacy files to upgrade: {len(paths):,}", *paths]))
            else:
                tidy_up(store)
                say(f"{store.name}: legacy files upgraded: {len(paths):,}")
