from argparse import ArgumentParser, Namespace

from pydantic import BaseModel

from console.api.history.changes import DifferenceItem
from console.management.reading import ReadingCommand, diff_of_file, say_json, write_text
from memory.history.compare import Difference, compare_versions
from memory.history.log import BatchFilter, list_batches
from memory.history.tags import named_range
from memory.ledger.models import OPEN, Store
from memory.ledger.read import revisions
from memory.ledger.read.content import text_of
from memory.ledger.read.views import View, ViewRequest, open_view


class FileDiff(DifferenceItem):
    diff: str


class Diffs(BaseModel):
    items: list[FileDiff]


class Command(ReadingCommand):
    help = "Print a unified diff of a memory, a folder or the store."
    at_help = "the old side (default: just before the last change)"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", nargs="?", default="", metavar="PATH", help="a memory, or a folder ending in /")
        parser.add_argument("--to", metavar="WHEN", help="the new side (default: the present)")

    def run(self, options: Namespace) -> None:
        ref = self.ref(options)
        old, new = named_range(ref, options.at or "", options.to or "", by=self.caller)
        with open_view(ref, self.caller, ViewRequest(new, include_legacy=True)) as view:
            diffs = (FileDiff.of(d, diff=_unified(ref.store, d)) for d in _differences(view, options.path, old))
            if options.json:
                say_json(Diffs(items=list(diffs)))
                return
            for item in diffs:
                write_text(item.diff.encode(), ref.store.encodings)


def _differences(view: View, path: str, old: int | None) -> list[Difference]:
    if path and not path.endswith("/"):
        subject = revisions.find_at_path(view, path)
        old = subject.data_version - 1 if old is None else old
        differences = compare_versions(view, old, view.version, prefix=path, limit=OPEN - 1).differences.items
        return [item for item in differences if item.revision and item.revision.memory_id == subject.memory_id]
    if old is None:
        last = list_batches(view, BatchFilter(prefix=path), limit=1).items
        old = last[0].batch.data_version - 1 if last else view.version
    return compare_versions(view, old, view.version, prefix=path, limit=OPEN - 1).differences.items


def _unified(store: Store, difference: Difference) -> str:
    old, new = ((side.path, text_of(side)) if side else None for side in (difference.old, difference.new))
    return diff_of_file(store, old, new)
