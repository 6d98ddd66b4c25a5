"""Compares the success rates of tasks, grouped by whether they read a memory, one text of it, or one line."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from django.contrib.postgres.fields import ArrayField
from django.db.models import BigIntegerField, Case, Exists, Func, IntegerField, OuterRef, Q, QuerySet, Value, When
from django.db.models.functions import Cast
from django.db.models.lookups import Exact

from memory.access.queries import could_read
from memory.access.roles import Caller
from memory.core.errors import InvalidInput
from memory.core.messages import Message
from memory.ledger.models import OPEN, Branch, Revision
from memory.ledger.read.content import iter_memory_texts, text_of
from memory.ledger.read.views import View
from memory.tasks.lifecycle import ALL_TASKS, TaskFilter, visible_tasks
from memory.tasks.models import Consumption, Task
from memory.tasks.outcomes.rates import Rate, rates_by
from memory.text.diff.edits import split_lines
from memory.text.encoding import decode

CAVEAT = Message(
    "This is correlation, not cause. The groups ran at different times and on different work, "
    "and much else in the memory changed between them. To find a cause, run an experiment."
)
_UNKNOWN = "unknown"
_Chain = Sequence[tuple[Revision, bool | None]]
"""A memory's revisions, oldest first, each with whether it contains the subject, or None if that is unknown."""


class Standing(StrEnum):
    """Whether a task read the memory, text or line in question and, if it did not, why not."""

    DID_NOT_EXIST_YET = "did_not_exist_yet"
    ALREADY_REMOVED = "already_removed"
    NOT_RETRIEVED = "not_retrieved"
    CONSUMED = "consumed"
    READS_NOT_RECORDED = "reads_not_recorded"


@dataclass(frozen=True)
class Subject:
    """What an attribution is about: a whole memory, one of its texts, or one line of that text."""

    revision: Revision
    whole_memory: bool = True
    line: int | None = None
    """The line's number in the revision's text, from 1."""

    @property
    def line_text(self) -> str | None:
        if self.line is None:
            return None
        lines = split_lines(decode(text_of(self.revision), self.revision.branch.store.encodings).text)
        if not 0 < self.line <= len(lines) or not lines[self.line - 1].strip():
            raise InvalidInput("Line {line} of {path} is blank or missing.", line=self.line, path=self.revision.path)
        return lines[self.line - 1].strip()


@dataclass(frozen=True)
class Attribution:
    groups: dict[Standing, Rate]
    left_out: int
    """The number of tasks that could not see the memory, or at whose version its text is unknown."""
    on_branches: int
    """The number of tasks that asked for another branch by name. They count in that branch's attribution."""
    _tasks: QuerySet[Task]

    def tasks_in(self, standing: Standing) -> QuerySet[Task]:
        return self._tasks.filter(standing=standing)  # type: ignore[misc]


def attribute(view: View, subject: Subject, wanted: TaskFilter = ALL_TASKS, *, by: Caller) -> Attribution:
    """Group tasks by whether they read the subject and, if not, why not. Return each group's success rate.

    This covers all tasks on the view's branch, even those after its version, and those that a rollout routed elsewhere.
    """
    visible = visible_tasks(view.ref, wanted, by=by)
    tasks = visible.filter(Q(branch_id=view.branch_id) | Q(rollout__isnull=False))
    chain = _chain_of(replace(view, version=view.head), subject)
    routed = []
    for branch in Branch.objects.filter(id__in=tasks.exclude(branch_id=view.branch_id).order_by().values("branch")):
        on_branch = replace(view, ref=view.store.ref(branch), version=branch.head, head=branch.head)
        # A branch that never had the memory ended before main got it, so main's chain applies to it too.
        if own_chain := _chain_of(on_branch, subject, chain):
            routed.append(When(branch_id=branch.id, then=_standing(own_chain, subject)))
    tasks = tasks.annotate(standing=Case(*routed, default=_standing(chain, subject)))
    rates = rates_by(tasks, "standing")
    groups = {standing: rates.get(standing, Rate()) for standing in Standing}
    on_branches = visible.filter(rollout=None).exclude(branch_id=view.branch_id).count()
    return Attribution(groups, rates.get(_UNKNOWN, Rate()).tasks, on_branches, tasks)


def _chain_of(view: View, subject: Subject, known: _Chain = ()) -> _Chain:
    """Return the memory's revisions, each with whether it has the subject. `known` answers for erased texts."""
    target, line = subject.revision, subject.line_text
    if line is None:
        chain = view.revisions().filter(memory_id=target.memory_id).order_by("data_version")
        return [(r, not r.deleted and (subject.whole_memory or r.sha256 == target.sha256)) for r in chain]
    by_hash = {revision.sha256: contains for revision, contains in known if not revision.deleted}

    def contains_line(revision: Revision, text: bytes | None) -> bool | None:
        if text is None:
            return by_hash.get(revision.sha256)
        return line in map(str.strip, split_lines(decode(text, view.store.encodings).text))

    return [(r, not r.deleted and contains_line(r, text)) for r, text in iter_memory_texts(view, [target.memory_id])][
        ::-1
    ]


def _during(revisions: list[Revision]) -> Q:
    """Match the tasks whose version lies in the range of one of these revisions, which must be oldest first."""
    edges = [edge for revision in revisions for edge in (revision.data_version, revision.valid_until)]
    array = Value(edges, ArrayField(BigIntegerField()))
    bucket = Func("data_version", Cast(array, array.output_field), function="width_bucket", output_field=IntegerField())
    return Q(Exact(bucket % 2, 1))


def _prefix_covers(chain: list[Revision]) -> Q:
    """Match the tasks whose prefix allowed the memory's path at their version. Earlier tasks use its first path."""
    condition = Q()
    for path in {revision.path for revision in chain}:
        there = _during([revision for revision in chain if revision.path == path])
        there |= Q(data_version__lt=chain[0].data_version) if path == chain[0].path else Q()
        condition |= there & could_read(path)
    return condition


def _standing(chain: _Chain, subject: Subject) -> Case:
    """Return the SQL expression for a task's `Standing`, which gives `_UNKNOWN` if that can't be determined."""
    containing = [revision for revision, contains in chain if contains]
    first, first_version = chain[0][0], containing[0].data_version if containing else OPEN
    read = Consumption.objects.filter(task=OuterRef("id"), memory_id=first.memory_id)
    exactly = read if subject.whole_memory else read.filter(revision__in=[revision.id for revision in containing])
    # Outside the known ranges, the memory was outside the caller's prefix, or the store had not been scanned yet.
    known = _during([revision for revision, contains in chain if contains is not None])
    known |= Q(data_version__lt=first.data_version) if first.op == "create" and not first.before else Q()
    reachable = _prefix_covers([revision for revision, _ in chain])
    hidden = Q(include_legacy=False) & _during([revision for revision in containing if revision.legacy])
    read_own_edit = Q(Exists(read.exclude(own=None))) & _during(containing)
    return Case(
        When(Q(Exists(exactly)) | read_own_edit, then=Value(Standing.CONSUMED)),
        When(~known | ~reachable | hidden, then=Value(_UNKNOWN)),
        When(data_version__lt=first_version, then=Value(Standing.DID_NOT_EXIST_YET)),
        When(~_during(containing), then=Value(Standing.ALREADY_REMOVED)),
        When(Q(reads_recorded=False) | Q(Exists(read.filter(revision=None))), then=Value(Standing.READS_NOT_RECORDED)),
        default=Value(Standing.NOT_RETRIEVED),
    )
