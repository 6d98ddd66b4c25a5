"""The list of batches, and one batch."""

from django.http import HttpResponse

from console.web.diffs import DIFFS_ON_A_PAGE, file_diffs
from console.web.pages import PAGE_SIZE, StorePage, store_page
from memory.ledger import reads
from memory.ledger.views import open_view


@store_page("changes")
def changes(page: StorePage) -> HttpResponse:
    with page.reading() as view:
        batches = reads.list_batches(view, before=page.number("after"), limit=PAGE_SIZE // 2)
        return page.render("changes.html", batches=batches)


@store_page("changes")
def batch(page: StorePage, version: int) -> HttpResponse:
    with open_view(page.store, page.caller) as view:
        summary = reads.find_batch(view, version)
        revisions = reads.batch_changes(view, summary.batch, after=page.number("after") or 0, limit=PAGE_SIZE)
        before = reads.predecessors(revisions.items[:DIFFS_ON_A_PAGE])
        diffs = file_diffs([(before.get(revision.memory_id), revision) for revision in revisions.items])
        rows = list(zip(revisions.items, diffs, strict=True))
        return page.render("batch.html", summary=summary, rows=rows, next=revisions.next)
