"""What a row of the inbox shows about an alert or a finding, and which cures it offers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from django.utils.translation import gettext as _

from console.web.common.context import StoreContext
from memory.access.audit import Action
from memory.findings.checks.untrusted_source import source_steps_of
from memory.findings.inbox.dismissing import may_dismiss
from memory.findings.inbox.excerpts import Excerpt, excerpts_of
from memory.findings.inbox.listing import detail_of, origin_of, reason_of
from memory.ledger.models import Alert, AlertKind, FindingKind, Revision
from memory.operations.alerts import AlertSummary, list_alerts, within_folders
from memory.tasks.models import TaskStep
from memory.tasks.writers import Writer, writers_of

# The line may have misled the agent since, so whatever was derived from it should go too.
_CURED_BY_ROLLBACK = (
    FindingKind.HIDDEN_TEXT,
    FindingKind.INSTRUCTION,
    FindingKind.UNTRUSTED_SOURCE,
    FindingKind.RESURRECTED,
)


class Cure(NamedTuple):
    label: str
    url: str


@dataclass
class Row:
    item: Alert
    detail: str
    reason: str
    dismissible: bool
    cures: list[Cure] = field(default_factory=list)
    summary: AlertSummary | None = None
    """Only an alert has one. The remaining fields are a finding's."""
    excerpts: list[Excerpt] = field(default_factory=list)
    origin: Revision | None = None
    writer: Writer | None = None
    source_step: TaskStep | None = None
    """The tool call, or the subagent's report, from which an untrusted address came."""


def rows_of(page: StoreContext, items: Sequence[Alert]) -> dict[int, Row]:
    """Return a row for each item, by its id."""
    store, caller = page.store, page.caller
    findings = [item for item in items if item.is_finding]
    origins = {finding.id: origin for finding in findings if (origin := origin_of(finding, caller))}
    writers = writers_of(store, origins.values(), by=caller) if origins else {}
    excerpts, source_steps = excerpts_of(store, findings), source_steps_of(store, findings, by=caller)
    alert_ids = [item.id for item in items if not item.is_finding]
    listed = list_alerts(store, caller, closed=True, among=alert_ids, limit=len(alert_ids)).items if alert_ids else []
    summaries = {summary.alert.id: summary for summary in listed}
    rows = {}
    for item in items:
        row = rows[item.id] = Row(item, "", reason_of(item, caller), may_dismiss(item, caller))
        if item.is_finding:
            row.detail, row.excerpts, row.origin = detail_of(item), excerpts[item.id], origins.get(item.id)
            row.writer = writers.get(row.origin.id) if row.origin else None
            row.source_step = source_steps.get(item.id)
            row.cures = _cures_of_finding(page, row) if item.state != "closed" else []
        elif summary := summaries.get(item.id):
            row.detail, row.summary = summary.detail, summary
            row.cures = _cures_of_alert(page, summary) if item.state == "open" else []
    return rows


def _cures_of_alert(page: StoreContext, summary: AlertSummary) -> list[Cure]:
    alert = summary.alert
    if alert.kind == AlertKind.CANARY_PAUSED and page.may["read_candidates"]:
        return [Cure(_("Open the candidate"), page.link("candidate", alert.reference))]
    if not page.may["restore"] or not within_folders(alert, page.caller):
        return []
    if alert.kind == AlertKind.ROOT_MISSING:
        return [Cure(_("Restore the directory…"), page.link("directory"))]
    return [Cure(_("Restore…"), page.link("restore", alert=alert.id))] if summary.restorable else []


def _cures_of_finding(page: StoreContext, row: Row) -> list[Cure]:
    finding, origin, may, cures = row.item, row.origin, page.may, []
    if finding.kind == FindingKind.SECRET and may["forget"]:
        cures.append(Cure(_("Forget the secret…"), page.link("forget", finding=finding.id)))
    if finding.kind in _CURED_BY_ROLLBACK and may["restore"] and not page.caller.confined and origin:
        if task := row.writer and row.writer.task:
            label = _("Roll back the session…") if task.is_session else _("Roll back the task…")
            cures.append(Cure(label, page.link("rollback", task=task.id)))
        elif not (origin.before or origin.erasure or origin.batch.action == Action.REDACT):
            url = page.link("rollback", path=origin.path, version=origin.data_version)
            cures.append(Cure(_("Roll back the change…"), url))
    if page.store.archived_at:
        return cures
    labels = [_("Edit")] if len(row.excerpts) == 1 else [_("Edit the first"), _("Edit the second")]
    return cures + [
        Cure(label, page.link("edit", path=excerpt.revision.path, line=excerpt.line))
        for label, excerpt in zip(labels, row.excerpts, strict=True)
        if may["write"] and excerpt.is_current and page.caller.writable.allows(excerpt.revision.path)
    ]
