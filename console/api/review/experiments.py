"""Routes that record bisects and ablations, and their trials."""

from datetime import datetime
from typing import Annotated, Literal, Self

from ninja import Query
from pydantic import Field

from console.api.history.restores import RestoreOut
from console.api.outcomes import IdempotencyKey
from console.api.paging import PageOut, RowListParameters
from console.api.previews import Previewable
from console.api.routing import Routes
from console.api.schemas import Body, Id, Out, utf8
from console.http.targets import Target
from memory.access.roles import Caller
from memory.experiments import lifecycle, trials
from memory.experiments.lines import Cause, read_lines
from memory.experiments.models import Change, Conclusion, Experiment, Kind, Stage, Trial, Verdict
from memory.experiments.proposals import is_outdated
from memory.experiments.removal import RemoveLines
from memory.ledger.models import Store
from memory.releases.migrate.restore_warnings import warn_of_revert
from memory.tasks.mixtures import MixedFile

routes = Routes()

KindName = Literal["bisect", "ablation"]
StageName = Literal["ends", "versions", "lines", "confirming", "with", "without"]
VerdictName = Literal["good", "bad", "skipped"]
ChangeName = Literal["added", "removed"]
ConclusionName = Literal[
    "found", "unconfirmed", "good_is_bad", "bad_is_good", "helps", "hurts", "unclear", "inconclusive"
]
Number = Annotated[float, Field(gt=-1e100, lt=1e100, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0, lt=2**31)]


class SubjectIn(Body):
    path: str | None = Field(None, description="The memory to leave out")
    text: str | None = Field(None, description="With `path`, leave out only this line. It has no line ending.")
    proposal: Id | None = Field(None, description="An open proposal, in place of `path`")


class ExperimentIn(Body):
    kind: KindName
    command: str = Field(description="The eval's command, for display only")
    key: str = Field(description="A SHA-256 hash that identifies the request, so that it can be resumed")
    start_over: bool = Field(False, description="Abandon an unfinished experiment with this key, and don't resume it")
    data_version: Id = Field(description="A bisect's bad version, or the version at which an ablation compares")
    good_version: Id | None = Field(None, description="Required for a bisect")
    noisy: bool = False
    subject: SubjectIn | None = Field(None, description="Required for an ablation")


class CauseIn(Body):
    path: str
    text: str = Field(description="One line, without its ending")
    change: ChangeName


class _Figures(Out):
    first_bad_version: Id | None = None
    confidence: Annotated[float, Field(ge=0, le=1)] | None = Field(None, description="Of the causes, or the interval")
    breaks_good: bool | None = Field(None, description="Whether the causes alone make the good version bad")
    repairs_bad: bool | None = Field(None, description="Whether the bad version passes without the causes")
    pairs: Count | None = Field(None, description="This key and the later ones are an ablation's")
    mean_with: Number | None = None
    mean_without: Number | None = None
    difference: Number | None = Field(None, description="With minus without")
    low: Number | None = Field(None, description="The lower end of the difference's interval")
    high: Number | None = None
    scored: bool | None = Field(None, description="If false, the means are pass rates")


class ExperimentResultIn(Body, _Figures):
    conclusion: ConclusionName
    causes: list[CauseIn] | None = Field(None, description="Changes between good_version and first_bad_version")


class CauseOut(Out):
    path: str
    text: str | None = Field(description="null if it was forgotten")
    change: ChangeName
    data_version: int | None = Field(description="The batch that added or removed the line, if that is known")


class ExperimentResult(_Figures):
    conclusion: ConclusionName | Literal["abandoned"]
    causes: list[CauseOut]


class SubjectOut(Out):
    path: str | None = None
    line: int | None = Field(default=None, description="The line's number, or null for a whole memory or a proposal")
    text: str | None = Field(default=None, description="The line, unless it was forgotten")
    proposal: int | None = None
    outdated: bool = Field(default=False, description="The proposal has changed since the experiment started")


class ExperimentItem(Out):
    id: int
    kind: KindName
    command: str
    actor: str = Field(description="Who ran it. The results are as that caller's machine reported them.")
    started_at: datetime
    finished_at: datetime | None
    state: ConclusionName | Literal["running", "abandoned"]
    data_version: int
    good_version: int | None
    noisy: bool
    subject: SubjectOut | None
    runs: int = Field(description="The number of trials that have a result")
    result: ExperimentResult | None
    removal_version: int | None = Field(description="The batch that removed its lines, if any did")

    @classmethod
    def of(cls, experiment: Experiment, outdated: bool | None = None) -> Self:
        subject, causes, result = None, [], None
        if experiment.proposal_id:
            outdated = is_outdated(experiment) if outdated is None else outdated
            subject = SubjectOut(proposal=experiment.proposal_id, outdated=outdated)
        for read in read_lines(experiment):
            line, path = read.line, read.line.revision.path
            if experiment.kind == Kind.ABLATION:
                subject = SubjectOut(path=path, line=line.number, text=read.text)
            else:
                version = line.changed_in.known_version if line.changed_in else None
                text = read.text if line.number else ""
                causes.append(CauseOut.from_object(line, path=path, text=text, data_version=version))
        if experiment.conclusion:
            result = ExperimentResult.from_object(experiment, causes=causes, **experiment.figures)
        return cls.from_object(experiment, subject=subject, result=result)


class ExperimentListParameters(RowListParameters):
    kind: KindName | None = None
    proposal: Id | None = Field(None, description="List only the ablations of this proposal")


class ExperimentList(PageOut[ExperimentItem]):
    pass


class RemoveLinesIn(Previewable):
    pass


class TrialFileIn(Body):
    path: str
    text: str | None = Field(description="null if the trial has no memory at this path")


class TrialIn(Body):
    stage: StageName
    digest: str = Field(description="The caller's SHA-256 hash of the memory under test")
    data_version: Id
    changes: Count = Field(0, description="How many changed lines were applied on top of that version")
    files: list[TrialFileIn] = Field([], description="The files that differ from that version")


class TrialResultIn(Body):
    verdict: VerdictName
    score: Number | None = None
    timed_out: bool = False
    seconds: float = Field(ge=0, lt=1e9, description="How long the eval ran")


class TrialItem(Out):
    id: int
    task: int = Field(description="The task that sees the memory under test, until the trial ends")
    stage: StageName
    digest: str
    data_version: int
    changes: int
    verdict: VerdictName | None
    score: float | None
    timed_out: bool
    seconds: float | None
    started_at: datetime

    @classmethod
    def of(cls, trial: Trial) -> Self:
        task = trial.task
        return cls.from_object(
            trial,
            task=task.id,
            data_version=task.data_version,
            started_at=task.started_at,
            verdict=trial.verdict or None,
        )


class TrialList(PageOut[TrialItem]):
    pass


@routes.post("/experiments", Target.STORE)
def start_experiment(store: Store, caller: Caller, payload: ExperimentIn) -> ExperimentItem:
    """Start a bisect or an ablation, or return your unfinished one with the same key. For agents and owners."""
    new = lifecycle.NewExperiment(
        kind=Kind(payload.kind),
        subject=lifecycle.Subject(**payload.subject.model_dump()) if payload.subject else None,
        **payload.model_dump(exclude={"kind", "subject", "start_over"}),
    )
    return ExperimentItem.of(lifecycle.start_experiment(store, new, by=caller, start_over=payload.start_over))


@routes.get("/experiments", Target.STORE)
def list_experiments(store: Store, caller: Caller, query: Query[ExperimentListParameters]) -> ExperimentList:
    """List the experiments, newest first."""
    wanted = query.model_dump(include={"kind", "proposal"}, exclude_none=True)
    experiments = lifecycle.visible_experiments(store, by=caller).filter(**wanted)
    return ExperimentList.of(query.newest_first(experiments), ExperimentItem.of)


@routes.get("/experiments/{experiment_id}", Target.STORE)
def get_experiment(store: Store, caller: Caller, experiment_id: int) -> ExperimentItem:
    """Return an experiment with its result."""
    return ExperimentItem.of(lifecycle.find_experiment(store, experiment_id, by=caller))


@routes.delete("/experiments/{experiment_id}", Target.STORE)
def delete_experiment(store: Store, caller: Caller, experiment_id: int) -> ExperimentItem:
    """Delete an experiment and its trials. For owners."""
    experiment = lifecycle.find_experiment(store, experiment_id, by=caller)
    deleted = ExperimentItem.of(experiment)
    lifecycle.delete_experiment(experiment, by=caller)
    return deleted


@routes.post("/experiments/{experiment_id}/finish", Target.STORE)
def finish_experiment(store: Store, caller: Caller, experiment_id: int, payload: ExperimentResultIn) -> ExperimentItem:
    """Record an experiment's conclusion. For whoever started it."""
    experiment = lifecycle.find_experiment(store, experiment_id, by=caller)
    figures = payload.model_dump(exclude={"conclusion", "causes"}, exclude_none=True)
    causes = [Cause(cause.path, cause.text, Change(cause.change)) for cause in payload.causes or ()]
    lifecycle.finish_experiment(experiment, Conclusion(payload.conclusion), figures, causes, by=caller)
    return ExperimentItem.of(experiment)


@routes.post("/experiments/{experiment_id}/remove-lines", Target.STORE)
def remove_experiment_lines(store: Store, caller: Caller, experiment_id: int, payload: RemoveLinesIn) -> RestoreOut:
    """Undo a bisect's causes, or a line that hurts, in the current texts, as a new batch. For owners."""
    plan = payload.execute(RemoveLines(lifecycle.find_experiment(store, experiment_id, by=caller)), caller)
    return RestoreOut.of(store.main, plan, warn_of_revert(store.main, plan, by=caller))


@routes.get("/experiments/{experiment_id}/trials", Target.STORE)
def list_trials(store: Store, caller: Caller, experiment_id: int, query: Query[RowListParameters]) -> TrialList:
    """List an experiment's trials, oldest first."""
    experiment = lifecycle.find_experiment(store, experiment_id, by=caller)
    return TrialList.of(query.oldest_first(trials.trials_of(experiment)), TrialItem.of)


@routes.post("/experiments/{experiment_id}/trials", Target.STORE)
def start_trial(
    store: Store, caller: Caller, experiment_id: int, payload: TrialIn, idempotency_key: IdempotencyKey = None
) -> TrialItem:
    """Start one run of the eval, with a task that sees `files` on top of a version. For whoever started the experiment.

    Nothing is written to the store.
    """
    experiment = lifecycle.find_experiment(store, experiment_id, by=caller)
    files = [MixedFile(file.path, None if file.text is None else utf8(file.text, file.path)) for file in payload.files]
    new = trials.NewTrial(Stage(payload.stage), payload.digest, payload.data_version, payload.changes, files)
    return TrialItem.of(trials.start_trial(experiment, new, by=caller, idempotency_key=idempotency_key))


@routes.post("/experiments/{experiment_id}/trials/{trial_id}/finish", Target.STORE)
def finish_trial(store: Store, caller: Caller, experiment_id: int, trial_id: int, payload: TrialResultIn) -> TrialItem:
    """Record a trial's result. Its task can't read or write afterwards. For whoever started the experiment."""
    experiment = lifecycle.find_experiment(store, experiment_id, by=caller)
    result = payload.model_dump(exclude={"verdict"})
    return TrialItem.of(trials.finish_trial(experiment, trial_id, Verdict(payload.verdict), by=caller, **result))
