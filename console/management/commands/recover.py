import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from console.management.base import PastviewCommand, progress_lines, say
from memory.ledger.stores import all_stores
from memory.ledger.worktree.root import root_fault
from memory.stores.backup import recover_backup
from memory.stores.kept_directories import recover_kept_directory


class Command(PastviewCommand):
    help = "Load a backup into a new installation, whose database is empty."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="an archive from `pastview backup`")

    def run(self, options: Namespace) -> None:
        manifest = recover_backup(options.file, by=self.caller, progress=progress_lines("Tables loaded"))
        say(f"Loaded the backup of {manifest['created_at']}. No existing directory was touched.")
        for store in all_stores():
            if store.root_is_kept:
                store = recover_kept_directory(store, by=self.caller, progress=progress_lines("Writing"))
            say(f"{store.name} is back, up to version {manifest['heads'][store.name]}, for {store.root}.")
            if root_fault(store):
                say(f"  Its files are not there. To write them: pastview store rewrite {shlex.quote(store.name)}")
