from argparse import ArgumentParser, Namespace
from functools import partial

from console.api.memories.batches import BatchItem, BatchList
from console.api.memories.reads import History, history_item
from console.api.schemas import fill_in_tasks
from console.management.base import say, show_table
from console.management.reading import ReadingCommand, escape_controls, positive_int, say_json
from memory.history.log import BatchFilter, list_batches
from memory.history.timeline import timeline
from memory.ledger.read import revisions
from memory.ledger.read.views import open_view


class Command(ReadingCommand):
    help = "List the batches, or one memory's versions, newest first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", nargs="?", default="", metavar="PATH", help="a memory, or a folder ending in /")
        parser.add_argument("--limit", type=positive_int, default=20, help="how many to list (default: %(default)s)")

    def run(self, options: Namespace) -> None:
        path, limit = options.path, options.limit
        answer: History | BatchList
        with open_view(self.ref(options), self.caller, self.view_request(options)) as view:
            if path and not path.endswith("/"):
                entries = timeline(view, revisions.find_at_path(view, path), limit=limit)
                answer = History.in_view(view, entries, partial(history_item, view=view))
                fill_in_tasks(answer.items, view.ref, self.caller)
                versions = [item.data_version or item.recorded_version for item in answer.items]
                changes = [f"{item.op} +{item.lines_added} -{item.lines_removed}" for item in answer.items]
            else:
                batches = list_batches(view, BatchFilter(prefix=path), limit=limit)
                answer = BatchList.in_view(view, batches, partial(BatchItem.of, view=view))
                versions = [item.data_version for item in answer.items]
                changes = [f"{item.change_count:,} file{'s' * (item.change_count != 1)}" for item in answer.items]
        if options.json:
            say_json(answer)
            return
        rows = [
            [version, f"{item.time:%Y-%m-%d %H:%M:%S}", item.actor, change, item.message.partition("\n")[0]]
            for item, version, change in zip(answer.items, versions, changes, strict=True)
        ]
        headings = ["Version", "Time (UTC)", "Actor", "Change", "Message"]
        show_table(headings, [[escape_controls(str(cell)) for cell in row] for row in rows])
        if answer.next:
            say("There are older ones; --limit shows more.")
