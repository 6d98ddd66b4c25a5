"""Tells blame what was proposed, so that it can credit a reviewer with the lines typed during a review."""

from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q, Subquery

from memory.ledger.models import Revision
from memory.merging.models import Decider, Decision, ProposedChange


def find_proposed_texts(revisions: Collection[int], **signal: object) -> dict[int, bytes]:
    """Return the proposed text by revision id, for the revisions whose merge conflict a person resolved."""
    resolved = ProposedChange.objects.filter(decision=Decision.MERGED, decided_by=Decider.PERSON, erased=False)
    in_batch = resolved.filter(
        proposal__store=OuterRef("branch__store"), proposal__data_version=OuterRef("data_version")
    )
    own = in_batch.filter(Q(memory=OuterRef("memory")) | Q(to=OuterRef("path")))
    rows = Revision.objects.filter(Exists(own), id__in=revisions).values_list("id", Subquery(own.values("text")[:1]))
    return {key: bytes(text or b"") for key, text in rows}
