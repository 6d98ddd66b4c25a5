"""Serves reads from a task's fixed view and its own writes, and records what each read returned."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction

from memory.access import audit
from memory.access.roles import Caller, Permission
from memory.access.visibility import Visibility
from memory.core.errors import Forbidden, InvalidInput, LimitExceeded, NotFound, Pruned
from memory.core.limits import LIMITS
from memory.db import bulk
from memory.ledger.models import OPEN, Ref
from memory.ledger.read.lookup import look_up
from memory.ledger.read.overlay import Entry, Overlay, OverlayView, UncommittedText, text_of_entry
from memory.ledger.read.record_filter import RetrievalFilter
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View, ViewRequest, open_view
from memory.ledger.refs import revisions_of
from memory.records.rules import Situation
from memory.search.query.candidates import Filters
from memory.search.query.modes import SearchMode
from memory.search.query.reranking import search_and_rerank
from memory.search.query.search import Results
from memory.tasks import queries
from memory.tasks.lifecycle import (
    acting_in,
    audit_task,
    find_task,
    lock_tasks,
    refuse_ended_trial,
    refuse_session,
    require_may_change,
)
from memory.tasks.models import Consumption, StepKind, Task, TaskStep
from memory.text.encoding import printable
from memory.text.paths import check_path, spellings


def overlay_of(
    task: Task, paths: Collection[str] | None = None, *, before_step: int = OPEN, landed: bool = False
) -> Overlay:
    """Return the task's newest write to each path. With `landed`, skip writes that wait for review or lost a merge."""
    spelt = None if paths is None else {option for path in paths for option in spellings(printable(path))}
    return queries.newest_writes(task, spelt, before_step, landed)


@dataclass
class ReadContext:
    """The view of one read request, and what it has returned so far. If it has no task, nothing is recorded."""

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

    @contextmanager
    def open_text(self, path: str, asked: Situation | None, *, deleted: bool) -> Iterator[tuple[View, Entry, bytes]]:
        """Yield the view, and the entry that `find` returns with its text."""
        is_plain = self.task is None and not self.ref.store.has_schema
        if is_plain and (found := look_up(self.ref, self.caller, self.request, path)):
            yield found
            return
        with self.open() as overlay:
            entry = self.find(overlay, path, asked, deleted=deleted)
            yield overlay.view, entry, text_of_entry(entry)

    def situation(self, asked: Situation | None) -> Situation | None:
        """Return the request's situation, with the task's values as defaults. The task's scope can't be overridden."""
        if self.task is None:
            return asked
        own = self.task.situation
        if asked is None:
            return own if own.scope else None
        valid_at = own.valid_at if asked.valid_at is None else asked.valid_at
        return Situation({**asked.scope, **own.scope}, valid_at, {**own.given, **asked.given})

    def find(self, overlay: OverlayView, path: str, asked: Situation | None, *, deleted: bool) -> Entry:
        """Read one path. The retrieval policy applies only if the request or its task gives a scope or a time."""
        entry, situation = overlay.find(path, deleted=deleted), self.situation(asked)
        is_filtered = situation and (situation.scope or (asked and asked.valid_at is not None))
        if is_filtered and (retrieval := RetrievalFilter.of(overlay.view, situation, self.own)):
            retrieval.require_served(entry)
        self.consume(entry)
        return entry

    def served(self, overlay: OverlayView, entries: list[Entry]) -> list[Entry]:
        """Return the entries that `find` would serve to a request that gives no situation of its own."""
        retrieval = RetrievalFilter.of(overlay.view, self.situation(None), self.own)
        return retrieval.served(entries) if retrieval else entries

    def at_most(self, version: int) -> int:
        """Return `version`, or the task's version if that is earlier."""
        return min(version, self.task.data_version) if self.task else version

    def consume(self, *texts: Entry, rank: int | None = None, score: float | None = None) -> None:
        """Note that the read returned these texts, so that they are recorded for the task."""
        for entry in texts if self.task else ():
            used = Consumption(rank=rank or len(self.consumed) + 1, score=score, path=entry.path, sha256=entry.sha256)
            used.memory_id = entry.memory_id
            if isinstance(entry, UncommittedText):
                used.own_id = entry.id
            else:
                used.revision_id = entry.id
            self.consumed.append(used)


@contextmanager
def tracked_read(
    ref: Ref, by: Caller, request: ViewRequest, task_id: int | None, kind: StepKind, query: str, *, many: bool = False
) -> Iterator[ReadContext]:
    """Yield the context for a read, and record the read as a step of the task when the block ends.

    The reads of a finished task are not recorded, since they can't have affected its outcome. Neither are
    those that name a session, whose own reads its machine reports. Pass `many` unless `query` is the only path read.
    """
    if task_id is None:
        yield ReadContext(ref, by, request)
        return
    task = find_task(ref, task_id, by=by)
    refuse_ended_trial(task)
    is_recorded = not (task.outcome or task.is_session)
    if is_recorded:
        by.require(Permission.RUN_TASKS)
        require_may_change(task, by)
    if request not in (ViewRequest(), task.view_request, ViewRequest(task.data_version)):
        raise InvalidInput(
            "Task {number} reads version {version}, and no other.", number=task.id, version=task.data_version
        )
    needs_all_writes = many or kind in (StepKind.SEARCH, StepKind.LIST) or ref.store.has_schema
    own = overlay_of(task, None if needs_all_writes else [query])
    context = ReadContext(task.ref, acting_in(task, by), task.view_request, task, own)
    try:
        yield context
    except (NotFound, Pruned) as absence:
        if is_recorded:
            _record(TaskStep(task=task, kind=kind, query=printable(query), error=absence.code), [])
        raise
    if is_recorded:
        _record(TaskStep(task=task, kind=kind, query=query, options=context.options), context.consumed)


@transaction.atomic
def _record(step: TaskStep, consumed: list[Consumption]) -> None:
    step.save()
    for used in consumed:
        used.task_id, used.step_id = step.task_id, step.id
    bulk.insert(consumed)


def tracked_search(
    context: ReadContext,
    query: str,
    *,
    mode: SearchMode,
    filters: Filters,
    exact: bool = False,
    phrases: bool = True,
    rerank: bool = False,
    offset: int = 0,
    limit: int,
    arrived_at: float | None = None,
) -> Results:
    """Search the context's view, and note the options and the hits for the task's step."""
    filters = replace(filters, situation=context.situation(filters.situation))
    results = search_and_rerank(
        context.ref,
        query,
        by=context.caller,
        view=context.request,
        own=context.own,
        mode=mode,
        filters=filters,
        exact=exact,
        phrases=phrases,
        rerank=rerank,
        offset=offset,
        limit=limit,
        arrived_at=arrived_at,
    )
    context.options |= {"mode": results.mode, "model": results.model, "approximate": results.approximate}
    context.options |= {"prefix": filters.prefix, "status": filters.status, "fields": list(filters.fields)}
    context.options |= {"offset": offset, "limit": limit}
    context.options |= {"tokenizer": results.tokenizer.version, "phrases": phrases and results.tokenizer.has_labels}
    if rerank:
        context.options |= {"rerank": True, "reranked": results.reranked}
    if results.schema and filters.situation:
        context.options |= {"schema": results.schema, "situation": vars(filters.situation)}
    for rank, hit in enumerate(results.hits, offset + 1):
        context.consume(hit.revision, rank=rank, score=hit.score)
    return results


def report_reads(task: Task, reads: Sequence[tuple[str, str]], *, by: Caller) -> list[Consumption]:
    """Record reads that a task made outside Pastview, given as (path, hash), and set its `reads_recorded`."""
    by.require(Permission.RUN_TASKS)
    require_may_change(task, by)
    refuse_session(task)
    if len(reads) > LIMITS.changes:
        raise LimitExceeded("At most {limit:,} reads can be reported at once.", limit=LIMITS.changes)
    stored = Speller(task.ref, task.visibility, task.data_version).paths(check_path(path) for path, _ in reads)
    wanted = list(dict.fromkeys((stored[path], digest.lower()) for path, digest in reads))
    for path, digest in wanted:
        _check_read(path, digest, task.visibility)
    consumed = match_reads(task, wanted)
    with transaction.atomic():
        lock_tasks(task.store_id)
        Task.objects.filter(id=task.id).update(reads_recorded=True)
        # Skip reads that were reported before, so that a request can be repeated safely.
        known = set(Consumption.objects.filter(task=task, step__kind=StepKind.REPORT).values_list("path", "sha256"))
        if new := [used for used in consumed if (used.path, used.sha256) not in known]:
            _record(TaskStep(task=task, kind=StepKind.REPORT), new)
        audit_task(audit.Action.TASK_REPORT, task, by, paths=[used.path for used in new])
    return consumed


def _check_read(path: str, digest: str, visibility: Visibility) -> None:
    visibility.require(path)
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise InvalidInput("The sha256 of {path} must be 64 hexadecimal digits.", path=path)


def valid_reads(speller: Speller, reads: Sequence[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Yield each (path, hash) with the path as it is stored. Skip those that are malformed or not visible."""
    for path, digest in dict.fromkeys(reads):
        with suppress(Forbidden, InvalidInput, LimitExceeded):
            stored = speller.path(check_path(path))
            _check_read(stored, digest.lower(), speller.visibility)
            yield stored, digest.lower()


def match_reads(task: Task, reads: Sequence[tuple[str, str]]) -> list[Consumption]:
    """Return an unsaved row for each (stored path, hash), with the revision that has that text, if any does.

    An agent that opens files can see a write from after its start, so a later revision matches if no earlier one does.
    """
    at_paths = revisions_of(task.ref).filter(path__in=[path for path, _ in reads]).exclude(op="delete")
    version = task.data_version
    in_view = at_paths.filter(data_version__lte=version, path_until__gt=version)
    memory_ids = dict(in_view.values_list("path", "memory_id"))
    same_hash = at_paths.filter(sha256__in=[digest for _, digest in reads])
    # The last revision with a path and a hash wins: the newest up to the task's version, or else the oldest after it.
    worst_first = sorted(same_hash, key=lambda r: (r.data_version <= version, -abs(r.data_version - version)))
    matches = {(revision.path, revision.sha256): revision for revision in worst_first}
    consumed = []
    for rank, (path, digest) in enumerate(reads, 1):
        match = matches.get((path, digest))
        memory_id = match.memory_id if match else memory_ids.get(path)
        consumed.append(Consumption(rank=rank, path=path, sha256=digest, revision=match, memory_id=memory_id))
    return consumed
