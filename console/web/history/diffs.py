"""Compute the diffs that pages show, within limits of size, and compare one memory at two versions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import StoreContext
from console.web.common.decorators import console_view
from console.web.memories.memory import with_revision
from memory.core.errors import InvalidInput, PastviewError
from memory.ledger.models import Revision
from memory.ledger.read import revisions
from memory.ledger.read.content import readable_texts, text_of
from memory.ledger.read.views import View, open_view
from memory.text.comparison import Comparison, compare
from memory.text.encoding import DEFAULT_ENCODINGS

LARGEST_DIFF_BYTES = 1_000_000
LARGEST_DIFF_LINES = 4000
# A page that has many diffs loads the rest when they are scrolled into view.
DIFFS_AT_ONCE = 10


@dataclass(frozen=True)
class FileDiff:
    """The diff of one file, as components/diff.html shows it."""

    old: Revision | None = None
    new: Revision | None = None
    comparison: Comparison | None = None
    withheld: str = ""
    """The reason why there is no comparison."""
    deferred: bool = False
    with_deleted: bool = False
    """Compare the text that a deleted revision keeps, instead of treating the file as empty."""
    longest_fold = 300
    """A longer run of unchanged lines can't be unfolded."""


def text_diff(old: bytes, new: bytes, encodings: Sequence[str] = DEFAULT_ENCODINGS) -> FileDiff:
    if max(len(old), len(new)) > LARGEST_DIFF_BYTES:
        return FileDiff(
            withheld=_("Texts above {limit:,} bytes are not compared here.").format(limit=LARGEST_DIFF_BYTES)
        )
    comparison = compare(old, new, encodings)
    if sum(len(section.lines) for section in comparison.sections if not section.folded) > LARGEST_DIFF_LINES:
        return FileDiff(
            withheld=_("Diffs of more than {limit:,} lines are not shown here.").format(limit=LARGEST_DIFF_LINES)
        )
    return FileDiff(comparison=comparison)


def file_diffs(
    pairs: Sequence[tuple[Revision | None, Revision | None]],
    encodings: Sequence[str] = DEFAULT_ENCODINGS,
    *,
    with_deleted: bool = False,
) -> list[FileDiff]:
    """Return a diff for each pair of revisions. If both are deleted, it compares the texts that they keep."""
    diffs = [
        FileDiff(old, new, deferred=index >= DIFFS_AT_ONCE, with_deleted=with_deleted or _both_deleted(old, new))
        for index, (old, new) in enumerate(pairs)
    ]
    texts = readable_texts(side for item in diffs[:DIFFS_AT_ONCE] for side in _sides(item) if side)
    return [item if item.deferred else _compared(item, texts, encodings) for item in diffs]


def file_diff(old: Revision | None, new: Revision | None, encodings: Sequence[str] = DEFAULT_ENCODINGS) -> FileDiff:
    return file_diffs([(old, new)], encodings)[0]


def _both_deleted(old: Revision | None, new: Revision | None) -> bool:
    return bool(old and old.deleted and new and new.deleted)


def _sides(item: FileDiff) -> list[Revision | None]:
    """Return the two revisions whose texts are compared. None stands for an empty side."""
    return [side if side and (item.with_deleted or not side.deleted) else None for side in (item.old, item.new)]


def _compared(item: FileDiff, texts: dict[int, bytes], encodings: Sequence[str]) -> FileDiff:
    try:
        # For a text that is missing, `text_of` raises the error that says why.
        old, new = (b"" if r is None else texts[r.id] if r.id in texts else text_of(r) for r in _sides(item))
        result = text_diff(old, new, encodings)
    except PastviewError as error:
        return replace(item, withheld=error.detail)
    return replace(item, comparison=result.comparison, withheld=result.withheld)


@console_view(Target.REF, "files", versioned=True)
@with_revision
def diff(page: StoreContext, view: View, revision: Revision) -> HttpResponse:
    old, new = page.number("old"), page.number("new")
    if old is None or new is None:
        raise InvalidInput("Choose two versions to compare.")
    before, after = (revisions.revision_at(view, revision, version) for version in (old, new))
    result = file_diff(before, after, view.store.encodings)
    sides = [(_("From"), old, before), (_("To"), new, after)]
    return page.render("history/diff.html", revision=revision, diff=result, old=old, new=new, sides=sides)


@console_view(Target.REF, "changes")
def deferred_diff(page: StoreContext) -> HttpResponse:
    """Show a diff that was left out of a long page. It takes ids, since two memories can share a path in one batch."""
    ids = page.number("old"), page.number("new")
    with open_view(page.ref, page.caller) as view:
        old, new = (None if key is None else revisions.revision_by_id(view, key) for key in ids)
        [result] = file_diffs([(old, new)], view.store.encodings, with_deleted=bool(page.number("with_deleted")))
    return page.render("history/deferred_diff.html", fragment="components/diff.html", diff=result)
