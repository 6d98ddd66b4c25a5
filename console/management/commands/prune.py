from argparse import ArgumentParser, Namespace

from console.management.base import StoreCommand, add_confirmation_options, execute_if_confirmed, progress_lines, say
from memory.ledger.worktree.scan import tidy_up
from memory.operations.base import preview
from memory.operations.prune import Prune, Retention, Thinning


class Command(StoreCommand):
    help = "Erase the old texts that none of the given rules keeps, after a preview."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--older-than", type=int, metavar="DAYS", help="keep the history of the last DAYS days")
        parser.add_argument("--keep", type=int, metavar="N", help="keep each memory's newest N versions")
        parser.add_argument("--thin", choices=list(map(str, Thinning)), help="keep the last text of each period")
        parser.add_argument("--reason", default="Retention", help="for the audit log (default: %(default)s)")
        add_confirmation_options(parser)

    def run(self, options: Namespace) -> None:
        store = self.store
        retention = Retention(options.older_than, options.keep, options.thin and Thinning(options.thin))
        operation, progress = Prune(store, retention), progress_lines("Pruning")
        plan = preview(operation, by=self.caller)
        say(f"Old versions to drop for good: {plan.count:,} ({plan.stored_bytes:,} bytes).")
        if plan.spared:
            needed_by = "a tag, a branch, a hold, a task, an open alert or a file"
            say(f"Versions that are spared, because {needed_by} needs them: {plan.spared:,}.")
        if plan.evidence:
            say(f"Prompts and tool calls of sessions whose content to erase for good: {plan.evidence:,}.")
        if not plan.erases_something:
            return
        if done := execute_if_confirmed(operation, plan, options, word=store.name, progress=progress):
            tidy_up(store)
            say(f"Old versions pruned: {done.count:,}.")
            if done.evidence:
                say(f"Prompts and tool calls erased: {done.evidence:,}.")
