"""Records outside edits, the changes that other programs made to a store's files, as batches."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from django.db import transaction

from memory.access.audit import Action
from memory.access.roles import OUTSIDE, Source
from memory.disk.directory import FileContent
from memory.ledger.models import OPEN, Ref, Revision, Store
from memory.ledger.read.content import text_of
from memory.ledger.worktree.classify import classify_file, is_echo, keep_unknown_keys, mtime_of
from memory.ledger.worktree.path_state import PathState, base_texts, parse_against
from memory.ledger.worktree.queries import mark_pending, save_tracked
from memory.ledger.write.alert_rules import raise_returned_alert
from memory.ledger.write.commit import CommitMetadata, commit_batch
from memory.ledger.write.staging import FileObservation, StagedRevision
from memory.text.format.memory_file import append_text


@contextmanager
def recording(ref: Ref, steps: Sequence[StagedRevision], source: Source) -> Iterator[list[Revision]]:
    """Open a transaction that commits the staged revisions, if any, as an outside edit. Yield the saved revisions."""
    if steps:
        with commit_batch(ref, steps, CommitMetadata(Action.OUTSIDE_EDIT, OUTSIDE, source)) as commit:
            yield commit.revisions
    else:
        with transaction.atomic():
            yield []


def stage_append(head: Revision, file: FileContent, taken: int) -> StagedRevision:
    """Stage the head's text plus whatever was appended, after byte `taken`, to an outdated file of the memory."""
    text = text_of(head)
    longer = append_text(text, earlier=file.data[:taken], appended=file.data[taken:])
    return StagedRevision(head, text, head.path, longer, head.deleted, FileObservation(mtime=mtime_of(file)))


def ingest_late_append(ref: Ref, slot: PathState, head: Revision, source: Source) -> None:
    """Record text that was appended to an outdated file, by adding it to the memory's head."""
    assert slot.file is not None
    with recording(ref, [stage_append(head, slot.file, slot.tracked.size)], source):
        slot.note_file(slot.tracked.revision)
        save_tracked([slot.tracked])
        mark_pending(ref, [slot.path, head.path])


def ingest_changes(ref: Ref, slots: dict[str, PathState], origins: dict[str, Revision], source: Source) -> None:
    """Record all the changed files among the states as one batch. `origins` has the heads of the moved ones."""
    changed = [slot for slot in slots.values() if slot.changed]
    moved = {origin.memory_id for origin in origins.values()}
    bases = {
        slot: origins.get(slot.path) or (slot.head if slot.head and slot.head.memory_id not in moved else None)
        for slot in changed
    }
    texts = base_texts([base for base in bases.values() if base], slots)
    steps: dict[PathState, StagedRevision] = {}
    for slot, base in bases.items():
        # A moved file is compared with what was last seen at its former path.
        former = slots[base.path] if base and base.path_until == OPEN else None
        if step := _step_for(ref.store, slot, former, base, texts.get(base.id) if base else b""):
            steps[slot] = step
    with recording(ref, list(steps.values()), source) as revisions:
        recorded = dict(zip(steps, revisions, strict=True))
        for slot, base in bases.items():
            _settle(ref.store, slot, recorded.get(slot, base), steps.get(slot))
        save_tracked(slot.tracked for slot in changed)
        heads = {slot: recorded.get(slot, base) for slot, base in bases.items() if base is slot.head}
        raise_returned_alert(ref.store, [head for slot, head in heads.items() if head and _looks_live(slot, head)])


def _looks_live(slot: PathState, head: Revision) -> bool:
    """Tell whether the memory stays deleted although the block of its file says that it is not."""
    block = slot.parsed.block if slot.file and head.deleted else None
    return block is not None and not block.deleted


def _step_for(
    store: Store, slot: PathState, former: PathState | None, base: Revision | None, text: bytes | None
) -> StagedRevision | None:
    """Stage the revision for one changed path, or return None if the change needs none."""
    if slot.file is None:
        if base is None or base.deleted or text is None:
            return None
        return StagedRevision(base, text, slot.path, text, deleted=True, observation=FileObservation())
    if base and former and text is not None and former.tracked.sha256 == slot.file.sha256:
        return StagedRevision(base, text, slot.path, text, base.deleted, FileObservation(mtime=mtime_of(slot.file)))
    if base and former and former.lagging and slot.file.starts_with(former.tracked.size, former.tracked.sha256):
        return replace(stage_append(base, slot.file, former.tracked.size), path=slot.path)
    if base is not slot.head:
        slot.parsed = parse_against(slot.file.data, base)
    parsed = slot.parsed
    seen, found = former.tracked.block_version if former else None, parsed.block and parsed.block.newest_version
    never_written = former is not None and former.tracked.pending and not former.had_file
    return classify_file(
        path=slot.path,
        file=slot.file,
        parsed=parsed,
        base=base,
        base_text=text,
        had_file=former is not None and former.had_file,
        stale=bool(former and former.lagging) or never_written or bool(seen and found and found < seen),
        store_id=store.id,
    )


def _settle(store: Store, slot: PathState, revision: Revision | None, step: StagedRevision | None) -> None:
    """Update the tracked file after an outside edit, and decide whether Pastview must now write the file."""
    tracked = slot.tracked
    # This edit cancels a pending write of a text, but not a pending change of form, as in a switch of mode.
    reform = tracked.pending and slot.had_file and not slot.lagging
    slot.note_file(revision)
    tracked.pending, tracked.delay, tracked.block_version = False, "", None
    if slot.file and revision:
        block = slot.parsed.block
        keep_unknown_keys(revision.memory, block)
        tracked.block_version = block.newest_version if block else None
        if step and step.base and step.text != slot.parsed.text and step.base.path != slot.path:
            # The file was moved while it was behind the ledger, and it is still behind.
            tracked.revision, tracked.pending = step.base, True
        echo = step is None and is_echo(slot.parsed, revision)
        tracked.pending = tracked.pending or reform or (store.inline and not revision.legacy and not echo)
