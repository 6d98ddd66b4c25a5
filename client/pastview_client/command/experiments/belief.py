"""Bayesian binary search: finds the first bad mixture in a sequence, even if the eval is sometimes wrong."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import exp, inf, log

from pastview_client.command.experiments.trials import Verdict

Tally = Counter[tuple[bool, bool]]
"""Counts runs by whether the mixture is bad, and whether the eval said that it is."""

# The eval has one of these error rates on good mixtures, and one on bad ones. At first all are equally probable. They
# stop below a half, or else an eval that is mostly wrong would explain any runs as well as one that is mostly right.
_ERROR_RATES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4)


@dataclass(frozen=True)
class Boundary:
    """The position of the first bad mixture, and the probability that this is right."""

    first: int
    last: int
    """The first bad mixture is one of `first` to `last`. They differ if the eval can't tell for those in between."""
    probability: float


class Belief:
    """For each position, the probability that it has the first bad mixture. All mixtures after that one are bad too.

    The last position is never tested. It stands for a mixture that is known to be bad.
    """

    def __init__(self, prior: Sequence[float], earlier: Tally | None) -> None:
        """`earlier` has the runs from which to estimate the eval's error rates. It is None if the eval never errs."""
        self._prior, self._earlier = prior, earlier
        self._runs: list[tuple[int, bool]] = []
        self._skipped: list[int] = []
        self._cumulative = self._probabilities()

    def observe(self, position: int, verdict: Verdict) -> None:
        if verdict == "skipped":
            self._skipped = sorted({*self._skipped, position})
            return
        self._runs.append((position, verdict == "bad"))
        if self._earlier is None:
            # A good mixture after a bad one was mended later, and says nothing about the first bad one.
            first_bad = min((place for place, is_bad in self._runs if is_bad), default=inf)
            self._runs = [run for run in self._runs if run[0] <= first_bad]
        self._cumulative = self._probabilities()

    def best(self) -> Boundary:
        """Return the most probable boundary."""
        ends = [*self._testable(), len(self._prior) - 1]
        masses = [self._cumulative[end] for end in ends]
        index = max(range(len(ends)), key=lambda i: masses[i] - (masses[i - 1] if i else 0))
        before = masses[index - 1] if index else 0
        return Boundary(ends[index - 1] + 1 if index else 0, ends[index], masses[index] - before)

    def next_positions(self, count: int) -> list[int]:
        """Return up to `count` positions to test, which divide the probability into equal parts."""
        undecided = [position for position in self._testable() if 0 < self._cumulative[position] < 1]
        shares = [(part + 1) / (count + 1) for part in range(count)]
        chosen = [max(undecided, key=lambda position: self._score(position, share)) for share in shares]
        return chosen if self._earlier is not None else list(dict.fromkeys(chosen))

    def _score(self, position: int, share: float) -> float:
        """Score a position by how close its probability of being bad is to `share`, and how far from a skipped one."""
        mass = self._cumulative[position]
        balance = min(mass / share, (1 - mass) / (1 - share))
        # Where the eval can't tell, it often can't for the neighbours either.
        index = bisect_left(self._skipped, position)
        distance = min((abs(position - other) for other in self._skipped[max(index - 1, 0) : index + 1]), default=1)
        return balance * distance / (distance + 4 * len(self._skipped))

    def _testable(self) -> list[int]:
        skipped = set(self._skipped)
        return [position for position in range(len(self._prior) - 1) if position not in skipped]

    def _probabilities(self) -> list[float]:
        """Return, for each position, the probability that its mixture is bad."""
        tested = sorted({position for position, _ in self._runs})
        # All boundaries between two tested positions explain the runs equally well.
        logs = [self._log_likelihood(boundary) for boundary in [*tested, len(self._prior) - 1]]
        factors = [exp(each - max(logs)) for each in logs]
        sums = list(accumulate(prior * factors[bisect_left(tested, i)] for i, prior in enumerate(self._prior)))
        return [each / sums[-1] for each in sums]

    def _log_likelihood(self, boundary: int) -> float:
        """Return the logarithm of the probability of the runs so far, if the first bad mixture is at `boundary`."""
        tally = Counter((position >= boundary, said_bad) for position, said_bad in self._runs)
        if self._earlier is None:
            return -inf if tally[True, False] or tally[False, True] else 0
        tally += self._earlier
        return sum(_log_probability(wrong=tally[bad, not bad], right=tally[bad, bad]) for bad in (False, True))


def _log_probability(*, wrong: int, right: int) -> float:
    """Return the logarithm of the probability of these runs, summed over the possible error rates."""
    logs = [wrong * log(rate) + right * log(1 - rate) for rate in _ERROR_RATES]
    return max(logs) + log(sum(exp(each - max(logs)) for each in logs))
