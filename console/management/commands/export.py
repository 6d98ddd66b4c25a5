from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from console.management.base import PastviewCommand, command_caller, only_store, progress_lines, say
from memory.ledger.exporting import export_directory
from memory.ledger.views import ViewRequest
from memory.text.versions import parse_time


class Command(PastviewCommand):
    help = "Write a store, as it was at any version, as plain files."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", type=Path, metavar="DIR", help="a new or empty directory")
        parser.add_argument("--store", metavar="NAME", help="the store, if there are several")
        parser.add_argument("--at", metavar="VERSION", help="a data_version or an ISO 8601 time (default: the head)")
        parser.add_argument("--prefix", default="", help="only the paths that start with this")

    def handle(self, *args: Any, **options: Any) -> None:
        at = options["at"] or ""
        version, moment = (int(at), None) if at.isdecimal() else (None, parse_time(at) if at else None)
        view, count = export_directory(
            only_store(options["store"]),
            ViewRequest(version, moment, include_legacy=True),
            options["directory"],
            by=command_caller(),
            prefix=options["prefix"],
            progress=progress_lines("Exporting"),
        )
        say(f"Files written to {options['directory']}, as of version {view.version}: {count:,}.")
        if view.partial:
            say("Nobody was watching the directory at that moment, so it may have held something else.")
