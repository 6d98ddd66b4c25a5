"""Comparing a memory at two versions."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.http import HttpResponse

from console.web.pages import StorePage, store_page
from memory.errors import InvalidInput, PastviewError
from memory.ledger import reads
from memory.ledger.models import Revision
from memory.ledger.texts import live_text, sound_texts
from memory.text.comparison import Comparison, compare

LARGEST_DIFF_BYTES = 1_000_000
LARGEST_DIFF_LINES = 4000
# A page that shows many diffs links to the rest.
DIFFS_ON_A_PAGE = 20
_LONGEST_FOLD = 300


@dataclass(frozen=True)
class FileDiff:
    old: Revision | None
    new: Revision | None
    comparison: Comparison | None = None
    withheld: str = ""
    """Why there is no comparison."""
    longest_fold = _LONGEST_FOLD


def file_diff(old: Revision | None, new: Revision | None) -> FileDiff:
    return _file_diff(old, new, {})


def file_diffs(pairs: Sequence[tuple[Revision | None, Revision | None]]) -> list[FileDiff | None]:
    """One for each pair; None past what a page shows."""
    shown = pairs[:DIFFS_ON_A_PAGE]
    texts = sound_texts(r for pair in shown for r in pair if r and not r.deleted and r.size <= LARGEST_DIFF_BYTES)
    return [*(_file_diff(old, new, texts) for old, new in shown), *[None] * (len(pairs) - len(shown))]


def _file_diff(old: Revision | None, new: Revision | None, texts: dict[int, bytes]) -> FileDiff:
    if any(revision and revision.size > LARGEST_DIFF_BYTES for revision in (old, new)):
        return FileDiff(old, new, withheld=f"Texts above {LARGEST_DIFF_BYTES:,} bytes are not compared here.")
    try:
        # Asked again for a text that is missing, the ledger says why.
        comparison = compare(*(texts[r.id] if r and r.id in texts else live_text(r) for r in (old, new)))
    except PastviewError as error:
        return FileDiff(old, new, withheld=error.detail)
    if sum(len(section.lines) for section in comparison.sections if not section.folded) > LARGEST_DIFF_LINES:
        return FileDiff(old, new, withheld=f"Diffs of more than {LARGEST_DIFF_LINES:,} lines are not shown here.")
    return FileDiff(old, new, comparison)


@store_page("files")
def diff(page: StorePage) -> HttpResponse:
    old, new = page.number("old"), page.number("new")
    if old is None or new is None:
        raise InvalidInput("Choose two versions to compare.")
    with page.reading() as view:
        revision = reads.find_holder(view, page.text("path"))
        found = file_diff(reads.revision_at(view, revision, old), reads.revision_at(view, revision, new))
        sides = [("From", old, found.old), ("To", new, found.new)]
        return page.render("diff.html", revision=revision, diff=found, old=old, new=new, sides=sides)
