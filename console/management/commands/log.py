from argparse import ArgumentParser
from functools import partial
from typing import Any

from console.api.memories.batches import BatchItem, BatchList
from console.api.memories.reads import History, history_item
from console.management.base import PastviewCommand, command_caller, say, show_table
from console.management.reading import add_reading_options, chosen_ref, harmless, positive, say_json, view_at
from memory.history.log import BatchFilter, list_batches
from memory.history.timeline import timeline
from memory.ledger.read import revisions
from memory.ledger.read.views import open_view


class Command(PastviewCommand):
    help = "List the batches, or one memory's versions, newest first."
    needs_store = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", nargs="?", default="", metavar="PATH", help="a memory, or a folder with its slash")
        add_reading_options(parser)
        parser.add_argument("--limit", type=positive, default=20, help="how many (default: %(default)s)")

    def handle(self, *args: Any, **options: Any) -> None:
        ref, path, limit = chosen_ref(options), options["path"], options["limit"]
        answer: History | BatchList
        with open_view(ref, command_caller(), view_at(ref.store, options["at"])) as view:
            if path and not path.endswith("/"):
                entries = timeline(view, revisions.find_at_path(view, path), limit=limit)
                answer = History.in_view(view, entries, partial(history_item, view=view))
                versions = [item.data_version or item.recorded_version for item in answer.items]
                changes = [f"{item.op} +{item.lines_added} -{item.lines_removed}" for item in answer.items]
            else:
                batches = list_batches(view, BatchFilter(prefix=path), limit=limit)
                answer = BatchList.in_view(view, batches, partial(BatchItem.of, view=view))
                versions = [item.data_version for item in answer.items]
                changes = [f"{item.change_count:,} file{'s' * (item.change_count != 1)}" for item in answer.items]
        if options["json"]:
            say_json(answer)
            return
        rows = [
            [version, f"{item.time:%Y-%m-%d %H:%M:%S}", item.actor, change, item.message.partition("\n")[0]]
            for item, version, change in zip(answer.items, versions, changes, strict=True)
        ]
        show_table(
            ["Version", "Time (UTC)", "Actor", "Change", "Message"], [[harmless(str(c)) for c in row] for row in rows]
        )
        if answer.next:
            say("There are older ones; --limit shows more.")
