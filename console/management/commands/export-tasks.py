import sys
from argparse import ArgumentParser
from typing import Any

from console.exports.tasks import task_lines
from console.management.base import PastviewCommand, command_caller, only_store
from memory.tasks.lifecycle import TaskFilter
from memory.tasks.models import TaskOutcome


class Command(PastviewCommand):
    help = "Print tasks as JSON Lines, with their queries, ranks, texts and writes."
    needs_store = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--store", metavar="NAME", help="needed if there are several")
        parser.add_argument("--group", default="", help="only the tasks of this group")
        parser.add_argument("--label", default="", help="only those with this label")
        parser.add_argument("--outcome", choices=[*TaskOutcome.values, "running"], default="", help="only these")

    def handle(self, *args: Any, **options: Any) -> None:
        wanted = TaskFilter(group=options["group"], label=options["label"], outcome=options["outcome"])
        sys.stdout.buffer.writelines(task_lines(only_store(options["store"]).main, wanted, by=command_caller()))
        sys.stdout.flush()
