import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from console.api.memories.search import SearchOut
from console.management.base import progress_lines, say
from console.management.reading import ReadingCommand, escape_controls, positive_int, say_json
from memory.ledger.read.views import head_of
from memory.search.embedding import local_model
from memory.search.embedding.embedder import embedder
from memory.search.embedding.encoders import EncoderFailed
from memory.search.index.indexer import catch_up
from memory.search.query.candidates import Filters
from memory.search.query.modes import SearchMode
from memory.search.query.reranking import search_and_rerank
from memory.search.reranking.reranker import RERANKER_MODEL, RerankerFailed, reranker


class Command(ReadingCommand):
    help = "Search the memories, now or at a version."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("query", nargs="+", metavar="QUERY", help="what to look for")
        parser.add_argument(
            "--mode",
            choices=list(map(str, SearchMode)),
            default="hybrid",
            help="search by meaning (vector), by keywords (words) or by both (default: %(default)s)",
        )
        parser.add_argument("--rerank", action="store_true", help="reorder the top hits with the reranker")
        parser.add_argument("--prefix", default="", help="only paths that start with this")
        parser.add_argument(
            "--field",
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="only memories with this field value; may be repeated",
        )
        parser.add_argument("--limit", type=positive_int, default=10, help="how many to list (default: %(default)s)")

    def run(self, options: Namespace) -> None:
        ref, mode = self.ref(options), SearchMode(options.mode)
        catch_up(ref, head_of(ref), progress_lines("Indexing"))
        # Only the server downloads the models. If one is missing, the result's notes say so.
        if mode != SearchMode.WORDS and embedder.enabled and (not embedder.is_local or local_model.MODEL.is_downloaded):
            with suppress(EncoderFailed):
                embedder.load()
        if options.rerank and reranker.enabled and RERANKER_MODEL.is_downloaded:
            with suppress(RerankerFailed):
                reranker.load()
        results = search_and_rerank(
            ref,
            " ".join(options.query),
            by=self.caller,
            view=self.view_request(options),
            mode=mode,
            filters=Filters(options.prefix, fields=options.field),
            limit=options.limit,
            rerank=options.rerank,
        )
        if options.json:
            say_json(SearchOut.of_results(results, options.limit))
            return
        for hit in results.hits:
            lines = filter(None, [" > ".join(hit.headings), " ".join(hit.excerpt.text.split())])
            say(escape_controls("\n    ".join([f"{hit.revision.path}  ({hit.score:.2f})", *lines])))
        for note in [*results.notes, *([] if results.hits else ["Nothing matches."])]:
            print(note, file=sys.stderr)
