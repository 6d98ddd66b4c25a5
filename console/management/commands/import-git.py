from argparse import ArgumentParser, Namespace
from pathlib import Path

from console.management.base import PastviewCommand, progress_lines, say
from console.management.registering import add_store_options
from memory.ledger.models import Mode
from memory.ledger.worktree.scan import tidy_up
from memory.stores.importers.git import import_git
from memory.text.paths import DEFAULT_EXCLUDES


class Command(PastviewCommand):
    help = "Fill a new store with the history of memories that were kept in git."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("repository", type=Path, metavar="REPO", help="a repository, or a folder in one")
        parser.add_argument("--folder", default="", help="only this folder of REPO")
        parser.add_argument("--revision", default="HEAD", help="the last commit to take (default: %(default)s)")
        parser.add_argument("--into", type=Path, metavar="DIR", help="watch this new directory, not the work tree")
        add_store_options(parser)

    def run(self, options: Namespace) -> None:
        result = import_git(
            options.repository,
            by=self.caller,
            folder=options.folder,
            revision=options.revision,
            into=options.into,
            name=options.store,
            mode=options.mode and Mode(options.mode),
            excludes=[*DEFAULT_EXCLUDES, *options.exclude],
            progress=progress_lines("Importing"),
        )
        store = result.store
        tidy_up(store)
        for path, reason in result.skipped.items():
            say(f"Left out of some or all commits: {path}: {reason}")
        say(f"Commits imported: {result.batches:,}, with {result.revisions:,} revisions.")
        say(f"{store.root} is the store {store.name} ({store.mode} mode). To browse it: pastview serve")
