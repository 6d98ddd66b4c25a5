"""Writes requested puts, deletes and renames as one atomic batch: locks the paths, commits, then updates the files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from uuid import UUID

from django.db import transaction

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict, Deleted, InvalidInput, NotFound, for_field
from memory.core.limits import LIMITS
from memory.core.messages import Message
from memory.ledger.models import OPEN, Ref, Revision
from memory.ledger.read.content import text_of
from memory.ledger.read.overlay import UncommittedText
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import head_of
from memory.ledger.worktree.lock import lock_and_sync
from memory.ledger.worktree.path_collisions import require_room
from memory.ledger.worktree.path_state import PathState, base_texts
from memory.ledger.worktree.queries import pending_marks
from memory.ledger.write.commit import CommitMetadata, commit_batch, require_head
from memory.ledger.write.idempotency import IdempotencyKey
from memory.ledger.write.nesting import require_no_nesting
from memory.ledger.write.requests import ChangeRequest, checked_paths, respelled
from memory.ledger.write.staging import StagedRevision
from memory.text.encoding import check_label
from memory.text.format.history_block import NewerFormat
from memory.text.format.memory_file import parse_file
from memory.text.paths import folded, folders_of


def write_batch(
    ref: Ref,
    changes: Sequence[ChangeRequest],
    *,
    by: Caller,
    message: str = "",
    expected_head: int | None = None,
    idempotency_key: str | None = None,
) -> int:
    """Commit the changes without merging, and return the batch's version, or the head if they change nothing."""
    by.require(Permission.WRITE)
    check_message(message)
    key = IdempotencyKey(ref.store, by, idempotency_key, lambda: [ref.branch_id, message, *map(vars, changes)])
    with _lock_respelled(ref, changes, by) as (states, requests):

        def commit() -> int:
            texts = base_texts([head for change in requests if (head := states[change.path].head)], states)
            staged = [new for change in requests if (new := stage_change(change, states, texts)).alters_something]
            metadata = CommitMetadata(Action.WRITE, by.actor, by.source, message)
            return commit_requested(ref, states, staged, metadata, expected_head=expected_head, on_commit=key.keep)

        return key.once(commit, lambda record: record.data_version)


@contextmanager
def _lock_respelled(
    ref: Ref, changes: Sequence[ChangeRequest], by: Caller
) -> Iterator[tuple[dict[str, PathState], list[ChangeRequest]]]:
    """Lock the changes' paths. Yield the paths' states, and the changes with each path in its stored Unicode form."""
    speller = Speller(ref, by.visibility)
    spelled = respelled(changes, speller)
    while True:
        with lock_and_sync(ref, checked_paths(spelled, by)) as states:
            # All spellings share a lock, so this answer also counts what another writer has just created or moved.
            locked, spelled = spelled, respelled(changes, speller)
            if spelled == locked:
                yield states, spelled
                return


def check_message(message: str) -> str:
    return check_label(message, what=Message("The message"), limit=LIMITS.message_characters)


@for_field("reason")
def check_reason(reason: str) -> str:
    if not check_message(reason).strip():
        raise InvalidInput("Give a reason; it is kept with the change.")
    return reason


def commit_requested(
    ref: Ref,
    states: dict[str, PathState],
    staged: Sequence[StagedRevision],
    metadata: CommitMetadata,
    *,
    expected_head: int | None = None,
    on_commit: Callable[[int], object] = lambda version: None,
    even_if_empty: bool = False,
) -> int:
    """Commit the staged revisions, mark their files as pending, and return the new version.

    Call it inside `lock_and_sync`, which writes the files afterwards. `on_commit` runs in the batch's transaction, and
    gets that version. If nothing is staged, there is no batch unless `even_if_empty`, and the head is used instead.
    """
    touched = {path for revision in staged for path in revision.paths}
    _require_writable(ref, states, touched, staged)
    if not staged and not even_if_empty:
        head = head_of(ref)
        require_head(head, expected_head)
        with transaction.atomic():
            on_commit(head)
        return head
    marks = pending_marks(ref, touched)
    with commit_batch(ref, staged, metadata, expected_head=expected_head, also=[marks]) as commit:
        on_commit(commit.data_version)
    _note_commit(states, staged, commit.revisions)
    if ref.branch is None:
        for path in touched:
            states[path].tracked.pending = True
    return commit.data_version


def _note_commit(states: dict[str, PathState], staged: Sequence[StagedRevision], revisions: list[Revision]) -> None:
    """Give the states the heads that the ledger has after the commit of these revisions."""
    written = {revision.memory_id for revision in revisions}
    for state in states.values():
        if state.head and state.head.memory_id in written:
            state.head, state.committed_text = None, None
    for change, revision in zip(staged, revisions, strict=True):
        if revision.path_until == OPEN:
            states[revision.path].head, states[revision.path].committed_text = revision, change.text


def require_free(change: ChangeRequest, states: dict[str, PathState]) -> None:
    """Raise an error if a path of the change can't be written, or one of its preconditions fails."""
    for path in change.paths:
        if obstacle := states[path].obstacle:
            raise obstacle
    head = states[change.path].head
    require_expected(change, head)
    if change.op == "put" and head and str(head.memory.uid).encode() in change.text:
        _refuse_own_block(change, head.memory.uid)


def require_expected(change: ChangeRequest, head: Revision | UncommittedText | None) -> None:
    """Raise `Conflict` if `head` fails the change's `expected_sha256` or `expected_absent`."""
    if change.expected_sha256 is not None:
        if head is None:
            raise Conflict("{path} does not exist, so it has no such text.", path=change.path)
        if head.deleted:
            raise Conflict("{path} is deleted, so it has no such text.", path=change.path)
        if head.sha256 != change.expected_sha256.lower():
            raise Conflict(
                "{path} has changed: the SHA-256 of its text is now {sha256}.", path=change.path, sha256=head.sha256
            )
    if change.expected_absent and head and not head.deleted:
        raise Conflict("{path} already exists.", path=change.path)


def stage_change(change: ChangeRequest, states: dict[str, PathState], texts: dict[int, bytes]) -> StagedRevision:
    """Check a change against the locked paths, and return the revision that it would create."""
    require_free(change, states)
    head = states[change.path].head
    text = texts.get(head.id) if head else b""
    if change.op == "put":
        return StagedRevision(head, text, change.path, change.text, origin=change.origin)
    if head is None:
        raise NotFound("There is no memory at {path}.", path=change.path)
    text = text_of(head) if text is None else text
    if change.op == "delete":
        return StagedRevision(head, text, change.path, text, deleted=True)
    if head.deleted:
        raise Deleted("{path} is deleted, so it can't be renamed.", path=change.path)
    if (occupant := states[change.to].head) and not occupant.deleted:
        raise Conflict("{path} can't be renamed to {to}, which exists.", path=change.path, to=change.to)
    return StagedRevision(head, text, change.to, text)


def _refuse_own_block(change: ChangeRequest, memory_id: UUID) -> None:
    """Refuse a text that includes its memory's history block, since the file would double with each write."""
    with suppress(NewerFormat):
        if (block := parse_file(change.text).block) and block.memory_id == memory_id:
            raise InvalidInput(
                "The text of {path} includes the file's own history block. Send the text without it.", path=change.path
            )


def arrivals_and_departures(staged: Sequence[StagedRevision]) -> tuple[set[str], set[str]]:
    """Return the paths that get a live memory where there was none, and those that lose theirs."""
    before = {revision.base.path for revision in staged if revision.base and not revision.base.deleted}
    after = {revision.path for revision in staged if not revision.deleted}
    return after - before, before - after


def _require_writable(
    ref: Ref, states: dict[str, PathState], touched: set[str], staged: Sequence[StagedRevision]
) -> None:
    """Refuse, before the commit, any batch whose files the file system could not store."""
    for path in sorted(touched):
        if obstacle := states[path].obstacle:
            raise obstacle
    if ref.branch:
        # A managed branch only mirrors main, and a scratch store is never merged.
        if not (ref.branch.managed or ref.store.scratch):
            require_no_nesting(ref, *arrivals_and_departures(staged))
        return
    absent = {path for path in touched if states[path].file is None}
    new_paths = [revision.path for revision in staged if revision.path in absent and not revision.deleted]
    require_room(ref.store, new_paths, states, staged)
    spelling = folded if new_paths and ref.store.directory.folds_names else str
    names: dict[str, str] = {}
    for path in new_paths:
        for name in [*(f"{folder}/" for folder in folders_of(path)), path]:
            if (other := names.setdefault(spelling(name.removesuffix("/")), name)) != name:
                raise Conflict(
                    "The batch needs both {other} and {name}, and the file system can't store both.",
                    other=other,
                    name=name,
                )
