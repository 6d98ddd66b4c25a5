"""The page for the webhooks that send notices, about one store or about all of them."""

from types import SimpleNamespace

from django import forms
from django.conf import settings
from django.http import HttpResponse
from django.utils import dates, timezone, translation
from django.utils.translation import gettext_lazy as _

from console.http.address import server_url
from console.http.targets import Target
from console.web.common.context import ViewContext
from console.web.common.decorators import console_view
from console.web.common.labels import NAMES
from console.web.common.viewer import time_zones
from console.web.forms.base import Form, RowForm
from console.web.forms.fields import CheckboxField, ChoiceField, ListField, TextField
from memory.access.roles import Permission
from memory.core.errors import Conflict
from memory.webhooks import subscriptions
from memory.webhooks.models import EVENT_TOPICS, NOTICE_TOPICS, Frequency, Webhook
from memory.webhooks.services import MAIL, SERVICES
from memory.webhooks.subscriptions import NoticeSettings

_DAYS = {str(number + 1): name for number, name in dates.WEEKDAYS.items()} | {Frequency.DAILY.value: _("Every day")}
_EXAMPLES = {service.name: service.example for service in SERVICES.values() if service is not MAIL}


class SettingsForm(Form):
    topic = ListField(
        _("What to send"),
        widget=forms.CheckboxSelectMultiple(choices=[(topic, NAMES["topic"][topic]) for topic in NOTICE_TOPICS]),
    )
    day = ChoiceField(_("Day of the digest"), _DAYS)
    hour = ChoiceField(_("Hour"), {str(hour): f"{hour:02}:00" for hour in range(24)})
    zone = ChoiceField(_("Time zone"), lambda: {"UTC": "UTC"} | time_zones())
    language = ChoiceField(_("Language"), dict(settings.LANGUAGES))
    include_text = CheckboxField(
        _("Quote lines of memories"), help_text=_("Secrets are masked. What has been sent can’t be forgotten later.")
    )


class AddForm(SettingsForm):
    url = TextField(
        _("Address"), {"inputmode": "url", "placeholder": MAIL.example, "spellcheck": "false"}, required=True
    )


def _settings(data: SimpleNamespace) -> NoticeSettings:
    frequency, weekday = (Frequency.DAILY, None) if data.day == Frequency.DAILY else (Frequency.WEEKLY, int(data.day))
    return NoticeSettings(data.language, data.include_text, frequency, weekday, int(data.hour), data.zone)


def _initial(webhook: Webhook) -> dict[str, object]:
    day = Frequency.DAILY if webhook.digest_frequency == Frequency.DAILY else webhook.digest_weekday
    values = {"topic": webhook.topics, "day": day, "hour": webhook.digest_hour}
    return values | {"zone": webhook.time_zone, "language": webhook.language, "include_text": webhook.include_text}


@console_view(Target.STORE, "settings", Permission.MANAGE)
def notices(page: ViewContext) -> HttpResponse:
    store, by, secret = page.own_store, page.caller, None
    zone, language = timezone.get_current_timezone_name(), translation.get_language() or settings.LANGUAGE_CODE
    initial = _initial(Webhook(topics=NOTICE_TOPICS, time_zone=zone, language=language))
    form, change = page.form(AddForm, initial=initial), None
    if number := page.number("change"):
        changed = subscriptions.find_webhook(store, number, by=by)
        change = page.form(SettingsForm, "change", initial=_initial(changed))
    with page.form_errors(field="url"):
        if row := page.form(RowForm, "delete").valid_data():
            subscriptions.delete_webhook(store, row.id, by=by)
            return page.go_to("notices", _("The address is deleted."))
        if row := page.form(RowForm, "test").valid_data():
            if cause := subscriptions.try_webhook(store, row.id, by=by):
                raise Conflict("The test did not arrive. {cause}", cause=cause)
            return page.go_to("notices", _("The test has arrived."))
        if change and (data := change.valid_data()):
            topics = [*data.topic, *(topic for topic in changed.topics if topic in EVENT_TOPICS)]
            subscriptions.change_webhook(store, changed.id, topics, _settings(data), by=by)
            return page.go_to("notices", _("The changes are saved."))
        if data := form.valid_data():
            origin = server_url(page.request)
            added = subscriptions.add_webhook(store, data.url, data.topic, _settings(data), by=by, console_url=origin)
            if not added.secret:
                return page.go_to("notices", _("The address is added. Send a test to check it."))
            # There is no redirect, since that would have to keep the secret in the session.
            secret, form = added.secret, AddForm(initial=initial)
    if form.is_bound:
        # The address is as secret as a password, so it is not sent back.
        form.show(url="")
    return page.render(
        "admin/notices.html",
        form=form,
        change=change,
        changed_id=number,
        secret=secret,
        webhooks=[webhook for webhook in subscriptions.list_webhooks(store, by=by) if webhook.gets_notices],
        examples=_EXAMPLES,
        mail_example=MAIL.example,
    )
