"""Writes a set of planned texts to a branch as one batch, without blocking other writers."""

import stat
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from memory.access.roles import PASTVIEW
from memory.core.errors import Conflict, InvalidInput, PastviewError
from memory.core.messages import Message
from memory.disk.directory import require_size
from memory.ledger.batch import commit_requested
from memory.ledger.models import Ref, Revision, Store
from memory.ledger.read.content import readable_texts
from memory.ledger.read.views import View, open_view
from memory.ledger.worktree.lock import lock_and_sync
from memory.ledger.worktree.path_state import PathState, base_texts
from memory.ledger.write.commit import CommitMetadata
from memory.ledger.write.provenance import Origin
from memory.ledger.write.staging import StagedRevision
from memory.text.paths import check_path


@dataclass
class Rewrite:
    """The texts that a migration, or its rollback, plans to write."""

    texts: dict[str, bytes | None] = field(default_factory=dict)
    """The new texts, by path. None deletes the memory."""
    sources: dict[str, Revision] = field(default_factory=dict)
    """Maps each path to the revision that its text was made from."""
    causes: dict[str, Revision] = field(default_factory=dict)
    """Maps each path to the revision that makes its text necessary. Texts with the same cause are written together."""
    lost: dict[str, Message] = field(default_factory=dict)
    """Maps the path of each record that can't be migrated to the reason."""
    memories: dict[str, int] = field(default_factory=dict)
    """Maps the path of a new memory to the id that it already has on the preview branch, and keeps."""
    replaced: set[str] = field(default_factory=set)
    """The paths where the text starts a new memory, and does not continue the one that is there."""

    @property
    def mapping(self) -> dict[str, str]:
        """A dict from each written path to the path of its source, or to "" if it has none."""
        written = (path for path, text in self.texts.items() if text is not None)
        return {path: self.sources[path].path if path in self.sources else "" for path in written}

    def require_nothing_lost(self) -> None:
        for path, reason in self.lost.items():
            raise Conflict("{path} can't be migrated to the new schema. {reason}", path=path, reason=reason)

    def drop(self, path: str) -> None:
        del self.texts[path]
        self.sources.pop(path, None)

    def drop_unwritable(self, store: Store) -> None:
        """Drop the texts that can't be written to the store's directory, and note each reason in `lost`."""
        for path, text in list(self.texts.items()):
            try:
                _require_writable(store, path, text)
            except PastviewError as refusal:
                self.lost[self.sources[path].path if path in self.sources else path] = refusal.detail
                self.drop(path)

    def postpone(self, locked: Collection[str], after: int) -> None:
        """Drop the texts whose path is not in `locked`, together with the other texts that have the same cause.

        A text stays if its cause is a revision at or before the version `after`.
        """
        causes = self.sources | self.causes
        unlocked = {path for path in self.texts if path not in locked}
        late = {causes[path].id for path in unlocked & causes.keys() if causes[path].data_version > after}
        for path in list(self.texts):
            if causes[path].id in late if path in causes else path in unlocked:
                self.drop(path)


def _require_writable(store: Store, path: str, text: bytes | None) -> None:
    require_size(check_path(path), text)
    if refusal := store.directory.refusal(path):
        raise InvalidInput("{path} can't be a memory of this store: {refusal}.", path=path, refusal=refusal)
    status = store.directory.status(path)
    if status and not stat.S_ISREG(status.st_mode):
        raise InvalidInput("{path} is not a regular file.", path=path)
    if status is None and (obstacle := store.directory.obstacle_to_creating(path)):
        raise obstacle


def steps_in(view: View, wanted: Rewrite) -> list[StagedRevision]:
    """Stage the planned texts against the view without taking locks, for a preview."""
    heads = {head.path: head for head in view.at_paths().filter(path__in=wanted.texts)}
    return _stage(wanted, heads, readable_texts(heads.values()))


def _stage(wanted: Rewrite, heads: Mapping[str, Revision | None], known: Mapping[int, bytes]) -> list[StagedRevision]:
    staged = []
    for path, text in wanted.texts.items():
        head, source = heads.get(path), wanted.sources.get(path)
        old = known.get(head.id) if head else b""
        if head and not head.deleted and (text is None or path in wanted.replaced):
            staged.append(StagedRevision(head, old, path, old or b"", deleted=True))
        if text is not None:
            base, base_text = (None, b"") if path in wanted.replaced else (head, old)
            origin = Origin(revisions=[source.id]) if source and source.path != path else None
            memory_id = wanted.memories.get(path)
            staged.append(StagedRevision(base, base_text, path, text, origin=origin, memory_id=memory_id))
    return [revision for revision in staged if revision.alters_something]


class LockedRewrite(NamedTuple):
    """A rewrite whose paths are locked, ready to be committed."""

    wanted: Rewrite
    staged: list[StagedRevision]
    states: dict[str, PathState]
    head: int
    first_version: int
    """The version at which it was first planned. What was written after that may have been postponed."""


@contextmanager
def lock_rewrite(ref: Ref, plan: Callable[[View], Rewrite], *, postponing: bool = False) -> Iterator[LockedRewrite]:
    """Plan, lock the plan's paths, and plan again under the locks, so that a commit overwrites nothing unseen.

    In a busy store each new plan would need more locks. With `postponing`, what was written after the first plan is
    left out if it needs another lock, and the caller must convert it afterwards.
    """
    paths: set[str] = set()
    first: int | None = None
    while True:
        with lock_and_sync(ref, paths) as states:
            with open_view(ref, PASTVIEW) as view:
                wanted = plan(view)
            if first is None:
                first = view.version
            elif postponing:
                wanted.postpone(states.keys(), first)
            if wanted.texts.keys() <= states.keys():
                heads = {path: states[path].head for path in wanted.texts}
                staged = _stage(wanted, heads, base_texts(list(filter(None, heads.values())), states))
                yield LockedRewrite(wanted, staged, states, view.head, first)
                return
        paths |= wanted.texts.keys()


def rewrite(
    ref: Ref,
    plan: Callable[[View], Rewrite],
    metadata: CommitMetadata,
    on_commit: Callable[[int], object] | None = None,
) -> int:
    """Commit the plan as one batch, and return the new head. With `on_commit`, even an empty plan makes a batch."""
    with lock_rewrite(ref, plan) as locked:
        return commit_requested(
            ref, locked.states, locked.staged, metadata, on_commit=on_commit or bool, even_if_empty=bool(on_commit)
        )
