from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from console.management.base import PastviewCommand, command_caller, only_store, progress_lines, say
from memory.history.tags import named_view
from memory.ledger.read.views import PRESENT
from memory.stores.export import export_directory


class Command(PastviewCommand):
    help = "Write a store, as it was at any version, as plain files."
    needs_store = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", type=Path, metavar="DIR", help="a new or empty directory")
        parser.add_argument("--store", metavar="NAME", help="the store, if there are several")
        parser.add_argument(
            "--at", metavar="VERSION", help="a data_version, a tag or an ISO 8601 time (default: the head)"
        )
        parser.add_argument("--prefix", default="", help="only the paths that start with this")

    def handle(self, *args: Any, **options: Any) -> None:
        store = only_store(options["store"])
        view, count = export_directory(
            store,
            named_view(store, options["at"]) if options["at"] else PRESENT,
            options["directory"],
            by=command_caller(),
            prefix=options["prefix"],
            progress=progress_lines("Exporting"),
        )
        say(f"Files written to {options['directory']}, as of version {view.version}: {count:,}.")
        if view.partial:
            say("Nobody was watching the directory at that moment, so it may have held something else.")
