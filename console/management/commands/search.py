import sys
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from console.api.memories.search import SearchOut
from console.management.base import PastviewCommand, command_caller, progress_lines, say
from console.management.reading import add_reading_options, chosen_ref, harmless, positive, say_json, view_at
from memory.ledger.read.views import head_of
from memory.search.embedding import local_model
from memory.search.embedding.embedder import embedder
from memory.search.embedding.encoders import EncoderFailed
from memory.search.index.indexer import catch_up
from memory.search.query.candidates import Filters
from memory.search.query.search import SearchMode, search


class Command(PastviewCommand):
    help = "Search the memories, now or at a version."
    needs_store = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("query", nargs="+", metavar="QUERY", help="what to look for")
        add_reading_options(parser)
        parser.add_argument("--mode", choices=list(map(str, SearchMode)), default="hybrid", help="default: %(default)s")
        parser.add_argument("--prefix", default="", help="only paths that start with this")
        parser.add_argument("--field", action="append", default=[], metavar="NAME=VALUE", help="only memories with it")
        parser.add_argument("--limit", type=positive, default=10, help="how many (default: %(default)s)")

    def handle(self, *args: Any, **options: Any) -> None:
        ref, mode = chosen_ref(options), SearchMode(options["mode"])
        catch_up(ref, head_of(ref), progress_lines("Indexing"))
        # Downloading the model is left to the server. The result says why it used words only.
        if mode != SearchMode.WORDS and embedder.enabled and (not embedder.is_local or local_model.cached_folder()):
            with suppress(EncoderFailed):
                embedder.load()
        results = search(
            ref,
            " ".join(options["query"]),
            by=command_caller(),
            view=view_at(ref.store, options["at"]),
            mode=mode,
            filters=Filters(options["prefix"], fields=options["field"]),
            limit=options["limit"],
        )
        if options["json"]:
            say_json(SearchOut.of_results(results, options["limit"]))
            return
        for hit in results.hits:
            say(harmless(f"{hit.revision.path}  ({hit.score:.2f})\n    {' '.join(hit.snippet.split())}"))
        for note in [*results.notes, *([] if results.hits else ["Nothing matches."])]:
            print(note, file=sys.stderr)
