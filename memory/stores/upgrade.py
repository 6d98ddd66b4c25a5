"""Gives legacy files a version, without waiting for their first write."""

from dataclasses import dataclass, replace

from django.db.models import QuerySet

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.access.visibility import ALL_PATHS, Visibility
from memory.ledger.batch import commit_requested
from memory.ledger.models import OPEN, Revision, Store
from memory.ledger.progress import Work, in_chunks, published
from memory.ledger.read.views import head_of
from memory.ledger.worktree.lock import lock_and_sync
from memory.ledger.worktree.path_state import base_texts
from memory.ledger.worktree.scan import PATHS_AT_ONCE
from memory.ledger.write.commit import CommitMetadata
from memory.ledger.write.staging import StagedRevision
from memory.operations.base import Execution, Operation, Plan


def legacy_files(store: Store, visibility: Visibility = ALL_PATHS) -> QuerySet[Revision]:
    return Revision.objects.filter(visibility.q(), branch_id=store.main_branch_id, legacy=True, path_until=OPEN)


@dataclass(frozen=True)
class PathsPlan(Plan):
    """The plan of an operation that does the same thing to each of the listed files."""

    paths: list[str]

    def identity(self) -> object:
        return self.paths


@dataclass(frozen=True)
class UpgradeLegacy(Operation[PathsPlan]):
    store: Store

    permission = Permission.MANAGE
    needs_reason = False

    def plan(self, by: Caller) -> PathsPlan:
        paths = legacy_files(self.store, by.writable).order_by("path").values_list("path", flat=True)
        return PathsPlan(list(paths), head=head_of(self.store.main))

    def apply(self, execution: Execution[PathsPlan]) -> PathsPlan:
        plan, upgraded = execution.checked_plan(), []
        with published(self.store, Work.UPGRADE, execution.progress) as report:
            for chunk in in_chunks(plan.paths, PATHS_AT_ONCE, report):
                upgraded += _upgrade(self.store, chunk, execution.by)
        return replace(plan, paths=upgraded, head=head_of(self.store.main))


def _upgrade(store: Store, paths: list[str], by: Caller) -> list[str]:
    with lock_and_sync(store.main, paths) as states:
        heads = [head for path in paths if (head := states[path].head) and head.legacy and not states[path].obstacle]
        texts = base_texts(heads, states)
        staged = [StagedRevision(h, texts[h.id], h.path, texts[h.id], h.deleted) for h in heads if h.id in texts]
        metadata = CommitMetadata(Action.UPGRADE, by.actor, by.source, "Upgrade legacy files")
        commit_requested(store.main, states, staged, metadata)
    return [revision.path for revision in staged]
