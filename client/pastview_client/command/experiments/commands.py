"""The commands `bisect` and `ablate`."""

import json
import signal
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any

from pastview_client.client import Client
from pastview_client.command.experiments import ablation, subjects
from pastview_client.command.experiments.bisection import Answer, Bisection, without_causes
from pastview_client.command.experiments.evals import Eval, remove_abandoned_scratch_folders
from pastview_client.command.experiments.experiment import Experiment, say
from pastview_client.command.experiments.past import Past
from pastview_client.command.experiments.report import (
    describe_answer,
    describe_causes,
    describe_effect,
    describe_erased,
)
from pastview_client.command.experiments.trials import Mixture, OutOfBudget
from pastview_client.command.settings import find_server
from pastview_client.command.sync.state import Link
from pastview_client.errors import InvalidInput

_OUT_OF_BUDGET = "The budget is spent. To go on, run the same command with a larger --budget."
# A paid run's result is lost if it can't be recorded, so the client retries long enough for the server to restart.
_RETRIES = 12


def bisect(options: Namespace) -> int:
    with _connect(options, needs_score=options.threshold is not None) as (_, past, experiment):
        good, bad = past.version_named(options.good), past.version_named(options.bad)
        if good >= bad:
            raise InvalidInput(f"The good version, {good}, must be earlier than the bad one, {bad}.")
        if not past.versions_after(good, bad):
            where = f" in {options.prefix}" if options.prefix else ""
            raise InvalidInput(f"No memory changed{where} after the good version and up to the bad one.")
        identity = ["bisect", good, options.bad and bad, options.noisy]
        bad = experiment.start(identity, kind="bisect", good_version=good, data_version=bad, noisy=options.noisy)
        _pin_erased(past, good, bad)
        versions, confidence = [good, *past.versions_after(good, bad)], options.confidence if options.noisy else None
        mixture_at = _without_reverted_causes(past, good, bad)
        bisection = Bisection(
            versions, mixture_at, experiment.run, confidence=confidence, jobs=options.jobs, renames=past.renames
        )
        with suppress(OutOfBudget):
            bisection.search()
        _conclude_bisect(options, experiment, bisection.answer, has_erased_texts=bool(past.pinned))
    return 0 if bisection.answer.conclusion == "found" else 1


def _conclude_bisect(options: Namespace, experiment: Experiment, answer: Answer, *, has_erased_texts: bool) -> None:
    """Print the answer, and record it on the server unless the budget ran out."""
    result = {
        "conclusion": answer.conclusion,
        "causes": [{"path": each.path, "text": each.text, "change": each.change} for each in answer.causes],
        "breaks_good": answer.breaks_good,
        "repairs_bad": answer.repairs_bad,
        "confidence": answer.confidence if options.noisy else None,
    }
    if answer.conclusion in ("good_is_bad", "inconclusive"):
        experiment.show_last_output()
    sentences = list(describe_answer(answer, options.noisy))
    if answer.conclusion in ("good_is_bad", "bad_is_good") and has_erased_texts:
        sentences.append("The cause may also be in a pruned or forgotten text, which no trial can test.")
    if not answer.conclusion:
        sentences.append(_OUT_OF_BUDGET + ("" if options.noisy else " If the eval is flaky, add --noisy instead."))
    _print_answer(options, experiment, {"data_version": answer.first_bad_version, **result}, sentences)
    if answer.conclusion:
        experiment.finish(first_bad_version=answer.first_bad_version, **result)


def ablate(options: Namespace) -> int:
    if options.proposal is not None and (options.line is not None or options.at):
        raise InvalidInput("--line and --at go with --memory. A proposal is tried on the head.")
    if 2 * options.pairs > options.budget:
        raise InvalidInput(f"{options.pairs} pairs take {2 * options.pairs} runs. Raise --budget to allow them.")
    with _connect(options, needs_score=options.score or options.threshold is not None) as (client, past, experiment):

        def sides(version: int) -> tuple[Mixture, Mixture, dict[str, Any]]:
            """Return the mixtures with and without the subject, and the subject as the server records it."""
            past.pin_erased(version, version)
            mixture = past.mixture_at_end(version)
            if (number := options.proposal) is not None:
                return subjects.with_proposal(mixture, client, number, options.prefix), mixture, {"proposal": number}
            path = subjects.find_path(mixture, options.memory, options.prefix)
            line = None if options.line is None else subjects.find_line(mixture.files[path], options.line)
            return mixture, subjects.leaving_out(mixture, path, line), {"path": path, "text": line}

        version = past.version_named(options.at)
        present, absent, subject = sides(version)
        if present.digest == absent.digest:
            raise InvalidInput("The memory is the same with it and without it, so there is nothing to compare.")
        # A proposal's result is only known against the head, so its experiment resumes only while both are unchanged.
        compared = (options.at and version) if options.proposal is None else [absent.digest, present.digest]
        identity = ["ablation", subject, compared, options.score]
        version = experiment.start(identity, kind="ablation", data_version=version, subject=subject)
        _pin_erased(past, version, version)
        present, absent, _ = sides(version)
        try:
            effect = ablation.ablate(
                present,
                absent,
                experiment.run,
                pairs=options.pairs,
                confidence=options.confidence,
                scored=options.score,
            )
        except OutOfBudget:
            raise InvalidInput(_OUT_OF_BUDGET) from None
        result = asdict(effect) if effect else {"conclusion": "inconclusive"}
        if not effect or effect.never_passed:
            experiment.show_last_output()
        _print_answer(options, experiment, {"data_version": version, **result}, describe_effect(effect))
        experiment.finish(**result)
    return 0 if effect else 1


@contextmanager
def _connect(options: Namespace, *, needs_score: bool) -> Iterator[tuple[Client, Past, Experiment]]:
    # Otherwise the runs under way, which have process groups of their own, would outlive this process.
    for name in {"SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        if signal.getsignal(signal.Signals[name]) == signal.SIG_DFL:
            signal.signal(signal.Signals[name], signal.default_int_handler)
    server = find_server(Link())
    evaluation = Eval(options.command, options.prefix, options.timeout, needs_score, options.threshold)
    evaluation.check_command()
    remove_abandoned_scratch_folders()
    with Client(server.url, options.store, server.token, retries=_RETRIES) as client:
        experiment = Experiment(server, client._transport, evaluation, options)
        try:
            yield client, Past(client._transport, options.prefix), experiment
        except KeyboardInterrupt:
            say("Interrupted. Run the same command again to resume.")
            raise


def _pin_erased(past: Past, old: int, new: int) -> None:
    past.pin_erased(old, new)
    for sentence in describe_erased(past.pinned):
        say(sentence)


def _without_reverted_causes(past: Past, good: int, bad: int) -> Callable[[int], Mixture | None]:
    """Return `past.mixture_at`, but without the causes that were found and removed, or they would be found again."""
    first, last = past.mixture_at_end(good), past.mixture_at_end(bad)
    # A line that was written again since is still a suspect.
    causes = [
        cause
        for cause in past.reverted_causes(good, bad)
        if not without_causes(first, last, [past.cause_at(cause, bad)]).changes
    ]
    if causes:
        lines = describe_causes(cause.line for cause in causes)
        say("\n".join(["An earlier bisect's lines were removed, so no trial has these changes:", *lines]))

    def mixture_at(version: int) -> Mixture | None:
        mixture = past.mixture_at(version)
        if mixture is None or not causes:
            return mixture
        return without_causes(first, mixture, [past.cause_at(cause, version) for cause in causes])

    return mixture_at


def _print_answer(options: Namespace, experiment: Experiment, answer: dict[str, Any], lines: Iterable[str]) -> None:
    text = "\n".join([*lines, f"Runs: {experiment.runs:,}. {experiment.page}"])
    if options.json:
        say(text)
        text = json.dumps(answer | {"runs": experiment.runs, "experiment": experiment.id, "url": experiment.page})
    print(text, flush=True)
