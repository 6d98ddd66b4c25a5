"""How tasks fared, by what they could know of a memory, of one text of it, or of one line."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from django.db.models import Avg, BooleanField, Case, Count, Exists, OuterRef, Q, QuerySet, Value, When
from django.db.models.expressions import RawSQL

from memory.access.roles import Caller
from memory.errors import InvalidInput
from memory.ledger.lineage import lineages
from memory.ledger.models import OPEN, Revision
from memory.ledger.texts import text_of
from memory.ledger.views import View
from memory.sentences import Sentence
from memory.tasks.lifecycle import ALL_TASKS, TaskFilter, visible_tasks
from memory.tasks.models import Consumption, Task, TaskOutcome
from memory.text.edits import split_lines
from memory.text.encoding import decode

CAVEAT = Sentence(
    "This is correlation, not cause. The groups ran at different times and on different work, "
    "and much else in the memory changed between them."
)
_Z = 1.96
_UNKNOWN = "unknown"


class Standing(StrEnum):
    DID_NOT_EXIST_YET = "did_not_exist_yet"
    ALREADY_REMOVED = "already_removed"
    NOT_RETRIEVED = "not_retrieved"
    CONSUMED = "consumed"
    READS_NOT_RECORDED = "reads_not_recorded"


class Group(NamedTuple):
    standing: Standing
    tasks: int
    successes: int
    failures: int
    mean_score: float | None

    @property
    def finished(self) -> int:
        return self.successes + self.failures

    @property
    def success_rate(self) -> float | None:
        return self.successes / self.finished if self.finished else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's, at 95%. Unlike the usual one, it holds for few tasks, and for rates of 0 and 1."""
        if not self.finished:
            return None
        middle = self.successes + _Z**2 / 2
        reach = _Z * math.sqrt(self.successes * self.failures / self.finished + _Z**2 / 4)
        low, high = ((middle + sign * reach) / (self.finished + _Z**2) for sign in (-1, 1))
        return low if self.successes else 0.0, high if self.failures else 1.0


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
        lines = split_lines(decode(text_of(self.revision)).text)
        if not 0 < self.line <= len(lines) or not lines[self.line - 1].strip():
            raise InvalidInput(
                "Line {line} of {path} is blank, or is not there.", line=self.line, path=self.revision.path
            )
        return lines[self.line - 1].strip()


@dataclass(frozen=True)
class Attribution:
    groups: list[Group]
    left_out: int
    """Tasks that could not reach the memory, or for whose version it is not known what the memory held."""
    _tasks: QuerySet[Task]

    def tasks_in(self, standing: Standing) -> QuerySet[Task]:
        return self._tasks.filter(standing=standing)  # type: ignore[misc]


def attribute(view: View, subject: Subject, wanted: TaskFilter = ALL_TASKS, *, by: Caller) -> Attribution:
    """The view only names the subject. All tasks count, later ones too."""
    tasks = visible_tasks(view.store, wanted, by=by).annotate(standing=_standing(view, subject))
    counts = (
        tasks.order_by()
        .values_list("standing")
        .annotate(
            Count("id"),
            successes=Count("id", filter=Q(outcome=TaskOutcome.SUCCESS)),
            failures=Count("id", filter=Q(outcome=TaskOutcome.FAILURE)),
            mean=Avg("score"),
        )
    )
    rows = {standing: numbers for standing, *numbers in counts}
    groups = [Group(standing, *rows.get(standing, (0, 0, 0, None))) for standing in Standing]
    return Attribution(groups, rows.get(_UNKNOWN, [0])[0], tasks)


def _holding(view: View, subject: Subject) -> list[tuple[Revision, bool | None]]:
    """The memory's revisions, oldest first, and whether each held the subject. None where that can't be told."""
    whole, of, line = replace(view, version=view.head), subject.revision, subject.line_text
    if line is None:
        chain = whole.revisions().filter(memory_id=of.memory_id).order_by("data_version")
        return [(r, not r.deleted and (subject.whole_memory or r.sha256 == of.sha256)) for r in chain]
    return [
        (r, False if r.deleted else None if text is None else line in map(str.strip, split_lines(decode(text).text)))
        for r, text in lineages(whole, [of.memory_id])
    ][::-1]


def _during(revisions: list[Revision]) -> Q:
    """The task's version lies in the range of one of these, which are in order."""
    edges = [edge for revision in revisions for edge in (revision.data_version, revision.valid_until)]
    return Q(RawSQL("width_bucket(tasks_task.data_version, %s::bigint[]) %% 2 = 1", [edges], BooleanField()))


def _standing(view: View, subject: Subject) -> Case:
    chain = _holding(view, subject)
    holding = [revision for revision, holds in chain if holds]
    first, first_held = chain[0][0], holding[0].data_version if holding else OPEN
    read = Consumption.objects.filter(task=OuterRef("id"), memory_id=first.memory_id)
    exactly = read if subject.whole_memory else read.filter(revision__in=[revision.id for revision in holding])
    # Outside the known ranges the memory lay beyond the caller's prefix, or Pastview had not looked yet.
    known = _during([revision for revision, holds in chain if holds is not None])
    known |= Q(data_version__lt=first.data_version) if first.op == "create" and not first.before else Q()
    reachable = RawSQL(
        "EXISTS (SELECT FROM unnest(%s::text[]) p WHERE starts_with(p, tasks_task.scope))",
        [list({r.path for r, _ in chain})],
        BooleanField(),
    )
    hidden = Q(include_legacy=False) & _during([revision for revision in holding if revision.legacy])
    return Case(
        When(Exists(exactly), then=Value(Standing.CONSUMED)),
        When(~known | ~Q(reachable) | hidden, then=Value(_UNKNOWN)),
        When(data_version__lt=first_held, then=Value(Standing.DID_NOT_EXIST_YET)),
        When(~_during(holding), then=Value(Standing.ALREADY_REMOVED)),
        When(Q(reads_recorded=False) | Q(Exists(read.filter(revision=None))), then=Value(Standing.READS_NOT_RECORDED)),
        default=Value(Standing.NOT_RETRIEVED),
    )
