"""Commits a batch: its version, its revisions, its alerts and its audit entry, all in one transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

from django.db import transaction
from django.utils import timezone

from memory.access import audit
from memory.access.queries import ChainEnd, chain_end
from memory.access.roles import PASTVIEW, Actor, Source
from memory.core.errors import Conflict, StaleHead
from memory.db import bulk
from memory.db.statements import Statement
from memory.ledger.authors import Author, credit_carried
from memory.ledger.models import OPEN, Batch, Memory, Ref, Revision, Store
from memory.ledger.refs import is_inherited
from memory.ledger.schemas import require_valid, rules_at
from memory.ledger.write import queries
from memory.ledger.write.alert_closing import close_undone_alerts
from memory.ledger.write.alert_rules import WATCHED_ACTIONS, raise_alerts
from memory.ledger.write.provenance import save_origins
from memory.ledger.write.staging import RevisionRows, StagedRevision, build_rows, id_reservations, insert_rows

_MANAGED_BRANCH_ACTIONS = (audit.Action.MIGRATE, audit.Action.REDACT)
# These record what happened on disk, erase, or carry over what the store already has, so archiving doesn't stop them.
_ARCHIVED_STORE_ACTIONS = (*_MANAGED_BRANCH_ACTIONS, audit.Action.OUTSIDE_EDIT, audit.Action.SYNC, audit.Action.UPGRADE)


@dataclass(frozen=True)
class CommitMetadata:
    """Who commits a batch, through which interface, and why."""

    action: audit.Action
    actor: Actor
    source: Source
    message: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
    """Extra facts for the audit entry."""
    author: Author | None = None
    """For a merged proposal, who wrote it and who approved it."""


@dataclass(frozen=True)
class Commit:
    """A batch that has been inserted: its version and its revisions."""

    data_version: int
    revisions: list[Revision]
    """The saved revisions, in the order in which they were staged."""
    had_open_alerts: bool
    """Whether the store had any alert that the batch might close."""


@contextmanager
def commit_batch(
    ref: Ref,
    staged: Sequence[StagedRevision],
    metadata: CommitMetadata,
    *,
    expected_head: int | None = None,
    also: Sequence[Statement] = (),
) -> Iterator[Commit]:
    """Commit the staged revisions as one batch. Lock the paths first.

    The statements `also` and the `with` block run in the batch's transaction.
    """
    batch_rows, outside = rows_for(ref, staged), metadata.action == audit.Action.OUTSIDE_EDIT
    protected = [outside and ref.store.protection.covers(new.paths, [new.base_text, new.text]) for new in staged]
    with transaction.atomic(durable=True):
        # This locks the store's row until the commit, so versions are in commit order.
        version = queries.take_version(ref.store)
        only_deletes = staged and all(revision.deleted for revision in staged)
        if metadata.action not in _ARCHIVED_STORE_ACTIONS and not only_deletes:
            ref.store.require_unarchived()
        _validate_schema(ref, batch_rows, metadata.action)
        commit = append_batch(ref, batch_rows, metadata, version, expected_head, also)
        if not ref.branch:
            _update_alerts(ref.store, batch_rows, metadata, commit, list(compress(commit.revisions, protected)))
        yield commit


def _update_alerts(
    store: Store, batch_rows: list[RevisionRows], metadata: CommitMetadata, commit: Commit, protected: list[Revision]
) -> None:
    """Close the alerts whose damage the batch undoes, and raise alerts for any damage that it does."""
    closer = metadata if metadata.action == audit.Action.RESTORE else PASTVIEW
    undoing = close_undone_alerts(store, batch_rows, closer.actor, closer.source) if commit.had_open_alerts else set()
    if metadata.action in WATCHED_ACTIONS:
        suspects = [rows for rows in batch_rows if rows.revision.id not in undoing]
        protected = [revision for revision in protected if revision.id not in undoing]
        raise_alerts(store, suspects, commit.data_version, protected)


def _validate_schema(ref: Ref, batch_rows: list[RevisionRows], action: audit.Action) -> None:
    """Refuse writes and merges that break the schema, and flag outside edits that do. Other actions are not checked."""
    if ref.branch and ref.branch.managed and action not in _MANAGED_BRANCH_ACTIONS:
        raise Conflict("Only Pastview can write to a release candidate's preview branch.")
    written = [rows for rows in batch_rows if rows.brings_text and rows.fields]
    if action in (audit.Action.WRITE, audit.Action.MERGE) and written:
        require_valid(rules_at(ref), ((rows.revision.path, rows.fields) for rows in written))
    elif action == audit.Action.OUTSIDE_EDIT and written:
        # The watcher's `Store` instance may be older than the store's first schema.
        ref.store.refresh_from_db(fields=["has_schema"])
        rules = rules_at(ref)
        for rows in written:
            if rules and (faults := " ".join(rules.faults(rows.fields))):
                flag = f"It does not fit schema {rules.schema.version}: {faults}"
                rows.revision.problem = f"{rows.revision.problem} {flag}".strip()


def rows_for(ref: Ref, staged: Sequence[StagedRevision]) -> list[RevisionRows]:
    """Build the unsaved rows for the staged revisions. This computes the diffs, so call it before the transaction."""
    batch_rows = [build_rows(change, ref, new_memory=Memory(store=ref.store)) for change in staged]
    credit_carried((rows.revision, rows.origin.carries) for rows in batch_rows if rows.origin)
    return batch_rows


def append_batch(
    ref: Ref,
    batch_rows: list[RevisionRows],
    metadata: CommitMetadata,
    version: int,
    expected_head: int | None = None,
    also: Sequence[Statement] = (),
) -> Commit:
    """Insert a batch with its revisions and advance the head. Call it in the transaction that took `version`.

    Other writers wait meanwhile, so it uses only two round trips: one for reads and updates, and one for the new rows.
    """
    batch = new_batch(ref, version, metadata)
    bases = [rows.base for rows in batch_rows if rows.base and not is_inherited(ref, rows.base)]
    head, audit_end, had_open_alerts, closed, *_ = bulk.together(
        queries.head(ref),
        chain_end(ref.store.id),
        queries.has_open_alerts(ref.store),
        queries.close_revisions([base.id for base in bases], version),
        queries.free_paths(ref, _paths_to_free(batch_rows, bases), version),
        queries.drop_full_texts([rows.base.id for rows in batch_rows if rows.base and rows.continues_segment]),
        bulk.id_reservation([batch]),
        *id_reservations(batch_rows),
    )
    require_head(head, expected_head)
    if closed != len(bases):
        raise Conflict("A memory was changed by a writer that did not hold its lock, so nothing was changed.")
    batch.parent_version = head or None
    taken = {rows.revision.path for rows in batch_rows if not rows.revision.deleted}
    for rows in batch_rows:
        revision = rows.revision
        revision.batch, revision.data_version = batch, version
        if revision.deleted and (revision.path in taken or not rows.claims_path):
            revision.path_until = version
    revisions = [rows.revision for rows in batch_rows]
    advance = _head_advance(ref, version, metadata, audit_end, {"changes": list(map(_audit_facts, revisions))})
    insert_rows(batch_rows, bulk.insertion([batch], with_ids=True), *advance, *also)
    save_origins(ref, [(rows.revision, rows.origin) for rows in batch_rows])
    return Commit(version, revisions, had_open_alerts)


def _paths_to_free(batch_rows: list[RevisionRows], bases: list[Revision]) -> set[str]:
    """Return the paths at which the batch may replace a deleted memory, other than those that closing `bases` frees."""
    arrivals = {rows.revision.path for rows in batch_rows if rows.claims_path and not rows.keeps_path}
    return arrivals - {base.path for base in bases if base.path_until == OPEN}


def _audit_facts(revision: Revision) -> dict[str, str]:
    change = {"path": revision.path, "op": revision.op, "sha256": revision.sha256}
    return change | {"former_path": revision.former_path} if revision.former_path else change


def require_head(head: int, expected_head: int | None) -> None:
    if expected_head is not None and head != expected_head:
        raise StaleHead(
            "The head has moved from {expected_head} to {head}, so nothing was changed.",
            expected_head=expected_head,
            head=head,
        )


def new_batch(ref: Ref, version: int, metadata: CommitMetadata) -> Batch:
    author = metadata.author or Author("", "")
    return Batch(
        branch_id=ref.branch_id,
        data_version=version,
        recorded_at=timezone.now(),
        action=metadata.action,
        actor=metadata.actor.name,
        actor_kind=metadata.actor.kind,
        source=metadata.source,
        message=metadata.message,
        author=author.name,
        author_kind=author.kind,
        approved_by=author.approved_by,
    )


def advance_head(ref: Ref, version: int, metadata: CommitMetadata, **facts: Any) -> None:
    """Move the ref's head to `version`, and write the batch's audit entry. Call it after `take_version`."""
    [audit_end] = bulk.together(chain_end(ref.store.id))
    bulk.together(*_head_advance(ref, version, metadata, audit_end, facts))


def _head_advance(
    ref: Ref, version: int, metadata: CommitMetadata, audit_end: ChainEnd, facts: dict[str, Any]
) -> list[Statement]:
    if ref.store.scratch:
        return [queries.set_head(ref, version)]
    facts = (
        {"message": metadata.message, **({"branch": ref.branch.name} if ref.branch else {})} | metadata.facts | facts
    )
    entry = audit.appending(audit_end, metadata.action, metadata.actor, metadata.source, version, facts)
    return [queries.set_head(ref, version), *entry]
