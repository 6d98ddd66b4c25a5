"""Routes that list and dismiss alerts, and restore the memories that an alert is about."""

from datetime import datetime

from ninja import Query
from pydantic import Field

from console.api.history.restores import RestoreOut
from console.api.paging import PageOut, RowListParameters
from console.api.previews import Previewable
from console.api.routing import Routes
from console.api.schemas import Body, Out
from console.http.targets import Target
from memory.access.roles import Caller, Permission
from memory.ledger.models import Store
from memory.operations import alerts
from memory.operations.restore import Restore, undoing_alert
from memory.releases.migrate.restore_warnings import warn_of_restore

routes = Routes()


class AlertParameters(RowListParameters):
    closed: bool = Field(False, description="Include closed alerts")


class AlertItem(Out):
    id: int
    kind: str
    detail: str
    count: int = Field(description="How many memories it is about")
    paths: list[str] = Field(description="The paths of the first 20 memories that it is about")
    data_version: int | None
    restorable: bool
    raised_at: datetime
    closed_at: datetime | None

    @classmethod
    def of(cls, summary: alerts.AlertSummary) -> "AlertItem":
        described = {name: getattr(summary, name) for name in ("detail", "count", "paths", "restorable")}
        return cls.from_object(summary.alert, **described)


class AlertList(PageOut[AlertItem]):
    pass


class DismissAlertIn(Body):
    reason: str = Field("", description="Kept with the alert, and in the audit log")


class Dismissed(Out):
    id: int


@routes.get("/alerts", Target.STORE)
def list_alerts(store: Store, caller: Caller, query: Query[AlertParameters]) -> AlertList:
    """List the open alerts, newest first. With `closed`, include the closed ones."""
    page = alerts.list_alerts(store, caller, closed=query.closed, before=query.cursor, limit=query.limit)
    return AlertList.of(page, AlertItem.of)


@routes.post("/alerts/{alert_id}/restore", Target.STORE)
def restore_alert(store: Store, caller: Caller, alert_id: int, payload: Previewable) -> RestoreOut:
    """Undo the change that raised an alert, and close the alert. For owners.

    The alert must be `restorable`. It stays open if some of its paths are outside the token's prefix.
    """
    caller.require(Permission.RESTORE)
    alert = alerts.find_alert(store, caller, alert_id)
    plan = payload.execute(Restore(store.main, undoing_alert(alert), alert), caller)
    return RestoreOut.of(store.main, plan, warn_of_restore(store.main, plan, by=caller))


@routes.post("/alerts/{alert_id}/dismiss", Target.STORE)
def dismiss_alert(store: Store, caller: Caller, alert_id: int, payload: DismissAlertIn | None = None) -> Dismissed:
    """Close an alert, except `root_missing`, without restoring anything. For owners who can see all its paths."""
    alerts.close_alert(alerts.find_alert(store, caller, alert_id), by=caller, reason=payload.reason if payload else "")
    return Dismissed(id=alert_id)
