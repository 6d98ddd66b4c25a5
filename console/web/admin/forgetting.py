"""The page for forgetting, with its receipts and the legal holds, and the page that redacts one version."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.common.preview import ConfirmByNameForm, preview_or_apply
from console.web.forms.base import Form, RowForm, form_errors
from console.web.forms.fields import PathsField, PrefixField, ReasonField, TextField
from memory.access.roles import Permission
from memory.db.pagination import newest_first
from memory.findings.inbox.excerpts import excerpts_of, secret_of
from memory.findings.inbox.listing import find_finding
from memory.forgetting.one_version import find_version
from memory.forgetting.operation import Forget, list_receipts
from memory.forgetting.plan import ForgetRequest
from memory.history import holds
from memory.ledger.read.content import readable_texts
from memory.text.encoding import decode
from memory.text.phrases.redaction import Redaction


class ForgetForm(Form):
    """The paths or the phrase to forget. It is always posted, so that the phrase is in no URL and no log."""

    paths = PathsField(
        _("Whole memories, one path per line"), {"rows": 3, "spellcheck": "false"}, widget=forms.Textarea
    )
    phrase = TextField(_("Or a phrase, wherever it appears"), {"spellcheck": "false"}, validators=[Redaction])


class HoldForm(Form):
    prefix: Any = PrefixField({"size": 20, "placeholder": _("The whole store")})
    reason = ReasonField(_("Reason for the hold"))


@console_view(Target.STORE, "settings", Permission.FORGET)
def forget(page: StoreContext) -> HttpResponse:
    hold_form = page.form(HoldForm, "hold")
    with page.form_errors():
        if data := hold_form.valid_data():
            holds.place_hold(page.store, data.prefix, by=page.caller, reason=data.reason)
            return page.go_to("forget", _("The hold is in place."))
        if row := page.form(RowForm, "release").valid_data():
            holds.release_hold(page.store, row.id, by=page.caller)
            return page.go_to("forget", _("The hold is released."))
    plan, finding_id = None, page.number("finding")
    finding = None if finding_id is None else find_finding(page.store, page.caller, finding_id)
    if finding and finding.state == "closed":
        return page.go_to("inbox", _("That finding is already closed."))
    form = page.form(ForgetForm, initial={"paths": page.text("path")})
    confirm = page.form(ConfirmByNameForm, initial={"reason": _("Leaked secret") if finding else ""})
    excerpts = excerpts_of(page.store, [finding])[finding.id] if finding else []
    if finding:
        # The secret is read from the ledger on each request, so that it is in no page and no URL.
        request = ForgetRequest(phrase=secret_of(finding, by=page.caller), is_from_finding=True)
        plan, _applied = preview_or_apply(page, confirm, Forget(page.store, request))
    with form_errors([form], field="paths"):
        if not finding and (data := form.valid_data()):
            plan, _applied = preview_or_apply(page, confirm, Forget(page.store, ForgetRequest(data.paths, data.phrase)))
    # Remaining copies are listed in this response, because a redirect would keep their paths in the session.
    if plan and plan.receipt and not plan.elsewhere:
        done = _("It is forgotten. The receipt has the number {number}.").format(number=plan.receipt.id)
        return page.go_to("inbox" if finding else "forget", done)
    return page.render(
        "admin/forget.html",
        form=form,
        confirm=confirm,
        hold_form=hold_form,
        plan=plan,
        finding=finding,
        excerpts=excerpts,
        memories=list(plan.memories.values()) if plan else [],
        receipts=newest_first(list_receipts(page.store, by=page.caller), page.number("after"), PAGE_SIZE // 5),
        holds=holds.list_holds(page.store, by=page.caller),
    )


@console_view(Target.STORE, "settings", Permission.FORGET)
def redact(page: StoreContext) -> HttpResponse:
    revision = find_version(page.store, page.text("path"), page.number("version") or 0, by=page.caller)
    confirm = page.form(ConfirmByNameForm)
    plan, _applied = preview_or_apply(page, confirm, Forget(page.store, ForgetRequest(revision=revision)))
    if plan.receipt and not plan.elsewhere:
        done = _("The version is redacted. The receipt has the number {number}.").format(number=plan.receipt.id)
        return page.go_to("forget", done)
    text = decode(readable_texts([revision]).get(revision.id, b""), page.store.encodings).text
    return page.render("admin/redact.html", confirm=confirm, plan=plan, revision=revision, text=text)
