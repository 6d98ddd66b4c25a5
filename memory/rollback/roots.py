"""Finds the roots of a rollback: the revisions that the caller names as bad."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

from django.db.models import Q, QuerySet

from memory.access.audit import Action
from memory.core.errors import InvalidInput, NotFound
from memory.history.blame import blame
from memory.ledger.authors import CARRYING_ACTIONS, proposed_texts, written_by
from memory.ledger.models import Before, Derivation, Provenance, Revision
from memory.ledger.read.revisions import find_at_path
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View
from memory.ledger.write.provenance import SOURCE_KEYS
from memory.tasks.models import TaskStep
from memory.text.encoding import printable
from memory.text.paths import check_path, check_prefix


@dataclass(frozen=True)
class Root:
    """Selects the revisions that match all of the given fields. A path alone selects the whole memory."""

    path: str | None = None
    data_version: int | None = None
    """With a path, selects the revision that was there at this version. Without one, selects this version's batch."""
    prefix: str | None = None
    source: str | None = None
    actor: str | None = None
    task: int | None = None
    since: int | None = None
    until: int | None = None
    """The end of the range of versions, exclusive."""

    @property
    def whole(self) -> bool:
        """Whether the root selects whole memories, and not particular edits."""
        return replace(self, path=None, prefix=None) == Root()


def find_revisions(view: View, root: Root) -> list[Revision]:
    if not any(value not in (None, "") for value in vars(root).values()):
        raise InvalidInput("A root must name a path, a version, a source, an actor, a task or a time.")
    if root.source is None and root.actor is None and root.task is None:
        return list(_matching(view.revisions(), view, root))
    # A merge can combine writes with different authors and sources, so match those writes instead of the merge.
    carried = Derivation.objects.filter(kind=Derivation.Kind.CARRIED, revision__branch__store=view.store)
    direct = view.revisions()
    direct = direct if root.source is None and root.actor is None else direct.exclude(id__in=carried.values("revision"))
    merged_parts = Revision.objects.filter(id__in=carried.values("source")).exclude(id__in=carried.values("revision"))
    matches = [revision for among in (direct, merged_parts) for revision in _matching(among, view, root)]
    return matches if root.actor is None else [*matches, *_typed_in_review(view, root, root.actor)]


def _typed_in_review(view: View, root: Root, reviewer: str) -> list[Revision]:
    """Return the merged revisions that contain lines which the reviewer typed while resolving a conflict."""
    decided = view.revisions().filter(batch__actor=printable(reviewer), batch__action__in=CARRYING_ACTIONS)
    merged = {r.id: r for r in _matching(decided, view, replace(root, actor=None, since=root.since or 0))}
    resolved = [merged[key] for key in proposed_texts(merged) if not merged[key].erasure]
    return [r for r in resolved if any(run.revision == r and run.author.name == reviewer for run in blame(view, r))]


def _matching(revisions: QuerySet[Revision], view: View, root: Root) -> QuerySet[Revision]:
    matches = revisions.filter(path__startswith=Speller.of(view).prefix(check_prefix(root.prefix or ""), deleted=True))
    if root.path is not None:
        subject = _subject(view, root.path, root.data_version)
        matches = (
            matches.filter(memory_id=subject.memory_id) if root.data_version is None else matches.filter(id=subject.id)
        )
    elif not root.whole:
        # Skip what a first scan found, which has no known writer, and never undo a rollback or a redaction by accident.
        matches = matches.filter(before=Before.NOTHING).exclude(batch__action__in=[Action.ROLLBACK, Action.REDACT])
        matches = matches if root.data_version is None else matches.filter(data_version=root.data_version)
    if root.source is not None:
        source = printable(root.source)
        declared = Provenance.objects.filter(reduce(or_, (Q(source__contains={key: source}) for key in SOURCE_KEYS)))
        matches = matches.filter(
            Q(id__in=declared.values("revision")) | (Q(claimed_source=source) & ~Q(claimed_source=""))
        )
    if root.actor is not None:
        matches = matches.filter(written_by(printable(root.actor)))
    if root.task is not None:
        steps = TaskStep.objects.filter(task_id=root.task, task__store=view.store)
        matches = matches.filter(data_version__in=steps.exclude(data_version=None).values("data_version"))
    matches = matches.filter(data_version__gte=root.since or 0)
    return matches if root.until is None else matches.filter(data_version__lt=root.until)


def _subject(view: View, path: str, version: int | None) -> Revision:
    if version is not None:
        return find_at_path(replace(view, version=min(version, view.version)), path)
    stored = Speller.of(view).path(check_path(path), deleted=True)
    last = view.revisions().filter(path=stored).order_by("-path_until", "-data_version").first()
    if last is None:
        raise NotFound("There is no memory at {path}.", path=path)
    return last
