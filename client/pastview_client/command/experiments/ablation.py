"""Compares an eval's results with and without something, in paired runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist, fmean, stdev
from typing import Literal

from pastview_client.command.experiments.trials import Mixture, Result, RunTrials, Trial

FEWEST_PAIRS = 5


@dataclass(frozen=True)
class Effect:
    conclusion: Literal["helps", "hurts", "unclear"]
    pairs: int
    mean_with: float
    mean_without: float
    difference: float
    low: float
    high: float
    """This field and `low` are the confidence interval of the difference."""
    confidence: float
    scored: bool
    """Whether the means are those of scores. Otherwise they are the shares of runs that passed."""

    @property
    def never_passed(self) -> bool:
        return not (self.scored or self.mean_with or self.mean_without)


def ablate(
    present: Mixture, absent: Mixture, run: RunTrials, *, pairs: int, confidence: float, scored: bool
) -> Effect | None:
    """Run the pairs, and return the effect, or None if too few pairs have both of their results."""
    planned = [(Trial("with", present, number), Trial("without", absent, number)) for number in range(pairs)]
    # The sides take turns at going first, so that a drift, such as a cache that warms up, favours neither.
    trials = [trial for number, pair in enumerate(planned) for trial in (pair[::-1] if number % 2 else pair)]
    values = {trial: _value(result, scored) for trial, result in zip(trials, run(trials), strict=True)}
    both = [(values[first], values[second]) for first, second in planned]
    complete = [(first, second) for first, second in both if first is not None and second is not None]
    if len(complete) < FEWEST_PAIRS:
        return None
    differences = [first - second for first, second in complete]
    low, high = (_mean_interval if scored else _proportion_interval)(differences, confidence)
    mean_with, mean_without = (fmean(side) for side in zip(*complete, strict=True))
    conclusion: Literal["helps", "hurts", "unclear"] = "helps" if low > 0 else "hurts" if high < 0 else "unclear"
    return Effect(conclusion, len(complete), mean_with, mean_without, fmean(differences), low, high, confidence, scored)


def _value(result: Result, scored: bool) -> float | None:
    if result.verdict == "skipped":
        return None
    return result.score if scored else float(result.verdict == "good")


def _proportion_interval(differences: Sequence[float], confidence: float) -> tuple[float, float]:
    """Return Bonett and Price's interval for a difference of paired proportions, which holds for few pairs too."""
    count = len(differences) + 2
    wins, losses = (differences.count(1) + 1) / count, (differences.count(-1) + 1) / count
    margin = _normal_quantile(confidence) * sqrt((wins + losses - (wins - losses) ** 2) / count)
    observed = fmean(differences)
    return max(min(wins - losses - margin, observed), -1), min(max(wins - losses + margin, observed), 1)


def _mean_interval(differences: Sequence[float], confidence: float) -> tuple[float, float]:
    """Return Student's interval for the mean."""
    count = len(differences)
    margin = _student_quantile(confidence, count - 1) * stdev(differences) / sqrt(count)
    return fmean(differences) - margin, fmean(differences) + margin


def _normal_quantile(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)


def _student_quantile(confidence: float, freedom: int) -> float:
    """Return the two-sided quantile of Student's t by its Cornish-Fisher expansion, which spares the client SciPy."""
    z = _normal_quantile(confidence)
    terms = [
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    ]
    return float(sum(term / freedom**power for power, term in enumerate(terms)))
