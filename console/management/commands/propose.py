from argparse import ArgumentParser, Namespace
from pathlib import Path

from console.management.base import StoreCommand, say
from console.management.reading import escape_controls
from memory.branches.from_directory import Export, edits_in, find_export, propose_edits
from memory.core.errors import InvalidInput
from memory.history.tags import named_version
from memory.ledger.models import Store
from memory.ledger.stores import all_stores
from memory.text import versions


class Command(StoreCommand):
    help = "Turn an edited export into a proposal."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", type=Path, metavar="DIR", help="an export that you have edited")
        parser.add_argument("--message", help="the proposal's title (default: the directory's name)")
        parser.add_argument("--branch", metavar="NAME", help="the name of the new branch (default: generated)")
        parser.add_argument("--at", metavar="WHEN", help="the version that was exported, if DIR has moved since")
        parser.add_argument("--prefix", default="", help="with --at: the prefix that was exported")
        parser.add_argument("--dry-run", action="store_true", help="list the changes, and stop")

    def choose_store(self, options: Namespace) -> Store:
        """Without --store or --at, take the store that the directory was exported from, if there is only one."""
        if not (options.store or options.at):
            exported_from = [store for store in all_stores() if find_export(store, options.directory)]
            if len(exported_from) == 1:
                return exported_from[0]
        return super().choose_store(options)

    def run(self, options: Namespace) -> None:
        store, by, folder = self.store, self.caller, options.directory
        at = options.at
        export = Export(named_version(store.main, at, by=by), options.prefix) if at else find_export(store, folder)
        if export is None:
            raise InvalidInput(f"No export to {folder} is on record. Give the exported version with --at.")
        changes = edits_in(store, folder, export, by=by)
        for change in changes:
            say(escape_controls(f"{change.op:7}{' -> '.join(change.paths)}"))
        if not changes:
            say(f"{folder} does not differ from version {export.version}.")
        elif not options.dry_run:
            name = options.branch or f"edit-{versions.now()}"
            message = options.message or f"Edits from {folder.resolve().name}"
            proposal = propose_edits(store, changes, export.version, by=by, name=name, message=message)
            say(f"Proposal {proposal.id}, from the branch {name}, waits under Reviews in the console.")
