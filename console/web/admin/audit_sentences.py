"""Words each audit entry as a sentence that follows its actor's name.

A sentence's placeholders are the keys of the entry's facts, as `audit_facts.py` shows them.
"""

from collections.abc import Callable
from string import Formatter

from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from console.web.admin.audit_facts import Facts, op_of
from console.web.common.labels import name_of
from console.web.forms.fields import Label
from memory.access.audit import Action
from memory.access.roles import ActorKind
from memory.releases.models import Purpose, Stage
from memory.tasks.models import TaskOutcome
from memory.text import versions
from memory.text.format.history_block import Op

Wordings = Label | list[Label]
"""A sentence, or a list of alternatives. The first one whose placeholders all have a value is used."""


def _is_automatic(facts: Facts) -> bool:
    return facts.entry.actor == ActorKind.SYSTEM


def _only_op(facts: Facts) -> str:
    """Return the kind of change that all of a batch's files have, or "" if they differ."""
    ops = {op_of(change) for change in facts.values.get("changes", [])}
    return str(ops.pop()) if len(ops) == 1 else ""


def _write(facts: Facts) -> Wordings:
    wordings: dict[str, Label] = {
        Op.CREATE: _("Created {changes}."),
        Op.DELETE: _("Deleted {changes}."),
        "rename": _("Renamed {changes}."),
    }
    return wordings.get(_only_op(facts), _("Changed {changes}."))


def _outside_edit(facts: Facts) -> Wordings:
    wordings: dict[str, Label] = {
        Op.CREATE: _("Created {changes} on disk."),
        Op.DELETE: _("Deleted {changes} on disk."),
        "rename": _("Renamed {changes} on disk."),
    }
    return wordings.get(_only_op(facts), _("Changed {changes} on disk."))


def _restore(facts: Facts) -> Wordings:
    if facts.has("undelete"):
        return _("Undeleted {changes}.")
    if facts.has("text_only"):
        return _("Restored the text of {changes} as of {restored_version}.")
    return _("Restored {changes} as of {restored_version}.")


def _forget(facts: Facts) -> Wordings:
    if facts.has("redacted_version"):
        return _("Redacted the version of {redacted_version} of {path}, with the receipt {receipt}.")
    if facts.values.get("by_phrase"):
        return _("Erased a phrase from all history, with the receipt {receipt}.")
    return _("Erased whole memories from all history, with the receipt {receipt}.")


def _finish(facts: Facts) -> Wordings:
    wordings: dict[str, Label] = {
        TaskOutcome.SUCCESS: _("Finished task {task} as a success."),
        TaskOutcome.FAILURE: _("Finished task {task} as a failure."),
    }
    return wordings.get(facts.values.get("outcome", ""), _("Finished task {task}."))


def _end(facts: Facts) -> Wordings:
    return _("Ended session {task}, which had gone quiet.") if _is_automatic(facts) else _("Ended session {task}.")


def _cases(facts: Facts) -> Wordings:
    if facts.values.get("purpose") == Purpose.VALIDATION:
        return _("Loaded validation cases: {label}.")
    return _("Loaded held-out cases: {label}.")


def _stage(facts: Facts) -> Wordings:
    match facts.values.get("stage"):
        case Stage.SHADOW:
            return _("Started the shadow of {candidate}.")
        case Stage.CANARY if _is_automatic(facts):
            return _("Raised the canary of {candidate} to {share} of new tasks.")
        case Stage.CANARY if _follows_first_window(facts):
            return _("Resumed the canary of {candidate}, on {share} of new tasks.")
        case Stage.CANARY:
            return _("Started the canary of {candidate}, on {share} of new tasks.")
        case Stage.PAUSED if _is_automatic(facts):
            return _("Found a problem in the canary of {candidate}, and paused it.")
        case Stage.PAUSED:
            return _("Paused the canary of {candidate}.")
        case Stage.READY:
            return _("Found the canary of {candidate} clean, so it can be published.")
    return _("Passed {candidate} through the gate, and sent it to review.")


def _follows_first_window(facts: Facts) -> bool:
    """Return whether the canary had run before. The entries of a start and of a resumption have the same facts."""
    windows = facts.names.canary_windows.get(facts.values["candidate"], [])
    return len(windows) > 1 and versions.from_time(facts.entry.at) >= windows[1]["started_at"]


def _by_count(one: Label, several: Label) -> Callable[[Facts], Wordings]:
    return lambda facts: one if facts.values.get("count") == 1 else several


def _rejection(facts: Facts) -> Wordings:
    if _is_automatic(facts):
        return _("Rejected {candidate}, which did not pass the gate.")
    return _("Rejected the candidate {candidate}.")


def _release_rollback(facts: Facts) -> Wordings:
    if facts.entry.data_version is None:
        return _("Withdrew {candidate} before it was published.")
    if _is_automatic(facts):
        return _("Migrated {changes} back, after the rollback of {candidate}.")
    return _("Rolled back the release {candidate}.")


def _alert_closing(facts: Facts) -> Wordings:
    if facts.has("restored_by"):
        return _("Closed an alert, since its files were restored.")
    return _("Closed an alert, since its cause is gone.") if _is_automatic(facts) else _("Dismissed an alert.")


def _role(facts: Facts) -> Wordings:
    has_folders = "read_prefixes" in facts.values
    if facts.has("role") and facts.values["role"] == facts.values.get("former_role"):
        if not has_folders:
            return _("Gave {username} the role {role}.")
        return _("Set the folders of {username}, who keeps the role {role}.")
    return [
        _("Changed the role of {username} from {former_role} to {role}."),
        _("Gave {username} the role {role}."),
        _("Took the role {former_role} away from {username}."),
        _("Left {username} without a role."),
    ]


SENTENCES: dict[str, Wordings | Callable[[Facts], Wordings]] = {
    Action.WRITE: _write,
    Action.OUTSIDE_EDIT: _outside_edit,
    Action.RESTORE: _restore,
    Action.REVERT: [
        _("Reverted the batch of {reverted_version}, in {changes}."),
        _("Removed the lines that experiment {experiment} found, in {changes}."),
    ],
    Action.MERGE: _("Wrote {changes} from a proposal."),
    Action.SYNC: _("Brought the changes of main into the branch {branch}."),
    Action.ROLLBACK: _("Rolled back a bad fact, in {changes}."),
    Action.REDACT: _("Removed forgotten text from {changes}."),
    Action.FORGET: _forget,
    Action.UPGRADE: _("Gave {changes} a first version."),
    Action.FIRST_SCAN: [_("Recorded {files} in the first scan."), _("Finished the import from git.")],
    Action.IMPORT: _("Imported a git commit that changed {changes}."),
    Action.EXPORT: _("Exported {files} as of {exported_version}."),
    Action.PRUNE: _("Pruned old versions: {revisions}."),
    Action.REPORT: _("Exported a report of what the agent knew at {reported_version}."),
    Action.TAG_CREATE: _("Created the tag {name} for the version of {tagged_version}."),
    Action.TAG_DELETE: _("Deleted the tag {name}."),
    Action.MACHINE_REMOVE: _("Removed the machine {name} from the list."),
    Action.TASK_START: [
        _("Started session {task} of {agent} on {machine}."),
        _("Started session {task} on {machine}."),
        _("Started task {task}."),
    ],
    Action.TASK_WRITE: _("Wrote {paths} privately, in task {task}."),
    Action.TASK_REPORT: _("Reported that task {task} read {paths}."),
    Action.TASK_FINISH: _finish,
    Action.TASK_END: _end,
    Action.TASK_RESUME: _("Resumed session {task}."),
    Action.TASK_WIDEN: _("Continued session {task} with access to more folders."),
    Action.TASK_PRUNE: _("Erased the content of old prompts and tool calls: {evidence}."),
    Action.TASK_DELETE: _("Deleted task {task}."),
    Action.TASK_EXPIRE: _("Deleted old tasks: {tasks}."),
    Action.TASK_EXPORT: _("Exported the records of tasks."),
    Action.EXPERIMENT_START: _("Started experiment {experiment}."),
    Action.EXPERIMENT_FINISH: _("Finished experiment {experiment}: {conclusion}."),
    Action.EXPERIMENT_DELETE: _("Deleted experiment {experiment}."),
    Action.EXPERIMENT_EXPIRE: _("Deleted the old experiment {experiment}."),
    Action.PROPOSAL_OPEN: [_("Opened proposal {proposal}, to change {changes}."), _("Opened proposal {proposal}.")],
    Action.PROPOSAL_MERGE: _("Merged proposal {proposal}."),
    Action.PROPOSAL_REJECT: _("Rejected proposal {proposal}."),
    Action.PROPOSAL_COMMENT: _("Commented on proposal {proposal}."),
    Action.PROPOSAL_APPROVE: _("Approved proposal {proposal}."),
    Action.PROPOSAL_OVERRIDE: _("Approved their own proposal {proposal}, as the sole owner."),
    Action.BRANCH_CREATE: _("Created the branch {branch}."),
    Action.BRANCH_DELETE: _("Deleted the branch {branch}."),
    Action.ROLLOUT_SET: _("Rolled proposal {proposal} out to {share} of new tasks."),
    Action.ROLLOUT_WITHDRAW: _("Withdrew the rollout of proposal {proposal}."),
    Action.TRACE_ADD: _("Added traces: {traces}."),
    Action.CASES_SET: _cases,
    Action.POLICY_SET: _("Set the release policy {label}."),
    Action.CANDIDATE_PROPOSE: _("Proposed the candidate {candidate}, with schema {schema}."),
    Action.CANDIDATE_RUN: [_("Started a replay of {candidate}."), _("Started a search for candidates.")],
    Action.CANDIDATE_APPROVE: _("Approved the candidate {candidate}."),
    Action.CANDIDATE_STAGE: _stage,
    Action.CANDIDATE_REJECT: _rejection,
    Action.MIGRATE: [_("Migrated {changes} for {candidate}."), _("Migrated the records for {candidate}.")],
    Action.RELEASE: [_("Published the release {candidate}."), _("Adopted the first schema.")],
    Action.RELEASE_ROLLBACK: _release_rollback,
    Action.RETENTION_SET: _("Set the retention policy."),
    Action.HOLD_PLACE: [_("Placed a legal hold on {prefix}."), _("Placed a legal hold on the whole store.")],
    Action.HOLD_RELEASE: [_("Released the legal hold on {prefix}."), _("Released the legal hold on the whole store.")],
    Action.ALERT_RAISE: _("Raised an alert."),
    Action.ALERT_CLOSE: _alert_closing,
    Action.FINDING_RAISE: _by_count(_("Raised a finding."), _("Raised {count} findings.")),
    Action.FINDING_CLOSE: _by_count(
        _("Closed a finding whose cause is gone."), _("Closed {count} findings whose cause is gone.")
    ),
    Action.FINDING_DISMISS: _by_count(_("Dismissed a finding."), _("Dismissed {count} findings.")),
    Action.FINDING_REOPEN: _by_count(_("Reopened a finding."), _("Reopened {count} findings.")),
    Action.WEBHOOK_CREATE: _("Added a webhook to {host}."),
    Action.WEBHOOK_SET: _("Changed the settings of the webhook at {host}."),
    Action.WEBHOOK_TEST: _("Sent a test to the webhook at {host}."),
    Action.WEBHOOK_DISABLE: _("Disabled the webhook at {host}."),
    Action.WEBHOOK_ENABLE: _("Enabled the webhook at {host} again."),
    Action.WEBHOOK_DELETE: _("Deleted the webhook at {host}."),
    Action.STORE_ADD: _("Added the store {name}, in {mode} mode."),
    Action.STORE_SET: _("Changed settings: {settings}."),
    Action.STORE_MODE: _("Switched the store to {mode} mode."),
    Action.STORE_ARCHIVE: _("Archived the store."),
    Action.STORE_UNARCHIVE: _("Unarchived the store."),
    Action.STORE_REMOVE: _("Removed the store {name}."),
    Action.STORE_REPAIR: [_("Repaired {paths}."), _("Repaired the store.")],
    Action.STORE_REWRITE: _("Wrote {files} into the directory again."),
    Action.STORE_CONFIRM_LOSS: _("Confirmed that the directory lost {files}."),
    Action.BACKUP: _("Made a backup in {file}."),
    Action.RECOVER: _("Recovered the backup of {created_at}."),
    Action.TOKEN_REQUEST: [_("Asked for a personal token, from {address}."), _("Asked for a personal token.")],
    Action.TOKEN_APPROVE: _("Approved the login of the machine {machine}."),
    Action.TOKEN_DENY: _("Denied the login of the machine {machine}."),
    Action.TOKEN_CREATE: [
        _("Created a personal token of {token_user} for the machine {token_name}."),
        _("Created the token {token_name}, with the role {token_role}."),
    ],
    Action.TOKEN_REVOKE: [
        _("Revoked the personal token of {token_user} for the machine {token_name}."),
        _("Revoked the token {token_name}."),
    ],
    Action.USER_CREATE: [_("Created the user {username}, with the role {role}."), _("Created the user {username}.")],
    Action.USER_DELETE: _("Deleted the user {username}."),
    Action.USER_PASSWORD: _("Changed the password of {username}."),
    Action.USER_LINK: _("Linked {username} to single sign-on."),
    Action.USER_UNLINK: _("Unlinked {username} from single sign-on."),
    Action.ROLE_SET: _role,
    Action.LOGIN: [_("Logged in from {address}."), _("Logged in.")],
    Action.LOGIN_FAILED: [
        _("Failed to log in as {username}."),
        _("Failed to log in with single sign-on, as {name}."),
        _("Failed to log in, with an unknown name."),
    ],
    Action.LOGOUT: _("Logged out."),
    Action.REFUSAL: _("Was refused: {reason}"),
    Action.AUDIT_EXPORT: _("Exported the audit log."),
}


def placeholders(wording: Label) -> list[str]:
    return [name for _text, name, _format, _conversion in Formatter().parse(str(wording)) if name]


def sentence(facts: Facts) -> str:
    """Return the entry's sentence as HTML, or just the name of its action if the facts for a sentence are missing."""
    wordings = SENTENCES.get(facts.entry.action, []) if facts.values else []
    wordings = wordings(facts) if callable(wordings) else wordings
    for wording in wordings if isinstance(wordings, list) else [wordings]:
        if all(map(facts.has, keys := placeholders(wording))):
            values = {key: format_html("<strong>{}</strong>", facts.in_sentence(key)) for key in keys}
            return format_html(str(wording), **values) if values else str(wording)
    return name_of(facts.entry.action, "action")
