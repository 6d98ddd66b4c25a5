"""How a page previews an `Operation`, and applies it once the user has confirmed that very preview."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from console.web.common.context import ViewContext
from console.web.forms.base import Form, ReasonForm, form_errors
from console.web.forms.fields import TextField
from memory.core.errors import PastviewError, StaleHead
from memory.operations.base import Operation, PlanT, execute, preview


class PlanForm(Form):
    """Confirms an operation that needs no reason."""

    plan = TextField()
    """The fingerprint of the plan that the page showed."""

    def wants_to_apply(self) -> bool:
        return self.is_bound


class ConfirmForm(ReasonForm, PlanForm):
    """Confirms an operation, with a reason."""


class PreviewOrConfirmForm(ConfirmForm):
    """Confirms an operation from the same HTML form that describes it, so that an edit after the preview is noticed.

    Only the button named `apply` confirms. Any other asks for a new preview.
    """

    def wants_to_apply(self) -> bool:
        return bool(self.data.get("apply"))


class ConfirmByNameForm(PreviewOrConfirmForm):
    """Confirms an operation that can't be undone, for which the user must type the store's name."""

    name = TextField(_("Name"), {"required": True})

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.store_name = options["store"].name
        self.fields["name"].label = _("Type “{name}” to confirm").format(name=self.store_name)

    def clean_name(self) -> None:
        if self.wants_to_apply() and self.cleaned_data["name"] != self.store_name:
            message = _("Nothing was changed. To confirm, type the store's name: {name}")
            raise forms.ValidationError(message.format(name=self.store_name))


def preview_or_apply(page: ViewContext, form: PlanForm, operation: Operation[PlanT]) -> tuple[PlanT, bool]:
    """Apply the operation if the form confirms its current plan. Return the plan, and whether it was applied.

    Otherwise the plan is a new preview. The form then has its fingerprint, and any error that stopped the operation.
    """
    with form_errors([form]):
        if form.wants_to_apply() and (data := form.valid_data()):
            return execute(operation, by=page.caller, reason=getattr(data, "reason", ""), expected_plan=data.plan), True
    try:
        plan = preview(operation, by=page.caller)
    except PastviewError:
        # The request itself is wrong. The view reports that, so the form must not report it a second time.
        form.errors.clear()
        raise
    if form.wants_to_apply() and form["plan"].data != plan.fingerprint and not isinstance(form.failure, StaleHead):
        # Otherwise the user would correct the other error, and confirm a different plan without noticing.
        form.add_error(None, _("The preview has changed. Check it again before you confirm."))
    form.show(plan=plan.fingerprint)
    return plan, False
