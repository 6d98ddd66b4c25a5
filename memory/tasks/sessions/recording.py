"""Records the sessions of agents on connected machines. Each session is one task, and each event is one step."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice

from django.db import transaction
from django.db.models import Exists, Max, OuterRef, Subquery
from django.db.models.functions import Greatest
from django.utils import timezone

from memory.access import audit
from memory.access.folders import Folders
from memory.access.roles import PASTVIEW, Caller, Permission
from memory.access.visibility import Visibility
from memory.core.errors import Unavailable
from memory.core.limits import LIMITS
from memory.db import bulk
from memory.ledger.models import Ref, Revision
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import head_of
from memory.ledger.refs import revisions_of
from memory.merging.submit import WriteOutcome
from memory.tasks.lifecycle import audit_task, lock_tasks
from memory.tasks.models import RUNNING, SESSION, Consumption, StepKind, Task, TaskStep, Writes
from memory.tasks.reads.tracking import match_reads, valid_reads
from memory.tasks.writes.submit import write_step
from memory.text.encoding import printable, sha256

_LONGEST_TEXT, _LONGEST_RESULT, _LONGEST_URL, _MOST_URLS = 8000, 2000, 2000, 20
_LONGEST_LABEL, _LONGEST_NAME = 200, 120
_EARLIEST = datetime(1970, 1, 2, tzinfo=UTC)
_SILENT_FOR = timedelta(days=1)


@dataclass(frozen=True)
class SessionEvent:
    """Something that happened in a session, as its machine reports it. Fields that are too long are cut."""

    id: str
    """An event that is sent again with the same id is not recorded again."""
    session: str
    kind: StepKind
    at: datetime
    text: str = ""
    """The prompt, a tool's input, or why the session started or ended."""
    tool: str = ""
    call: str = ""
    urls: Sequence[str] = ()
    result: str = ""
    failed: bool = False
    withheld: bool = False
    """The machine left out the text, the URLs and the result."""
    data_version: int | None = None
    """For a start, the version that the machine's folder had."""
    reads: Sequence[tuple[str, str]] = ()
    """The path and the hash of each memory that the agent loaded or read."""


@dataclass(frozen=True)
class Sessions:
    """The sessions of one caller on one ref, as a machine's request reports them."""

    ref: Ref
    by: Caller
    agent: str
    machine: str

    @transaction.atomic
    def record(self, events: Sequence[SessionEvent]) -> None:
        """Record the events that are new, in order. It takes `lock_tasks` until the outermost transaction ends."""
        self.by.require(Permission.RUN_TASKS)
        lock_tasks(self.ref.store.id)
        by_session = defaultdict(list)
        for event in events:
            by_session[event.session].append(event)
        for session, its_events in by_session.items():
            version = next((event.data_version for event in its_events if event.kind == StepKind.START), None)
            self._append(self.task(session, its_events[0].at, version), its_events)

    @transaction.atomic(savepoint=False)
    def task(self, session: str, at: datetime | None, version: int | None = None) -> Task:
        """Return the session's task. If it has none, start one at the time `at` that is pinned to `version`."""
        lock_tasks(self.ref.store.id)
        # With the actor in the digest, a caller that knows another's session id gets a task of its own.
        digest = _digest(self.by.actor.reference, self.ref.branch_id, session)
        if task := Task.objects.filter(SESSION, store=self.ref.store, session_digest=digest).first():
            self._widen(task)
            return task
        head, folders = head_of(self.ref), Folders.of(self.by)
        task = Task(
            store=self.ref.store,
            branch_id=self.ref.branch_id,
            external_id=storable_name(session),
            session_digest=digest,
            agent=storable_name(self.agent) or "agent",
            machine=self.machine,
            writes=Writes.LIVE,
            data_version=head if version is None else min(version, head),
            include_legacy=True,
            partial=False,
            prefix=folders.prefix,
            **folders.lists,
            reads_recorded=False,
            actor=self.by.actor.name,
            started_at=_not_in_future(at),
        )
        task.name = session_name(task, "")
        task.save()
        facts = {"pinned_version": task.data_version, "writes": task.writes}
        audit_task(audit.Action.TASK_START, task, self.by, **facts, agent=task.agent, machine=task.machine)
        return task

    def _widen(self, task: Task) -> None:
        """Add the caller's folders to the task's, so that only those who may read all of them see its evidence."""
        readable = Visibility(*task.visibility.prefixes, *self.by.visibility.prefixes)
        writable = Visibility(*task.writable.prefixes, *self.by.writable.prefixes)
        if (readable, writable) != (task.visibility, task.writable):
            folders = Folders.allowing(readable, writable)
            task.prefix, task.read_prefixes, task.write_prefixes = folders.prefix, *folders.lists.values()
            task.save(update_fields=["prefix", "read_prefixes", "write_prefixes"])
            audit_task(audit.Action.TASK_WIDEN, task, self.by, prefix=folders.prefix, **folders.lists)

    def _append(self, task: Task, events: Sequence[SessionEvent]) -> None:
        """Add a step for each event that is not recorded yet, and update the task's name, reads and end."""
        fresh: dict[str, SessionEvent] = {}
        for event in events:
            fresh.setdefault(_digest(event.id), event)
        recorded = task.steps.exclude(event_digest="").filter(event_digest__in=fresh)
        for digest in recorded.values_list("event_digest", flat=True):
            del fresh[digest]
        if not fresh:
            return
        steps = [_step_of(task, digest, event) for digest, event in fresh.items()]
        prompt = next((step for step in steps if step.kind == StepKind.PROMPT), None)
        if prompt and not task.steps.filter(kind=StepKind.PROMPT).exists():
            task.name = session_name(task, prompt.query)
        TaskStep.objects.bulk_create(steps, batch_size=200)
        # As in any task, what is read after the outcome can't have affected it, and is not recorded.
        if not task.outcome:
            self._record_reads(task, steps, [event.reads for event in fresh.values()])
            # The reads are complete only with a start event, which lists the files that the agent loaded by itself.
            task.reads_recorded |= any(step.kind == StepKind.START for step in steps)
            self._note_ends(task, steps)
        task.last_event_id = steps[-1].id
        task.save(update_fields=["name", "reads_recorded", "finished_at", "last_event_id"])

    def _record_reads(self, task: Task, steps: Sequence[TaskStep], reads: Sequence[Sequence[tuple[str, str]]]) -> None:
        """Record what the steps read. `reads` has a list of (path, hash) for each step."""
        speller = Speller(self.ref, self.by.visibility)
        of_steps = (
            (step, rank, read)
            for step, its_reads in zip(steps, reads, strict=True)
            for rank, read in enumerate(valid_reads(speller, its_reads), 1)
        )
        if wanted := list(islice(of_steps, LIMITS.changes)):
            # After a forgetting, a machine withholds what it has queued, and may still name a path that was forgotten.
            # So a withheld step's read is dropped unless the ledger has its path.
            doubtful = {path for step, _, (path, _) in wanted if step.options["withheld"]}
            doubtful -= set(revisions_of(self.ref).filter(path__in=doubtful).values_list("path", flat=True).distinct())
            wanted = [(step, rank, read) for step, rank, read in wanted if read[0] not in doubtful]
            consumed = match_reads(task, [read for *_, read in wanted])
            for (step, rank, _), used in zip(wanted, consumed, strict=True):
                used.task_id, used.step_id, used.rank = task.id, step.id, rank
            bulk.insert(consumed)

    def _note_ends(self, task: Task, steps: Sequence[TaskStep]) -> None:
        """Set `finished_at` at each end of the session, and clear it whenever the session goes on."""
        for step in steps:
            ends = step.kind == StepKind.END
            if ends != bool(task.finished_at):
                audit_task(audit.Action.TASK_END if ends else audit.Action.TASK_RESUME, task, self.by)
            task.finished_at = max(step.at, task.started_at) if ends else None

    def match_late_reads(self, revisions: Collection[Revision]) -> None:
        """Link the caller's unmatched reads to these new revisions. An agent can read an edit before it is uploaded."""
        written = Revision.objects.filter(
            id__in=[revision.id for revision in revisions], path=OuterRef("path"), sha256=OuterRef("sha256")
        )
        unmatched = Consumption.objects.filter(
            revision=None, task__branch=self.ref.branch_id, task__actor=self.by.actor.name, task__session_digest__gt=""
        )
        unmatched.filter(Exists(written)).update(
            revision=Subquery(written.values("id")[:1]), memory=Subquery(written.values("memory")[:1])
        )


def record_write(task: Task, message: str, outcome: WriteOutcome, *, call: str, at: datetime | None) -> None:
    """Add a write step to a session. Call it in the write's transaction. The texts stay in the batch or proposal."""
    if not (outcome.wrote or outcome.proposal):
        return
    lock_tasks(task.store_id)
    if not Task.objects.filter(id=task.id).exists():
        raise Unavailable("Task {number} was deleted while it was writing. Try again.", number=task.id)
    step = write_step(task, StepKind.WRITE, message, outcome, call=storable_name(call))
    step.at = _not_in_future(at)
    step.save()


def end_silent_sessions() -> None:
    """End each running session that has had no step for a day, as of its last step. A killed agent reports no end."""
    cutoff = timezone.now() - _SILENT_FOR
    recent = TaskStep.objects.filter(task=OuterRef("id"), at__gt=cutoff)
    silent = Task.objects.filter(SESSION, RUNNING, ~Exists(recent), started_at__lt=cutoff)
    for task in silent.annotate(last_at=Greatest("started_at", Max("steps__at"))):
        with transaction.atomic():
            lock_tasks(task.store_id)
            if silent.filter(id=task.id).update(finished_at=task.last_at):
                audit_task(audit.Action.TASK_END, task, PASTVIEW)


def session_name(task: Task, prompt: str) -> str:
    """Return the first line of a session's first prompt or, if that has no text, the agent's and machine's names."""
    line = next(iter(prompt.strip().splitlines()), "").strip()
    if len(line) > _LONGEST_NAME:
        return f"{line[: _LONGEST_NAME - 1]}…"
    return line or f"{task.agent} on {task.machine}"


def storable_name(text: str) -> str:
    """Return a name or an id that a machine sent, in a form that can be stored."""
    return _cut(text, _LONGEST_LABEL)


def _step_of(task: Task, digest: str, event: SessionEvent) -> TaskStep:
    step = TaskStep(task=task, event_digest=digest, kind=event.kind, at=_not_in_future(event.at))
    is_evidence = event.kind in (StepKind.PROMPT, StepKind.TOOL)
    step.query = "" if event.withheld else _cut(event.text, _LONGEST_TEXT if is_evidence else _LONGEST_LABEL)
    step.options = {"withheld": event.withheld}
    if event.kind == StepKind.TOOL:
        urls, result = ((), "") if event.withheld else (event.urls[:_MOST_URLS], event.result)
        step.options |= {"tool": storable_name(event.tool), "call": storable_name(event.call), "failed": event.failed}
        step.options |= {"urls": [_cut(url, _LONGEST_URL) for url in urls], "result": _cut(result, _LONGEST_RESULT)}
    return step


def _cut(text: str, limit: int) -> str:
    return printable(text[:limit])[:limit]


def _digest(*parts: object) -> str:
    return sha256(json.dumps(parts).encode())


def _not_in_future(at: datetime | None) -> datetime:
    """Return a machine's time, moved into the range from 1970 to now, since its clock may be wrong."""
    now = timezone.now()
    return now if at is None else min(max(at, _EARLIEST), now)
