"""The page on which an owner previews and saves a store's retention policy."""

from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.admin.maintenance import RetentionForm
from console.web.common.context import StoreContext
from console.web.common.decorators import console_view
from console.web.common.preview import ConfirmByNameForm, PreviewOrConfirmForm, preview_or_apply
from console.web.forms.base import form_errors
from console.web.forms.fields import NumberField
from memory.access.roles import Permission
from memory.operations.prune import Retention
from memory.retention.policy import SetRetentionPolicy, retention_policy
from memory.tasks.expiry import TaskRetention


class PolicyForm(RetentionForm):
    task_days = NumberField(_("Days to keep tasks"), {"min": 0})
    evidence_days = NumberField(_("Days to keep prompts and tool calls"), {"min": 0})


@console_view(Target.STORE, "settings", Permission.MANAGE)
def retention(page: StoreContext) -> HttpResponse:
    policy = retention_policy(page.store, by=page.caller)
    form, confirm, operation, plan = page.form(PolicyForm), None, None, None
    if form.fields.keys().isdisjoint(form.data):
        form.show(**vars(policy.history), task_days=policy.task_days, evidence_days=policy.evidence_days)
    elif rules := form.valid_data():
        history = Retention(rules.older_than_days, rules.keep, rules.thin)
        operation = SetRetentionPolicy(page.store, history, TaskRetention(rules.task_days, rules.evidence_days))
        confirm = page.form(PreviewOrConfirmForm if operation.keeps_everything else ConfirmByNameForm)
        with form_errors([form]):
            plan, applied = preview_or_apply(page, confirm, operation)
            if applied:
                return page.go_to("retention", _("Saved the retention policy."))
    return page.render(
        "admin/retention.html", policy=policy, form=form, confirm=confirm, plan=plan, operation=operation
    )
