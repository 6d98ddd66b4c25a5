"""Finds the files that a machine's folder lacks, or has in an older state."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from uuid import UUID

from memory.access.roles import Caller
from memory.core.limits import MIB
from memory.ledger.models import Revision, Store
from memory.ledger.read.content import readable_texts
from memory.ledger.read.views import View
from memory.ledger.refs import revisions_of
from memory.text.paths import DEFAULT_EXCLUDES

_BYTES_AN_ANSWER, _TEXTS_AN_ANSWER = 8 * MIB, 1000

RevisionName = tuple[UUID | None, int | None]
"""How a machine names a revision: by its memory's public id and its version."""


@dataclass(frozen=True)
class RemoteFile:
    path: str
    revision: Revision | None
    """The live memory at the path, if there is one."""
    text: bytes | None = None
    """Left out if the machine has just sent this text, or if the answer is full. It then asks for the path again."""
    damaged: bool = False


def visible_excludes(store: Store, by: Caller) -> list[str]:
    """Return the store's exclude patterns. A restricted caller gets only the default ones, since others name paths."""
    return [pattern for pattern in store.excludes if pattern in DEFAULT_EXCLUDES or not by.visibility.restricted]


def named_revisions(view: View, names: Collection[RevisionName]) -> dict[RevisionName, Revision]:
    """Return the view's revisions that have these names. It may return a few others too."""
    uids, versions = {uid for uid, _ in names if uid}, {version for _, version in names if version}
    if not (uids and versions):
        return {}
    revisions = view.revisions().filter(memory__store=view.store, memory__uid__in=uids, data_version__in=versions)
    return {(revision.memory.uid, revision.data_version): revision for revision in revisions.select_related("memory")}


def changed_paths(view: View, prefix: str, after: int | None) -> set[str]:
    """Return the paths under `prefix` that changed after a version or, with no version, those of all live memories."""
    if after is None:
        return set(view.memories(prefix=prefix).values_list("path", flat=True))
    if after == view.head:
        return set()
    # The view's own revisions would miss a memory that was moved to a path which the caller can't see.
    changed = revisions_of(view.ref).filter(data_version__gt=after).values_list("path", "former_path").distinct()
    visible = view.visibility.narrow(prefix)
    return {path for paths in changed for path in paths if path and visible.allows(path)}


def files_at(view: View, paths: Collection[str], sent: Mapping[str, str]) -> list[RemoteFile]:
    """Return the state of each path. `sent` has the hashes, by path, of the texts that the machine has just sent."""
    live = {head.path: head for head in view.memories().filter(path__in=paths).select_related("memory")}
    included, size = list[Revision](), 0
    for head in live.values():
        if sent.get(head.path) != head.sha256 and size < _BYTES_AN_ANSWER and len(included) < _TEXTS_AN_ANSWER:
            included.append(head)
            size += head.size
    texts = readable_texts(included)
    damaged = {head.path for head in included if head.id not in texts}
    by_path = {head.path: texts.get(head.id) for head in included}
    return [RemoteFile(path, live.get(path), by_path.get(path), path in damaged) for path in sorted(paths)]
