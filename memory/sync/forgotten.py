"""Tells a machine what to remove from its files after a forgetting. The forgotten text is never sent either way."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import QuerySet

from memory.access.roles import Caller
from memory.db.locks import LockSpace, locked
from memory.forgetting.models import ForgottenText
from memory.forgetting.synced_copies import last_forgetting
from memory.ledger.models import Ref, Revision
from memory.ledger.read.views import open_view
from memory.merging.models import ProposedChange
from memory.sync.pull import named_revisions


@dataclass(frozen=True)
class KnownText:
    """Names a text of which a machine has a copy: a proposed change's text if `change` is set, or else a revision's."""

    memory: UUID | None
    version: int | None
    change: int | None


@dataclass(frozen=True)
class Removal:
    index: int
    """The position of the text in the request."""
    spans: list[tuple[int, int, str]]
    """The phrase's byte ranges, each with its replacement in hexadecimal. If empty, the whole text must go."""


@dataclass(frozen=True)
class Removals:
    forgetting: int
    """The last forgetting."""
    removals: list[Removal]
    """Oldest first."""
    unknown: list[int]
    """The positions of the texts whose revisions are not in this history, as after a recovery from a backup."""


def removals_since(ref: Ref, forgetting: int, texts: Sequence[KnownText], *, by: Caller) -> Removals:
    """Return what the forgettings after `forgetting` removed from the texts."""
    # The lock waits for a forgetting that is still running, whose rows would be incomplete.
    with locked(LockSpace.FORGETTING, ref.store.id), open_view(ref, by) as view:
        rows = ForgottenText.objects.filter(receipt__store=ref.store, receipt__gt=forgetting).order_by("id")
        forgotten = view.revisions().filter(id__in=rows.values("revision"))
        proposed = ProposedChange.objects.filter(by.visibility.q(), proposal__target=ref.branch_id)
        known = named_revisions(view, [(text.memory, text.version) for text in texts])
        unknown = [i for i, text in enumerate(texts) if text.memory and (text.memory, text.version) not in known]
        removals = _recorded_removals(texts, rows, forgotten, proposed) + _removals_of_lost(texts, unknown, forgotten)
        return Removals(last_forgetting(ref.store), removals, unknown)


def _recorded_removals(
    texts: Sequence[KnownText],
    rows: QuerySet[ForgottenText],
    forgotten: QuerySet[Revision],
    proposed: QuerySet[ProposedChange],
) -> list[Removal]:
    """Return what the rows remove from the texts, and then the removal of each proposed text that was erased whole."""
    names = {key: (uid, version) for key, uid, version in forgotten.values_list("id", "memory__uid", "data_version")}
    erased = dict(proposed.filter(id__in=[t.change for t in texts if t.change]).values_list("id", "erased"))
    # A held edit of a memory that was renamed meanwhile gives a machine two files with the same revision.
    by_revision = defaultdict(list)
    for index, text in enumerate(texts):
        by_revision[text.memory, text.version].append(index)
    by_change = {text.change: index for index, text in enumerate(texts) if text.change in erased}
    removals = []
    for revision_id, change_id, spans in rows.values_list("revision", "change", "spans").iterator():
        if change_id in by_change:
            removals.append(Removal(by_change[change_id], spans))
        elif revision_id in names:
            # A revision's spans don't fit a copy of the proposed text that was merged into it.
            copies = by_revision[names[revision_id]]
            removals += [Removal(index, spans) for index in copies if not (spans and texts[index].change)]
    return removals + [Removal(index, []) for key, index in by_change.items() if key and erased[key]]


def _removals_of_lost(texts: Sequence[KnownText], unknown: list[int], forgotten: QuerySet[Revision]) -> list[Removal]:
    """Return the removal of each text that a recovery lost, and that may contain what was forgotten.

    It may if the revision before it, or a later one, was forgotten. No spans would fit it, so all of it must go.
    """
    erased_until = dict(forgotten.order_by("valid_until").values_list("memory__uid", "valid_until"))
    return [
        Removal(index, [])
        for index in unknown
        if (lost := texts[index]).memory and lost.version and erased_until.get(lost.memory, 0) > lost.version
    ]
