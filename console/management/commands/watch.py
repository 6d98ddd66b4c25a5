from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from console.database.presence import Part
from console.management.base import PastviewCommand, say
from console.management.registering import add_store_options, register
from console.runtime.signals import stop_on_signals
from console.runtime.supervisor import running_watcher, start_upkeep, wait_until
from memory.core.errors import InvalidInput
from memory.ledger.stores import all_stores


class Command(PastviewCommand):
    help = "Record changes to every store's files, with no console and no API."
    runs_server = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", nargs="?", type=Path, metavar="DIR", help="a directory of memories to watch")
        add_store_options(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        stopping = stop_on_signals()
        register(options)
        if not all_stores().exists():
            raise InvalidInput("There is no store yet. Name a directory: pastview watch DIR")
        start_upkeep([Part.WATCHER], stopping)
        with running_watcher() as watcher:
            if wait_until(lambda: watcher.caught_up, stopping):
                say("The watcher is ready.")
                stopping.wait()
