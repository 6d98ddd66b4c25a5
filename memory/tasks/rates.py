"""How a set of tasks fared."""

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
        """Wilson's, at 95%. Unlike the usual one, it holds for few tasks, and for rates of 0 and 1."""
        if not self.finished:
            return None
        middle = self.successes + _Z**2 / 2
        reach = _Z * math.sqrt(self.successes * self.failures / self.finished + _Z**2 / 4)
        low, high = ((middle + sign * reach) / (self.finished + _Z**2) for sign in (-1, 1))
        return low if self.successes else 0.0, high if self.failures else 1.0


def rates_by(tasks: QuerySet[Task], column: str) -> dict[Any, Rate]:
    rows = (
        tasks.order_by()
        .values_list(column)
        .annotate(
            Count("id"),
            successes=Count("id", filter=Q(outcome=TaskOutcome.SUCCESS)),
            failures=Count("id", filter=Q(outcome=TaskOutcome.FAILURE)),
            mean=Avg("score"),
        )
    )
    return {key: Rate(*numbers) for key, *numbers in rows}
