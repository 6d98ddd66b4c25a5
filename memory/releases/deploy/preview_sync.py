"""Stages the changes that make a preview branch equal to main with a release's migration applied.

The preview branch has no edits of its own, so nothing needs merging. Each memory keeps its id, so that a task's writes
and forgetting can find it.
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


def _memories_at(ref: Ref, paths: Collection[str]) -> dict[str, int]:
    """Return a dict from each of the paths to the id of the memory there, even a deleted one."""
    return dict(revisions_of(ref).filter(path__in=paths, path_until=OPEN).values_list("path", "memory_id"))


def newcomers(preview: Ref, wanted: Rewrite) -> dict[str, int]:
    """Return {path: memory id} for the memories that only the preview branch has, and whose ids `wanted` may reuse."""
    at_path = continuable(_memories_at(preview, wanted.texts), wanted)
    known = current_heads(preview.store.main, at_path.values())
    return {path: memory for path, memory in at_path.items() if memory not in known}


def mirroring_steps(
    preview: Ref, written: list[Revision], wanted: Rewrite, stale: Collection[str] | None
) -> list[StagedRevision]:
    """Return the revisions that sync the preview branch. Call it inside a view of the current main.

    `written` has main's revisions since the last sync. Earlier migration output that is not in `wanted` is deleted: at
    the `stale` paths, or everywhere if that is None.
    """
    at_path = _memories_at(preview, [*wanted.texts, *(stale or [])])
    memories = {*at_path.values(), *(revision.memory_id for revision in [*written, *wanted.sources.values()])}
    if stale is None:
        memories.update(Revision.objects.filter(branch_id=preview.branch_id).values_list("memory_id", flat=True))
    ours = current_heads(preview, memories)
    theirs = {key: head for key, head in current_heads(preview.store.main, memories).items() if not head.deleted}
    old, new, origins = readable_texts(ours.values()), texts_of(theirs.values()), _origins(written)

    def step(memory: int | None, path: str, text: bytes, origin: Origin | None) -> StagedRevision:
        base = ours.pop(memory or 0, None)
        return StagedRevision(base, old.get(base.id) if base else b"", path, text, origin=origin, memory_id=memory)

    steps, made = [], {path: text for path, text in wanted.texts.items() if text is not None}
    for memory, head in theirs.items():
        origin = origins.get(memory) or Origin(carries=[head.id])
        steps.append(step(memory, head.path, made.pop(head.path, new[head.id]), origin))
    continued = continuable({path: at_path[path] for path in made.keys() & at_path.keys()}, wanted)
    for path, text in made.items():
        sources, memory_id = [wanted.sources[path].id] if path in wanted.sources else [], continued.get(path)
        steps.append(step(memory_id if memory_id in ours else None, path, text, Origin(revisions=sources)))
    steps += [
        StagedRevision(head, old.get(head.id), head.path, old.get(head.id, b""), deleted=True)
        for head in ours.values()
        if not head.deleted
    ]
    return [step for step in steps if step.alters_something]


def _origins(written: list[Revision]) -> dict[int, Origin | None]:
    """Return {memory id: its combined `Origin`}, without sources, which would mark the memory as a migrated copy."""
    by_revision, by_memory = origins_of(written), defaultdict(list)
    for revision in sorted(written, key=lambda revision: revision.data_version):
        by_memory[revision.memory_id].append(replace(by_revision[revision.id], revisions=(), paths=()))
    return {memory: combined(origins) for memory, origins in by_memory.items()}
