"""Resolves links that give no full file name, such as `[[name]]`, `[x](name)` and `[x](folder)`."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Func, QuerySet, TextField

from memory.ledger.models import Revision
from memory.ledger.read.views import View
from memory.text.format.history_block import Op
from memory.text.format.links import path_from
from memory.text.paths import folded

# Each lookup costs a query.
_MOST_FOLDER_LOOKUPS = 100


class LinkReference(NamedTuple):
    name: str
    """A path from the linking memory's folder. In a wiki link it may also be the end of a path anywhere."""
    wiki: bool


class LinkTarget(NamedTuple):
    path: str
    is_folder: bool = False


def resolve_links(view: View, source: str, references: Collection[LinkReference]) -> dict[LinkReference, LinkTarget]:
    """Return the memory or folder that each link means in the view. A link to nothing gets the path it would have."""
    paths = {reference: _possible_paths(source, reference) for reference in references}
    rows = view.at_paths().filter(path__in={path for possible in paths.values() for path in possible})
    ops = dict(rows.values_list("path", "op")) if paths else {}
    targets = {}
    for reference, possible in paths.items():
        if live := [path for path in possible if ops.get(path) not in (None, Op.DELETE)]:
            targets[reference] = LinkTarget(live[0])
    targets |= _resolve_by_name(view.memories(), source, [r for r in references if r.wiki and r not in targets])
    for number, reference in enumerate([r for r in references if r not in targets]):
        folder = path_from(source, reference.name)
        if not folder or (number < _MOST_FOLDER_LOOKUPS and view.memories(prefix=f"{folder}/").exists()):
            targets[reference] = LinkTarget(folder, is_folder=True)
        else:
            deleted = [path for path in paths[reference] if path in ops]
            targets[reference] = LinkTarget(deleted[0] if deleted else _with_suffix(folder))
    return targets


def _with_suffix(path: str) -> str:
    return path if posixpath.splitext(path)[1][1:].isalpha() else f"{path}.md"


def _possible_paths(source: str, reference: LinkReference) -> list[str]:
    """Return the paths that a link may mean, best first: beside the memory before the root, and with `.md` first."""
    starts = [source, ""] if reference.wiki else [source]
    paths = [path_from(start, reference.name) + suffix for start in starts for suffix in (".md", "")]
    return [form for path in paths for form in (path, *(unicodedata.normalize(n, path) for n in ("NFC", "NFD")))]


def _resolve_by_name(
    memories: QuerySet[Revision], source: str, references: list[LinkReference]
) -> dict[LinkReference, LinkTarget]:
    """Resolve wiki links by matching the ends of paths in any letter case. The match nearest to `source` wins."""
    endings = {reference: f"/{reference.name.strip('/').removesuffix('.md')}.md" for reference in references}
    names = {posixpath.basename(ending) for ending in endings.values()}
    # Paths sort by bytes, so PostgreSQL changes the case of ASCII letters only.
    cases = {case for name in names for case in (name, name.lower(), name.capitalize(), name.title())}
    wanted = {unicodedata.normalize(n, case).encode().lower().decode() for case in cases for n in ("NFC", "NFD")}
    file_name = Func("path", template="lower(split_part(%(expressions)s, '/', -1))", output_field=TextField())
    by_name = defaultdict(list)
    for path in memories.alias(file_name=file_name).filter(file_name__in=wanted).values_list("path", flat=True):
        by_name[folded(posixpath.basename(path))].append(path)
    targets = {}
    for reference, ending in endings.items():
        named = by_name[folded(posixpath.basename(ending))]
        if matches := [path for path in named if folded(f"/{path}").endswith(folded(ending))]:
            targets[reference] = LinkTarget(min(matches, key=lambda path: _distance(source, path)))
    return targets


def _distance(source: str, path: str) -> tuple[int, int, str]:
    return -len(posixpath.commonpath([source, path])), path.count("/"), path
