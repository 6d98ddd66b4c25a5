"""Erases the messages, reasons and comments that may reveal a forgotten memory or a redacted version."""

from collections.abc import Collection, Iterable
from typing import Any

from django.db.models import Q, QuerySet

from memory.access.audit import Action
from memory.access.audit_log import paths_of
from memory.access.models import AuditDetail
from memory.ledger.models import Alert, Batch, Revision, Store
from memory.merging.models import Proposal, ProposedChange, ReviewNote
from memory.tasks.models import StepKind, TaskStep, TaskWrite
from memory.text.phrases.charsets import decodings
from memory.text.phrases.redaction import FORGOTTEN
from memory.text.terms import query_terms, text_terms
from memory.text.words import version_1


class ErasedWords:
    """The paths and words of the erased memories, for finding the messages that may reveal them."""

    def __init__(
        self, paths: set[str], texts: Iterable[bytes], encodings: list[str], kept: Iterable[bytes] = ()
    ) -> None:
        """Leave out the words of the `kept` texts, which stay readable."""
        self.paths, self._terms = paths, _terms_of(texts, encodings) - _terms_of(kept, encodings)

    def may_be_in(self, message: str, about: Collection[str] = ()) -> bool:
        """Return whether a message is `about` only the erased memories' paths, or shares a word with their texts."""
        only_about_them = bool(about) and self.paths.issuperset(about)
        # Version 1 cuts words at marks and signs, and so also finds the "C" of "C++". When in doubt, erase.
        terms = query_terms(message) + version_1.query_terms(message)
        return bool(message) and (only_about_them or not self._terms.isdisjoint(terms))


def _terms_of(texts: Iterable[bytes], encodings: list[str]) -> set[str]:
    terms = set[str]()
    for text in texts:
        for decoded in decodings(text, encodings):
            terms.update(text_terms(decoded), version_1.text_terms(decoded))
    return terms


def erase_messages(
    store: Store,
    revisions: QuerySet[Revision],
    writes: QuerySet[TaskWrite],
    changes: QuerySet[ProposedChange],
    words: ErasedWords,
) -> None:
    """Erase the revealing messages of the batches, tasks, proposals and dismissals about the memories."""
    tasks = {*writes.values_list("task_id", flat=True)}
    steps = TaskStep.objects.filter(task__in=tasks, kind__in=[StepKind.WRITE, StepKind.MERGE])
    for key, message in steps.values_list("id", "query"):
        if words.may_be_in(message):
            TaskStep.objects.filter(id=key).update(query=FORGOTTEN)

    branches = revisions.exclude(branch__parent=None).values("branch")
    proposals = Proposal.objects.filter(
        Q(id__in=changes.values("proposal"))
        | Q(source__in=branches)
        | Q(task_id__in=tasks)
        | Q(id__in=ReviewNote.objects.filter(path__in=words.paths).values("proposal"))
        | Q(data_version__in=revisions.values("data_version")),
        store=store,
    )
    for proposal in proposals:
        _erase_in_proposal(proposal, words)

    related = Q(id__in=revisions.values("batch"))
    related |= Q(data_version__in=steps.values("data_version")) | Q(data_version__in=proposals.values("data_version"))
    for batch in Batch.objects.filter(related, branch__store=store).exclude(source="scan").exclude(message=""):
        if words.may_be_in(batch.message, set(batch.revisions.values_list("path", flat=True))):
            Batch.objects.filter(id=batch.id).update(message=FORGOTTEN)
            AuditDetail.objects.filter(entry__chain=store.id, entry__data_version=batch.data_version).delete()

    _erase_dismissal_reasons(store, revisions, words)

    numbers = set(proposals.values_list("id", flat=True))
    others = AuditDetail.objects.filter(entry__chain=store.id, entry__data_version=None, facts__has_key="message")
    for key, facts in list(others.values_list("pk", "facts")):
        about = paths_of(facts)
        is_related = facts.get("task") in tasks or facts.get("proposal") in numbers or words.paths.intersection(about)
        if is_related and words.may_be_in(facts["message"], about):
            AuditDetail.objects.filter(pk=key).delete()


def _erase_dismissal_reasons(store: Store, revisions: QuerySet[Revision], words: ErasedWords) -> None:
    """Erase each revealing reason for dismissing the memories' findings and alerts, wherever that reason was given."""
    memories = revisions.values("memory")
    about = Q(memory__in=memories) | Q(other_memory__in=memories) | Q(revisions__in=revisions)
    items = Alert.items.filter(about, store=store)
    kinds_by_id, reasons = dict(items.values_list("id", "kind")), set(items.values_list("reason", flat=True))
    actions = [Action.FINDING_DISMISS, Action.ALERT_CLOSE]
    details = AuditDetail.objects.filter(entry__chain=store.id, entry__action__in=actions, facts__has_key="message")
    dismissals = dict(details.values_list("pk", "facts"))
    # A finding that has closed or was reopened no longer has its reason, but the audit log does.
    reasons |= {facts["message"] for facts in dismissals.values() if _may_have_dismissed(facts, kinds_by_id)}
    revealing = set(filter(words.may_be_in, reasons))
    details.filter(pk__in=[key for key, facts in dismissals.items() if facts["message"] in revealing]).delete()
    Alert.items.filter(store=store, reason__in=revealing).update(reason=FORGOTTEN)


def _may_have_dismissed(facts: dict[str, Any], kinds_by_id: dict[int, str]) -> bool:
    """Return whether the audit entry with these facts may be about one of the alerts and findings."""
    if "alert" in facts:
        return facts["alert"] in kinds_by_id
    # An entry lists only the first findings that were dismissed, so any other of that kind may be among the rest.
    may_be_unlisted = facts["count"] > len(facts["findings"]) and facts["kind"] in kinds_by_id.values()
    return may_be_unlisted or not kinds_by_id.keys().isdisjoint(facts["findings"])


def _erase_in_proposal(proposal: Proposal, words: ErasedWords) -> None:
    # An open proposal of a branch has no `ProposedChange` rows yet.
    on_branch = Revision.objects.filter(branch_id=proposal.source_id or 0)
    about = list((proposal.changes if proposal.changes.exists() else on_branch).values_list("path", flat=True))
    if columns := [name for name in ("message", "reason") if words.may_be_in(getattr(proposal, name), about)]:
        Proposal.objects.filter(id=proposal.id).update(**dict.fromkeys(columns, FORGOTTEN))
        AuditDetail.objects.filter(entry__chain=proposal.store_id, facts__proposal=proposal.id).delete()
    for key, path, text in proposal.notes.values_list("id", "path", "text"):
        if words.may_be_in(text, [path] if path else about):
            ReviewNote.objects.filter(id=key).update(text=FORGOTTEN)
