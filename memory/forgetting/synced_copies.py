"""Records where a forgotten phrase stood in each text, so that machines can remove it from their own copies."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import Q, QuerySet

from memory.core.errors import Unavailable
from memory.forgetting.models import ForgetReceipt, ForgottenText
from memory.ledger.models import Erasure, Revision, Store
from memory.ledger.read.content import iter_texts
from memory.merging.models import ProposedChange
from memory.text.phrases.redaction import Redaction

_ROWS_AT_ONCE = 1000


def last_forgetting(store: Store, before: datetime | None = None) -> int:
    """Return the id of the store's newest receipt, or of the newest `before` a time. Return 0 if there is none."""
    receipts = ForgetReceipt.objects.filter(store=store, **{"started_at__lt": before} if before else {})
    return receipts.order_by("-id").values_list("id", flat=True).first() or 0


def require_no_forgetting_since(store: Store, forgetting: int) -> None:
    """Raise Unavailable if a later forgetting has begun. Call it in the transaction that stores a machine's texts."""
    if last_forgetting(store) != forgetting:
        raise Unavailable("Something is being forgotten in this store. Try again when that has finished.")


def note_revisions(
    receipt: ForgetReceipt,
    revisions: QuerySet[Revision],
    ids: Collection[int],
    redaction: Redaction | None,
    *,
    whole: Collection[int],
) -> None:
    """Record what machines must remove from their copies of the revisions `ids`, which are about to be erased.

    `whole` has the ids of the memories that are forgotten whole. One of `revisions` that was erased earlier may have
    had the phrase too, so all of its text must be removed.
    """
    affected = revisions.filter(Q(id__in=ids) | ~Q(erasure=Erasure.KEPT))
    spans = {}
    if redaction:
        searched = affected.filter(erasure=Erasure.KEPT).exclude(memory__in=whole)
        texts = iter_texts(iter(searched.order_by("memory", "-data_version")))
        spans = {revision.id: _spans(redaction, text) for revision, text in texts if text is not None}
    keys = [key for key in affected.values_list("id", flat=True) if spans.get(key) != []]
    rows = [ForgottenText(receipt=receipt, revision_id=key, spans=spans.get(key, [])) for key in keys]
    ForgottenText.objects.bulk_create(rows, _ROWS_AT_ONCE)


def note_proposed_texts(receipt: ForgetReceipt, redaction: Redaction) -> None:
    """Record where the phrase stands in the proposed texts, which are about to be redacted."""
    texts = ProposedChange.objects.filter(proposal__store=receipt.store).exclude(text=None).values_list("id", "text")
    rows = [
        ForgottenText(receipt=receipt, change_id=key, spans=spans)
        for key, text in texts.iterator(100)
        if (spans := _spans(redaction, bytes(text or b"")))
    ]
    ForgottenText.objects.bulk_create(rows, _ROWS_AT_ONCE)


def _spans(redaction: Redaction, text: bytes) -> list[tuple[int, int, str]]:
    return [(start, end, replacement.hex()) for start, end, replacement in redaction.byte_spans(text)]
