"""Finds the first bad version, and then a minimal set of changed lines that makes the good version bad."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pastview_client.command.experiments.belief import Belief, Boundary, Tally
from pastview_client.command.experiments.lines import Diff, LineChange, Renames
from pastview_client.command.experiments.trials import Mixture, RunTrials, Stage, Trial

Conclusion = Literal["found", "unconfirmed", "good_is_bad", "bad_is_good", "inconclusive"]

# The whole answer may be wrong with a probability of 1 - confidence. Each binary search may use this share of what the
# earlier ones have left of that.
_SHARE_OF_ERROR = 0.2
# These priors affect only the number of runs.
_PRIOR_OF_AN_END, _PRIOR_OF_THE_LAST_BATCH = 0.9, 0.95


@dataclass
class Answer:
    """What a bisection has found so far."""

    conclusion: Conclusion | None = None
    first_bad_version: int | None = None
    untested_versions: int = 0
    """How many versions directly before the first bad one could not be tested, and so may be bad too."""
    causes: list[LineChange] = field(default_factory=list)
    breaks_good: bool | None = None
    """Whether the causes alone make the good version bad. None if the eval can't tell."""
    repairs_bad: bool | None = None
    """Whether the bad version is good without the causes. None if the eval can't tell."""
    confidence: float = 1
    """The probability that every binary search on the way ended at the right place."""


class Bisection:
    """One search for the causes. Its `answer` is what it has found."""

    def __init__(
        self,
        versions: Sequence[int],
        mixture_at: Callable[[int], Mixture | None],
        run: RunTrials,
        *,
        confidence: float | None = None,
        jobs: int = 1,
        renames: Callable[[int, int], Renames] = lambda old, new: {},
    ) -> None:
        """Prepare a search from the good version, which is the first of `versions`, to the bad one, the last.

        `mixture_at` returns None for a version in between that can't be rebuilt. A `confidence` means a noisy eval.
        `renames` returns the renames between two versions.
        """
        self._versions, self._mixture_at, self._run = versions, mixture_at, run
        self._wanted_confidence, self._jobs, self._renames = confidence, jobs, renames
        self._settled_runs: Tally = Counter()
        self._repetitions = Counter[str]()
        self.answer = Answer()

    def search(self) -> None:
        """Fill in `answer`. It keeps what was found if a trial raises."""
        answer, good, bad = self.answer, self._mixture(self._versions[0]), self._mixture(self._versions[-1])
        if (is_bad := self._is_bad("ends", good, expected=False)) is not False:
            answer.conclusion = "good_is_bad" if is_bad else "inconclusive"
            return
        if not (is_bad := self._is_bad("ends", bad, expected=True)):
            answer.conclusion = "inconclusive" if is_bad is None else "bad_is_good"
            return
        between = self._versions[1:-1]
        boundary = self._locate("versions", [1] * (len(between) + 1), lambda index: self._mixture_at(between[index]))
        answer.first_bad_version = self._versions[boundary.last + 1]
        answer.untested_versions = boundary.last - boundary.first
        first_bad, last_good = self._mixture(answer.first_bad_version), self._mixture(self._versions[boundary.first])
        diff = Diff(good.files, first_bad.files)
        suspects = {change.wording for change in Diff(last_good.files, first_bad.files).changes}
        causes = self._narrow(lambda changes: _mixed(good, diff, changes), diff.changes, suspects)
        answer.causes = sorted(causes, key=diff.changes.index)
        answer.breaks_good = self._is_bad("confirming", _mixed(good, diff, causes), expected=True)
        renames = self._renames(first_bad.version, bad.version)
        repaired = without_causes(good, bad, [cause.after(renames) for cause in causes])
        still_bad = self._is_bad("confirming", repaired, expected=False)
        answer.repairs_bad = None if still_bad is None else not still_bad
        answer.conclusion = "found" if answer.breaks_good and answer.repairs_bad else "unconfirmed"

    def _mixture(self, version: int) -> Mixture:
        mixture = self._mixture_at(version)
        assert mixture is not None, "Only an end, or a version that was tested, is asked for."
        return mixture

    def _narrow(
        self,
        mix: Callable[[Collection[LineChange]], Mixture],
        changes: Sequence[LineChange],
        suspects: Collection[tuple[str, str, str]],
    ) -> list[LineChange]:
        """Return a minimal subset of the changes that is bad. `suspects` are those of the first bad batch.

        This is delta debugging by binary search. The last change of the shortest bad prefix is needed. It is kept, and
        the search is repeated among the changes before it, until those that were kept are bad by themselves.
        """
        rest, causes = sorted(changes, key=lambda change: change.wording in suspects), list[LineChange]()
        while rest:
            if causes:
                prior = [len(rest), *[1.0] * len(rest)]
            else:
                counts = Counter(change.wording in suspects for change in rest)
                shares = {True: _PRIOR_OF_THE_LAST_BATCH, False: 1 - _PRIOR_OF_THE_LAST_BATCH}
                prior = [0, *(shares[c.wording in suspects] / counts[c.wording in suspects] for c in rest)]
            length = self._locate("lines", prior, lambda length: mix([*causes, *rest[:length]])).last
            if not length:
                break
            # All the remaining changes together were only assumed to be bad. If not, an earlier result was wrong.
            if causes and length == len(rest) and self._is_bad("lines", mix([*causes, *rest]), expected=True) is False:
                return causes
            causes.append(rest[length - 1])
            del rest[length - 1 :]
        # A cause may be needless if more changes can make a bad mixture good, or if some mixtures can't be tested.
        while len(causes) > 1:
            fewer = ([other for other in causes if other != cause] for cause in causes)
            still_bad = (each for each in fewer if self._is_bad("lines", mix(each), expected=False))
            if not (smaller := next(still_bad, None)):
                break
            causes = smaller
        return causes

    def _is_bad(self, stage: Stage, mixture: Mixture, *, expected: bool) -> bool | None:
        """Return whether the mixture is bad, or None if the eval can't tell.

        For the good and the bad version, `expected` is favoured, so that a noisy eval needs fewer runs.
        """
        likely = _PRIOR_OF_AN_END if stage == "ends" else 0.5
        chance = likely if expected else 1 - likely
        boundary = self._locate(stage, [chance, 1 - chance], lambda _: mixture)
        return None if boundary.first != boundary.last else boundary.last == 0

    def _locate(self, stage: Stage, prior: Sequence[float], mixture_at: Callable[[int], Mixture | None]) -> Boundary:
        """Run trials until it is settled which position has the first bad mixture. See `Belief`."""
        noisy, repetitions = self._wanted_confidence is not None, self._repetitions
        belief = Belief(prior, self._settled_runs if noisy else None)
        allowed_error = (
            _SHARE_OF_ERROR * (1 - self._wanted_confidence / self.answer.confidence) if self._wanted_confidence else 0
        )
        runs: list[tuple[int, bool]] = []
        while (boundary := belief.best()).probability < 1 - allowed_error:
            trials: list[tuple[int, Trial]] = []
            for position in belief.next_positions(self._jobs):
                if mixture := mixture_at(position):
                    trials.append((position, Trial(stage, mixture, repetitions[mixture.digest])))
                    repetitions[mixture.digest] += noisy
                else:
                    belief.observe(position, "skipped")
            for (position, _), result in zip(trials, self._run([trial for _, trial in trials]), strict=True):
                belief.observe(position, result.verdict)
                if result.verdict != "skipped":
                    runs.append((position, result.verdict == "bad"))
        self._settled_runs.update((position >= boundary.last, said_bad) for position, said_bad in runs)
        self.answer.confidence *= boundary.probability
        return boundary


def _mixed(base: Mixture, diff: Diff, changes: Collection[LineChange]) -> Mixture:
    return Mixture(base.version, base.base, {**base.overlay, **diff.overlay(changes)}, len(changes))


def without_causes(good: Mixture, bad: Mixture, causes: Collection[LineChange]) -> Mixture:
    """Return a later version without the causes.

    If an added line's file is gone, the line is removed from all new files, since a rename may not have been recorded.
    """
    good_files, bad_files = good.files, bad.files
    diff, wordings = Diff(bad_files, good_files), {cause.wording for cause in causes}
    moved = {cause.text for cause in causes if cause.change == "added" and cause.path not in bad_files}

    def undoes_a_cause(change: LineChange) -> bool:
        if change.change == "added":
            return (change.path, change.text, "removed") in wordings
        is_moved = change.text in moved and change.path not in good_files
        return is_moved or (change.path, change.text, "added") in wordings

    return _mixed(bad, diff, list(filter(undoes_a_cause, diff.changes)))
