"""The domain's names and sentences, in the viewer's language."""

from typing import Any

from django.utils.translation import gettext, ngettext, pgettext_lazy
from django.utils.translation import gettext_lazy as _

from memory.access.audit import Action
from memory.ledger.models import AlertKind
from memory.ledger.progress import Work
from memory.sentences import translated

NAMES: dict[str, dict[str, Any]] = {
    "op": {
        "create": pgettext_lazy("change", "create"),
        "update": pgettext_lazy("change", "update"),
        "delete": pgettext_lazy("change", "delete"),
        "rename": pgettext_lazy("change", "rename"),
        "put": pgettext_lazy("step", "write"),
        "legacy": _("legacy"),
        "unknown": _("not known before"),
    },
    "erasure": {"pruned": _("pruned"), "forgotten": _("forgotten")},
    "role": {"viewer": _("viewer"), "agent": _("agent"), "reviewer": _("reviewer"), "owner": _("owner")},
    "mode": {"inline": _("inline"), "observe": _("observe")},
    "period": {"hour": _("hour"), "day": _("day"), "week": _("week"), "month": _("month")},
    "source": {
        "api": _("api"),
        "console": _("console"),
        "command": _("command"),
        "watcher": _("watcher"),
        "scan": _("scan"),
        "import": _("import"),
    },
    "watcher": {
        "watching": _("Watching"),
        "polling": _("Polling"),
        "root_missing": _("Directory missing"),
        "stopped": _("Not watching"),
    },
    "event": {
        "appeared": _("appeared"),
        "present": _("present by then"),
        "vanished": _("vanished"),
        "absent": _("gone by then"),
    },
    "problem": {
        "root": _("missing"),
        "pending": _("write pending"),
        "skipped": _("not tracked"),
        "content": _("malformed"),
        "embedding": _("not embedded"),
    },
    "policy": {
        "auto": _("Merge it by line and field. An overlap goes to the model, or else to a person."),
        "model": _("Have the model merge it, which can catch contradictions on different lines."),
        "review": _("Have a person review it."),
    },
    "outcome": {"success": _("success"), "failure": _("failure"), "running": _("running")},
    "writes": {
        "live": _("They go to the main line."),
        "private": _("They stay private until they are merged."),
        "none": _("It may not write."),
    },
    "step": {
        "read": pgettext_lazy("step", "read"),
        "search": pgettext_lazy("step", "search"),
        "list": pgettext_lazy("step", "list"),
        "history": pgettext_lazy("step", "history"),
        "diff": pgettext_lazy("step", "diff"),
        "report": pgettext_lazy("step", "read elsewhere"),
        "write": pgettext_lazy("step", "write"),
        "merge": pgettext_lazy("step", "merge"),
    },
    "standing": {
        "did_not_exist_yet": _("Did not exist yet"),
        "already_removed": _("Already removed"),
        "not_retrieved": _("Existed, not retrieved"),
        "consumed": _("Consumed"),
        "reads_not_recorded": _("Reads not recorded"),
    },
    "edge": {
        "declared": _("declared as derived"),
        "consumed": _("its task had consumed it"),
        "link": _("linked in its fields"),
        "similar": _("similar text"),
    },
    "fate": {
        "quarantine": _("quarantine"),
        "revert": _("take the edit out"),
        "conflict": _("conflict"),
        "clean": _("already clean"),
        "excluded": _("left as it is"),
    },
    "rollout": {"running": _("running"), "paused": _("paused"), "merged": _("merged"), "withdrawn": _("withdrawn")},
    "cause": {
        "stale": _(
            "Its writer had not seen the head. None of this batch is written yet, and all of it goes in together."
        ),
        "protected": _(
            "This batch changes a protected memory. Nothing of it has been written, and all of it is written together."
        ),
        "branch": _("These are the branch’s changes. A merge writes them to the main line as one batch."),
        "sync": _(
            "These are the main line’s changes, and some conflict with the branch’s. Here the head is the branch."
        ),
    },
    "state": {"open": _("Waiting"), "merged": _("Merged"), "rejected": _("Rejected")},
    "decision": {
        "undecided": _("undecided"),
        "applied": _("applied as sent"),
        "merged": _("merged"),
        "kept_head": _("head kept"),
    },
    "decider": {"lines": _("The three-way merge"), "model": _("The model"), "person": _("A person")},
    "work": {
        Work.SCAN: _("Scanning"),
        Work.UPGRADE: _("Upgrading"),
        Work.REWRITE: _("Writing files"),
        Work.VERIFY: _("Verifying"),
        Work.FORGET: _("Searching all history"),
        Work.PRUNE: _("Pruning"),
        Work.EXPORT: _("Exporting"),
    },
    "alert": {
        AlertKind.MASS_DELETE: _("Many memories were deleted"),
        AlertKind.TEXT_LOSS: _("Most of a text was lost"),
        AlertKind.OVERWRITTEN: _("A newer version was overwritten"),
        AlertKind.EDITED_WHILE_DELETED: _("A deleted memory was edited"),
        AlertKind.PROTECTED_EDIT: _("A protected file was changed on disk"),
        AlertKind.ROOT_MISSING: _("The directory is missing"),
    },
    "action": {
        Action.WRITE: _("Wrote"),
        Action.OUTSIDE_EDIT: _("Changed on disk"),
        Action.RESTORE: _("Restored"),
        Action.REVERT: _("Reverted a batch"),
        Action.MERGE: _("Wrote a proposal"),
        Action.PROPOSAL_OPEN: _("Opened a proposal"),
        Action.PROPOSAL_MERGE: _("Merged a proposal"),
        Action.PROPOSAL_REJECT: _("Rejected a proposal"),
        Action.TASK_START: _("Started a task"),
        Action.TASK_WRITE: _("Wrote privately"),
        Action.TASK_REPORT: _("Reported reads"),
        Action.TASK_FINISH: _("Finished a task"),
        Action.TASK_DELETE: _("Deleted a task"),
        Action.TASK_EXPORT: _("Exported tasks"),
        Action.SYNC: _("Synced a branch"),
        Action.ROLLBACK: _("Rolled back"),
        Action.REDACT: _("Redacted"),
        Action.FORGET: _("Forgot"),
        Action.PROPOSAL_COMMENT: _("Commented"),
        Action.PROPOSAL_APPROVE: _("Approved"),
        Action.PROPOSAL_OVERRIDE: _("Approved their own"),
        Action.BRANCH_CREATE: _("Created a branch"),
        Action.BRANCH_DELETE: _("Deleted a branch"),
        Action.ROLLOUT_SET: _("Set a rollout’s share"),
        Action.ROLLOUT_WITHDRAW: _("Withdrew a rollout"),
        Action.HOLD_PLACE: _("Placed a hold"),
        Action.HOLD_RELEASE: _("Released a hold"),
        Action.UPGRADE: _("Upgraded legacy files"),
        Action.IMPORT: _("Imported"),
        Action.EXPORT: _("Exported files"),
        Action.REPORT: _("Exported a report"),
        Action.PRUNE: _("Pruned"),
        Action.TAG_CREATE: _("Created a tag"),
        Action.TAG_DELETE: _("Deleted a tag"),
        Action.ALERT_CLOSE: _("Closed an alert"),
        Action.FIRST_SCAN: _("First scan"),
        Action.STORE_ADD: _("Added the store"),
        Action.STORE_SET: _("Changed settings"),
        Action.STORE_MODE: _("Switched the mode"),
        Action.STORE_REMOVE: _("Removed the store"),
        Action.STORE_REPAIR: _("Repaired the store"),
        Action.STORE_REWRITE: _("Wrote the directory again"),
        Action.STORE_CONFIRM_ROOT: _("Confirmed a lost directory"),
        Action.BACKUP: _("Made a backup"),
        Action.RECOVER: _("Recovered a backup"),
        Action.TOKEN_CREATE: _("Created a token"),
        Action.TOKEN_REVOKE: _("Revoked a token"),
        Action.USER_CREATE: _("Created a user"),
        Action.USER_DELETE: _("Deleted a user"),
        Action.USER_PASSWORD: _("Changed a password"),
        Action.ROLE_SET: _("Set a role"),
        Action.LOGIN: _("Logged in"),
        Action.LOGIN_FAILED: _("Failed to log in"),
        Action.LOGOUT: _("Logged out"),
        Action.REFUSAL: _("Was refused"),
        Action.AUDIT_EXPORT: _("Exported the audit log"),
    },
}


def name_of(value: str, kind: str) -> str:
    return str(NAMES[kind].get(value, value))


def local(text: str) -> str:
    """Only a Sentence is translated, and never what a user or an agent wrote."""
    return translated(text, gettext)


def files_phrase(count: int) -> str:
    return ngettext("{count:,} file", "{count:,} files", count).format(count=count)
