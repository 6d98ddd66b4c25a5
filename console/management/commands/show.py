from argparse import ArgumentParser
from typing import Any

from console.api.memories.reads import MemoryOut
from console.management.base import PastviewCommand, command_caller
from console.management.reading import add_reading_options, chosen_ref, say_json, view_at, write_text
from memory.ledger.read import revisions
from memory.ledger.read.content import text_of
from memory.ledger.read.views import open_view


class Command(PastviewCommand):
    help = "Print a memory's text from the ledger."
    needs_store = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", metavar="PATH", help="relative to the store")
        add_reading_options(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        ref = chosen_ref(options)
        with open_view(ref, command_caller(), view_at(ref.store, options["at"])) as view:
            revision = revisions.find_memory(view, options["path"])
            if options["json"]:
                say_json(MemoryOut.in_view(revision, view))
            else:
                write_text(text_of(revision), view.store.encodings)
