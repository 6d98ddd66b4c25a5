"""Puts a session's steps into the order in which they happened, with each write under the tool call that made it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from django.db.models import Case, Count, When, Window
from django.db.models.functions import RowNumber

from memory.access.roles import Caller
from memory.ledger.models import Revision
from memory.ledger.refs import revisions_of
from memory.merging.models import Proposal, ProposedChange
from memory.merging.proposals.lifecycle import visible_proposals
from memory.tasks.models import StepKind, Task, TaskStep
from memory.tasks.steps import StepDetail, details_of

_STEPS_BEFORE_A_WRITE, _FILES_OF_A_WRITE = 4, 10


class _StepOutline(NamedTuple):
    """The columns of a step that determine its place in the timeline."""

    id: int
    kind: str
    at: datetime
    call: str | None
    version: int | None
    proposal: int | None


@dataclass
class Write:
    """A write step, with the first few files of its batch or, if it has none, of its proposal."""

    step: TaskStep
    proposal: Proposal | None
    committed: list[tuple[Revision | None, Revision]] = field(default_factory=list)
    """Pairs of the revision that was replaced, if any, and the one that was written."""
    proposed: list[ProposedChange] = field(default_factory=list)
    more_files: int = 0


@dataclass(frozen=True)
class Entry:
    """An event with the writes that it made, or a write whose tool call is not known."""

    position: int
    detail: StepDetail
    writes: list[Write]


class Timeline:
    """A session's entries, numbered from 0. It loads an outline of all steps, and the content of only some."""

    def __init__(self, task: Task, *, by: Caller) -> None:
        self._task, self._by = task, by
        rows = task.steps.order_by("id").values_list("id", "kind", "at", "options__call", "data_version", "proposal_id")
        self._steps = [_StepOutline(*row) for row in rows]
        self._entries = _grouped(self._steps)

    def __len__(self) -> int:
        return len(self._entries)

    def count(self, kind: StepKind) -> int:
        return sum(step.kind == kind for step in self._steps)

    @property
    def has_committed(self) -> bool:
        return any(step.version for step in self._steps)

    def lead_up_to(self, version: int | None, proposal: int | None, step_id: int | None = None) -> int:
        """Return the position from which to show the few steps that led to a batch, a proposal or a step, or else 0."""
        for position, entry in enumerate(self._entries):
            if entry[0].id == step_id or any(
                (version and step.version == version) or (proposal and step.proposal == proposal) for step in entry
            ):
                start, prompt = position - _STEPS_BEFORE_A_WRITE, self.prompt_before(position)
                # A link to a single hidden step would take as much room as that step.
                start = prompt if prompt is not None and start - prompt <= 2 else start
                return start if start > 1 else 0
        return 0

    def prompt_before(self, position: int) -> int | None:
        """Return the position of the earlier prompt that the entry at `position` answers, if there is one."""
        for earlier in range(position, -1, -1) if position < len(self) else ():
            if (kind := self._entries[earlier][0].kind) in (StepKind.PROMPT, StepKind.END):
                return earlier if kind == StepKind.PROMPT and earlier < position else None
        return None

    def entries(self, positions: Sequence[int], *, first_path: str = "") -> list[Entry]:
        """Load the entries at these positions. A write's file at `first_path` comes before its other files."""
        ids = [step.id for position in positions for step in self._entries[position]]
        steps = list(self._task.steps.filter(id__in=ids))
        details = {detail.step.id: detail for detail in details_of(steps, texts=False)}
        writes = self._writes([step for step in steps if step.kind == StepKind.WRITE], first_path)
        return [
            Entry(position, details[entry[0].id], [writes[step.id] for step in entry if step.id in writes])
            for position in positions
            if (entry := self._entries[position])[0].id in details
        ]

    def _writes(self, steps: Sequence[TaskStep], first_path: str) -> dict[int, Write]:
        """Return the `Write` of each of these write steps, by the step's id."""
        visible = visible_proposals(self._task.store, self._by)
        proposals = visible.in_bulk([step.proposal_id for step in steps if step.proposal_id])
        writes = {step.id: Write(step, proposals.get(step.proposal_id)) for step in steps}
        by_version = {write.step.data_version: write for write in writes.values() if write.step.data_version}
        history = revisions_of(self._task.target).filter(self._by.visibility.q())
        rank = Window(RowNumber(), partition_by="data_version", order_by=[Case(When(path=first_path, then=0)), "path"])
        ranked = history.filter(data_version__in=by_version).annotate(
            rank=rank, files=Window(Count("id"), partition_by="data_version")
        )
        revisions = sorted(ranked.filter(rank__lte=_FILES_OF_A_WRITE), key=lambda revision: revision.rank)
        earlier = history.filter(memory__in={revision.memory_id for revision in revisions}, valid_until__in=by_version)
        replaced = {(revision.memory_id, revision.valid_until): revision for revision in earlier}
        for revision in revisions:
            write = by_version[revision.data_version]
            write.committed.append((replaced.get((revision.memory_id, revision.data_version)), revision))
            write.more_files = revision.files - len(write.committed)
        unwritten = {w.proposal.id: w for w in writes.values() if w.proposal and not w.step.data_version}
        for change in ProposedChange.objects.filter(proposal__in=unwritten).order_by("path"):
            write = unwritten[change.proposal_id]
            if len(write.proposed) < _FILES_OF_A_WRITE:
                write.proposed.append(change)
            else:
                write.more_files += 1
        return writes


def _grouped(steps: Sequence[_StepOutline]) -> list[list[_StepOutline]]:
    """Return the steps of each entry. Writes arrive after later events, so they are placed by their call or time."""
    events = [[step] for step in steps if step.kind != StepKind.WRITE]
    by_call = {entry[0].call: entry for entry in reversed(events)}
    # The writes without a known call, by the number of events that happened before them.
    following: dict[int, list[list[_StepOutline]]] = defaultdict(list)
    arrived = 0  # How many events had been recorded before the current step
    for step in steps:
        if step.kind != StepKind.WRITE:
            # Some models use the same ids in every turn, so a write belongs to the latest call with its id.
            by_call[step.call] = events[arrived]
            arrived += 1
        elif step.call and step.call in by_call:
            by_call[step.call].append(step)
        else:
            before = next((count for count in range(arrived, 0, -1) if events[count - 1][0].at <= step.at), arrived)
            following[before].append([step])
    return following[0] + [entry for count, event in enumerate(events, 1) for entry in [event, *following[count]]]
