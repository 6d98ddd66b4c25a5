"""Pairs the memories of a branch with those of main where their ids differ.

A memory normally has the same id on both. A merge that goes by paths can put one memory's text into another, as when a
path was renamed and then reused. From then on the two count as the same memory.
"""

from dataclasses import dataclass

from django.db.models import F, Q

from memory.ledger.models import Branch, Derivation


@dataclass(frozen=True)
class Counterparts:
    pairs: dict[int, int]
    """Maps a memory's id on the source to its counterpart's id on the target."""
    taken: frozenset[int] = frozenset()
    """The target's ids that occur in `pairs`."""

    def key_of(self, memory_id: int) -> int:
        """Return the memory's id on the target. If another memory is paired with that id there, return it negated."""
        return self.pairs.get(memory_id, -memory_id if memory_id in self.taken else memory_id)


def counterparts_of(branch: Branch, *, to_main: bool) -> Counterparts:
    """Return the pairs that earlier syncs and merges have created. The newest pairing of a memory wins."""
    carried = Derivation.objects.filter(kind=Derivation.Kind.CARRIED)
    synced = carried.filter(revision__branch=branch, source__branch=branch.parent_id)
    merged = carried.filter(revision__branch=branch.parent_id, source__branch=branch)
    ends = ("revision__memory", "source_memory_id")
    paired = {
        memory
        for edges in (synced, merged)
        for pair in edges.exclude(revision__memory=F("source_memory_id")).values_list(*ends)
        for memory in pair
    }
    if not paired:
        return Counterparts({})
    of_paired = Q(revision__memory__in=paired) | Q(source_memory_id__in=paired)
    same_way, other_way = (
        edges.filter(of_paired).values_list("revision", *ends)
        for edges in ((merged, synced) if to_main else (synced, merged))
    )
    history = {*((key, source, target) for key, target, source in same_way), *other_way}
    pairs, taken = dict[int, int](), set[int]()
    outdated_sources, outdated_targets = set[int](), set[int]()
    for _, source, target in sorted(history, reverse=True):
        if source not in outdated_sources and target not in outdated_targets:
            pairs[source] = target
            taken.add(target)
        outdated_sources.add(source)
        outdated_targets.add(target)
    return Counterparts(pairs, frozenset(taken))
