from argparse import ArgumentParser
from typing import Any

from console.management.base import (
    PastviewCommand,
    add_confirmation_options,
    command_caller,
    execute_if_confirmed,
    only_store,
    progress_lines,
    say,
)
from memory.ledger.worktree.scan import tidy_up
from memory.operations.base import preview
from memory.operations.prune import Prune, Retention, Thinning


class Command(PastviewCommand):
    help = "Drop or thin old history, after a preview."
    needs_store = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--store", metavar="NAME", help="the store, if there are several")
        parser.add_argument("--older-than", type=int, metavar="DAYS", help="keep all that held within this many days")
        parser.add_argument("--keep", type=int, metavar="N", help="keep each memory's newest N versions")
        parser.add_argument("--thin", choices=list(map(str, Thinning)), help="keep what held at the end of each")
        parser.add_argument("--reason", default="Retention", help="for the audit log (default: %(default)s)")
        add_confirmation_options(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        store = only_store(options["store"])
        retention = Retention(options["older_than"], options["keep"], options["thin"] and Thinning(options["thin"]))
        operation, progress = Prune(store, retention), progress_lines("Pruning")
        plan = preview(operation, by=command_caller())
        say(f"Old versions to drop for good: {plan.count:,} ({plan.stored_bytes:,} bytes).")
        if plan.spared:
            say(
                f"Versions that are spared, because a tag, a branch, a hold, a"
                f" task, an open alert or a file needs them: {plan.spared:,}."
            )
        if plan.count and (done := execute_if_confirmed(operation, plan, options, word=store.name, progress=progress)):
            tidy_up(store)
            say(f"Old versions pruned: {done.count:,}.")
