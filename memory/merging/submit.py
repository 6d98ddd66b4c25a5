"""The entry point of a write: commits it, merges it with the head, asks the model, or opens a proposal for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from django.utils import timezone

from memory.access import audit
from memory.access.folders import Folders
from memory.access.roles import Caller, Permission
from memory.core.errors import InvalidInput
from memory.core.messages import Message
from memory.ledger.batch import (
    arrivals_and_departures,
    check_message,
    commit_requested,
    require_free,
    stage_change,
    write_batch,
)
from memory.ledger.models import IdempotencyRecord, MergePolicy, Ref
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import head_of
from memory.ledger.worktree.path_state import PathState
from memory.ledger.write.commit import CommitMetadata, require_head
from memory.ledger.write.idempotency import IdempotencyKey
from memory.ledger.write.nesting import require_no_nesting
from memory.ledger.write.requests import ChangeRequest, checked_paths, respelled
from memory.llm import chat
from memory.merging.inputs import MergeInput, inputs_from_requests, paths_in, require_valid_records, with_sources
from memory.merging.llm_merge import MergeQuestion, MergeResolution, ask_model, undecided
from memory.merging.migrated_records import require_not_copied
from memory.merging.models import Cause, Decider, Decision, Proposal, ProposedChange, State
from memory.merging.proposals.lifecycle import as_change, audit_proposal
from memory.merging.suspicious_writes import reviews_suspicious_writes, why_suspicious
from memory.merging.three_way import Heads, MergeResult, lock_heads, merge_all

# The head can move while the model is answering, so a write may need several rounds of questions.
_ROUNDS, _MOST_QUESTIONS = 3, 20


@dataclass(frozen=True)
class WriteOutcome:
    """The result of a write."""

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
        """Return the merge decisions to show the writer. A task gets no reason that the model gave.

        Such a reason may quote the head, which is newer than the task's view.
        """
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


def submit(
    ref: Ref,
    writes: Sequence[ChangeRequest],
    *,
    by: Caller,
    message: str = "",
    expected_head: int | None = None,
    idempotency_key: str | None = None,
) -> WriteOutcome:
    """Write the changes to the ref, merging stale ones. Those that need a review become a proposal."""
    by.require(Permission.WRITE)
    by.require_ref(ref.branch_id)
    may_need_review = (ref.store.protection and not ref.branch) or reviews_suspicious_writes(ref)
    if not may_need_review and all(w.src_version is None and w.patch is None and w.origin is None for w in writes):
        head = write_batch(
            ref, writes, by=by, message=message, expected_head=expected_head, idempotency_key=idempotency_key
        )
        return WriteOutcome(head)
    spelled = respelled(writes, Speller(ref, by.visibility))
    checked_paths(spelled, by)
    key = IdempotencyKey(
        ref.store, by, idempotency_key, lambda: [ref.branch_id, check_message(message), *map(vars, writes)]
    )
    if earlier := key.earlier():
        return WriteOutcome.recalled(earlier)
    writes = with_sources(ref, spelled, by=by)
    inputs = inputs_from_requests(ref, writes, by=by)
    return Submission(ref, by, check_message(message), key, inputs, writes, expected_head).run()


@dataclass
class Submission:
    """A write that may be stale, protected or suspicious. `run` commits it, or opens a proposal for it."""

    ref: Ref
    by: Caller
    message: str
    idempotency_key: IdempotencyKey
    inputs: dict[str, MergeInput]
    """The merge inputs, by path."""
    writes: Sequence[ChangeRequest] = ()
    """The requests, whose preconditions are checked. One without a merge input is based on the head."""
    expected_head: int | None = None
    task_id: int | None = None
    on_commit: Callable[[WriteOutcome], None] = lambda outcome: None
    """A callback that runs in the transaction which records the outcome."""
    _answers: dict[MergeQuestion, MergeResolution] = field(default_factory=dict)
    _is_suspicious: bool = False

    def run(self) -> WriteOutcome:
        self.by.require_ref(self.ref.branch_id)
        for path in sorted(paths_in(list(self.inputs.values()))):
            self.by.require_writable(path)
        for write in self.writes:
            if write.patch is not None and write.path not in self.inputs:
                raise InvalidInput("The patch for {path} needs a src_version or a task.", path=write.path)
        return self.idempotency_key.once(self._merge, WriteOutcome.recalled)

    def _merge(self) -> WriteOutcome:
        """Merge under the locks. If the model is needed, release the locks, ask it, and merge again."""
        paths, rounds = [path for write in self.writes for path in write.paths], 0
        only_overlaps = self.ref.store.merge_policy == MergePolicy.AUTO
        while True:
            with lock_heads(self.ref, self.inputs.values(), paths) as (states, heads):
                if earlier := self.idempotency_key.earlier():
                    return WriteOutcome.recalled(earlier)
                results = merge_all(self._all_inputs(states, heads), heads, self.by.writable)
                self._is_suspicious = False
                resolved = [self._resolve(result) for result in results]
                questions = [each for each in resolved if isinstance(each, MergeQuestion)]
                needs_person = any(isinstance(each, MergeResolution) and each.is_undecided for each in resolved)
                if needs_person or not questions or rounds == _ROUNDS or len(questions) > _MOST_QUESTIONS:
                    not_asked = undecided(_why_not_asked(needs_person, len(questions)))
                    resolutions = [each if isinstance(each, MergeResolution) else not_asked for each in resolved]
                    return self._commit(states, list(zip(results, resolutions, strict=True)))
            rounds += 1
            for question in questions:
                self._answers[question] = ask_model(question, only_overlaps=only_overlaps)
                if self._answers[question].is_undecided:
                    break

    def _all_inputs(self, states: dict[str, PathState], heads: Heads) -> list[MergeInput]:
        """Check the preconditions, and return a merge input for every change, including those that are not stale."""
        head_version, inputs = head_of(self.ref), dict(self.inputs)
        require_head(head_version, self.expected_head)
        for write in self.writes:
            require_free(write, states)
            if write.path not in inputs:
                staged = stage_change(write, states, dict(heads.texts))
                live = staged.base if staged.base and not staged.base.deleted else None
                base, text = heads.text(live) if live else None, None if staged.deleted else staged.text
                inputs[write.path] = MergeInput(
                    write.path, staged.path, live.memory_id if live else None, head_version, base, text, write.origin
                )
        return list(inputs.values())

    def _is_protected(self, result: MergeResult, *, unreadable: bool = True) -> bool:
        if self.ref.branch or result.is_noop:
            return False
        # The merged text is checked too, since it can have fields that neither side has.
        paths, texts = {result.proposed.path, result.path}, {result.current, result.proposed.text, result.text}
        return self.ref.store.protection.covers(paths, texts, unreadable=unreadable)

    def _why_suspicious(self, result: MergeResult, text: bytes | None) -> Message | None:
        # The writer's base does not count as known text, because the writer can choose it.
        earlier = [result.current, result.vacated.base_text if result.vacated else None]
        reason = None if result.is_noop else why_suspicious(self.ref, earlier, text)
        self._is_suspicious |= reason is not None
        return reason

    def _resolve(self, result: MergeResult) -> MergeResolution | MergeQuestion:
        """Decide one file by the store's merge policy, or return the question that the model must answer first."""
        policy, proposed, conflict = self.ref.store.merge_policy, result.proposed, result.conflict
        if reason := self._why_suspicious(result, proposed.text if conflict else result.text):
            return undecided(reason)
        if self._is_protected(result):
            if self._is_protected(result, unreadable=False):
                return undecided(Message("This memory is protected, so a person reviews every change to it."))
            return undecided(
                Message("Some of its fields can't be read and may name a protected type, so a person reviews it.")
            )
        if not result.diverged:
            return MergeResolution(Decision.APPLIED, Decider.NOBODY, "", result.text)
        if result.merge and policy != MergePolicy.REVIEW and (conflict or policy == MergePolicy.MODEL):
            if not chat.model_name():
                no_model = Message("The store asks a model about every stale write, and none is set up.")
                return undecided(conflict or no_model)
            question = MergeQuestion(result.path, proposed.base or b"", result.head_text, proposed.text or b"")
            answer = self._answers.get(question)
            if answer and answer.text and not self.ref.branch and self.ref.store.protection.covers([], [answer.text]):
                return undecided(Message("The model's text would be a protected memory, so a person reviews it."))
            if answer and self._why_suspicious(result, answer.text):
                return undecided(Message("The model's text would add something suspicious, so a person reviews it."))
            return answer or question
        if conflict or policy == MergePolicy.REVIEW:
            return undecided(conflict or Message("The store has a person review every stale write."))
        return MergeResolution(Decision.MERGED, Decider.LINES, Message("The two changes do not overlap."), result.text)

    def _commit(self, states: dict[str, PathState], files: list[tuple[MergeResult, MergeResolution]]) -> WriteOutcome:
        """Commit the decided files or, if any file is undecided, open a proposal for all of them."""
        results, staged, unwritten, outcomes = [result for result, _ in files], [], set(), []
        require_not_copied(self.ref, results, self.by.visibility)
        if needs_review := any(resolution.is_undecided for _, resolution in files):
            if any(result.proposed.text is not None for result in results):
                self.ref.store.require_unarchived()
            require_valid_records(self.ref, [result.proposed for result in results])
            asked = [each for result in results if not result.is_noop for each in result.stage(result.proposed.text)]
            require_no_nesting(self.ref, *arrivals_and_departures(asked))
        for result, resolution in files:
            if needs_review or resolution.decision == Decision.KEPT_HEAD:
                unwritten.add(result.proposed.path)
            elif not result.is_noop:
                staged += result.stage(resolution.text)
        recorded = [(result, how) for result, how in files if result.diverged or (needs_review and not result.is_noop)]

        def record(version: int) -> None:
            proposal = self._save_proposal(recorded, needs_review, version if staged else None) if recorded else None
            outcomes.append(WriteOutcome(version, proposal, bool(staged), frozenset(unwritten)))
            self.idempotency_key.keep(version, proposal.id if proposal else None)
            self.on_commit(outcomes[0])

        facts = {"task": self.task_id} if self.task_id else {}
        metadata = CommitMetadata(audit.Action.WRITE, self.by.actor, self.by.source, self.message, facts)
        commit_requested(self.ref, states, staged, metadata, expected_head=self.expected_head, on_commit=record)
        return outcomes[0]

    def _cause(self, results: list[MergeResult]) -> Cause:
        if self._is_suspicious:
            return Cause.SUSPICIOUS
        return Cause.PROTECTED if any(map(self._is_protected, results)) else Cause.STALE

    def _save_proposal(
        self, files: list[tuple[MergeResult, MergeResolution]], needs_review: bool, version: int | None
    ) -> Proposal:
        folders = Folders.of(self.by)
        proposal = Proposal.objects.create(
            store=self.ref.store,
            target_id=self.ref.branch_id,
            cause=self._cause([result for result, _ in files]),
            state=State.OPEN if needs_review else State.MERGED,
            held=needs_review,
            message=self.message,
            author=self.by.actor.name,
            author_reference=self.by.actor.reference,
            author_prefix=folders.prefix,
            author_read_prefixes=list(folders.read_prefixes),
            author_write_prefixes=list(folders.write_prefixes),
            task_id=self.task_id,
            model=(self._answers and chat.model_name()) or "",
            decided_at=None if needs_review else timezone.now(),
            data_version=version,
        )
        changes = [
            as_change(proposal, result.proposed, head=result.head, decision=decision, decided_by=by, reason=reason)
            for result, (decision, by, reason, _) in files
        ]
        ProposedChange.objects.bulk_create(changes, batch_size=50)
        action = audit.Action.PROPOSAL_OPEN if needs_review else audit.Action.PROPOSAL_MERGE
        audit_proposal(action, proposal, changes, self.by)
        return proposal


def _why_not_asked(needs_person: bool, questions: int) -> str:
    if needs_person:
        return Message("The model was not asked, since another file of the batch needs a person.")
    if questions > _MOST_QUESTIONS:
        return Message("The batch has too many diverged files for the model.")
    return Message("The memory kept changing while the model was thinking.")
