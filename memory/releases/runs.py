"""Executes the queued replays and generator runs. An interrupted one resumes from its saved intermediate results."""

import logging
from typing import Any

from django.db import InterfaceError, OperationalError, transaction

from memory.access import audit
from memory.access.roles import PASTVIEW, Actor, ActorKind, Caller, Permission, Role, Source
from memory.core.errors import NotFound, PastviewError
from memory.db.locks import LockSpace, locked
from memory.ledger.models import SchemaVersion, Store
from memory.records.schema import stored_schema
from memory.records.sources import plain
from memory.records.traces import Trace
from memory.releases.deploy import candidates
from memory.releases.inputs import cases_in, policy_in, published, traces_in
from memory.releases.llm import AnswerCache
from memory.releases.models import Candidate, Run, RunNote, RunState, Status, StoredTrace
from memory.releases.replay.execute import Journal, evaluate
from memory.releases.spec.definitions import Bundle
from memory.releases.spec.report import CaseLog, Report
from memory.releases.suggest.generator import generate

logger = logging.getLogger(__name__)

GENERATOR = Caller(Actor(ActorKind.SYSTEM, "generator"), Source.SCAN, Role.EVOLVER)


class _SavedJournal(Journal):
    def __init__(self, run: Run) -> None:
        super().__init__(AnswerCache(run.store_id))
        self._run, self.notes = run, dict(run.notes.order_by("id").values_list("key", "value"))

    def keep(self, key: str, value: Any) -> None:
        RunNote.objects.create(run=self._run, key=key, value=value)
        super().keep(key, value)


def find_run(store: Store, number: int, *, by: Caller) -> Run:
    by.require_whole_store(Permission.READ_CANDIDATES)
    if (run := Run.objects.filter(store=store, id=number).first()) is None:
        raise NotFound("There is no run {number}.", number=number)
    return run


def report_of(run: Run, *, by: Caller) -> Report | None:
    report = run.report
    return report if report is None or by.may(Permission.READ_CASES) else report.blinded()


def logs_of(run: Run, *, by: Caller) -> list[CaseLog]:
    by.require_whole_store(Permission.READ_CASES)
    return _SavedJournal(run).logs


def _traces_of(run: Run) -> list[Trace]:
    frozen = StoredTrace.objects.filter(store_id=run.store_id, id__lte=run.last_trace)
    return traces_in(frozen.exclude(name__in=policy_in(run.policy).exclude_traces))


def _bundle_of(run: Run, candidate: Candidate) -> Bundle:
    policy, traces = policy_in(run.policy), _traces_of(run)
    left_out = {*policy.exclude_traces, *(trace.id for trace in traces)}
    own = [trace for trace in map(Trace.model_validate, candidate.own_traces) if trace.id not in left_out]
    return Bundle(candidate.proposed, candidate.release.parent, traces, cases_in(run.cases), policy, own)


def package(bundle: Bundle, logs: list[CaseLog], report: Report | None) -> dict[str, Any]:
    """Return a replay's inputs, each test case's results, and the report, as one JSON document for export."""
    inputs = {"candidate": plain(bundle.proposed), "parent": plain(bundle.parent), "policy": plain(bundle.policy)}
    return {
        "inputs": inputs | {name: [*map(plain, getattr(bundle, name))] for name in ("traces", "own_traces", "cases")},
        "cases": [log.model_dump(mode="json") for log in logs],
        "report": report and report.model_dump(mode="json") | {"passed": report.passed, "reasons": report.reasons},
    }


def package_of(run: Run, *, by: Caller) -> dict[str, Any]:
    logs = logs_of(run, by=by)
    if run.candidate is None:
        raise NotFound("Run {number} is a search of the generator, and has no package.", number=run.id)
    return package(_bundle_of(run, run.candidate), logs, run.report)


def work_off() -> None:
    """Execute the queued runs, oldest first, until none is left."""
    while run := Run.objects.filter(state=RunState.WAITING).order_by("id").first():
        with locked(LockSpace.RUN, run.store_id):
            run.refresh_from_db()
            if run.state == RunState.WAITING:
                _execute(run)


def _execute(run: Run) -> None:
    def progress(done: int, total: int) -> None:
        Run.objects.filter(id=run.id).update(done=done, total=total)

    try:
        if run.candidate:
            report = evaluate(_bundle_of(run, run.candidate), _SavedJournal(run), progress)
            _save_replay_result(run, run.candidate, report)
            return
        parent, store = stored_schema(published(run.store).schema.source), run.store
        known = list(Candidate.objects.filter(store=store))
        taken = {*SchemaVersion.objects.filter(store=store).values_list("version", flat=True)}
        inputs = _traces_of(run), cases_in(run.cases), policy_in(run.policy)
        taken |= {candidate.release.schema.version for candidate in known}
        ideas = generate(parent, *inputs, taken, _SavedJournal(run), progress)
        own = {c.name for c in known if c.author == GENERATOR.actor.name and c.release.parent == parent}
        with transaction.atomic():
            made = [candidates.propose(store, p, by=GENERATOR).id for p in ideas if p.name not in own]
            Run.objects.filter(id=run.id).update(state=RunState.DONE, result=made)
    except PastviewError as error:
        _fail(run, error.detail)
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        # If the run stayed queued, it would block every later run.
        logger.exception("Run %s failed", run.id)
        _fail(run, "Something went wrong in Pastview. Its log has the cause.")


@transaction.atomic
def _fail(run: Run, cause: str) -> None:
    Run.objects.filter(id=run.id).update(state=RunState.FAILED, error=cause)
    Candidate.objects.filter(id=run.candidate_id or 0, status=Status.REPLAYING).update(status=Status.PROPOSED)


def _save_replay_result(run: Run, candidate: Candidate, report: Report) -> None:
    """Save a replay's report, and send the candidate to review if it passed the gate, or else reject it."""
    with candidates.lock_candidate(candidate), transaction.atomic():
        Run.objects.filter(id=run.id).update(state=RunState.DONE, result=report.model_dump(mode="json"))
        if candidate.status == Status.REPLAYING:
            candidate.status = Status.REVIEW_REQUIRED if report.passed else Status.REJECTED
            candidate.reason = " ".join(report.blinded().reasons[:3])
            candidate.save()
            action = audit.Action.CANDIDATE_STAGE if report.passed else audit.Action.CANDIDATE_REJECT
            candidates.note_candidate(action, candidate, PASTVIEW, run=run.id, status=candidate.status)
