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
    """Each path, with the level below it if it is an open folder. An empty path stands for names that are left out."""
    next: str | None


def tree_to(view: View, path: str) -> TreeLevel:
    """Return the tree with every folder above `path` open. `path` is a file, or a folder with its final slash."""
    prefixes = ["", *(f"{folder}/" for folder in folders_of(path))]
    below = _level(view, prefixes[-1], path, None)
    for prefix, child in reversed(list(pairwise(prefixes))):
        below = _level(view, prefix, child, below)
    return below


def _level(view: View, prefix: str, child: str, below: TreeLevel | None) -> TreeLevel:
    """Return the entries of one folder. If `child` is not on their first page, skip ahead to it."""
    children = list_children(view, prefix, limit=PAGE_SIZE)
    paths = children.items
    if children.next and child not in (prefix, *paths):
        kept = [] if below else [path for path in paths if path.endswith("/")]
        children = list_children(view, prefix, start=child, limit=PAGE_SIZE)
        paths = [*kept, "", *children.items]
    return TreeLevel(prefix, [(path, below if path == child else None) for path in paths], children.next)


@console_view(Target.REF, "files", versioned=True)
def tree(page: StoreContext) -> HttpResponse:
    with page.reading() as view:
        children = list_children(view, page.text("prefix"), start=page.text("after"), limit=PAGE_SIZE)
    level = TreeLevel(page.text("prefix"), [(path, None) for path in children.items], children.next)
    return page.render("memories/partials/tree_level.html", level=level)
