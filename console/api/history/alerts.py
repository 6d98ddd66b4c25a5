"""Alerts, and the restore that answers each."""

from datetime import datetime

from ninja import Query
from pydantic import BaseModel, Field

from console.api.history.restores import RestoreOut
from console.api.previews import Previewable
from console.api.routing import Routes
from console.api.schemas import NumberedListParameters
from console.http.targets import Target
from memory.access.roles import Caller, Permission
from memory.ledger.models import Store
from memory.operations import alerts
from memory.operations.restore import Restore, undoing_alert
from memory.releases.migrate.restore_warnings import warn_of_restore

routes = Routes()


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


@routes.get("/alerts", Target.STORE)
def list_alerts(store: Store, caller: Caller, query: Query[AlertParameters]) -> AlertList:
    """The open alerts, newest first."""
    page = alerts.list_alerts(store, caller, closed=query.closed, before=query.cursor, limit=query.limit)
    return AlertList(items=[_item(summary) for summary in page.items], next=page.next)


def _item(summary: alerts.AlertSummary) -> AlertItem:
    described = {name: getattr(summary, name) for name in ("detail", "count", "paths", "restorable")}
    return AlertItem.model_validate({**vars(summary.alert), **described})


@routes.post("/alerts/{alert_id}/restore", Target.STORE)
def restore_alert(store: Store, caller: Caller, alert_id: int, payload: Previewable) -> RestoreOut:
    """Put the alert's memories back as they were just before, and close it. For owners."""
    caller.require(Permission.RESTORE)
    alert = alerts.find_alert(store, caller, alert_id)
    plan = payload.execute(Restore(store.main, undoing_alert(alert), alert), caller)
    return RestoreOut.of(store.main, plan, warn_of_restore(store.main, plan, by=caller))


@routes.post("/alerts/{alert_id}/dismiss", Target.STORE)
def dismiss_alert(store: Store, caller: Caller, alert_id: int) -> Dismissed:
    """Close an alert and change nothing. For owners."""
    alerts.close_alert(alerts.find_alert(store, caller, alert_id), by=caller)
    return Dismissed(id=alert_id)
