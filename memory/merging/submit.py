"""Decides a write that may be stale or protected: apply it, merge it, ask the model, or open a proposal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from django.utils import timezone

from memory.access import audit
from memory.access.roles import Caller
from memory.core.errors import InvalidInput
from memory.core.messages import Message
from memory.ledger.batch import arrivals_and_departures, commit_requested, require_free, stage_change
from memory.ledger.models import IdempotencyRecord, MergePolicy, Ref
from memory.ledger.read.views import head_of
from memory.ledger.worktree.path_state import PathState
from memory.ledger.write.commit import CommitMetadata, require_head
from memory.ledger.write.idempotency import IdempotencyKey
from memory.ledger.write.nesting import require_no_nesting
from memory.ledger.write.requests import ChangeRequest
from memory.llm import chat
from memory.merging.inputs import MergeInput, require_fitting
from memory.merging.llm_merge import MergeQuestion, MergeResolution, ask_model, undecided
from memory.merging.migrated_records import require_not_copied
from memory.merging.models import Cause, Decider, Decision, Proposal, ProposedChange, State
from memory.merging.proposals.lifecycle import as_change, note_proposal
from memory.merging.three_way import Heads, MergeResult, lock_heads, merge_all

# The head can move while the model is answering, so a write may need several rounds of questions.
_ROUNDS, _MOST_QUESTIONS = 3, 20


@dataclass(frozen=True)
class WriteOutcome:
    """What became of a write."""

    data_version: int
    """The version of the new batch, or the head if nothing was written."""
    proposal: Proposal | None = None
    """The proposal that records a merge, or that waits for review. None for a plain write."""
    wrote: bool = False
    unwritten: frozenset[str] = frozenset()
    """The paths whose proposed text waits for review, or was dropped in favour of the head."""

    @property
    def needs_review(self) -> bool:
        return self.proposal is not None and self.proposal.held

    def decisions(self) -> list[ProposedChange]:
        """Return the merge decisions to show the writer. A task gets no model's reason, which may quote the head."""
        if self.proposal is None:
            return []
        changes = list(self.proposal.changes.exclude(reason="").defer("base", "text").order_by("path"))
        for change in changes:
            if self.proposal.task_id and change.decided_by == Decider.MODEL:
                change.reason = "The proposal has the model's reason."
        return changes

    @classmethod
    def recalled(cls, earlier: IdempotencyRecord) -> "WriteOutcome":
        """Rebuild the outcome of an earlier request that had the same idempotency key."""
        return cls(earlier.data_version, Proposal.objects.get(id=earlier.made) if earlier.made else None)


@dataclass
class Submission:
    """One write on its way through the merge. `run` commits it, or opens a proposal for it."""

    ref: Ref
    by: Caller
    message: str
    receipt: IdempotencyKey
    candidates: dict[str, MergeInput]
    """The merge inputs, by path."""
    writes: Sequence[ChangeRequest] = ()
    """The requests, whose preconditions are checked. One without a merge input is based on the head."""
    expected_head: int | None = None
    task_id: int | None = None
    also: Callable[[WriteOutcome], None] = lambda outcome: None
    """A callback that runs in the transaction which records the outcome."""
    _answers: dict[MergeQuestion, MergeResolution] = field(default_factory=dict)

    def run(self) -> WriteOutcome:
        self.by.require_ref(self.ref.branch_id)
        for write in self.writes:
            if write.patch is not None and write.path not in self.candidates:
                raise InvalidInput("The patch for {path} needs a src_version or a task.", path=write.path)
        return self.receipt.once(self._negotiate, WriteOutcome.recalled)

    def _negotiate(self) -> WriteOutcome:
        """Merge under the locks. If the model is needed, release the locks, ask it, and merge again."""
        paths = [path for write in self.writes for path in write.paths]
        paths += [path for candidate in self.candidates.values() for path in (candidate.path, candidate.to)]
        rounds = 0
        while True:
            with lock_heads(self.ref, paths, self.candidates.values()) as (slots, heads):
                if earlier := self.receipt.earlier():
                    return WriteOutcome.recalled(earlier)
                weighed = merge_all(self._all_candidates(slots, heads), heads, self.by.visibility)
                verdicts = [self._rule(item) for item in weighed]
                questions = [verdict for verdict in verdicts if isinstance(verdict, MergeQuestion)]
                stuck = any(isinstance(v, MergeResolution) and v.decision == Decision.UNDECIDED for v in verdicts)
                if stuck or not questions or rounds == _ROUNDS or len(questions) > _MOST_QUESTIONS:
                    reason = _why_not_asked(stuck, len(questions))
                    rulings = [v if isinstance(v, MergeResolution) else undecided(reason) for v in verdicts]
                    return self._conclude(slots, list(zip(weighed, rulings, strict=True)))
            rounds += 1
            for question in questions:
                self._answers[question] = ask_model(
                    question, only_overlaps=self.ref.store.merge_policy == MergePolicy.AUTO
                )
                if self._answers[question].decision == Decision.UNDECIDED:
                    break

    def _all_candidates(self, slots: dict[str, PathState], heads: Heads) -> list[MergeInput]:
        head_version, candidates = head_of(self.ref), dict(self.candidates)
        require_head(head_version, self.expected_head)
        for write in self.writes:
            require_free(write, slots)
            if write.path not in candidates:
                step = stage_change(write, slots, dict(heads.texts))
                live = step.base if step.base and not step.base.deleted else None
                base, text = heads.text(live) if live else None, None if step.deleted else step.text
                candidates[write.path] = MergeInput(
                    write.path, step.path, live.memory_id if live else None, head_version, base, text, write.origin
                )
        return list(candidates.values())

    def _is_protected(self, item: MergeResult) -> bool:
        paths = {item.proposed.path, item.path}
        return not (self.ref.branch or item.is_noop) and self.ref.store.protection.covers(paths, _texts(item))

    def _rule(self, item: MergeResult) -> MergeResolution | MergeQuestion:
        """Decide one file by the store's merge policy, or return the question that the model must answer first."""
        policy = self.ref.store.merge_policy
        if self._is_protected(item):
            if not self.ref.store.protection.covers({item.proposed.path, item.path}, _texts(item), unreadable=False):
                return undecided(
                    Message("Some of its fields can't be read and may name a protected type, so a person reviews it.")
                )
            return undecided(Message("This memory is protected, so a person reviews every change to it."))
        if not item.diverged:
            return MergeResolution(Decision.APPLIED, Decider.NOBODY, "", item.text)
        if item.merge and policy != MergePolicy.REVIEW and (item.conflict or policy == MergePolicy.MODEL):
            if not chat.model_name():
                return undecided(
                    item.conflict or Message("The store asks a model about every stale write, and none is set up.")
                )
            question = MergeQuestion(item.path, item.proposed.base or b"", item.head_text, item.proposed.text or b"")
            answer = self._answers.get(question)
            if answer and answer.text and not self.ref.branch and self.ref.store.protection.covers([], [answer.text]):
                return undecided(Message("The model's text would be a protected memory, so a person reviews it."))
            return answer or question
        if item.conflict or policy == MergePolicy.REVIEW:
            return undecided(item.conflict or Message("The store has a person review every stale write."))
        return MergeResolution(Decision.MERGED, Decider.LINES, Message("The two changes do not overlap."), item.text)

    def _conclude(self, slots: dict[str, PathState], ruled: list[tuple[MergeResult, MergeResolution]]) -> WriteOutcome:
        """Commit the decided files or, if any file is undecided, open a proposal for all of them."""
        require_not_copied(self.ref, [item for item, _ in ruled], self.by.visibility)
        held = any(ruling.decision == Decision.UNDECIDED for _, ruling in ruled)
        if held:
            require_fitting(self.ref, [item.proposed for item, _ in ruled])
            asked = [step for item, _ in ruled if not item.is_noop for step in item.stage(item.proposed.text)]
            require_no_nesting(self.ref, *arrivals_and_departures(asked))
        wanted = [
            (item, ruling) for item, ruling in ruled if ruling.decision != Decision.KEPT_HEAD and not item.is_noop
        ]
        steps = [] if held else [step for item, ruling in wanted for step in item.stage(ruling.text)]
        recorded = [(item, ruling) for item, ruling in ruled if item.diverged or (held and not item.is_noop)]
        unwritten = frozenset(item.proposed.path for item, r in ruled if held or r.decision == Decision.KEPT_HEAD)
        outcomes = []

        def record(version: int) -> None:
            proposal = self._propose(recorded, held, version if steps else None) if recorded else None
            outcomes.append(WriteOutcome(version, proposal, bool(steps), unwritten))
            self.receipt.keep(version, proposal.id if proposal else None)
            self.also(outcomes[0])

        facts = {"task": self.task_id} if self.task_id else {}
        metadata = CommitMetadata(audit.Action.WRITE, self.by.actor, self.by.source, self.message, facts)
        commit_requested(self.ref, slots, steps, metadata, expected_head=self.expected_head, on_commit=record)
        return outcomes[0]

    def _propose(self, ruled: list[tuple[MergeResult, MergeResolution]], held: bool, version: int | None) -> Proposal:
        proposal = Proposal.objects.create(
            store=self.ref.store,
            target_id=self.ref.branch_id,
            cause=Cause.PROTECTED if any(self._is_protected(item) for item, _ in ruled) else Cause.STALE,
            state=State.OPEN if held else State.MERGED,
            held=held,
            message=self.message,
            author=self.by.actor.name,
            author_reference=self.by.actor.reference,
            author_prefix=self.by.visibility.prefix,
            task_id=self.task_id,
            model=(self._answers and chat.model_name()) or "",
            decided_at=None if held else timezone.now(),
            data_version=version,
        )
        changes = [
            as_change(
                proposal,
                item.proposed,
                head=item.head,
                decision=ruling.decision,
                decided_by=ruling.by,
                reason=ruling.reason,
            )
            for item, ruling in ruled
        ]
        ProposedChange.objects.bulk_create(changes, batch_size=50)
        note_proposal(audit.Action.PROPOSAL_OPEN if held else audit.Action.PROPOSAL_MERGE, proposal, changes, self.by)
        return proposal


def _texts(item: MergeResult) -> set[bytes | None]:
    """Return the head's text, the writer's, and their merge, which can have fields that neither has."""
    return {item.current, item.proposed.text, item.text}


def _why_not_asked(stuck: bool, questions: int) -> str:
    if stuck:
        return Message("The model was not asked, since another file of the batch needs a person.")
    if questions > _MOST_QUESTIONS:
        return Message("The batch has too many diverged files for the model.")
    return Message("The memory kept changing while the model was thinking.")
