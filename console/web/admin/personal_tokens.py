"""The pages on which users approve a machine's login, and list and revoke their own tokens."""

from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from console.http.address import server_url
from console.http.refusals import note_refusal
from console.http.targets import Target
from console.web.common.context import ViewContext
from console.web.common.decorators import console_view
from console.web.forms.base import Form, QueryForm, RowForm
from console.web.forms.fields import ActionField, TextField
from memory.access.login_requests import decide_request, find_request
from memory.access.tokens import personal_tokens, revoke_personal_token
from memory.core.errors import Throttled


class CodeForm(QueryForm):
    code = TextField(
        _("The code in your terminal"), {"autofocus": True, "autocapitalize": "characters", "required": True}
    )


class DecisionForm(Form):
    decision = ActionField("approve", "deny")


@console_view(Target.ACCOUNT, "account")
def device(page: ViewContext) -> HttpResponse:
    decision, form, login = page.form(DecisionForm).sent_values().decision, page.form(CodeForm), None
    code = form.sent_values().code
    with page.form_errors(Throttled, field="code"):
        if code:
            login = find_request(code, user=page.user, address=page.request.META["REMOTE_ADDR"])
        if login and decision:
            decide_request(login, user=page.user, approve=decision == "approve")
            return page.render("admin/device.html", login=login, decision=decision)
    if form.failure:
        note_refusal(page.request, form.failure, page.caller.actor, page.caller.source)
    return page.render("admin/device.html", form=form, login=None if form.failure else login, code=code)


@console_view(Target.ACCOUNT, "account")
def own_tokens(page: ViewContext) -> HttpResponse:
    with page.form_errors():
        if row := page.form(RowForm, "revoke").valid_data():
            token = revoke_personal_token(page.user, row.id)
            return page.go_to("personal_tokens", _("The token {name} is revoked.").format(name=token.name))
    command = f"pastview-client login {server_url(page.request)}"
    return page.render("admin/personal_tokens.html", tokens=personal_tokens(page.user).reverse(), command=command)
