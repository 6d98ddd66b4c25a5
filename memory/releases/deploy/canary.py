"""Runs a candidate's canary, which routes a growing share of new tasks to the candidate's preview branch.

The share rises after each window of time without a problem. A problem pauses the canary, and raises an alert.
"""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from memory.access.roles import PASTVIEW, Caller, Permission
from memory.core.errors import Conflict, PastviewError
from memory.ledger.batch import check_reason
from memory.ledger.models import OPEN, Alert, AlertKind, Store
from memory.ledger.write.alert_closing import close_alerts
from memory.ledger.write.alert_rules import new_alert
from memory.records.record import Record
from memory.records.rules import differs, is_valid_at
from memory.releases.deploy import candidates
from memory.releases.deploy.preview_branch import follow, require_nothing_lost
from memory.releases.deploy.shadow import under_way
from memory.releases.migrate.forward import is_made_by
from memory.releases.models import Candidate, Stage
from memory.tasks.models import Consumption, Rollout, Task, TaskOutcome
from memory.tasks.outcomes.rates import Rate, rates_by
from memory.tasks.outcomes.rollout import set_share
from memory.text import versions

LABELS = {
    "wrong_state": "wrong current state",
    "scope_leak": "a leak across scopes",
    "lost_provenance": "lost provenance",
}
"""The labels with which an agent can report a problem that Pastview can't detect by itself."""
# Reads do not commit in the order of their ids, so those more recent than this are checked again next time.
_COMMITTED_WITHIN = timedelta(seconds=10)
_ROUTING = (Stage.CANARY, Stage.READY)


class Window(NamedTuple):
    """One period of the canary at a fixed share, with the success rates of the tasks on main and on the canary."""

    share: float
    started_at: int
    stable: Rate
    canary: Rate


def _tasks(candidate: Candidate) -> QuerySet[Task]:
    return Task.objects.filter(rollout__proposal_id=candidate.proposal_id or 0)


def windows_of(candidate: Candidate) -> list[Window]:
    ends = [window["after_task"] for window in candidate.windows[1:]] + [OPEN]
    return [_window(candidate, window, end) for window, end in zip(candidate.windows, ends, strict=False)]


def current_window(candidate: Candidate) -> Window:
    return _window(candidate, candidate.windows[-1])


def _window(candidate: Candidate, window: dict[str, Any], end: int = OPEN) -> Window:
    rates = rates_by(_tasks(candidate).filter(id__gt=window["after_task"], id__lte=end), "branch_id")
    stable = rates.pop(candidate.store.main_branch_id, Rate())
    return Window(window["share"], window["started_at"], stable, next(iter(rates.values()), Rate()))


def start_canary(candidate: Candidate, *, by: Caller) -> None:
    """Start the canary after the shadow, or resume it after a pause. Either opens a new window."""
    by.require_whole_store(Permission.PUBLISH)
    with candidates.lock_candidate(candidate):
        candidates.require_stage(candidate, Stage.SHADOW, Stage.PAUSED)
        require_shadowed(candidate)
        if not (steps := candidate.policy.canary.steps):
            raise Conflict("The policy has no canary. Publish it.")
        require_nothing_lost(candidate)
        _open_window(candidate, candidate.windows[-1]["share"] if candidate.windows else steps[0], by, resumed=True)


def count_compared(candidate: Candidate) -> int:
    """Return how many searches the candidate's shadow has compared."""
    return candidate.shadow_reads.exclude(differs=None).count()


def require_shadowed(candidate: Candidate) -> None:
    """Raise Conflict unless the shadow has compared as many searches as the policy requires."""
    compared, least = count_compared(candidate), candidate.policy.shadow.min_reads
    if compared < least:
        raise Conflict(
            "The shadow has compared {count} searches, and the policy asks for {least}.", count=compared, least=least
        )


def _open_window(candidate: Candidate, share: float, by: Caller, *, resumed: bool = False) -> None:
    assert candidate.proposal is not None
    last = Task.objects.aggregate(last=Max("id"))["last"] or 0
    candidate.windows = [
        *candidate.windows,
        {"share": share, "started_at": versions.now(), "after_task": last, "resumed": resumed},
    ]
    candidate.stage, candidate.reason = Stage.CANARY, ""
    follow(candidate)
    with transaction.atomic():
        Rollout.objects.filter(id=set_share(candidate.proposal, share, by=by).id).update(halted=False)
        candidates.set_stage(candidate, Stage.CANARY, by, share=share)
        close_pause_alert(candidate)


def pause(candidate: Candidate, *, by: Caller, reason: str) -> None:
    by.require_whole_store(Permission.PUBLISH)
    with candidates.lock_candidate(candidate):
        candidates.require_stage(candidate, *_ROUTING)
        _pause(candidate, by, check_reason(reason))


@transaction.atomic
def _pause(candidate: Candidate, by: Caller, reason: str) -> None:
    Rollout.objects.filter(proposal_id=candidate.proposal_id or 0, ended_at=None).update(halted=True)
    candidate.reason = reason
    candidates.set_stage(candidate, Stage.PAUSED, by, message=reason)
    if by == PASTVIEW:
        new_alert(candidate.store, AlertKind.CANARY_PAUSED, reference=candidate.id)


def close_pause_alert(candidate: Candidate) -> None:
    """Close the alert that says that the candidate's canary has paused itself, if one is open."""
    alerts = Alert.objects.filter(store=candidate.store, kind=AlertKind.CANARY_PAUSED, closed_at=None)
    close_alerts(candidate.store, list(alerts.filter(reference=candidate.id).values_list("id", flat=True)))


def watch_canary(store: Store, **signal: Any) -> None:
    """Check the store's canary, if any: pause it on a problem, or advance it once a window has passed without one.

    This runs before each task is routed, and also as a background job.
    """
    if (candidate := under_way(store)) is None:
        return
    with candidates.lock_candidate(candidate):
        if candidate.stage not in _ROUTING:
            return
        try:
            follow(candidate)
        except PastviewError as error:
            _pause(candidate, PASTVIEW, f"The preview branch can't be synced with main: {error.detail}")
            return
        window, policy = current_window(candidate), candidate.policy.canary
        if problem := next(_reasons_to_pause(candidate, window), None):
            _pause(candidate, PASTVIEW, problem)
            return
        waited = versions.now() - window.started_at >= policy.window_seconds * 1000
        if candidate.stage == Stage.CANARY and waited and window.canary.finished >= policy.min_tasks:
            if higher := [share for share in policy.steps if share > window.share]:
                _raise_share(candidate, higher[0])
            else:
                candidates.set_stage(candidate, Stage.READY, PASTVIEW)


def _raise_share(candidate: Candidate, share: float) -> None:
    """Open the next window. A failure pauses the canary instead of raising, since a task is waiting to start."""
    try:
        _open_window(candidate, share, PASTVIEW)
    except PastviewError as error:
        candidate.refresh_from_db(fields=["windows"])
        _pause(candidate, PASTVIEW, f"Its share can't rise: {error.detail}")


def _reasons_to_pause(candidate: Candidate, window: Window) -> Iterator[str]:
    """Yield reasons to pause the canary. Check all tasks since it was last resumed, as a task may span windows."""
    start = [window for window in candidate.windows if window["resumed"]][-1]
    began, key = versions.to_time(start["started_at"]), candidate.policy.canary.key_workflows
    own = _tasks(candidate).filter(branch=candidate.preview.branch_id)
    tasks = own.filter(Q(id__gt=start["after_task"]) | Q(finished_at__gt=began))
    for number, labels in tasks.filter(labels__overlap=list(LABELS)).values_list("id", "labels")[:1]:
        yield f"Task {number} reported {next(LABELS[label] for label in labels if label in LABELS)}."
    for task in tasks.filter(Q(group__in=key) | Q(labels__overlap=key), outcome=TaskOutcome.FAILURE)[:1]:
        yield f"A key workflow failed, in task {task.id}."
    reads = Consumption.objects.filter(
        task__in=own, id__gt=candidate.watched_read, step__at__gt=began, revision__record__isnull=False
    )
    for read in reads.select_related("task", "step", "revision__record").order_by("id"):
        if read.revision and (problem := _problem_with_read(read, Record(read.revision.record.fields), candidate)):
            yield f"Task {read.task_id} was given {read.path}: {problem}."
        if timezone.now() - read.step.at > _COMMITTED_WITHIN:
            candidate.watched_read = read.id
    candidate.save(update_fields=["watched_read"])
    if window.canary.interval and window.stable.interval and window.canary.interval[1] < window.stable.interval[0]:
        yield "Its tasks succeed clearly less often than the stable version's."


def _problem_with_read(read: Consumption, record: Record, candidate: Candidate) -> str | None:
    """Return what was wrong with a record that a search served, or None. Reads by path are the agent's own choice."""
    if (situation := read.step.options.get("situation")) is None:
        return None
    stable = candidate.release.parent.retrieval
    if situation["scope"] and differs(record.scope, situation["scope"], stable.scope):
        return LABELS["scope_leak"]
    quarantined = record.state == "quarantined" and record.state not in stable.states
    if quarantined or (stable.time and not is_valid_at(record, situation["valid_at"] or 0)):
        return LABELS["wrong_state"]
    if is_made_by(record, candidate.release) and not record.event and _source_had_provenance(read):
        return LABELS["lost_provenance"]
    return None


def _source_had_provenance(read: Consumption) -> bool:
    assert read.revision is not None
    return read.revision.derivations.filter(source__record__fields__provenance__has_key="trace").exists()
