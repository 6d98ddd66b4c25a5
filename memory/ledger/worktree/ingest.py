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
def recording(ref: Ref, staged: Sequence[StagedRevision], source: Source) -> Iterator[list[Revision]]:
    """Open a transaction that commits the staged revisions, if any, as an outside edit. Yield the saved revisions."""
    if staged:
        with commit_batch(ref, staged, CommitMetadata(Action.OUTSIDE_EDIT, OUTSIDE, source)) as commit:
            yield commit.revisions
    else:
        with transaction.atomic():
            yield []


def stage_append(head: Revision, file: FileContent, taken: int) -> StagedRevision:
    """Stage the head's text plus whatever was appended, after byte `taken`, to an outdated file of the memory."""
    text = text_of(head)
    longer = append_text(text, earlier=file.data[:taken], appended=file.data[taken:])
    return StagedRevision(head, text, head.path, longer, head.deleted, FileObservation(mtime=mtime_of(file)))


def ingest_late_append(ref: Ref, state: PathState, head: Revision, source: Source) -> None:
    """Record text that was appended to an outdated file, by adding it to the memory's head."""
    assert state.file is not None
    with recording(ref, [stage_append(head, state.file, state.tracked.size)], source):
        state.note_file(state.tracked.revision)
        save_tracked([state.tracked])
        mark_pending(ref, [state.path, head.path])


def ingest_changes(ref: Ref, states: dict[str, PathState], origins: dict[str, Revision], source: Source) -> None:
    """Record the changed files as one batch. `origins` maps the new path of a moved file to its memory's head."""
    changed = [state for state in states.values() if state.changed]
    moved = {origin.memory_id for origin in origins.values()}
    bases = {
        state: origins.get(state.path) or (state.head if state.head and state.head.memory_id not in moved else None)
        for state in changed
    }
    texts = base_texts([base for base in bases.values() if base], states)
    staged: dict[PathState, StagedRevision] = {}
    for state, base in bases.items():
        # A moved file is compared with what was last seen at its former path.
        former = states[base.path] if base and base.path_until == OPEN else None
        if change := _stage_edit(ref.store, state, former, base, texts.get(base.id) if base else b""):
            staged[state] = change
    with recording(ref, list(staged.values()), source) as revisions:
        recorded = dict(zip(staged, revisions, strict=True))
        for state, base in bases.items():
            _update_tracked(ref.store, state, recorded.get(state, base), staged.get(state))
        save_tracked(state.tracked for state in changed)
        heads = {state: recorded.get(state, base) for state, base in bases.items() if base is state.head}
        raise_returned_alert(ref.store, [head for state, head in heads.items() if head and _looks_live(state, head)])


def _looks_live(state: PathState, head: Revision) -> bool:
    """Return whether the memory stays deleted although its file's history block says that it is not."""
    block = state.parsed.block if state.file and head.deleted else None
    return block is not None and not block.deleted


def _stage_edit(
    store: Store, state: PathState, former: PathState | None, base: Revision | None, text: bytes | None
) -> StagedRevision | None:
    """Stage the revision for one changed path, or return None if the change needs none."""
    if state.file is None:
        if base is None or base.deleted or text is None:
            return None
        return StagedRevision(base, text, state.path, text, deleted=True, observation=FileObservation())
    if base and former and text is not None and former.tracked.sha256 == state.file.sha256:
        return StagedRevision(base, text, state.path, text, base.deleted, FileObservation(mtime=mtime_of(state.file)))
    if base and former and former.lagging and state.file.starts_with(former.tracked.size, former.tracked.sha256):
        return replace(stage_append(base, state.file, former.tracked.size), path=state.path)
    if base is not state.head:
        state.parsed = parse_against(state.file.data, base)
    parsed = state.parsed
    tracked_version = former.tracked.block_version if former else None
    file_version = parsed.block and parsed.block.newest_version
    older_block = bool(tracked_version and file_version and file_version < tracked_version)
    never_written = former is not None and former.tracked.pending and not former.had_file
    return classify_file(
        path=state.path,
        file=state.file,
        parsed=parsed,
        base=base,
        base_text=text,
        had_file=former is not None and former.had_file,
        stale=bool(former and former.lagging) or never_written or older_block,
        store_id=store.id,
    )


def _update_tracked(store: Store, state: PathState, revision: Revision | None, staged: StagedRevision | None) -> None:
    """Update the `TrackedFile` row after an outside edit, and decide whether Pastview must now write the file."""
    tracked = state.tracked
    # This edit cancels a pending write of a text, but not a pending change of form, as in a switch of mode.
    needs_new_form = tracked.pending and state.had_file and not state.lagging
    state.note_file(revision)
    tracked.pending, tracked.delay, tracked.block_version = False, "", None
    if state.file and revision:
        block = state.parsed.block
        keep_unknown_keys(revision.memory, block)
        tracked.block_version = block.newest_version if block else None
        if staged and staged.base and staged.text != state.parsed.text and staged.base.path != state.path:
            # The file was moved while it was behind the ledger, and it is still behind.
            tracked.revision, tracked.pending = staged.base, True
        echo = staged is None and is_echo(state.parsed, revision)
        tracked.pending = tracked.pending or needs_new_form or (store.inline and not revision.legacy and not echo)
