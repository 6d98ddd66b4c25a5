"""Alerts, and the restore that answers each."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from console.api.auth import enter
from console.api.history.restores import RestoreOut
from console.api.previews import Previewable
from console.api.schemas import NumberedListParameters, answers
from memory.access.roles import Permission
from memory.operations import alerts
from memory.operations.restore import Restore
from memory.releases.migrate.restore_warnings import warn_of_restore

router = Router()


class AlertParameters(NumberedListParameters):
    closed: bool = Field(False, description="Include closed alerts")


class AlertItem(BaseModel):
    id: int
    kind: str
    detail: str
    count: int = Field(description="How many memories it is about")
    paths: list[str] = Field(description="The first 20")
    data_version: int | None
    restorable: bool
    raised_at: datetime
    closed_at: datetime | None


class AlertList(BaseModel):
    items: list[AlertItem]
    next: str | None


class Dismissed(BaseModel):
    id: int


@router.get("/{store}/alerts", response=answers(AlertList))
def list_alerts(request: HttpRequest, store: str, query: Query[AlertParameters]) -> AlertList:
    """The open alerts, newest first."""
    page = alerts.list_alerts(*enter(request, store), closed=query.closed, before=query.cursor, limit=query.limit)
    return AlertList(items=[_item(summary) for summary in page.items], next=page.next)


def _item(summary: alerts.AlertSummary) -> AlertItem:
    described = {name: getattr(summary, name) for name in ("detail", "count", "paths", "restorable")}
    return AlertItem.model_validate({**vars(summary.alert), **described})


@router.post("/{store}/alerts/{alert_id}/restore", response=answers(RestoreOut))
def restore_alert(request: HttpRequest, store: str, alert_id: int, payload: Previewable) -> RestoreOut:
    """Put the alert's memories back as they were just before, and close it. For owners."""
    found, caller = enter(request, store)
    caller.require(Permission.RESTORE)
    alert = alerts.find_alert(found, caller, alert_id)
    plan = payload.execute(Restore(found.main, alerts.restore_target(alert), alert), caller)
    return RestoreOut.of(found.main, plan, warn_of_restore(found.main, plan, by=caller))


@router.post("/{store}/alerts/{alert_id}/dismiss", response=answers(Dismissed))
def dismiss_alert(request: HttpRequest, store: str, alert_id: int) -> Dismissed:
    """Close an alert and change nothing. For owners."""
    found, caller = enter(request, store)
    alerts.close_alert(alerts.find_alert(found, caller, alert_id), by=caller)
    return Dismissed(id=alert_id)
