"""Giving legacy files a version without waiting for their first write."""

from django.db.models import QuerySet

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.ledger.commit import Authorship
from memory.ledger.mirror.holding import holding
from memory.ledger.mirror.slots import base_texts
from memory.ledger.models import OPEN, Revision, Store
from memory.ledger.scan import PATHS_AT_ONCE, Progress, no_progress
from memory.ledger.steps import Step
from memory.ledger.writes import commit_requested


def legacy_files(store: Store, scope: str = "") -> QuerySet[Revision]:
    return Revision.objects.filter(line_id=store.main_line_id, legacy=True, path_until=OPEN, path__startswith=scope)


def legacy_paths(store: Store, scope: str = "") -> list[str]:
    return list(legacy_files(store, scope).order_by("path").values_list("path", flat=True))


def upgrade_legacy(store: Store, *, by: Caller, progress: Progress = no_progress) -> list[str]:
    """Returns the paths that were upgraded."""
    by.require(Permission.MANAGE)
    paths = legacy_paths(store, by.scope)
    authorship = Authorship(Action.UPGRADE, by.actor, by.source, "Upgrade legacy files")
    upgraded: list[str] = []
    for start in range(0, len(paths), PATHS_AT_ONCE):
        chunk = paths[start : start + PATHS_AT_ONCE]
        with holding(store, chunk) as slots:
            heads = [head for path in chunk if (head := slots[path].head) and head.legacy and not slots[path].obstacle]
            texts = base_texts(heads, slots)
            steps = [
                Step(head, texts[head.id], head.path, texts[head.id], head.deleted)
                for head in heads
                if head.id in texts
            ]
            commit_requested(store, slots, steps, authorship)
        upgraded += [step.path for step in steps]
        progress(start + len(chunk), len(paths))
    return upgraded
