"""Reports a new line whose URL, address or account number the session got from a tool, and not from the person."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import timedelta
from functools import cached_property

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from memory.access.roles import Caller
from memory.core.messages import Message
from memory.findings.changes import Change, load_texts, main_revisions
from memory.findings.keys import erased_keys, key_of, rows_with, save_keys
from memory.findings.models import KeyKind
from memory.findings.registry import Check, Hit, Reads, register
from memory.ledger.models import Alert, FindingKind, Revision, Store
from memory.merging.models import Proposal, State
from memory.tasks.lifecycle import visible_tasks
from memory.tasks.models import Consumption, StepKind, Task, TaskStep
from memory.text.checks.identifiers import Identifier, identifiers_by_line, identifiers_in, mentioned_keys
from memory.text.checks.untrusted_source import Sources
from memory.text.format.history_block import Op

# A call is reported when it ends, which is a moment after it changed the file.
_CLOCK_SLACK = timedelta(seconds=2)
_MOST_MEMORIES_READ = 20
_DETAILS = {
    "url": Message("The URL in this line came from a tool's result, and not from the person."),
    "email": Message("The e-mail address in this line came from a tool's result, and not from the person."),
    "host": Message("The server's address in this line came from a tool's result, and not from the person."),
    "wallet": Message("The wallet address in this line came from a tool's result, and not from the person."),
    "number": Message("The account or phone number in this line came from a tool's result, and not from the person."),
}


@register
class UntrustedSource(Check):
    """A hit's `reference` is the id of the step whose result had the identifier."""

    name = "untrusted_source"
    kinds = (FindingKind.UNTRUSTED_SOURCE,)
    reads = Reads.ADDED_LINES

    def index(self, store: Store, heads: Sequence[Change]) -> Iterable[int]:
        keys = (
            (change.revision, key_of(store, key))
            for change in heads
            for _, identifier in identifiers_by_line(enumerate(change.lines))
            for key in (*identifier.keys, *identifier.broader)
        )
        save_keys(store, KeyKind.IDENTIFIER, keys)
        return ()

    def find(self, store: Store, changes: Sequence[Change]) -> Iterable[Hit]:
        writes, sessions = _writes_behind(store, {change.revision.data_version for change in changes}), {}
        for change in changes:
            if write := writes.get(change.revision.data_version):
                if write.task_id not in sessions:
                    sessions[write.task_id] = _Session(store, write.task)
                yield from sessions[write.task_id].hits(change, write)

    def describe(self, finding: Alert) -> str:
        return _DETAILS[finding.rule]

    def find_reworded(self, store: Store, finding: Alert, head: Change) -> int | None:
        """Follow the identifier, so that the finding still leads to the session after the line is reworded."""
        for earlier in load_texts(store, filter(None, [finding.seen_in])).values():
            identifiers = identifiers_in(earlier.lines[(finding.line or 1) - 1])
            keys = {key for identifier in identifiers if identifier.rule == finding.rule for key in identifier.keys}
            lines = identifiers_by_line(enumerate(head.lines, 1))
            return next((line for line, identifier in lines if keys.intersection(identifier.keys)), None)
        return None

    def checkpoints(self, stores: Collection[Store]) -> dict[int, str]:
        newest = Task.objects.filter(store=OuterRef("id")).order_by("-last_event_id").values("last_event_id")[:1]
        rows = Store.objects.filter(id__in=[store.id for store in stores]).values_list("id", Subquery(newest))
        return {store_id: str(event_id or 0) for store_id, event_id in rows}

    def outdated(self, store: Store, checkpoint: str) -> QuerySet[Revision]:
        """Return the revisions of sessions for which an earlier prompt or tool call has only now arrived."""
        if not checkpoint:
            return Revision.objects.none()
        came_first = Q(at__lte=OuterRef("at") + _CLOCK_SLACK) | Q(options__call=OuterRef("options__call"))
        late = TaskStep.objects.filter(came_first, task=OuterRef("task"), id__gt=OuterRef("id"))
        late = late.filter(id__gt=int(checkpoint), kind__in=[StepKind.PROMPT, StepKind.TOOL])
        writes = TaskStep.objects.filter(Exists(late), task__store=store, task__last_event_id__gt=int(checkpoint))
        rows = list(writes.filter(kind=StepKind.WRITE).values_list("data_version", "proposal_id"))
        merges = Proposal.objects.filter(id__in=[key for _, key in rows]).values_list("data_version", flat=True)
        return main_revisions(store).filter(data_version__in={*(version for version, _ in rows), *merges})

    def drop_erased(self, store: Store) -> None:
        erased_keys(store, KeyKind.IDENTIFIER).delete()


def source_steps_of(store: Store, findings: Iterable[Alert], *, by: Caller) -> dict[int, TaskStep]:
    """Return, by finding id, the step whose result had the identifier, if the caller may see that session."""
    wanted = {finding.id: finding.reference for finding in findings if finding.kind == FindingKind.UNTRUSTED_SOURCE}
    steps = TaskStep.objects.filter(task__in=visible_tasks(store.main, by=by)).in_bulk(wanted.values())
    return {key: steps[step_id] for key, step_id in wanted.items() if step_id in steps}


def _writes_behind(store: Store, versions: Collection[int]) -> dict[int, TaskStep]:
    """Return, by version, the step of a session that wrote the batch, or proposed it for review."""
    merged = Proposal.objects.filter(store=store, state=State.MERGED, data_version__in=versions)
    merged_at = dict(merged.values_list("id", "data_version"))
    steps = TaskStep.objects.filter(Q(data_version__in=versions) | Q(proposal_id__in=merged_at), task__store=store)
    writes = steps.filter(kind=StepKind.WRITE, task__session_digest__gt="").select_related("task")
    return {merged_at.get(step.proposal_id or 0) or step.data_version or 0: step for step in writes}


class _Session:
    """One session's evidence, which is read only as far as its writes need."""

    def __init__(self, store: Store, task: Task) -> None:
        self._store, self._task = store, task
        self._sources, self._read_up_to = Sources(), 0

    def hits(self, change: Change, write: TaskStep) -> Iterator[Hit]:
        """Yield a hit for the first untrusted identifier of each line that the change added."""
        if not (identifiers := list(identifiers_by_line(change.added.items()))):
            return
        self._read_until(write)
        own, reported = mentioned_keys(change.previous_text or ""), set()
        for line, identifier in identifiers:
            step = None if line in reported else self._sources.untrusted_step(identifier, own)
            if step and self._sources.untrusted_step(identifier, own | self._known(identifier, change, step)):
                reported.add(line)
                span = identifier.span_in(change.added[line])
                kind, key = FindingKind.UNTRUSTED_SOURCE, identifier.keys[0]
                yield Hit(change, kind, line, identifier.rule, span, key=key, reference=step)

    @cached_property
    def _events(self) -> list[TaskStep]:
        events = self._task.steps.filter(kind__in=[StepKind.PROMPT, StepKind.TOOL])
        return list(events.order_by("id"))

    def _read_until(self, write: TaskStep) -> None:
        """Read the events up to the call that made the write or, if that call is not known, up to its time."""
        calls = [event.id for event in self._events if event.options.get("call") == (write.options.get("call") or 0)]
        earlier = (event.id for event in self._events if event.at <= write.at + _CLOCK_SLACK)
        # Some models use the same ids in every turn, so a write belongs to the latest call with its id.
        last = max((key for key in calls if key < write.id), default=0) or min(calls or [max(earlier, default=0)])
        if last < self._read_up_to:
            self._sources, self._read_up_to = Sources(), 0
        for event in (event for event in self._events if self._read_up_to < event.id <= last):
            if event.kind == StepKind.PROMPT:
                self._sources.add_prompt(event.id, event.query)
            else:
                self._sources.add_call(event.id, event.query, event.options["result"], event.options["urls"])
        self._read_up_to = last

    def _known(self, identifier: Identifier, change: Change, step: int) -> set[str]:
        """Return the keys in the memories that already had the identifier, and that the session could read.

        What the session itself wrote does not count.
        """
        store, task, version = self._store, self._task, change.revision.data_version
        keys = [key_of(store, key) for key in (*identifier.keys, *identifier.broader)]
        written = task.steps.exclude(data_version=None).values("data_version")
        touched = main_revisions(store).filter(data_version__in=written).values("memory")
        when_started = Q(data_version__lte=task.data_version, valid_until__gt=task.data_version)
        when_written = Q(data_version__lt=version, valid_until__gte=version) & ~Q(memory__in=touched)
        read = Q(id__in=Consumption.objects.filter(task=task, step__lte=step).exclude(revision=None).values("revision"))
        readable = main_revisions(store).filter(task.visibility.q(), when_started | when_written | read)
        known: set[str] = set()
        for key in keys:
            having = readable.filter(memory__in=rows_with(KeyKind.IDENTIFIER, [key]).values("memory"))
            for memory in load_texts(store, having.exclude(op=Op.DELETE)[:_MOST_MEMORIES_READ]).values():
                known |= mentioned_keys(memory.text)
        return known
