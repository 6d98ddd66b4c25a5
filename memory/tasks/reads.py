"""Reading for a task: through its view and its own texts, and on the record."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction

from memory.access import audit
from memory.access.roles import Caller, Permission
from memory.core.errors import InvalidInput, LimitExceeded, NotFound, Pruned
from memory.core.limits import LIMITS
from memory.db import bulk
from memory.ledger.models import OPEN, Ref
from memory.ledger.read.overlay import Entry, Overlay, OverlayView, UncommittedText
from memory.ledger.read.record_filter import RetrievalFilter
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import ViewRequest, open_view
from memory.ledger.refs import revisions_of
from memory.records.rules import Situation
from memory.search.query.candidates import Filters
from memory.search.query.search import Results, SearchMode, search
from memory.tasks.lifecycle import acting_in, find_task, note_task
from memory.tasks.models import Consumption, StepKind, Task, TaskStep, TaskWrite
from memory.text.encoding import printable
from memory.text.paths import check_path, spellings


def overlay_of(
    task: Task, paths: Collection[str] | None = None, *, before_step: int = OPEN, landed: bool = False
) -> Overlay:
    rows = TaskWrite.objects.filter(task=task, step_id__lt=before_step).order_by("path", "-id").distinct("path")
    rows = rows.filter(landed=True) if landed else rows
    if paths is not None:
        rows = rows.filter(path__in=[option for path in paths for option in spellings(printable(path))])
    return {row.path: uncommitted_text(row) for row in rows}


def uncommitted_text(row: TaskWrite) -> UncommittedText | None:
    return (
        None
        if row.text is None
        else UncommittedText(row.id, row.path, bytes(row.text), row.op == "delete", row.memory_id)
    )


@dataclass
class ReadContext:
    """One read. Without a task it is just the view that was asked for."""

    ref: Ref
    caller: Caller
    request: ViewRequest
    task: Task | None = None
    own: Overlay = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    consumed: list[Consumption] = field(default_factory=list)

    @contextmanager
    def open(self) -> Iterator[OverlayView]:
        with open_view(self.ref, self.caller, self.request) as view:
            yield OverlayView(replace(view, partial=self.task.partial) if self.task else view, self.own)

    def situation(self, asked: Situation | None) -> Situation | None:
        """What the request leaves out comes from the task, whose scope it can't change."""
        if self.task is None:
            return asked
        own = self.task.situation
        if asked is None:
            return own if own.scope else None
        valid_at = own.valid_at if asked.valid_at is None else asked.valid_at
        return Situation({**asked.scope, **own.scope}, valid_at, {**own.given, **asked.given})

    def find(self, sight: OverlayView, path: str, asked: Situation | None, *, deleted: bool) -> Entry:
        """A read by path obeys the schema only if it, or its task, gives a scope or a time."""
        seen, situation = sight.find(path, deleted=deleted), self.situation(asked)
        obeys = situation and (situation.scope or (asked and asked.valid_at is not None))
        if obeys and (judge := RetrievalFilter.of(sight.view, situation, self.own)):
            judge.require_served(seen)
        self.consume(seen)
        return seen

    def at_most(self, version: int) -> int:
        """A task can't look past its view."""
        return min(version, self.task.data_version) if self.task else version

    def consume(self, *texts: Entry, rank: int | None = None, score: float | None = None) -> None:
        for seen in texts if self.task else ():
            used = Consumption(rank=rank or len(self.consumed) + 1, score=score, path=seen.path, sha256=seen.sha256)
            used.memory_id = seen.memory_id
            if isinstance(seen, UncommittedText):
                used.own_id = seen.id
            else:
                used.revision_id = seen.id
            self.consumed.append(used)


@contextmanager
def tracked_read(
    ref: Ref, by: Caller, request: ViewRequest, task_id: int | None, kind: StepKind, query: str
) -> Iterator[ReadContext]:
    """Records the read before its answer leaves. A finished task's reads are not recorded: they did not shape it."""
    if task_id is None:
        yield ReadContext(ref, by, request)
        return
    task = find_task(ref, task_id, by=by)
    if not task.outcome:
        by.require(Permission.RUN_TASKS)
    if request not in (ViewRequest(), task.view_request, ViewRequest(task.data_version)):
        raise InvalidInput(
            "Task {number} reads version {version}, and no other.", number=task.id, version=task.data_version
        )
    own = overlay_of(task, None if kind in (StepKind.SEARCH, StepKind.LIST) or ref.store.has_schema else [query])
    look = ReadContext(task.ref, acting_in(task, by), task.view_request, task, own)
    try:
        yield look
    except (NotFound, Pruned) as absence:
        if not task.outcome:
            _record(TaskStep(task=task, kind=kind, query=printable(query), error=absence.code), [])
        raise
    if not task.outcome:
        _record(TaskStep(task=task, kind=kind, query=query, options=look.options), look.consumed)


@transaction.atomic
def _record(step: TaskStep, consumed: list[Consumption]) -> None:
    step.save()
    for used in consumed:
        used.task_id, used.step_id = step.task_id, step.id
    bulk.insert(consumed)


def tracked_search(
    look: ReadContext,
    query: str,
    *,
    mode: SearchMode,
    filters: Filters,
    exact: bool = False,
    offset: int = 0,
    limit: int,
) -> Results:
    filters = replace(filters, situation=look.situation(filters.situation))
    results = search(
        look.ref,
        query,
        by=look.caller,
        view=look.request,
        own=look.own,
        mode=mode,
        filters=filters,
        exact=exact,
        offset=offset,
        limit=limit,
    )
    look.options |= {"mode": results.mode, "model": results.model, "approximate": results.approximate}
    look.options |= {"prefix": filters.prefix, "status": filters.status, "fields": list(filters.fields)}
    look.options |= {"offset": offset, "limit": limit}
    if results.schema and filters.situation:
        look.options |= {"schema": results.schema, "situation": vars(filters.situation)}
    for rank, hit in enumerate(results.hits, offset + 1):
        look.consume(hit.revision, rank=rank, score=hit.score)
    return results


def report_reads(task: Task, reads: Sequence[tuple[str, str]], *, by: Caller) -> list[Consumption]:
    """Reads that it made elsewhere, by path and hash. From then on, its reads count as recorded.

    An agent that opens files can see a write from after its start, so a later revision matches if no earlier one does.
    """
    by.require(Permission.RUN_TASKS)
    if len(reads) > LIMITS.changes:
        raise LimitExceeded("At most {limit:,} reads can be reported at once.", limit=LIMITS.changes)
    stored = Speller(task.ref, task.visibility, task.data_version).paths(check_path(path) for path, _ in reads)
    wanted = list(dict.fromkeys((stored[path], digest.lower()) for path, digest in reads))
    for path, digest in wanted:
        task.visibility.require(path)
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise InvalidInput("The sha256 of {path} must be 64 hexadecimal digits.", path=path)
    at_paths = revisions_of(task.ref).filter(path__in=[path for path, _ in wanted]).exclude(op="delete")
    version = task.data_version
    holders = dict(at_paths.filter(data_version__lte=version, path_until__gt=version).values_list("path", "memory_id"))
    found = at_paths.filter(sha256__in=[digest for _, digest in wanted])
    worst_first = sorted(found, key=lambda r: (r.data_version <= version, -abs(r.data_version - version)))
    matches = {(revision.path, revision.sha256): revision for revision in worst_first}
    consumed = [
        Consumption(
            rank=rank,
            path=path,
            sha256=digest,
            revision=match,
            memory_id=match.memory_id if match else holders.get(path),
        )
        for rank, (path, digest) in enumerate(wanted, 1)
        for match in [matches.get((path, digest))]
    ]
    with transaction.atomic():
        Task.objects.filter(id=task.id).update(reads_recorded=True)
        # So that a report which is sent again adds nothing.
        known = set(Consumption.objects.filter(task=task, step__kind=StepKind.REPORT).values_list("path", "sha256"))
        if new := [used for used in consumed if (used.path, used.sha256) not in known]:
            _record(TaskStep(task=task, kind=StepKind.REPORT), new)
        note_task(audit.Action.TASK_REPORT, task, by, paths=[used.path for used in new])
    return consumed
