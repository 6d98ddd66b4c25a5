from argparse import ArgumentParser, Namespace
from pathlib import Path

from console.management.base import PastviewCommand, say
from console.management.registering import add_store_options, register
from console.runtime.signals import stop_on_signals, wait_until_stopping
from console.runtime.startup import running_early_jobs, wait_for_scans
from memory.core.errors import InvalidInput
from memory.jobs.registry import Part
from memory.ledger.stores import all_stores


class Command(PastviewCommand):
    help = "Record changes to every store's files, with no console and no API."
    runs_server = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", nargs="?", type=Path, metavar="DIR", help="a directory of memories to watch")
        add_store_options(parser)

    def run(self, options: Namespace) -> None:
        stop_on_signals()
        register(options)
        if not all_stores().exists():
            raise InvalidInput("There is no store yet. Name a directory: pastview watch DIR")
        with running_early_jobs([Part.WATCHER]) as runner:
            if wait_for_scans(runner):
                say("The watcher is ready.")
                wait_until_stopping()
