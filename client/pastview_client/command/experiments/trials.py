"""What an experiment asks of an eval, and what it gets back."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from pastview_client.command.experiments.lines import Files, Overlay

Verdict = Literal["good", "bad", "skipped"]
Stage = Literal["ends", "versions", "lines", "confirming", "with", "without"]


@dataclass(frozen=True, eq=False)
class Mixture:
    """What one trial tests: the store at one version, with some files replaced."""

    version: int
    base: Files
    overlay: Overlay = field(default_factory=dict)
    changes: int = 0
    """How many changed lines the overlay has."""

    @property
    def files(self) -> Files:
        return {path: text for path, text in {**self.base, **self.overlay}.items() if text is not None}

    @cached_property
    def digest(self) -> str:
        """The hash of the files. It is the same for equal files, however they were made."""
        return hashlib.sha256(json.dumps(self.files, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Trial:
    """One run of the eval."""

    stage: Stage
    mixture: Mixture
    repetition: int = 0

    @property
    def digest(self) -> str:
        """The key under which the result is kept, so that the same trial is never run twice."""
        return hashlib.sha256(f"{self.mixture.digest} {self.repetition}".encode()).hexdigest()


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    score: float | None = None


RunTrials = Callable[[Sequence[Trial]], list[Result]]
"""Returns the result of each trial. It may run them at the same time, and raises `OutOfBudget` if it can't run all."""


class OutOfBudget(Exception):
    """The experiment has had as many runs as it may."""
