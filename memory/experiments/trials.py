"""Starts and finishes the trials of an experiment."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory.access.roles import Caller
from memory.core.errors import Conflict, InvalidInput, LimitExceeded, NotFound
from memory.experiments.lifecycle import check_digest, lock_experiment, require_starter, require_unfinished, view_at
from memory.experiments.models import Experiment, Kind, Stage, Trial, Verdict
from memory.ledger.write.idempotency import IdempotencyKey
from memory.tasks.mixtures import MixedFile, end_trial_tasks, mixture_rows, start_trial_task
from memory.tasks.models import Task

MOST_TRIALS = 10_000
_STAGES = {
    Kind.BISECT: (Stage.ENDS, Stage.VERSIONS, Stage.LINES, Stage.CONFIRMING),
    Kind.ABLATION: (Stage.WITH, Stage.WITHOUT),
}


@dataclass(frozen=True)
class NewTrial:
    stage: Stage
    digest: str
    data_version: int
    changes: int = 0
    files: Sequence[MixedFile] = ()


def trials_of(experiment: Experiment) -> QuerySet[Trial]:
    return experiment.trials.select_related("task").order_by("id")


def find_trial(experiment: Experiment, trial_id: int) -> Trial:
    if trial := trials_of(experiment).filter(id=trial_id).first():
        return trial
    raise NotFound("Experiment {number} has no trial {trial}.", number=experiment.id, trial=trial_id)


def start_trial(experiment: Experiment, new: NewTrial, *, by: Caller, idempotency_key: str | None = None) -> Trial:
    """Add a trial, with a task that sees its files on top of its version."""
    require_starter(experiment, by)
    check_digest(new.digest, "digest")
    if new.stage not in (stages := _STAGES[Kind(experiment.kind)]):
        raise InvalidInput("The stage must be one of {choices}.", choices=", ".join(stages))
    if new.data_version > experiment.data_version:
        raise InvalidInput("A trial can't read past its experiment's version, {last}.", last=experiment.data_version)
    view = view_at(experiment.store, new.data_version, by)
    mixture = mixture_rows(view, new.files)
    key = IdempotencyKey(experiment.store, by, idempotency_key, lambda: ["trial", experiment.id, vars(new)])

    @transaction.atomic
    def start() -> Trial:
        lock_experiment(experiment)
        require_unfinished(experiment)
        if (count := experiment.trials.count()) >= MOST_TRIALS:
            raise LimitExceeded("An experiment can have at most {limit:,} trials.", limit=MOST_TRIALS)
        task = start_trial_task(view, f"Trial {count + 1} of experiment {experiment.id}", mixture, by=by)
        trial = experiment.trials.create(task=task, stage=new.stage, digest=new.digest, changes=new.changes)
        key.keep(task.data_version, trial.id)
        _note_activity(experiment)
        return trial

    return key.once(start, lambda earlier: find_trial(experiment, earlier.made or 0))


@transaction.atomic
def finish_trial(
    experiment: Experiment,
    trial_id: int,
    verdict: Verdict,
    *,
    by: Caller,
    seconds: float,
    score: float | None = None,
    timed_out: bool = False,
) -> Trial:
    """Record a trial's result, and drop its mixture. Repeating the call with the same values changes nothing."""
    require_starter(experiment, by)
    lock_experiment(experiment)
    trial = find_trial(experiment, trial_id)
    if not trial.verdict:
        require_unfinished(experiment)
        trial.verdict, trial.score, trial.timed_out, trial.seconds = verdict, score, timed_out, seconds
        trial.save()
        end_trial_tasks(Task.objects.filter(id=trial.task_id))
        _note_activity(experiment)
    elif (trial.verdict, trial.score, trial.timed_out) != (verdict, score, timed_out):
        raise Conflict("Trial {number} has already ended with another result.", number=trial.id)
    return trial


def _note_activity(experiment: Experiment) -> None:
    Experiment.objects.filter(id=experiment.id).update(active_at=timezone.now())
