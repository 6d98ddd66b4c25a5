import sys
from argparse import ArgumentParser, Namespace

from console.exports.tasks import task_lines
from console.management.base import StoreCommand
from memory.tasks.lifecycle import TaskFilter
from memory.tasks.models import TaskOutcome


class Command(StoreCommand):
    help = "Print tasks as JSON Lines, with their queries, ranks, texts and writes."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--group", default="", help="only the tasks of this group")
        parser.add_argument("--label", default="", help="only the tasks with this label")
        parser.add_argument(
            "--outcome",
            choices=[*TaskOutcome.values, "running", "ended"],
            default="",
            help="only the tasks with this outcome or state",
        )

    def run(self, options: Namespace) -> None:
        wanted = TaskFilter(group=options.group, label=options.label, outcome=options.outcome)
        sys.stdout.buffer.writelines(task_lines(self.store.main, wanted, by=self.caller))
        sys.stdout.flush()
