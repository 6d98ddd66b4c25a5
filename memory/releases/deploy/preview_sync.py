"""Setting a candidate's copy to the main line's memories, with a release's texts laid over them.

The copy has no edits of its own to keep, so nothing is merged and nothing can clash. Each memory keeps its identity,
by which a task's writes and forgetting find it.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from memory.ledger.models import OPEN, Ref, Revision
from memory.ledger.read.content import readable_texts, texts_of
from memory.ledger.refs import revisions_of
from memory.ledger.worktree.path_state import current_heads
from memory.ledger.write.provenance import Origin, combined, origins_of
from memory.ledger.write.staging import StagedRevision
from memory.releases.migrate.forward import continuable
from memory.releases.migrate.rewrite import Rewrite


def _holders(ref: Ref, paths: Collection[str]) -> dict[str, int]:
    """By path, the memory, which may be deleted."""
    return dict(revisions_of(ref).filter(path__in=paths, path_until=OPEN).values_list("path", "memory_id"))


def newcomers(copy: Ref, wanted: Rewrite) -> dict[str, int]:
    """By path, the copy's memories that the main line has never had, and that the wanted texts continue."""
    holders = continuable(_holders(copy, wanted.texts), wanted)
    known = current_heads(copy.store.main, holders.values())
    return {path: memory for path, memory in holders.items() if memory not in known}


def mirroring_steps(
    copy: Ref, written: list[Revision], wanted: Rewrite, doubted: Collection[str] | None
) -> list[StagedRevision]:
    """Call it inside a view of the main line's present, with what was `written` there since the last time.

    What the copy has made and is not `wanted` goes, at the paths that are `doubted` or else everywhere.
    """
    holders = _holders(copy, [*wanted.texts, *(doubted or [])])
    memories = {*holders.values(), *(revision.memory_id for revision in [*written, *wanted.sources.values()])}
    if doubted is None:
        memories.update(Revision.objects.filter(branch_id=copy.branch_id).values_list("memory_id", flat=True))
    ours = current_heads(copy, memories)
    theirs = {key: head for key, head in current_heads(copy.store.main, memories).items() if not head.deleted}
    old, new, origins = readable_texts(ours.values()), texts_of(theirs.values()), _origins(written)

    def step(memory: int | None, path: str, text: bytes, origin: Origin | None) -> StagedRevision:
        base = ours.pop(memory or 0, None)
        return StagedRevision(base, old.get(base.id) if base else b"", path, text, origin=origin, memory_id=memory)

    steps, made = [], {path: text for path, text in wanted.texts.items() if text is not None}
    for memory, head in theirs.items():
        origin = origins.get(memory) or Origin(carries=[head.id])
        steps.append(step(memory, head.path, made.pop(head.path, new[head.id]), origin))
    continued = continuable({path: holders[path] for path in made.keys() & holders.keys()}, wanted)
    for path, text in made.items():
        sources, holder = [wanted.sources[path].id] if path in wanted.sources else [], continued.get(path)
        steps.append(step(holder if holder in ours else None, path, text, Origin(revisions=sources)))
    steps += [
        StagedRevision(head, old.get(head.id), head.path, old.get(head.id, b""), deleted=True)
        for head in ours.values()
        if not head.deleted
    ]
    return [step for step in steps if step.alters_something]


def _origins(written: list[Revision]) -> dict[int, Origin | None]:
    """By memory. What each was derived from is left out: in a migration's batch, that would mark it as a copy."""
    said, found = origins_of(written), defaultdict(list)
    for revision in sorted(written, key=lambda revision: revision.data_version):
        found[revision.memory_id].append(replace(said[revision.id], revisions=(), paths=()))
    return {memory: combined(origins) for memory, origins in found.items()}
