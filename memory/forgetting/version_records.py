"""Finds and erases what proposals, tasks and messages keep of a version that is redacted."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from memory.core.messages import Message
from memory.forgetting.elsewhere import RemainingCopy
from memory.forgetting.messages import ErasedWords, erase_messages
from memory.forgetting.sessions import revealing_evidence
from memory.ledger.models import Erasure, Provenance, Revision, Store
from memory.ledger.read.content import iter_texts
from memory.ledger.refs import revisions_of
from memory.merging.models import Decider, ProposedChange, State
from memory.tasks.models import StepKind, TaskStep, TaskWrite
from memory.tasks.sessions.evidence import erase_evidence
from memory.text.phrases.redaction import FORGOTTEN

_OPEN = Q(proposal__state=State.OPEN)


class VersionRecords:
    """The rows that copy or quote the revisions `ids`, which store one text. Create it while that can still be read."""

    def __init__(self, store: Store, revision: Revision, ids: Collection[int]) -> None:
        self._store, self._memory = store, revision.memory_id
        self._history = Revision.objects.filter(memory=self._memory)
        self._revisions = self._history.filter(id__in=ids)
        text, self._kept_lines = _text_and_other_lines(self._history, ids)
        self._lost_lines = [line for line in text.splitlines() if line.strip() and line not in self._kept_lines]
        is_text, is_base = (Q(text=text), Q(base=text)) if text else (Q(pk__in=[]), Q(pk__in=[]))
        of_memory = Q(memory=self._memory) | Q(memory=None, path__in=self._revisions.values("path"))
        written_at = self._revisions.values("data_version")

        # `_changes` are the proposed changes that lose their text. The others that are based on it lose their base.
        self._proposed = ProposedChange.objects.filter(of_memory, proposal__store=store)
        self._based_on_it = self._proposed.filter(is_base)
        self._waiting_renames = self._based_on_it.filter(_OPEN, is_text)
        copies = self._proposed.filter(Q(proposal__data_version__in=written_at) | is_text)
        self._changes = copies.exclude(id__in=self._waiting_renames)

        # `_writes` are the task writes that lose their text.
        wrote = Q(data_version__in=written_at) | Q(proposal_id__in=self._changes.values("proposal"))
        # An erased write reads as a delete, so a private write that may still be merged must not be erased.
        writers = TaskStep.objects.filter(wrote, task__store=store).exclude(kind=StepKind.MERGE, data_version=None)
        self._task_writes = TaskWrite.objects.filter(of_memory, task__store=store).exclude(text=None)
        # A writer's earlier writes are its drafts, and its private writes whose text changed in the merge.
        earlier = self._task_writes.filter(Exists(writers.filter(task=OuterRef("task"), id__gt=OuterRef("step"))))
        led_to_it = Q(step__in=writers) | is_text | Q(id__in=self._with_lost_lines(earlier, "id"))
        self._writes = self._task_writes.filter(led_to_it, task__in=writers.values("task"))

    def count(self) -> int:
        """Return how many proposed changes, task writes, prompts and tool calls lose their content."""
        changes = self._changes | self._based_on_it.exclude(_OPEN)
        return changes.count() + self._writes.count() + self._evidence().count()

    def remaining(self) -> list[RemainingCopy]:
        """Return the tasks and proposals that keep a text of their own with a line that only this version has."""
        writes = self._task_writes.exclude(id__in=self._writes)
        emptied = self._changes | self._waiting_renames | self._based_on_it.exclude(_OPEN)
        changes = self._proposed.exclude(id__in=emptied)
        details = [
            Message("Task {number} wrote a text with lines of this version. Deleting the task erases it.", number=key)
            for key in self._with_lost_lines(writes, "task")
        ]
        details += [
            Message("Proposal {number} has a text with lines of this version.", number=key)
            for key in self._with_lost_lines(changes, "proposal")
        ]
        return [RemainingCopy("", detail) for detail in details]

    @transaction.atomic
    def erase(self) -> None:
        self._erase_messages()
        erase_evidence(self._store, self._evidence(), Erasure.FORGOTTEN)
        Provenance.objects.filter(revision__in=self._revisions).delete()
        self._writes.update(text=b"", op="delete", origin={})
        # A trial's text can mix lines of any of the memory's versions.
        in_trials = TaskWrite.objects.filter(task__store=self._store).exclude(task__trial_state="").exclude(text=None)
        mixed = in_trials.filter(Q(memory=self._memory) | Q(path__in=self._history.values("path")))
        mixed.update(text=b"", op="delete", origin={})
        self._proposed.filter(head__in=self._revisions, decided_by=Decider.MODEL).update(reason=FORGOTTEN)
        # With no base, no text and one path, an open change leaves the memory as it is.
        self._changes.filter(_OPEN).update(to=F("path"))
        self._changes.update(base=None, text=None, origin={}, reason="", erased=True)
        # An empty base keeps a waiting rename a rename, and a waiting delete a delete.
        self._waiting_renames.update(base=b"", text=b"")
        self._based_on_it.filter(_OPEN, text=None).update(base=b"")
        self._based_on_it.filter(_OPEN).update(base=None)
        self._based_on_it.update(base=None, text=None, erased=True)

    def _erase_messages(self) -> None:
        store, revisions = self._store, self._revisions
        words = ErasedWords(set(), [b"\n".join(self._lost_lines)], store.encodings, [b"\n".join(self._kept_lines)])
        # The change that replaced the version may say what it removed.
        around = self._history.filter(Q(id__in=revisions) | Q(data_version__in=self._replacing_versions()))
        erase_messages(store, around, self._writes, self._changes, words)

    def _replacing_versions(self) -> set[int]:
        """Return the versions of the batches that replaced the revisions, also on the branches that inherited them."""
        refs = map(self._store.ref, self._store.branches.all())
        chains = (revisions_of(ref).filter(id__in=self._revisions) for ref in refs)
        return {version for chain in chains for version in chain.values_list("valid_until", flat=True)}

    def _evidence(self) -> QuerySet[TaskStep]:
        lost, read = b"\n".join(self._lost_lines), Q(revision__in=self._revisions)
        return revealing_evidence(self._store, self._revisions, self._changes, [lost], read)

    def _with_lost_lines(self, rows: QuerySet[TaskWrite] | QuerySet[ProposedChange], field: str) -> list[int]:
        """Return, sorted, the values of `field` in the rows whose text has a line that no other version has."""
        lost, texts = set(self._lost_lines), rows.values_list(field, "text").iterator(100)
        return sorted({key for key, text in texts if not lost.isdisjoint(bytes(text or b"").splitlines())})


def _text_and_other_lines(history: QuerySet[Revision], ids: Collection[int]) -> tuple[bytes, set[bytes]]:
    """Return the text that the revisions `ids` store, and all lines of the memory's other revisions."""
    text, other_lines = b"", set[bytes]()
    for revision, its_text in iter_texts(history.order_by("branch_id", "-data_version").iterator()):
        if revision.id in ids:
            text = its_text or text
        else:
            other_lines.update((its_text or b"").splitlines())
    return text, other_lines
