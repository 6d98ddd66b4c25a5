"""The folder tree beside the files."""

from dataclasses import dataclass
from itertools import pairwise

from django.http import HttpResponse

from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from memory.ledger.read.listing import list_children
from memory.ledger.read.views import View
from memory.text.paths import folders_of


@dataclass(frozen=True)
class TreeLevel:
    prefix: str
    nodes: list[tuple[str, "TreeLevel | None"]]
    """Each path, with its own branch if it is an open folder. An empty path stands for names that are left out."""
    next: str | None


def tree_to(view: View, path: str) -> TreeLevel:
    """Open along the way to `path`, which is a file, or a folder with its final slash."""
    prefixes = ["", *(f"{folder}/" for folder in folders_of(path))]
    below = _branch(view, prefixes[-1], path, None)
    for prefix, child in reversed(list(pairwise(prefixes))):
        below = _branch(view, prefix, child, below)
    return below


def _branch(view: View, prefix: str, child: str, below: TreeLevel | None) -> TreeLevel:
    found = list_children(view, prefix, limit=PAGE_SIZE)
    paths = found.items
    if found.next and child not in (prefix, *paths):
        kept = [] if below else [path for path in paths if path.endswith("/")]
        found = list_children(view, prefix, start=child, limit=PAGE_SIZE)
        paths = [*kept, "", *found.items]
    return TreeLevel(prefix, [(path, below if path == child else None) for path in paths], found.next)


@console_view(Target.REF, "files", versioned=True)
def tree(page: StoreContext) -> HttpResponse:
    with page.reading() as view:
        found = list_children(view, page.text("prefix"), start=page.text("after"), limit=PAGE_SIZE)
    branch = TreeLevel(page.text("prefix"), [(path, None) for path in found.items], found.next)
    return page.render("memories/partials/branch.html", branch=branch)
