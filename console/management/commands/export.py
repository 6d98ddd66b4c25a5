from argparse import ArgumentParser, Namespace
from pathlib import Path

from console.management.base import StoreCommand, progress_lines, say
from memory.history.tags import named_view
from memory.ledger.read.views import PRESENT
from memory.stores.export import export_directory


class Command(StoreCommand):
    help = "Write a store, as it was at any version, as plain files."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", type=Path, metavar="DIR", help="a new or empty directory")
        parser.add_argument("--at", metavar="VERSION", help="a version, a tag or a time (default: the present)")
        parser.add_argument("--prefix", default="", help="only the paths that start with this")

    def run(self, options: Namespace) -> None:
        view, count = export_directory(
            self.store,
            named_view(self.store, options.at) if options.at else PRESENT,
            options.directory,
            by=self.caller,
            prefix=options.prefix,
            progress=progress_lines("Exporting"),
        )
        say(f"Files written to {options.directory}, as of version {view.version}: {count:,}.")
        if view.partial:
            say("Nobody was watching the directory at that moment, so its files may have been different.")
