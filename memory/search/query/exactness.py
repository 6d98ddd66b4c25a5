"""Checks that an `exact=true` search ranks as it did before. A model can be replaced, and an endpoint can vary."""

import json

from django.db import transaction

from memory.core.errors import Inexact
from memory.ledger.read.views import View
from memory.search.embedding.embedder import Model
from memory.search.models import ExactAnswer
from memory.search.query.candidates import Filters
from memory.search.query.overlay import OverlayPassages
from memory.text.encoding import sha256


@transaction.atomic
def require_same_ranking(
    view: View, query: str, mode: str, filters: Filters, model: Model, ranking: list[int], own: OverlayPassages
) -> None:
    """Save the ranking if this search is new. Otherwise raise `Inexact` unless it agrees with the saved one."""
    # The hash of this list is stored, so its form must not change.
    asked: list[object] = [view.version, view.include_legacy, view.visibility.key, query, mode]
    asked += [filters.prefix, filters.status, filters.field_keys]
    asked += [*([vars(filters.situation)] if filters.situation else []), *own.ids, *sorted(own.hidden)]
    first, _ = ExactAnswer.objects.select_for_update().get_or_create(
        branch_id=view.branch_id,
        question=sha256(json.dumps(asked).encode()),
        defaults={"model_id": model.id, "revisions": ranking},
    )
    if first.model_id != model.id:
        raise Inexact(
            "This search was ranked with another model ({name}) before, so it can't rank the same now. "
            "Go back to that model, or search with mode=words.",
            name=first.model.name,
        )
    if any(then != now for then, now in zip(first.revisions, ranking, strict=False)):
        raise Inexact(
            "The embedding model gave other vectors than when this search was first ranked, and the order differs."
        )
    if len(ranking) > len(first.revisions):
        first.revisions = ranking
        first.save(update_fields=["revisions"])
