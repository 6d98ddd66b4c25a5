from argparse import ArgumentParser, Namespace

from console.api.memories.reads import MemoryOut
from console.management.reading import ReadingCommand, say_json, write_text
from memory.ledger.read import revisions
from memory.ledger.read.content import text_of
from memory.ledger.read.views import open_view


class Command(ReadingCommand):
    help = "Print a memory's text, now or at a version."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", metavar="PATH", help="the memory's path in the store")

    def run(self, options: Namespace) -> None:
        with open_view(self.ref(options), self.caller, self.view_request(options)) as view:
            revision = revisions.find_memory(view, options.path)
            if options.json:
                say_json(MemoryOut.in_view(revision, text_of(revision), view))
            else:
                write_text(text_of(revision), view.store.encodings)
