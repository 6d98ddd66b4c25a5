"""Giving legacy files a version without waiting for their first write."""

from django.db.models import QuerySet

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.access.visibility import ALL_PATHS, Visibility
from memory.ledger.batch import commit_requested
from memory.ledger.models import OPEN, Revision, Store
from memory.ledger.progress import Progress, Work, no_progress, published
from memory.ledger.worktree.lock import lock_and_sync
from memory.ledger.worktree.path_state import base_texts
from memory.ledger.worktree.scan import PATHS_AT_ONCE
from memory.ledger.write.commit import CommitMetadata
from memory.ledger.write.staging import StagedRevision


def legacy_files(store: Store, visibility: Visibility = ALL_PATHS) -> QuerySet[Revision]:
    return Revision.objects.filter(visibility.q(), branch_id=store.main_branch_id, legacy=True, path_until=OPEN)


def legacy_paths(store: Store, visibility: Visibility = ALL_PATHS) -> list[str]:
    return list(legacy_files(store, visibility).order_by("path").values_list("path", flat=True))


def upgrade_legacy(store: Store, *, by: Caller, progress: Progress = no_progress) -> list[str]:
    """Returns the paths that were upgraded."""
    by.require(Permission.MANAGE)
    paths = legacy_paths(store, by.visibility)
    upgraded: list[str] = []
    with published(store, Work.UPGRADE, progress) as report:
        for start in range(0, len(paths), PATHS_AT_ONCE):
            chunk = paths[start : start + PATHS_AT_ONCE]
            upgraded += _upgrade(store, chunk, by)
            report(start + len(chunk), len(paths))
    return upgraded


def _upgrade(store: Store, paths: list[str], by: Caller) -> list[str]:
    with lock_and_sync(store.main, paths) as slots:
        heads = [head for path in paths if (head := slots[path].head) and head.legacy and not slots[path].obstacle]
        texts = base_texts(heads, slots)
        steps = [StagedRevision(h, texts[h.id], h.path, texts[h.id], h.deleted) for h in heads if h.id in texts]
        commit_requested(
            store.main, slots, steps, CommitMetadata(Action.UPGRADE, by.actor, by.source, "Upgrade legacy files")
        )
    return [step.path for step in steps]
