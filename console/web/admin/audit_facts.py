"""Shows the facts of an audit entry with labels, and with names and times in place of ids and versions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils.dates import WEEKDAYS
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext, pgettext_lazy
from django.utils.translation import gettext_lazy as _

from console.web.common.labels import files_phrase, name_of
from console.web.common.stored_messages import stored_message
from console.web.common.templatetags import stated_time, when
from console.web.forms.fields import Label
from memory.access.audit_log import facts_of
from memory.access.folders import WHOLE_STORE
from memory.access.models import AuditEntry
from memory.ledger.models import Alert, Branch
from memory.ledger.stores import store_names
from memory.releases.models import Candidate
from memory.tasks.models import Task
from memory.text.checks.masking import safe_to_show
from memory.text.format.history_block import Op

_ITEMS_SHOWN = 20
# These facts are objects, whose members are shown as facts of their own.
_GROUPS = ("token", "settings", "rules", "filters")


class Names:
    """The present names of what some audit entries refer to by id. Each kind is loaded by one query, on first use."""

    def __init__(self, entries: Sequence[AuditEntry]) -> None:
        self._facts = [flattened(facts_of(entry) or {}) for entry in entries]

    def _load(self, rows: QuerySet[Any], column: str, *keys: str) -> dict[int, Any]:
        ids = {facts[key] for facts in self._facts for key in keys if isinstance(facts.get(key), int)}
        return dict(rows.filter(id__in=ids).values_list("id", column))

    @cached_property
    def stores(self) -> dict[int | None, str]:
        return store_names()

    @cached_property
    def users(self) -> dict[int, str]:
        return self._load(User.objects.all(), "username", "token_user")

    @cached_property
    def branches(self) -> dict[int, str]:
        return self._load(Branch.objects.all(), "name", "token_line")

    @cached_property
    def tasks(self) -> dict[int, str]:
        # A task's name comes from an agent or a prompt, and may contain a secret.
        return {key: safe_to_show(name) for key, name in self._load(Task.objects.all(), "name", "task").items()}

    @cached_property
    def alert_kinds(self) -> dict[int, str]:
        return self._load(Alert.objects.all(), "kind", "alert")

    @cached_property
    def candidates(self) -> dict[int, str]:
        return self._load(Candidate.objects.all(), "name", "candidate")

    @cached_property
    def canary_windows(self) -> dict[int, list[dict[str, Any]]]:
        return self._load(Candidate.objects.all(), "windows", "candidate")


def flattened(facts: dict[str, Any]) -> dict[str, Any]:
    """Return the facts together with the members of each group, under keys such as `token_name`."""
    return facts | {f"{group}_{key}": value for group in _GROUPS for key, value in (facts.get(group) or {}).items()}


def is_given(value: Any) -> bool:
    return value not in (None, "", [], {})


def _plain(value: Any, names: Names) -> str:
    if isinstance(value, bool):
        return gettext("Yes") if value else gettext("No")
    if isinstance(value, list):
        return _lines([_plain(item, names) for item in value[:_ITEMS_SHOWN]], len(value))
    if isinstance(value, dict):
        return _lines([format_html("{}: {}", key, _plain(item, names)) for key, item in value.items()], len(value))
    return str(value)


def _lines(shown: Iterable[str], total: int) -> str:
    more = [gettext("and {count:,} more").format(count=total - _ITEMS_SHOWN)] if total > _ITEMS_SHOWN else []
    return format_html_join(
        "", '<span class="item">{}</span> ', ([line] for line in [*shown, *more][: _ITEMS_SHOWN + 1])
    )


def _time(value: int | str, names: Names) -> str:
    """Return a version or an ISO time in the viewer's zone."""
    if isinstance(value, str) and not value.isdecimal():
        return stated_time(value)
    try:
        return when(int(value))
    except (ValueError, OverflowError):
        return str(value)


def _count(value: int | list[Any], names: Names) -> str:
    return f"{len(value) if isinstance(value, list) else value:,}"


def _number(value: int | list[int], names: Names) -> str:
    return _plain([f"#{number}" for number in value], names) if isinstance(value, list) else f"#{value}"


def _named(kind: str) -> Callable[[Any, Names], str]:
    def show(value: str | list[str], names: Names) -> str:
        return ", ".join(name_of(item, kind) for item in ([value] if isinstance(value, str) else value))

    return show


def _looked_up(kind: str) -> Callable[[Any, Names], str]:
    return lambda number, names: getattr(names, kind).get(number) or f"#{number}"


def _alert(number: int, names: Names) -> str:
    return name_of(names.alert_kinds[number], "alert") if number in names.alert_kinds else f"#{number}"


def _folders(prefixes: list[str], names: Names) -> str:
    return _plain([prefix or WHOLE_STORE for prefix in prefixes], names)


def op_of(change: dict[str, str]) -> str:
    """Return the kind of one file's change. A rename is stored as an update with a former path."""
    op = change.get("op", "")
    return "rename" if op == Op.UPDATE and "former_path" in change else op


def _files(changes: list[dict[str, str]], names: Names) -> str:
    def line(change: dict[str, str]) -> str:
        path = " → ".join(filter(None, [change.get("former_path"), change["path"]]))
        outcome = name_of(op_of(change), "op") or name_of(change.get("decision", ""), "decision")
        decider = name_of(change.get("decided_by", ""), "decider")
        notes = " · ".join(filter(None, [outcome, decider, change.get("sha256", "")[:12]]))
        return format_html('{} <span class="muted">{}</span>', path, notes)

    return _lines(map(line, changes[:_ITEMS_SHOWN]), len(changes))


def _heads(heads: dict[str, int], names: Names) -> str:
    return _lines((format_html("{}: {}", store, _time(head, names)) for store, head in heads.items()), len(heads))


def _file_count(value: int | list[Any], names: Names) -> str:
    return files_phrase(len(value) if isinstance(value, list) else value)


def _setting_names(settings: dict[str, Any], names: Names) -> str:
    return ", ".join(str(fact_for(f"settings_{key}").label) for key in settings)


class Fact(NamedTuple):
    """How one fact of audit entries is shown."""

    label: Label
    show: Callable[[Any, Names], str] = _plain
    in_sentence: Callable[[Any, Names], str] | None = None
    """Gives a shorter form for a sentence, such as the number of files in place of their list."""


FACTS = {
    "message": Fact(pgettext_lazy("of a change", "Message"), lambda text, names: stored_message(text)),
    "reason": Fact(_("Reason"), lambda text, names: stored_message(gettext(text))),
    "name": Fact(_("Name")),
    "branch": Fact(_("Branch")),
    "path": Fact(_("Path")),
    "prefix": Fact(_("Folder")),
    "changes": Fact(_("Files"), _files, _file_count),
    "paths": Fact(_("Files"), _plain, _file_count),
    "files": Fact(_("Files"), _count, _file_count),
    "file": Fact(_("File")),
    "directory": Fact(_("Directory")),
    "root": Fact(_("Directory")),
    "imported_batches": Fact(_("Batches imported from history blocks"), _count),
    "git_commit": Fact(_("Git commit")),
    # Versions and times
    "restored_version": Fact(_("Restored to"), _time),
    "reverted_version": Fact(_("Reverted batch"), _time),
    "redacted_version": Fact(_("Version"), _time),
    "restored_by": Fact(_("Restoring batch"), _time),
    "exported_version": Fact(_("Version"), _time),
    "reported_version": Fact(_("Version"), _time),
    "tagged_version": Fact(_("Version"), _time),
    "pinned_version": Fact(_("Version that it reads"), _time),
    "fork_version": Fact(_("Version of main"), _time),
    "main_version": Fact(_("Version of main"), _time),
    "created_at": Fact(_("Time of the backup"), _time),
    "heads": Fact(_("Newest versions"), _heads),
    # Undoing and erasing
    "text_only": Fact(_("Text only")),
    "undelete": Fact(_("Undelete")),
    "forced": Fact(_("Reverted despite a conflict"), _files),
    "left": Fact(_("Left unchanged"), _files),
    "roots": Fact(_("Where the bad fact came in"), _files),
    "bad_revisions": Fact(_("Bad revisions"), _count),
    "receipt": Fact(_("Receipt"), _number),
    "by_phrase": Fact(_("By a phrase")),
    "memories": Fact(_("Memories"), _count),
    "revisions": Fact(_("Versions erased"), _count),
    "dropped": Fact(_("Versions erased"), _count),
    "spared": Fact(_("Versions kept"), _count),
    "evidence": Fact(_("Prompts and tool calls erased"), _count),
    "rules_older_than_days": Fact(_("Days of history to keep")),
    "rules_keep": Fact(_("Versions of each file to keep")),
    "rules_thin": Fact(_("Keep the last version of each"), _named("period")),
    "rules_task_days": Fact(_("Days to keep tasks")),
    "rules_evidence_days": Fact(_("Days to keep prompts and tool calls")),
    "hold": Fact(_("Legal hold"), _number),
    # Tasks and reviews
    "task": Fact(_("Task"), _looked_up("tasks"), _number),
    "tasks": Fact(_("Tasks"), _number, _count),
    "experiment": Fact(_("Experiment"), _number),
    "experiment_kind": Fact(_("Kind"), _named("experiment")),
    "conclusion": Fact(_("Conclusion"), _named("conclusion")),
    "writes": Fact(_("Writes"), _named("writes")),
    "outcome": Fact(_("Outcome"), _named("outcome")),
    "agent": Fact(_("Agent"), _named("agent")),
    "machine": Fact(_("Machine")),
    "proposal": Fact(_("Proposal"), _number),
    "author": Fact(_("Author")),
    "result": Fact(_("Hash of the result")),
    "share": Fact(_("Share of new tasks"), lambda share, names: f"{share * 100:g}%"),
    # Releases
    "candidate": Fact(_("Candidate"), _looked_up("candidates")),
    "schema": Fact(_("Schema")),
    "stage": Fact(_("Stage"), _named("stage")),
    "status": Fact(_("Status"), _named("candidate")),
    "run": Fact(pgettext_lazy("noun", "Run"), _number),
    "kinds": Fact(_("Kinds reviewed")),
    "purpose": Fact(_("File"), _named("material")),
    "label": Fact(_("Policy version, or number of cases")),
    "traces": Fact(_("Traces"), _count),
    # Alerts, findings and webhooks
    "alert": Fact(_("Alert"), _number, _alert),
    "kind": Fact(_("Kind"), _named("alert")),
    "severity": Fact(_("Severity"), _named("severity")),
    "count": Fact(_("How many"), _count),
    "findings": Fact(_("Findings"), _number),
    "webhook": Fact(_("Webhook"), _number),
    "host": Fact(_("Host")),
    "topics": Fact(_("Events"), _named("topic")),
    "language": Fact(_("Language"), lambda code, names: dict(settings.LANGUAGES).get(code, code)),
    "include_text": Fact(_("Quotes memories")),
    "digest_frequency": Fact(_("Digest"), _named("frequency")),
    "digest_weekday": Fact(_("Day of the digest"), lambda day, names: str(WEEKDAYS[day - 1])),
    "digest_hour": Fact(_("Hour"), lambda hour, names: f"{hour:02}:00"),
    "time_zone": Fact(_("Time zone")),
    # Access
    "username": Fact(_("Username")),
    "user": Fact(_("User’s number"), _number),
    "role": Fact(_("Role"), _named("role")),
    "former_role": Fact(_("Former role"), _named("role")),
    "read_prefixes": Fact(_("Folders to read"), _folders),
    "write_prefixes": Fact(_("Folders to write"), _folders),
    "address": Fact(_("IP address")),
    "by_proxy": Fact(_("Through the login proxy")),
    "by_sso": Fact(_("Single sign-on")),
    "issuer": Fact(_("Issuer")),
    "subject": Fact(pgettext_lazy("identity", "Subject")),
    "groups": Fact(_("Groups")),
    "from_groups": Fact(_("Follows the user’s groups")),
    "request": Fact(_("Request")),
    "login": Fact(_("Login request"), _number),
    "personal_tokens": Fact(_("Personal tokens"), _number),
    "token_id": Fact(_("Token’s number"), _number),
    "token_user": Fact(_("Username"), _looked_up("users")),
    "token_store": Fact(_("Store"), _looked_up("stores")),
    "token_line": Fact(_("Branch"), _looked_up("branches")),
    "token_expires_at": Fact(_("Expires"), _time),
    # Settings
    "mode": Fact(_("Mode"), _named("mode")),
    "settings": Fact(_("Settings"), _setting_names),
    "settings_title": Fact(_("Title")),
    "settings_description": Fact(_("Description")),
    "settings_metadata": Fact(_("Metadata")),
    "settings_patterns": Fact(_("File names")),
    "settings_excludes": Fact(_("Excluded paths")),
    "settings_skip_repositories": Fact(_("Leave out nested git repositories")),
    "settings_judge_pairs_with_model": Fact(_("The chat model judges pairs of lines")),
    "settings_merge_policy": Fact(_("Merging of stale writes"), _named("policy")),
    "settings_source_fields": Fact(_("Source fields")),
    "settings_protected_paths": Fact(_("Protected paths")),
    "settings_protected_types": Fact(_("Protected memory types")),
    "settings_review_suspicious_writes": Fact(_("Review suspicious writes")),
    "settings_encodings": Fact(_("Encodings")),
    "settings_max_block_bytes": Fact(_("Size limit of a history block, in bytes")),
    "settings_lock_folder": Fact(_("Lock folder")),
    "settings_history_vectors": Fact(_("History vectors")),
    # The filters of an export of the audit log
    "filters_actor": Fact(_("Entries by")),
    "filters_actor_kind": Fact(_("Kind of actor"), _named("actor_kind")),
    "filters_action": Fact(_("Entries of the action"), _named("action")),
    "filters_path": Fact(_("Path starts with")),
    "filters_since": Fact(_("Since"), _time),
    "filters_until": Fact(_("Until"), _time),
    "filters_as_of": Fact(_("Version"), _time),
}


def fact_for(key: str) -> Fact:
    """Return how to show a fact. A group's member falls back on the fact of its own name, and any fact on its key."""
    group, _underscore, member = key.partition("_")
    own_name = member if group in _GROUPS else key
    return FACTS.get(key) or FACTS.get(own_name) or Fact(own_name)


@dataclass(frozen=True)
class Facts:
    """An audit entry with its flattened facts, which are empty if forgetting has erased them."""

    entry: AuditEntry
    values: dict[str, Any]
    names: Names

    @classmethod
    def of(cls, entry: AuditEntry, names: Names) -> "Facts":
        return cls(entry, flattened(facts_of(entry) or {}), names)

    def has(self, key: str) -> bool:
        return is_given(self.values.get(key))

    def in_sentence(self, key: str) -> str:
        fact = fact_for(key)
        return (fact.in_sentence or fact.show)(self.values[key], self.names)

    def labelled(self) -> list[tuple[Label, str]]:
        """Return each fact's label and value. An empty fact is left out, unless it is a setting that was emptied."""
        keys = [key for key in self.values if key not in (*_GROUPS, "actor_name")]
        return [
            (fact_for(key).label, fact_for(key).show(self.values[key], self.names) if self.has(key) else "—")
            for key in keys
            if self.has(key) or key.startswith("settings_")
        ]
