"""Starts, finds, finishes and deletes experiments."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from memory.access import audit
from memory.access.folders import Folders
from memory.access.queries import readable_folders_within
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict, Forbidden, InvalidInput, LimitExceeded, NotFound
from memory.core.messages import Message
from memory.experiments.holds import covered_by_a_hold
from memory.experiments.lines import Cause, find_causes, find_subject
from memory.experiments.models import Conclusion, Experiment, Kind, Line
from memory.experiments.proposals import digest_of, digest_to_test
from memory.ledger.models import Store
from memory.ledger.read.views import View, ViewRequest, open_view
from memory.merging.models import Proposal
from memory.merging.proposals.lifecycle import find_proposal
from memory.tasks.lifecycle import lock_tasks
from memory.tasks.mixtures import end_trial_tasks
from memory.tasks.models import Task
from memory.text.encoding import check_label

LONGEST_COMMAND, MOST_CAUSES = 2000, 10_000
_ABLATIONS_SHOWN = 20
WITH_CAUSES = (Conclusion.FOUND, Conclusion.UNCONFIRMED)
_WITH_DIFFERENCE = (Conclusion.HELPS, Conclusion.HURTS, Conclusion.UNCLEAR)
_CONCLUSIONS = {
    Kind.BISECT: (*WITH_CAUSES, Conclusion.GOOD_IS_BAD, Conclusion.BAD_IS_GOOD, Conclusion.INCONCLUSIVE),
    Kind.ABLATION: (*_WITH_DIFFERENCE, Conclusion.INCONCLUSIVE),
}
_FIGURES = {
    Kind.BISECT: ("first_bad_version", "confidence", "breaks_good", "repairs_bad"),
    Kind.ABLATION: ("pairs", "mean_with", "mean_without", "difference", "low", "high", "confidence", "scored"),
}


@dataclass(frozen=True)
class Subject:
    """What an ablation leaves out: a memory, one line of it, or a proposal."""

    path: str | None = None
    text: str | None = None
    proposal: int | None = None


@dataclass(frozen=True)
class NewExperiment:
    kind: Kind
    command: str
    key: str
    data_version: int
    good_version: int | None = None
    noisy: bool = False
    subject: Subject | None = None


def visible_experiments(store: Store, *, by: Caller) -> QuerySet[Experiment]:
    """Return the experiments whose starter could read no more than the caller can, newest first, with their `runs`."""
    by.require(Permission.READ)
    by.require_ref(None)
    within = readable_folders_within(by.visibility) if by.visibility.restricted else Q()
    runs = Count("trials", filter=~Q(trials__verdict=""))
    return store.experiment_set.filter(within).annotate(runs=runs).order_by("-id")


def find_experiment(store: Store, experiment_id: int, *, by: Caller) -> Experiment:
    if experiment := visible_experiments(store, by=by).filter(id=experiment_id).first():
        return experiment
    raise NotFound("There is no experiment {number}.", number=experiment_id)


def ablations_of(proposal: Proposal, *, by: Caller) -> list[tuple[Experiment, bool]]:
    """Return the proposal's newest ablations that the caller may see, each with whether it is outdated."""
    if by.branch_id is not None:
        return []
    ablations = visible_experiments(proposal.store, by=by).filter(proposal=proposal)[:_ABLATIONS_SHOWN]
    digest = digest_of(proposal) if ablations else ""
    return [(ablation, ablation.proposal_digest != digest) for ablation in ablations]


def view_at(store: Store, version: int, by: Caller) -> View:
    """Return main at a version, with its legacy files, as a view that can be used outside its snapshot."""
    with open_view(store.main, by, ViewRequest(version, include_legacy=True)) as view:
        return view.lasting()


def check_digest(digest: str, name: str) -> str:
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise InvalidInput("{name} must be 64 hexadecimal digits.", name=name)
    return digest


def start_experiment(store: Store, new: NewExperiment, *, by: Caller, start_over: bool = False) -> Experiment:
    """Start an experiment, or return the caller's unfinished one with the same key. `start_over` abandons that one."""
    by.require(Permission.RUN_TASKS)
    by.require_ref(None)
    folders = Folders.of(by)
    identity = {"store": store, "kind": new.kind, "key": check_digest(new.key, "key"), "prefix": folders.prefix}
    identity |= {"actor_reference": by.actor.reference, **folders.lists}
    unfinished = Experiment.objects.filter(**identity, conclusion="")
    # The subject may be gone from the version that is asked for now, so it is not looked up for a resumed experiment.
    if not start_over and (resumed := unfinished.first()):
        return find_experiment(store, resumed.id, by=by)
    command = check_label(new.command, what=Message("The command"), limit=LONGEST_COMMAND)
    view = view_at(store, new.data_version, by)
    experiment = Experiment(**identity, command=command, actor=by.actor.name, data_version=view.version)
    experiment.good_version, experiment.noisy = new.good_version, new.noisy
    subject = _checked_subject(experiment, new.subject, view, by)
    with transaction.atomic():
        lock_tasks(store.id)
        if earlier := unfinished.first():
            if not start_over:
                return find_experiment(store, earlier.id, by=by)
            _conclude(earlier, Conclusion.ABANDONED, by)
        experiment.save()
        experiment.lines.add(*subject, bulk=False)
        audit.note(audit.Action.EXPERIMENT_START, by, store.id, experiment=experiment.id, experiment_kind=new.kind)
    return find_experiment(store, experiment.id, by=by)


def _checked_subject(experiment: Experiment, subject: Subject | None, view: View, by: Caller) -> list[Line]:
    """Check what the experiment is about. Set its proposal, or return the unsaved line or memory that it ablates."""
    if experiment.kind == Kind.BISECT:
        if subject or experiment.good_version is None:
            raise InvalidInput("A bisect needs a good_version, and takes no subject.")
        if experiment.good_version >= view.version:
            raise InvalidInput("The good version must be earlier than the bad one, {version}.", version=view.version)
        return []
    if subject and experiment.good_version is None:
        if subject.path is not None and subject.proposal is None:
            return [find_subject(view, subject.path, subject.text)]
        if subject.proposal is not None and subject.path is None and subject.text is None:
            experiment.proposal = find_proposal(view.store, subject.proposal, by=by)
            experiment.proposal_digest = digest_to_test(experiment.proposal)
            return []
    raise InvalidInput("An ablation needs a subject with either a path or a proposal, and takes no good_version.")


def require_starter(experiment: Experiment, by: Caller) -> None:
    """Raise Forbidden unless the caller started the experiment, and still has the same folders."""
    by.require(Permission.RUN_TASKS)
    if experiment.actor_reference != by.actor.reference:
        raise Forbidden("Only {actor}, who started this experiment, can add to it.", actor=experiment.actor)
    if experiment.folders != Folders.of(by):
        raise Forbidden("Your folders have changed since this experiment started. Start another one.")


def lock_experiment(experiment: Experiment) -> None:
    """Lock the experiment until the transaction ends, and reload its conclusion."""
    lock_tasks(experiment.store_id)
    try:
        experiment.refresh_from_db(fields=["conclusion", "figures", "finished_at"])
    except Experiment.DoesNotExist:
        raise NotFound("There is no experiment {number}.", number=experiment.id) from None


def require_unfinished(experiment: Experiment) -> None:
    if experiment.conclusion:
        raise Conflict("Experiment {number} has already finished.", number=experiment.id)


def finish_experiment(
    experiment: Experiment,
    conclusion: Conclusion,
    figures: Mapping[str, float | bool],
    causes: Sequence[Cause] = (),
    *,
    by: Caller,
) -> Experiment:
    """Record an experiment's result. Repeating the call with the same conclusion and figures changes nothing."""
    require_starter(experiment, by)
    _check_result(Kind(experiment.kind), conclusion, figures.keys(), causes)
    lines = []
    if (first_bad := figures.get("first_bad_version")) is not None:
        good = experiment.good_version or 0
        if not good < first_bad <= experiment.data_version:
            raise InvalidInput("first_bad_version must be later than the good version, and no later than the bad one.")
        lines = find_causes(view_at(experiment.store, good, by), view_at(experiment.store, int(first_bad), by), causes)
    with transaction.atomic():
        lock_experiment(experiment)
        if (experiment.conclusion, experiment.figures) != (conclusion, figures):
            require_unfinished(experiment)
            experiment.figures = dict(figures)
            for line in lines:
                line.experiment = experiment
            Line.objects.bulk_create(lines)
            _conclude(experiment, conclusion, by)
    return experiment


def _check_result(kind: Kind, conclusion: Conclusion, figures: Collection[str], causes: Sequence[Cause]) -> None:
    if conclusion not in _CONCLUSIONS[kind]:
        raise InvalidInput("The conclusion must be one of {choices}.", choices=", ".join(_CONCLUSIONS[kind]))
    if foreign := set(figures) - set(_FIGURES[kind]):
        raise InvalidInput("This kind of experiment has no {name}.", name=min(foreign))
    if conclusion in _WITH_DIFFERENCE and (missing := set(_FIGURES[kind]) - set(figures)):
        raise InvalidInput("This conclusion needs {name}.", name=min(missing))
    if bool(causes) != (conclusion == Conclusion.FOUND) and conclusion != Conclusion.UNCONFIRMED:
        raise InvalidInput("The conclusion found needs causes, and only found and unconfirmed can have any.")
    if conclusion in WITH_CAUSES and "first_bad_version" not in figures:
        raise InvalidInput("This conclusion needs {name}.", name="first_bad_version")
    if len(causes) > MOST_CAUSES:
        raise LimitExceeded("A bisect can have at most {limit:,} causes.", limit=MOST_CAUSES)


def _conclude(experiment: Experiment, conclusion: Conclusion, by: Caller) -> None:
    experiment.conclusion, experiment.key = conclusion, ""
    experiment.finished_at = experiment.active_at = timezone.now()
    experiment.save(update_fields=["conclusion", "figures", "key", "finished_at", "active_at"])
    end_trial_tasks(Task.objects.filter(trial__experiment=experiment))
    audit.note(audit.Action.EXPERIMENT_FINISH, by, experiment.store_id, experiment=experiment.id, conclusion=conclusion)


@transaction.atomic
def delete_experiment(experiment: Experiment, *, by: Caller) -> None:
    """Delete an experiment with its trials. A batch that removed its lines is kept."""
    by.require(Permission.MANAGE)
    if not by.writable.covers(experiment.folders.writable):
        raise Forbidden("This experiment covers folders that you may not write, so you may only look at it.")
    lock_experiment(experiment)
    if Experiment.objects.filter(covered_by_a_hold(experiment.store), id=experiment.id).exists():
        raise Conflict("This experiment is under a legal hold. To delete it, release the hold first.")
    delete_with_trials([experiment.id])
    audit.note(audit.Action.EXPERIMENT_DELETE, by, experiment.store_id, experiment=experiment.id)


def delete_with_trials(experiment_ids: Collection[int]) -> None:
    """Delete the experiments and the tasks of their trials. Call it with the lock of `lock_tasks`."""
    Task.objects.filter(trial__experiment__in=experiment_ids).delete()
    Experiment.objects.filter(id__in=experiment_ids).delete()
