"""Computes the success rates of groups of tasks."""

import math
from dataclasses import dataclass
from typing import Any

from django.db.models import Avg, Count, Q, QuerySet

from memory.tasks.models import Task, TaskOutcome

_Z = 1.96


@dataclass(frozen=True)
class Rate:
    tasks: int = 0
    successes: int = 0
    failures: int = 0
    mean_score: float | None = None

    @property
    def finished(self) -> int:
        return self.successes + self.failures

    @property
    def success_rate(self) -> float | None:
        return self.successes / self.finished if self.finished else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% Wilson interval of the success rate, which is valid even for few tasks, and for rates of 0 and 1."""
        if not self.finished:
            return None
        middle = self.successes + _Z**2 / 2
        margin = _Z * math.sqrt(self.successes * self.failures / self.finished + _Z**2 / 4)
        low, high = ((middle + sign * margin) / (self.finished + _Z**2) for sign in (-1, 1))
        return low if self.successes else 0.0, high if self.failures else 1.0


def rates_by(tasks: QuerySet[Task], column: str) -> dict[Any, Rate]:
    """Return the success rate of the tasks for each value of `column`."""
    successes, failures = (Count("id", filter=Q(outcome=each)) for each in (TaskOutcome.SUCCESS, TaskOutcome.FAILURE))
    groups = tasks.order_by().values_list(column)
    rows = groups.annotate(Count("id"), successes=successes, failures=failures, mean=Avg("score"))
    return {key: Rate(*numbers) for key, *numbers in rows}
