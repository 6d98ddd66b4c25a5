"""Puts an experiment's runs and its answer into words."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timezone
from itertools import islice
from math import floor

from pastview_client.command.experiments.ablation import FEWEST_PAIRS, Effect
from pastview_client.command.experiments.bisection import Answer
from pastview_client.command.experiments.evals import Run
from pastview_client.command.experiments.lines import LineChange, Overlay
from pastview_client.command.experiments.trials import Trial
from pastview_client.command.terminal import printable

_ERASED_SHOWN = 5
_STAGES = {
    "ends": "Checking the good and the bad version",
    "versions": "Finding the version",
    "lines": "Finding the lines",
    "confirming": "Confirming",
}
_VERDICTS = {"good": "good", "bad": "bad", "skipped": "can't tell"}
_NOT_SEARCHED = {
    "good_is_bad": "The eval fails at the good version. Check that it can pass, and that it reads PASTVIEW_DIR or "
    "PASTVIEW_TASK. Otherwise give an earlier --good.",
    "bad_is_good": "The eval passes at the bad version, so there is nothing to find. Does it read PASTVIEW_DIR or "
    "PASTVIEW_TASK? If it fails only sometimes, add --noisy.",
    "inconclusive": "The eval timed out or could not tell at the good or the bad version, so the search can't start.",
}
_EFFECTS = {"helps": "It helps.", "hurts": "It hurts.", "unclear": "These runs can't tell whether it helps or hurts."}


def quoted(output: str) -> str:
    """Return an eval's output as indented lines."""
    return "\n".join(f"    {printable(line.expandtabs())}" for line in output.splitlines())


def describe_version(version: int) -> str:
    time = datetime.fromtimestamp(version / 1000, timezone.utc).astimezone()
    return f"{version} ({time:%Y-%m-%d %H:%M:%S %Z})"


def describe_erased(pinned: Overlay) -> Iterator[str]:
    """Say what the trials have in place of the texts that were pruned or forgotten."""
    for path, text in islice(pinned.items(), _ERASED_SHOWN):
        instead = "leaves it out" if text is None else "has its text of the bad version"
        yield printable(f"A text of {path} was pruned or forgotten, so every trial {instead}.")
    if len(pinned) > _ERASED_SHOWN:
        yield f"Other memories with a pruned or forgotten text: {len(pinned) - _ERASED_SHOWN:,}."


def describe_run(trial: Trial, run: Run) -> str:
    verdict, score = "timed out" if run.timed_out else _VERDICTS[run.result.verdict], run.result.score
    outcome = f"{verdict}{'' if score is None else f', score {score:g}'}, {run.seconds:.1f} s"
    if trial.stage not in _STAGES:
        return f"Pair {trial.repetition + 1}, {trial.stage} it: {outcome}"
    changes = f" with {trial.mixture.changes:,} of the changes" if trial.mixture.changes else ""
    return f"{_STAGES[trial.stage]}, at {trial.mixture.version}{changes}: {outcome}"


def describe_causes(causes: Iterable[LineChange]) -> Iterator[str]:
    for cause in causes:
        text = cause.text if cause.text.strip() else "(a blank line)"
        yield printable(f"  {cause.path}, {cause.change}: {text}")


def describe_answer(answer: Answer, noisy: bool) -> Iterator[str]:
    if answer.conclusion in _NOT_SEARCHED:
        yield _NOT_SEARCHED[answer.conclusion]
    if answer.first_bad_version is None:
        return
    yield f"The first bad version is {describe_version(answer.first_bad_version)}."
    if answer.untested_versions:
        yield f"It may be an earlier one. Versions just before it that could not be tested: {answer.untested_versions}."
    if answer.conclusion is None:
        return
    yield "The lines at fault:" if answer.causes else "No added or removed line explains it."
    yield from describe_causes(answer.causes)
    yield {
        True: "Confirmed: these changes alone make the good version bad.",
        False: "NOT confirmed: the good version passes with these changes. If the eval is flaky, add --noisy.",
        None: "NOT confirmed: the eval could not tell whether these changes alone make the good version bad.",
    }[answer.breaks_good]
    yield {
        True: "Confirmed: the bad version passes without them.",
        False: "NOT confirmed: the bad version fails without them too. It has another cause, or they were reworded.",
        None: "NOT confirmed: the eval could not tell whether the bad version passes without them.",
    }[answer.repairs_bad]
    if answer.breaks_good and answer.repairs_bad is False:
        yield "To find another cause, remove these lines on the experiment's page, and run the same command again."
    if noisy:
        yield f"Confidence: {floor(answer.confidence * 1000) / 1000:.1%}."


def describe_effect(effect: Effect | None) -> Iterator[str]:
    if effect is None:
        yield f"Fewer than {FEWEST_PAIRS} pairs have both results. The eval timed out or could not tell."
        return

    def mean(value: float) -> str:
        return f"{value:.4g}" if effect.scored else f"{value:.0%} passed"

    def change(value: float) -> str:
        return f"{value:+.4g}" if effect.scored else f"{value * 100:+.0f}"

    yield _EFFECTS[effect.conclusion] + (" No run passed, so check that the eval works." if effect.never_passed else "")
    yield f"In {effect.pairs:,} pairs: {mean(effect.mean_with)} with it, and {mean(effect.mean_without)} without."
    difference = change(effect.difference) + ("" if effect.scored else " points")
    interval = f"{change(effect.low)} to {change(effect.high)}"
    yield f"The difference is {difference}, with a {effect.confidence * 100:g}% interval from {interval}."
