"""Reports links that lead to no memory.

The check stores a hash of each memory's path and of each link's target. With these it looks up whether a target exists,
and which memories link to a path that was created, renamed or deleted, without reading the whole store.
"""

import posixpath
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from os.path import commonprefix
from typing import NamedTuple

from django.db.models import QuerySet

from memory.core.messages import Message
from memory.findings.changes import Change, load_texts, main_revisions
from memory.findings.folders import folder_digests, synced_folders
from memory.findings.keys import erased_keys, key_of, rows_with, save_keys
from memory.findings.models import CheckCursor, KeyKind, MemoryKey
from memory.findings.registry import Check, Hit, register
from memory.ledger.models import OPEN, Alert, Branch, FindingKind, Revision, Store
from memory.ledger.read.views import whole_view
from memory.text.checks.broken_link import Link, headings_in, links_in
from memory.text.format.links import path_from
from memory.text.paths import composed, folded, folders_of

_PATHS_AT_ONCE, _NAMES_IN_AN_ENDING = 2000, 3
_DETAILS = {
    "markdown": Message("This link leads to a file that is not in the store."),
    "wiki": Message("No memory has the name in this wiki link."),
    "field": Message("This field links to a file that is not in the store."),
    "heading": Message("This link leads to a heading that its file does not have."),
    "index": Message("This index entry names a file that is not in the store."),
}


class _Target(NamedTuple):
    """The paths that one link may lead to."""

    link: Link
    paths: list[str]
    ending: str
    """For a wiki link, the end of a path that may be anywhere under `folder`."""
    folder: str
    """The synced folder that the linking memory is in, or "" if it is in none."""

    def keys(self, store: Store) -> list[int]:
        """Return the keys of the paths that the link depends on. With `#` at its end, a path stands for any edit."""
        edits = [f"{path}#" for path in self.paths] if self.link.heading else []
        return [key_of(store, name) for name in [*self.paths, self.ending, *edits] if name]


@register
class BrokenLink(Check):
    name = "broken_link"
    kinds = (FindingKind.BROKEN_LINK,)

    def find(self, store: Store, changes: Sequence[Change]) -> Iterable[Hit]:
        """Yield the hits, and save what each memory links to.

        A hit's `reference` is the length of the prefix that the memory's path shares with all possible targets. The
        inbox shows the finding only to callers who may read everything under that prefix.
        """
        folders = synced_folders([store])[store.id]
        targets = [(change, target) for change in changes for target in _targets_of(change, folders)]
        keys = [(change.revision, key) for change, target in targets for key in target.keys(store)]
        MemoryKey.objects.filter(kind=KeyKind.LINK, memory__in=[change.memory_id for change in changes]).delete()
        save_keys(store, KeyKind.LINK, keys)
        existing = set(rows_with(KeyKind.PATH, {key for _, key in keys}).values_list("key", flat=True).distinct())
        headings = _headings_at(store, {path for _, target in targets if target.link.heading for path in target.paths})
        for change, target in targets:
            link, known = target.link, [headings[path] for path in target.paths if path in headings]
            if link.heading and known and link.heading not in known[0]:
                rule = "heading"
            elif _exists(store, target, existing) or store.directory.selection.refusal(target.paths[0]):
                continue
            else:
                rule = link.rule
            places = [change.path, *target.paths, *([target.folder] if target.ending else [])]
            shared = len(commonprefix(places))  # noqa: RUF071
            yield Hit(change, FindingKind.BROKEN_LINK, link.line, rule, _span(change, target), reference=shared)

    def describe(self, finding: Alert) -> str:
        return _DETAILS[finding.rule]

    def checkpoints(self, stores: Collection[Store]) -> dict[int, str]:
        heads = Branch.objects.filter(id__in=[store.main_branch_id for store in stores]).values_list("store", "head")
        digests = folder_digests(stores)
        return {store_id: f"{head} {digests[store_id]}" for store_id, head in heads}

    def outdated(self, store: Store, checkpoint: str) -> QuerySet[Revision]:
        """Bring the keys of all paths up to date, and return the heads that link to a path that has changed.

        That runs ahead of the texts, so that a link is never reported because its target has yet to be examined.
        """
        version, _, digest = checkpoint.partition(" ")
        heads, linking = main_revisions(store).select_related(None).filter(valid_until=OPEN), set[int]()
        changed = iter(heads.filter(data_version__gt=int(version or -1)).only("memory", "path", "op").iterator())
        while chunk := list(islice(changed, _PATHS_AT_ONCE)):
            edited = {key_of(store, f"{composed(head.path)}#") for head in chunk}
            linking.update(_linking_to(_save_paths(store, chunk) | edited))
        if digest and digest != folder_digests([store])[store.id]:
            findings = Alert.findings.filter(store=store, kind=FindingKind.BROKEN_LINK, closed_at=None)
            linking.update(findings.values_list("memory", flat=True))
        return heads.filter(memory__in=linking)

    def drop_erased(self, store: Store) -> None:
        linking = _linking_to(set(erased_keys(store, KeyKind.PATH).values_list("key", flat=True)))
        CheckCursor.objects.get(store=store, name=self.name).queue_rechecks(linking)
        erased_keys(store, KeyKind.PATH, KeyKind.LINK).delete()


def _targets_of(change: Change, folders: Collection[str]) -> Iterator[_Target]:
    """Yield the targets of the memory's links, except those outside its synced folder or outside the store."""
    enclosing = ["", *(f"{folder}/" for folder in folders_of(change.path))]
    folder = next((prefix for prefix in enclosing if prefix in folders), "")
    for link in links_in(change.text, change.path):
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(change.path), link.target))
        if beside.startswith("../") or not (path := path_from(change.path, link.target)).startswith(folder):
            continue
        # Only a Markdown link is always relative to its own file.
        is_relative = link.rule == "markdown" or link.target.startswith(".")
        paths = [path] if is_relative else [path, path_from(folder, link.target)]
        is_name = link.rule == "wiki" and not is_relative
        yield _Target(link, list(map(composed, paths)), _endings(link.target)[-1] if is_name else "", folder)


def _endings(path: str) -> list[str]:
    """Return a path's last one, two and three names, in lower case. A leading slash tells them from whole paths."""
    names = folded(path).strip("/").split("/")[-_NAMES_IN_AN_ENDING:]
    return ["/" + "/".join(names[-count:]) for count in range(1, len(names) + 1)]


def _exists(store: Store, target: _Target, existing: Collection[int]) -> bool:
    """Return whether the link leads to a memory, given the keys of the `existing` paths."""
    if any(key_of(store, path) in existing for path in target.paths):
        return True
    if not target.ending or (key := key_of(store, target.ending)) not in existing:
        return False
    return not target.folder or rows_with(KeyKind.PATH, [key]).filter(revision__path__startswith=target.folder).exists()


def _headings_at(store: Store, paths: Collection[str]) -> dict[str, set[str]]:
    heads = load_texts(store, whole_view(store.main).memories().filter(path__in=paths))
    return {head.path: headings_in(head.text) for head in heads.values()}


def _save_paths(store: Store, heads: list[Revision]) -> set[int]:
    """Replace the keys of these memories' paths, and return the keys of those that were created, deleted or moved."""
    rows = MemoryKey.objects.filter(kind=KeyKind.PATH, memory__in=[head.memory_id for head in heads])
    before = set(rows.values_list("memory", "key"))
    live = (head for head in heads if not head.deleted)
    keys = [(head, key_of(store, name)) for head in live for name in [composed(head.path), *_endings(head.path)]]
    rows.delete()
    save_keys(store, KeyKind.PATH, keys)
    after = {(head.memory_id, key) for head, key in keys}
    moved = {memory_id for memory_id, _ in before ^ after}
    return {key for memory_id, key in before | after if memory_id in moved}


def _linking_to(keys: Collection[int]) -> set[int]:
    return set(rows_with(KeyKind.LINK, keys).values_list("memory", flat=True))


def _span(change: Change, target: _Target) -> tuple[int, int] | None:
    """Return where the link's target stands in its line, or None if it is spelled differently there."""
    name = target.link.target.removesuffix(".md") if target.link.rule == "wiki" else target.link.target
    start = change.lines[target.link.line - 1].rfind(name)
    return None if start < 0 else (start, start + len(name))
