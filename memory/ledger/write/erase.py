"""Drops the texts of revisions, for pruning, forgetting and deleted branches."""

from itertools import pairwise

from memory.ledger.models import CarriedHistory, Erasure, Link, Payload, RecordEntry, Ref, Revision
from memory.ledger.read.content import texts_of


def erase(ref: Ref, ids: set[int], erasure: Erasure) -> list[int]:
    """Delete the texts of these revisions and mark them as erased. Return their ids, sorted.

    The revision before each gap gets its full text stored, and the one after the gap loses its reverse diff.
    """
    memories = Revision.objects.filter(id__in=ids).values("memory")
    chains = Revision.objects.filter(branch_id=ref.branch_id, memory__in=memories).order_by("memory", "data_version")
    neighbours = [(older, newer) for older, newer in pairwise(chains) if older.memory_id == newer.memory_id]
    before_gap = [older for older, newer in neighbours if newer.id in ids and older.id not in ids and not older.erasure]
    for revision_id, text in texts_of(before_gap).items():
        Payload.objects.filter(pk=revision_id).update(full_text=text)
    after_gap = [newer.id for older, newer in neighbours if older.id in ids]
    Payload.objects.filter(pk__in=after_gap).update(reverse_diff=None)
    Payload.objects.filter(pk__in=ids).delete()
    CarriedHistory.objects.filter(pk__in=ids).delete()
    Link.objects.filter(revision__in=ids).delete()
    RecordEntry.objects.filter(pk__in=ids).delete()
    Revision.objects.filter(id__in=ids).update(erasure=erasure, claimed_source="", problem="")
    return sorted(ids)
