from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from console.management.base import PastviewCommand, command_caller, only_store, say
from console.management.reading import harmless
from memory.branches.from_directory import Export, edits_in, find_export, propose_edits
from memory.core.errors import InvalidInput
from memory.history.tags import named_version
from memory.text import versions


class Command(PastviewCommand):
    help = "Turn an edited export into a proposal."
    needs_store = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", type=Path, metavar="DIR", help="what `pastview export` wrote, edited")
        parser.add_argument("--store", metavar="NAME", help="needed if there are several")
        parser.add_argument("--message", help="its title (default: the directory's name)")
        parser.add_argument("--branch", metavar="NAME", help="the name of its new branch (default: made up)")
        parser.add_argument("--at", metavar="WHEN", help="the version that was exported, if DIR has moved since")
        parser.add_argument("--prefix", default="", help="with --at: the prefix that was exported")
        parser.add_argument("--dry-run", action="store_true", help="list the changes, and stop")

    def handle(self, *args: Any, **options: Any) -> None:
        store, by, folder = only_store(options["store"]), command_caller(), options["directory"]
        at = options["at"]
        export = Export(named_version(store.main, at, by=by), options["prefix"]) if at else find_export(store, folder)
        if export is None:
            raise InvalidInput(f"No export to {folder} is on record. Say with --at which version it came from.")
        changes = edits_in(store, folder, export, by=by)
        for change in changes:
            say(harmless(f"{change.op:7}{' -> '.join(change.paths)}"))
        if not changes:
            say(f"{folder} does not differ from version {export.version}.")
        elif not options["dry_run"]:
            name, message = (
                options["branch"] or f"edit-{versions.now()}",
                options["message"] or f"Edits from {folder.resolve().name}",
            )
            proposal = propose_edits(store, changes, export.version, by=by, name=name, message=message)
            say(f"Proposal {proposal.id}, from the branch {name}, waits under Reviews in the console.")
