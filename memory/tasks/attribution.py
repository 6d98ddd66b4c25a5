"""How tasks fared, by what they could know of a memory, of one text of it, or of one line."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from django.contrib.postgres.fields import ArrayField
from django.db.models import (
    BigIntegerField,
    Case,
    Exists,
    Func,
    IntegerField,
    OuterRef,
    Q,
    QuerySet,
    Value,
    When,
)
from django.db.models.functions import Cast
from django.db.models.lookups import Exact

from memory.access.roles import Caller
from memory.access.visibility import prefix_allows
from memory.core.errors import InvalidInput
from memory.core.messages import Message
from memory.ledger.models import OPEN, Branch, Revision
from memory.ledger.read.content import iter_memory_texts, text_of
from memory.ledger.read.views import View
from memory.tasks.lifecycle import ALL_TASKS, TaskFilter, visible_tasks
from memory.tasks.models import Consumption, Task
from memory.tasks.rates import Rate, rates_by
from memory.text.diff.edits import split_lines
from memory.text.encoding import decode

CAVEAT = Message(
    "This is correlation, not cause. The groups ran at different times and on different work, "
    "and much else in the memory changed between them."
)
_UNKNOWN = "unknown"
_Chain = Sequence[tuple[Revision, bool | None]]
"""A memory's revisions, oldest first, and whether each held the subject. None where that can't be told."""


class Standing(StrEnum):
    DID_NOT_EXIST_YET = "did_not_exist_yet"
    ALREADY_REMOVED = "already_removed"
    NOT_RETRIEVED = "not_retrieved"
    CONSUMED = "consumed"
    READS_NOT_RECORDED = "reads_not_recorded"


@dataclass(frozen=True)
class Subject:
    revision: Revision
    whole_memory: bool = True
    line: int | None = None
    """From 1, in the revision's text."""

    @property
    def line_text(self) -> str | None:
        if self.line is None:
            return None
        lines = split_lines(decode(text_of(self.revision), self.revision.branch.store.encodings).text)
        if not 0 < self.line <= len(lines) or not lines[self.line - 1].strip():
            raise InvalidInput(
                "Line {line} of {path} is blank, or is not there.", line=self.line, path=self.revision.path
            )
        return lines[self.line - 1].strip()


@dataclass(frozen=True)
class Attribution:
    groups: dict[Standing, Rate]
    left_out: int
    """Tasks that could not reach the memory, or for whose version it is not known what the memory held."""
    on_branches: int
    """Tasks that were started on a branch by its name. They count in that branch's attribution."""
    _tasks: QuerySet[Task]

    def tasks_in(self, standing: Standing) -> QuerySet[Task]:
        return self._tasks.filter(standing=standing)  # type: ignore[misc]


def attribute(view: View, subject: Subject, wanted: TaskFilter = ALL_TASKS, *, by: Caller) -> Attribution:
    """Group the tasks of the view's line, later ones too, and those that a rollout routed away from it."""
    visible = visible_tasks(view.ref, wanted, by=by)
    tasks = visible.filter(Q(branch_id=view.branch_id) | Q(rollout__isnull=False))
    chain = _holding(replace(view, version=view.head), subject)
    routed = []
    for branch in Branch.objects.filter(id__in=tasks.exclude(branch_id=view.branch_id).order_by().values("branch")):
        on_branch = replace(view, ref=view.store.ref(branch), version=branch.head, head=branch.head)
        # A branch that never had the memory ended before the main line got it, so the main line's chain serves.
        if own_chain := _holding(on_branch, subject, chain):
            routed.append(When(branch_id=branch.id, then=_standing(own_chain, subject)))
    tasks = tasks.annotate(standing=Case(*routed, default=_standing(chain, subject)))
    rates = rates_by(tasks, "standing")
    groups = {standing: rates.get(standing, Rate()) for standing in Standing}
    on_branches = visible.filter(rollout=None).exclude(branch_id=view.branch_id).count()
    return Attribution(groups, rates.get(_UNKNOWN, Rate()).tasks, on_branches, tasks)


def _holding(whole: View, subject: Subject, known: _Chain = ()) -> _Chain:
    """Return the memory's chain on the view's line. An erased text is judged by one with its hash in `known`."""
    of, line = subject.revision, subject.line_text
    if line is None:
        chain = whole.revisions().filter(memory_id=of.memory_id).order_by("data_version")
        return [(r, not r.deleted and (subject.whole_memory or r.sha256 == of.sha256)) for r in chain]
    by_hash = {revision.sha256: holds for revision, holds in known if not revision.deleted}

    def holds_line(revision: Revision, text: bytes | None) -> bool | None:
        if text is None:
            return by_hash.get(revision.sha256)
        return line in map(str.strip, split_lines(decode(text, whole.store.encodings).text))

    return [(r, not r.deleted and holds_line(r, text)) for r, text in iter_memory_texts(whole, [of.memory_id])][::-1]


def _during(revisions: list[Revision]) -> Q:
    """The task's version lies in the range of one of these, which are in order."""
    edges = [edge for revision in revisions for edge in (revision.data_version, revision.valid_until)]
    array = Value(edges, ArrayField(BigIntegerField()))
    bucket = Func("data_version", Cast(array, array.output_field), function="width_bucket", output_field=IntegerField())
    return Q(Exact(bucket % 2, 1))


def _reaches(chain: list[Revision]) -> Q:
    """The task's prefix covers where the memory lay at its version, or first came to lie."""
    found = Q()
    for path in {revision.path for revision in chain}:
        there = _during([revision for revision in chain if revision.path == path])
        there |= Q(data_version__lt=chain[0].data_version) if path == chain[0].path else Q()
        found |= there & prefix_allows(path)
    return found


def _standing(chain: _Chain, subject: Subject) -> Case:
    holding = [revision for revision, holds in chain if holds]
    first, first_held = chain[0][0], holding[0].data_version if holding else OPEN
    read = Consumption.objects.filter(task=OuterRef("id"), memory_id=first.memory_id)
    exactly = read if subject.whole_memory else read.filter(revision__in=[revision.id for revision in holding])
    # Outside the known ranges the memory lay beyond the caller's prefix, or Pastview had not looked yet.
    known = _during([revision for revision, holds in chain if holds is not None])
    known |= Q(data_version__lt=first.data_version) if first.op == "create" and not first.before else Q()
    reachable = _reaches([revision for revision, _ in chain])
    hidden = Q(include_legacy=False) & _during([revision for revision in holding if revision.legacy])
    return Case(
        When(
            Q(Exists(exactly)) | (Q(Exists(read.exclude(own=None))) & _during(holding)), then=Value(Standing.CONSUMED)
        ),
        When(~known | ~reachable | hidden, then=Value(_UNKNOWN)),
        When(data_version__lt=first_held, then=Value(Standing.DID_NOT_EXIST_YET)),
        When(~_during(holding), then=Value(Standing.ALREADY_REMOVED)),
        When(Q(reads_recorded=False) | Q(Exists(read.filter(revision=None))), then=Value(Standing.READS_NOT_RECORDED)),
        default=Value(Standing.NOT_RETRIEVED),
    )
