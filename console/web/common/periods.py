"""The choice of a period, which the home page and the digests share."""

from dataclasses import dataclass

from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.web.common.context import StoreContext, ViewContext
from console.web.forms.base import QueryForm
from console.web.forms.fields import Label, TextField, TimeField
from memory.digest.periods import WEEK_MS, Period, named_period
from memory.digest.visits import last_visit, note_visit
from memory.text import versions

_LENGTHS = {"day": versions.DAY_MS, "week": WEEK_MS, "month": 30 * versions.DAY_MS}
_NAMES: dict[str, Label] = {
    "visit": _("Since my last visit"),
    "day": _("24 hours"),
    "week": _("7 days"),
    "month": _("30 days"),
}


class PeriodForm(QueryForm):
    since = TextField(_("Since"), TimeField.attrs, template_name="forms/time_field.html")
    until = TextField(_("Through"), TimeField.attrs, template_name="forms/time_field.html")


@dataclass(frozen=True)
class ChosenPeriod:
    period: Period
    name: str
    """The key of one of `names`, or "" if the user typed the period."""
    first_visit: bool = False
    """The user asked for the time since their last visit, and there was none."""

    names = _NAMES

    @property
    def query(self) -> dict[str, object]:
        """The parameters by which a link gives another digest the same period."""
        if self.name in _LENGTHS:
            return {"period": self.name}
        return {"since": self.period.since, "until": self.period.until}


def chosen_period(page: ViewContext, form: PeriodForm | None = None) -> ChosenPeriod | None:
    """Return the period that the URL asks for, by default a week, or None if the form has errors."""
    name = page.choice("period", ["", *_NAMES]) or "week"
    viewed = page.version if isinstance(page, StoreContext) else None
    if form:
        if not (data := form.valid_data()):
            return None
        if data.since or data.until:
            within = (page.ref, page.caller) if isinstance(page, StoreContext) else None
            until = data.until or ("" if viewed is None else str(viewed))
            with page.form_errors():
                return ChosenPeriod(named_period(data.since, until, timezone.get_current_timezone(), within=within), "")
            return None
    if name == "visit" and (end := last_visit(page.user, page.own_store)) is not None:
        return ChosenPeriod(Period(end, viewed), name)
    since = (versions.now() if viewed is None else viewed) - _LENGTHS.get(name, WEEK_MS)
    return ChosenPeriod(Period(max(0, since), viewed), name, first_visit=name == "visit")


def note_shown(page: ViewContext, period: Period) -> None:
    """Count the page as part of a visit, if it shows main up to the present."""
    if period.until is None and not (isinstance(page, StoreContext) and page.ref.branch):
        note_visit(page.user, page.own_store)
