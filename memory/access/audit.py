"""Writes and verifies the append-only audit log. Each store has its own hash chain, and the server has one."""

import json
import secrets
from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from django.db import transaction
from django.utils import timezone

from memory.access import queries
from memory.access.models import AuditEntry
from memory.access.roles import Actor, Caller, Source
from memory.core.messages import Message
from memory.db import bulk
from memory.db.locks import LockSpace, lock_until_commit
from memory.db.statements import Statement
from memory.text.encoding import sha256

SERVER_CHAIN = 0


class Action(StrEnum):
    WRITE = "memory.write"
    OUTSIDE_EDIT = "memory.outside_edit"
    RESTORE = "memory.restore"
    REVERT = "memory.revert"
    MERGE = "memory.merge"
    SYNC = "memory.sync"
    ROLLBACK = "memory.rollback"
    REDACT = "memory.redact"
    FORGET = "memory.forget"
    UPGRADE = "memory.upgrade"
    FIRST_SCAN = "store.first_scan"
    IMPORT = "memory.import"
    EXPORT = "memory.export"
    PRUNE = "memory.prune"
    REPORT = "memory.report"
    TAG_CREATE = "tag.create"
    TAG_DELETE = "tag.delete"
    MACHINE_REMOVE = "machine.remove"
    TASK_START = "task.start"
    TASK_WRITE = "task.write"
    TASK_REPORT = "task.report_reads"
    TASK_FINISH = "task.finish"
    TASK_END = "task.end"
    TASK_RESUME = "task.resume"
    TASK_WIDEN = "task.widen"
    TASK_PRUNE = "task.prune_evidence"
    TASK_DELETE = "task.delete"
    TASK_EXPIRE = "task.expire"
    TASK_EXPORT = "task.export"
    EXPERIMENT_START = "experiment.start"
    EXPERIMENT_FINISH = "experiment.finish"
    EXPERIMENT_DELETE = "experiment.delete"
    EXPERIMENT_EXPIRE = "experiment.expire"
    PROPOSAL_OPEN = "proposal.open"
    PROPOSAL_MERGE = "proposal.merge"
    PROPOSAL_REJECT = "proposal.reject"
    PROPOSAL_COMMENT = "proposal.comment"
    PROPOSAL_APPROVE = "proposal.approve"
    PROPOSAL_OVERRIDE = "proposal.override"
    BRANCH_CREATE = "branch.create"
    BRANCH_DELETE = "branch.delete"
    ROLLOUT_SET = "rollout.set"
    ROLLOUT_WITHDRAW = "rollout.withdraw"
    TRACE_ADD = "trace.add"
    CASES_SET = "release.set_cases"
    POLICY_SET = "release.set_policy"
    CANDIDATE_PROPOSE = "release.propose"
    CANDIDATE_RUN = "release.run"
    CANDIDATE_APPROVE = "release.approve"
    CANDIDATE_STAGE = "release.stage"
    CANDIDATE_REJECT = "release.reject"
    MIGRATE = "release.migrate"
    RELEASE = "release.publish"
    RELEASE_ROLLBACK = "release.rollback"
    RETENTION_SET = "retention.set"
    HOLD_PLACE = "hold.place"
    HOLD_RELEASE = "hold.release"
    ALERT_RAISE = "alert.raise"
    ALERT_CLOSE = "alert.close"
    FINDING_RAISE = "finding.raise"
    FINDING_CLOSE = "finding.close"
    FINDING_DISMISS = "finding.dismiss"
    FINDING_REOPEN = "finding.reopen"
    WEBHOOK_CREATE = "webhook.create"
    WEBHOOK_SET = "webhook.set"
    WEBHOOK_TEST = "webhook.test"
    WEBHOOK_DISABLE = "webhook.disable"
    WEBHOOK_ENABLE = "webhook.enable"
    WEBHOOK_DELETE = "webhook.delete"
    STORE_ADD = "store.add"
    STORE_SET = "store.set"
    STORE_MODE = "store.mode"
    STORE_ARCHIVE = "store.archive"
    STORE_UNARCHIVE = "store.unarchive"
    STORE_REMOVE = "store.remove"
    STORE_REPAIR = "store.repair"
    STORE_REWRITE = "store.rewrite"
    STORE_CONFIRM_LOSS = "store.confirm_loss"
    BACKUP = "server.backup"
    RECOVER = "server.recover"
    TOKEN_REQUEST = "token.request"
    TOKEN_APPROVE = "token.approve"
    TOKEN_DENY = "token.deny"
    TOKEN_CREATE = "token.create"
    TOKEN_REVOKE = "token.revoke"
    USER_CREATE = "user.create"
    USER_DELETE = "user.delete"
    USER_PASSWORD = "user.password"
    USER_LINK = "user.link"
    USER_UNLINK = "user.unlink"
    ROLE_SET = "role.set"
    LOGIN = "user.login"
    LOGIN_FAILED = "user.login_failed"
    LOGOUT = "user.logout"
    REFUSAL = "access.refused"
    AUDIT_EXPORT = "audit.export"


UNDOING_ACTIONS = (Action.RESTORE, Action.REVERT, Action.ROLLBACK)
"""The actions whose batches undo earlier changes."""


def record(
    action: Action,
    *,
    actor: Actor,
    source: Source,
    chain: int = SERVER_CHAIN,
    data_version: int | None = None,
    **facts: Any,
) -> None:
    """Append an entry to an audit chain. Call it in the change's transaction, so that both commit or neither does."""
    with transaction.atomic(savepoint=False):
        lock_until_commit(LockSpace.AUDIT, chain)
        [end] = bulk.together(queries.chain_end(chain))
        bulk.together(*appending(end, action, actor, source, data_version, facts))


def appending(
    end: queries.ChainEnd, action: Action, actor: Actor, source: Source, data_version: int | None, facts: dict[str, Any]
) -> list[Statement]:
    """Return the statements that append an entry to a chain. Run them in the transaction that read its `end`."""
    facts, salt = facts | {"actor_name": actor.name}, secrets.token_hex(16)
    entry = AuditEntry(
        id=end.next_id,
        chain=end.chain,
        sequence=end.sequence + 1,
        at=timezone.now(),
        action=action,
        actor=actor.reference,
        source=source,
        data_version=data_version,
        detail_digest=_digest([salt, facts]),
    )
    entry.hash = _link_hash(entry, end.hash)
    return queries.entry_insertions(entry, salt, facts)


def note(action: Action, by: Caller, chain: int = SERVER_CHAIN, **facts: Any) -> None:
    """Append an audit entry for an action of the caller `by` that does not create a batch."""
    record(action, actor=by.actor, source=by.source, chain=chain, **facts)


def breaks(chain: int) -> Iterator[str]:
    """Verify an audit chain, and yield a message for each entry that is missing or was altered."""
    sequence, previous_hash = 0, ""
    for entry in AuditEntry.objects.filter(chain=chain).select_related("detail").order_by("sequence").iterator(500):
        if entry.sequence != sequence + 1:
            yield Message("Audit entries {first} to {last} are missing.", first=sequence + 1, last=entry.sequence - 1)
        elif entry.hash != _link_hash(entry, previous_hash):
            yield Message("Audit entry {number} does not match its hash.", number=entry.sequence)
        if hasattr(entry, "detail") and _digest([entry.detail.salt, entry.detail.facts]) != entry.detail_digest:
            yield Message("The details of audit entry {number} were altered.", number=entry.sequence)
        sequence, previous_hash = entry.sequence, entry.hash


def _link_hash(entry: AuditEntry, previous_hash: str) -> str:
    place = [previous_hash, entry.chain, entry.sequence, entry.at.isoformat(timespec="microseconds")]
    return _digest([*place, entry.action, entry.actor, entry.source, entry.data_version, entry.detail_digest])


def _digest(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())
