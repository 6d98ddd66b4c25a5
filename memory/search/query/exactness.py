"""Checks that an `exact=true` search with vectors ranks as it did before.

A model can be replaced, an endpoint can vary, and an upgrade can change the tokenizer.
"""

import json
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Max

from memory.core.errors import Inexact
from memory.core.limits import LIMITS
from memory.ledger.models import Store
from memory.ledger.read.views import View
from memory.search.embedding.embedder import Model
from memory.search.models import DroppedAnswers, ExactAnswer
from memory.search.query.candidates import Filters
from memory.search.query.overlay import OverlayPassages
from memory.text import versions
from memory.text.encoding import sha256


@dataclass(frozen=True)
class Ranking:
    """The order of a search's hits, and what produced it."""

    model: Model
    tokenizer: int
    revisions: list[int]
    """The ids of the hits' revisions, from the best to the last of the requested page."""
    has_more: bool


@transaction.atomic
def require_same_ranking(
    view: View, query: str, mode: str, filters: Filters, own: OverlayPassages, ranking: Ranking
) -> None:
    """Save the ranking if this search is new. Otherwise raise `Inexact` unless it agrees with the saved one."""
    # The hash of this list is stored, so its form must not change.
    asked: list[object] = [view.version, view.include_legacy, view.visibility.key, query, mode]
    asked += [filters.prefix, filters.status, filters.field_keys]
    asked += [*([vars(filters.situation)] if filters.situation else []), *own.ids, *sorted(own.hidden)]
    # A store's clock can be ahead of this machine's, and `DroppedAnswers` relies on this being after the version.
    now = max(versions.now(), view.version)
    first, is_new = ExactAnswer.objects.select_for_update().get_or_create(
        branch_id=view.branch_id,
        question=sha256(json.dumps(asked).encode()),
        defaults={"model_id": ranking.model.id, "tokenizer": ranking.tokenizer, "revisions": [], "asked_at": now},
    )
    if is_new:
        _require_never_answered_differently(view, ranking)
    else:
        _require_same(first, ranking)
    first.revisions, first.asked_at = max(first.revisions, ranking.revisions, key=len), now
    first.save(update_fields=["revisions", "asked_at"])
    if is_new:
        _drop_oldest(view.store)


def _require_same(first: ExactAnswer, ranking: Ranking) -> None:
    if first.model_id != ranking.model.id:
        raise Inexact(
            "This search was ranked with another model ({name}) before, so it can't rank the same now. "
            "Go back to that model, or search with mode=words.",
            name=first.model.name,
        )
    differs = any(then != now for then, now in zip(first.revisions, ranking.revisions, strict=False))
    differs |= len(ranking.revisions) < len(first.revisions) and not ranking.has_more
    # After an upgrade, a further hit may be one that the search did not find before.
    if first.tokenizer != ranking.tokenizer and (differs or len(ranking.revisions) > len(first.revisions)):
        raise Inexact(
            "This search was first answered before an upgrade of Pastview changed its tokenizer, and the hits differ. "
            "mode=words still ranks as it did."
        )
    if differs:
        raise Inexact(
            "The embedding model gave other vectors than when this search was first ranked, and the order differs."
        )


def _require_never_answered_differently(view: View, ranking: Ranking) -> None:
    dropped = DroppedAnswers.objects.filter(store=view.store, last_version__gte=view.version)
    if dropped.exclude(model=ranking.model.id, tokenizer=ranking.tokenizer).exists():
        raise Inexact(
            "This search may have been answered with another model or tokenizer, and only the last {limit:,} exact "
            "rankings are kept. Search with mode=words.",
            limit=LIMITS.exact_answers,
        )


def _drop_oldest(store: Store) -> None:
    """Delete the answers beyond the limit that were asked for least recently, and record what they had in common."""
    newest_first = ExactAnswer.objects.filter(branch__store=store).order_by("-asked_at", "-id")
    beyond = ExactAnswer.objects.filter(id__in=newest_first.values("id")[LIMITS.exact_answers :])
    # Another search may be comparing its ranking with one of them, or dropping them too.
    oldest = ExactAnswer.objects.filter(
        id__in=list(beyond.select_for_update(skip_locked=True).values_list("id", flat=True))
    )
    kinds = oldest.values_list("model_id", "tokenizer").annotate(Max("asked_at")).order_by("model_id", "tokenizer")
    for model_id, tokenizer, last in kinds:
        record, _ = DroppedAnswers.objects.get_or_create(
            store=store, model_id=model_id, tokenizer=tokenizer, defaults={"last_version": last}
        )
        DroppedAnswers.objects.filter(id=record.id, last_version__lt=last).update(last_version=last)
    oldest.delete()
